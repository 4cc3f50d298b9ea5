//! Waiting for something to become true, or to stay true.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Generous, because it only bounds how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(150);
const POLL: Duration = Duration::from_millis(100);

/// What a check returns: a `bool`, an `Option`, or a `Result` whose error says what it saw.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".to_owned())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "nothing".to_owned())
    }
}

impl<T, E: std::fmt::Display> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

#[track_caller]
pub fn eventually<O: Outcome>(what: &str, check: impl FnMut() -> O) -> O::Value {
    eventually_within(PATIENCE, what, check)
}

#[track_caller]
pub fn eventually_within<O: Outcome>(patience: Duration, what: &str, mut check: impl FnMut() -> O) -> O::Value {
    let deadline = Instant::now() + patience;
    loop {
        match check().into_result() {
            Ok(value) => return value,
            Err(seen) => assert!(Instant::now() < deadline, "waited {patience:?} for {what}; last saw {seen}"),
        }
        sleep(POLL);
    }
}

#[track_caller]
pub fn holds_for<O: Outcome>(period: Duration, what: &str, mut check: impl FnMut() -> O) {
    let end = Instant::now() + period;
    loop {
        if let Err(seen) = check().into_result() {
            panic!("{what} stopped holding: saw {seen}");
        }
        if Instant::now() >= end {
            return;
        }
        sleep(POLL);
    }
}
