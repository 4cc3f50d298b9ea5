//! The memory and CPU that containers use, asked of the engine when someone wants to know.

use std::{collections::HashMap, pin::pin, time::Duration};

use bollard::{
    Docker,
    models::{ContainerCpuStats, ContainerStatsResponse},
    query_parameters::StatsOptionsBuilder,
};
use futures::{StreamExt, future::join_all};
use tokio::{sync::Semaphore, time::timeout};

use crate::resources::observed::Container;

/// Shared by all callers. Older engines answer every open request once a second, so many must be open together.
static OPEN_REQUESTS: Semaphore = Semaphore::const_new(128);
/// Under Prometheus's default timeout of ten seconds.
const LIMIT: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, PartialEq)]
pub enum Window {
    Instant,
    /// Takes a second longer, and gives [`Usage::cores`].
    Second,
}

pub struct Usage {
    pub memory_bytes: Option<u64>,
    pub cpu_seconds: Option<f64>,
    /// Cores kept busy during the window.
    pub cores: Option<f64>,
}

/// By container name. One that does not run, or that the engine does not report on in time, is left out.
pub async fn sample_usage(docker: &Docker, containers: Vec<&Container>, window: Window) -> HashMap<String, Usage> {
    let mut samples = Vec::new();
    for container in containers.into_iter().filter(|container| container.is_active()) {
        samples.push(timeout(LIMIT, sample(docker, container, window)));
    }
    join_all(samples).await.into_iter().flatten().flatten().collect()
}

async fn sample(docker: &Docker, container: &Container, window: Window) -> Option<(String, Usage)> {
    let _permit = OPEN_REQUESTS.acquire().await.ok()?;
    let options = StatsOptionsBuilder::new().stream(false).one_shot(window == Window::Instant).build();
    let stats = pin!(docker.stats(&container.id, Some(options))).next().await?.ok()?;
    Some((container.name.clone(), Usage::of(&stats)))
}

impl Usage {
    fn of(stats: &ContainerStatsResponse) -> Self {
        let used = |cpu: &Option<ContainerCpuStats>| cpu.as_ref()?.cpu_usage.as_ref()?.total_usage;
        let elapsed = |cpu: &Option<ContainerCpuStats>| cpu.as_ref()?.system_cpu_usage;
        let cores = || {
            let used = used(&stats.cpu_stats)?.checked_sub(used(&stats.precpu_stats)?)?;
            let elapsed = elapsed(&stats.cpu_stats)?.checked_sub(elapsed(&stats.precpu_stats)?).filter(|it| *it > 0)?;
            Some(used as f64 / elapsed as f64 * f64::from(stats.cpu_stats.as_ref()?.online_cpus?))
        };
        // As `docker stats` counts. The first key is cgroup v1's, the second v2's.
        let memory_bytes = stats.memory_stats.as_ref().and_then(|memory| {
            let cache =
                ["total_inactive_file", "inactive_file"].iter().find_map(|key| memory.stats.as_ref()?.get(*key));
            Some(memory.usage?.saturating_sub(cache.copied().unwrap_or(0)))
        });
        Self { memory_bytes, cpu_seconds: used(&stats.cpu_stats).map(|nanos| nanos as f64 / 1e9), cores: cores() }
    }
}
