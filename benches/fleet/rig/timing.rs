//! Clocks. Every figure is in seconds.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

/// Each look takes a little time from what is being timed.
pub const POLL: Duration = Duration::from_millis(25);

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let began = Instant::now();
    let value = work()?;
    Ok((began.elapsed().as_secs_f64(), value))
}

pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    Ok(timed(work)?.0)
}

/// Repeats `check` until it gives a value.
pub fn until<T>(what: &str, patience: Duration, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        if let Some(value) = check()? {
            return Ok(value);
        }
        ensure!(began.elapsed() < patience, "waited {patience:?} for {what}");
        sleep(POLL);
    }
}

/// Calls `look` again and again on another thread, for as long as `work` takes.
pub fn watching<T>(mut look: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let ended = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !ended.load(Ordering::Relaxed) {
                look();
            }
        });
        let value = work();
        ended.store(true, Ordering::Relaxed);
        value
    })
}
