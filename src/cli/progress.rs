//! Waiting for something on the server, with a bar on a terminal and a line for each step elsewhere.

use std::time::Duration;

use anyhow::bail;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::{client::Refusal, output, target::Target};

const POLL: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(365 * 86_400);

#[derive(Clone, Copy, clap::Args)]
pub struct Timeout {
    /// How long to wait, such as 30s or 1h; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    timeout: Duration,
}

/// For work whose length grows with a volume's size.
#[derive(Clone, Copy, clap::Args)]
pub struct LongTimeout {
    /// How long to wait, such as 30s or 1h; the work goes on without this command
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration)]
    timeout: Duration,
}

impl LongTimeout {
    pub fn deadline(self) -> Instant {
        Timeout { timeout: self.timeout }.deadline()
    }
}

impl Timeout {
    pub fn deadline(self) -> Instant {
        Instant::now() + self.timeout.min(LONGEST)
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || Duration::try_from(text.parse::<SignedDuration>().ok()?).ok();
    text.parse().map(Duration::from_secs).ok().or_else(with_unit).ok_or("expected a duration, such as 30s, 5m or 1h")
}

pub enum Step {
    Done,
    Failed(String),
    Waiting(String),
    Measured { step: String, percent: u64 },
}

/// Asks `look` until it says that the wait is over. Once the server has answered, it may restart meanwhile.
pub async fn until(
    target: &Target,
    deadline: Instant,
    mut look: impl AsyncFnMut() -> anyhow::Result<Step>,
) -> anyhow::Result<()> {
    let bar = ProgressBar::new(100).with_prefix(target.to_string()).with_finish(ProgressFinish::AndClear);
    let spinner = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}")?;
    let gauge = ProgressStyle::with_template("{spinner} {prefix} {elapsed} [{bar:24}] {pos}% {wide_msg}")?;
    let mut shown = None;
    loop {
        let (message, percent) = match look().await {
            Ok(Step::Done) => return Ok(()),
            Ok(Step::Failed(why)) => bail!("{target}: {why}"),
            Ok(Step::Waiting(message)) => (message, None),
            Ok(Step::Measured { step, percent }) => (step, Some(percent)),
            Err(error) if shown.is_none() || error.is::<Refusal>() => return Err(error),
            Err(error) => (error.to_string(), None),
        };
        if Instant::now() >= deadline {
            bail!("timed out waiting for {target}: {message}");
        }
        if bar.is_hidden() && shown.as_ref() != Some(&message) {
            output::note(format_args!("{target}: {message}"));
        }
        bar.set_style(if percent.is_some() { gauge.clone().progress_chars("=> ") } else { spinner.clone() });
        bar.set_message(output::harmless(&message).replace('\n', " "));
        bar.set_position(percent.unwrap_or_default());
        shown = Some(message);
        sleep(POLL).await;
    }
}
