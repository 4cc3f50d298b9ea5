//! How far the download of an image has come, for any number of watchers.

use std::collections::{HashMap, VecDeque};

use bollard::models::CreateImageInfo;
use futures::{Stream, StreamExt, stream};
use tokio::sync::watch;

const KEPT_LOG_LINES: usize = 200;
const MAX_LINE_CHARS: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DownloadError(pub(super) String);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// What is being tried: the pull or the build.
    pub status: String,
    /// The build's current instruction; empty during a pull.
    pub step: String,
    /// Of the current try. It starts again at zero when a failed pull gives way to the build.
    pub percent: u8,
    /// The newest lines of the engine's output.
    pub log: VecDeque<String>,
    pub outcome: Option<Result<(), DownloadError>>,
    lines_logged: usize,
}

/// A change in [`Progress`].
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Status(String),
    Step(String),
    Percent(u8),
    Log(String),
    Complete,
    Error(DownloadError),
}

/// A handle on one download, which goes on when the handle is dropped.
#[derive(Clone)]
pub struct Download(pub(super) watch::Receiver<Progress>);

impl Download {
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.0.clone()
    }

    /// What has happened so far and then each change, ending with `Complete` or `Error`.
    pub fn updates(&self) -> impl Stream<Item = Update> + Send + use<> {
        let mut seen = Progress::default();
        tokio_stream::wrappers::WatchStream::new(self.progress()).flat_map(move |now| {
            let updates = now.since(&seen);
            seen = now;
            stream::iter(updates)
        })
    }

    pub async fn finished(&self) -> Result<(), DownloadError> {
        let mut progress = self.progress();
        let ended = progress.wait_for(|progress| progress.outcome.is_some()).await;
        let outcome = ended.ok().and_then(|progress| progress.outcome.clone());
        outcome.unwrap_or_else(|| Err(DownloadError("the download was interrupted".into())))
    }
}

impl Progress {
    pub(super) fn begin(&mut self, status: String) {
        self.status = status;
        self.percent = 0;
    }

    pub(super) fn record(&mut self, line: &str) {
        if self.log.len() == KEPT_LOG_LINES {
            self.log.pop_front();
        }
        self.log.push_back(line.chars().filter(|c| !c.is_control()).take(MAX_LINE_CHARS).collect());
        self.lines_logged += 1;
    }

    /// Takes a line of the builder's output, in which `Step 3/8 : RUN …` opens each instruction.
    pub(super) fn record_build(&mut self, line: &str) {
        self.record(line);
        let counts = line.strip_prefix("Step ").and_then(|rest| rest.split_once(" : ")?.0.split_once('/'));
        if let Some((Ok(step), Ok(steps))) = counts.map(|(step, steps)| (step.parse::<u32>(), steps.parse::<u32>())) {
            self.step = self.log.back().cloned().unwrap_or_default();
            self.advance(f64::from(step.saturating_sub(1)) / f64::from(steps));
        }
    }

    /// Never goes back, and leaves 100 for the end.
    pub(super) fn advance(&mut self, fraction: f64) {
        self.percent = self.percent.max(((fraction * 100.0) as u8).min(99));
    }

    pub(super) fn finish(&mut self, outcome: Result<(), DownloadError>) {
        if outcome.is_ok() {
            self.percent = 100;
        }
        self.outcome = Some(outcome);
    }

    fn since(&self, seen: &Self) -> Vec<Update> {
        let mut updates = Vec::new();
        updates.extend((self.status != seen.status).then(|| Update::Status(self.status.clone())));
        updates.extend((self.step != seen.step).then(|| Update::Step(self.step.clone())));
        let lines_seen = self.log.len().saturating_sub(self.lines_logged - seen.lines_logged);
        updates.extend(self.log.iter().skip(lines_seen).cloned().map(Update::Log));
        updates.extend((self.percent != seen.percent).then_some(Update::Percent(self.percent)));
        updates.extend(self.outcome.clone().map(|outcome| outcome.map_or_else(Update::Error, |()| Update::Complete)));
        updates
    }
}

/// The layers of a pull. The engine gives a layer's size only once it fetches it, so all count the same.
#[derive(Default)]
pub(super) struct Layers(HashMap<String, f64>);

impl Layers {
    pub fn record(&mut self, report: CreateImageInfo, progress: &mut Progress) {
        let status = report.status.unwrap_or_default();
        let bytes = report.progress_detail.and_then(|detail| detail.current.zip(detail.total));
        let part = bytes.filter(|(_, total)| *total > 0).map(|(current, total)| current as f64 / total as f64);
        if part.is_none() {
            progress.record(&report.id.as_ref().map_or(status.clone(), |id| format!("{id}: {status}")));
        }
        // Fetching a layer is the first half of its share, and unpacking the second.
        let done = match status.as_str() {
            "Pulling fs layer" | "Waiting" => 0.0,
            "Downloading" => part.unwrap_or(0.0) / 2.0,
            "Download complete" | "Extracting" => 0.5 + part.unwrap_or(0.0) / 2.0,
            "Pull complete" => 1.0,
            _ => return,
        };
        self.0.insert(report.id.unwrap_or_default(), done);
        progress.advance(self.0.values().sum::<f64>() / self.0.len() as f64);
    }
}
