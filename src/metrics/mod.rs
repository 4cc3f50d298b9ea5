//! Prometheus metrics: what is counted as it happens lives here, and what is read at each scrape in [`Snapshot`].

use std::time::Duration;

use prometheus::{Histogram, HistogramOpts, IntCounterVec, Opts, Registry};

const RECONCILE_SECONDS: [f64; 9] = [0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 30.0];

/// A handle on the counters, cheap to clone.
#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    reconciles: IntCounterVec,
    reconcile_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self::register().expect("the metrics' names are valid and distinct")
    }
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        let reconciles = Opts::new("creel_reconciles_total", "Passes of the reconciler, by result.");
        let reconcile_seconds = HistogramOpts::new("creel_reconcile_duration_seconds", "How long a pass took.");
        let metrics = Self {
            registry: Registry::new(),
            reconciles: IntCounterVec::new(reconciles, &["result"])?,
            reconcile_seconds: Histogram::with_opts(reconcile_seconds.buckets(RECONCILE_SECONDS.into()))?,
        };
        metrics.registry.register(Box::new(metrics.reconciles.clone()))?;
        metrics.registry.register(Box::new(metrics.reconcile_seconds.clone()))?;
        Ok(metrics)
    }

    pub fn record_reconcile(&self, elapsed: Duration, ok: bool) {
        self.reconciles.with_label_values(&[if ok { "ok" } else { "error" }]).inc();
        self.reconcile_seconds.observe(elapsed.as_secs_f64());
    }
}
