//! What work on an agent's data reports.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Archive, Problem, Reason, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupReport {
    pub file: String,
    pub bytes: u64,
    /// The size of the files in it.
    pub content_bytes: u64,
    /// How long the agent was paused, or from its stop until its start.
    pub held_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub done_bytes: u64,
    pub total_bytes: u64,
}

/// How data compares with its inventory from before a migration. Each list holds at most 100 entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// How many there were before.
    pub sessions: u64,
    pub lost_events: Vec<LostEvents>,
    pub missing_cron_jobs: Vec<String>,
    pub ok: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LostEvents {
    pub session: String,
    pub before: u64,
    /// How many of those are still there.
    pub after: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastBackup {
    pub file: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastDrill {
    pub file: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub sessions: u64,
}

/// The next run of a schedule. One that passes while the controller is down happens once, when it returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Due {
    pub schedule: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// A volume of the agent's that does not hold its live data, and will be removed.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpareVolume {
    pub name: String,
    /// Of its data.
    pub version: Version,
    /// The archive to make of it first. Absent for a copy that the agent has never lived in.
    pub archive: Option<String>,
    /// Why the last try failed.
    pub problem: Option<Problem>,
    #[schemars(with = "Option<String>")]
    pub retry_at: Option<Timestamp>,
}

impl LastBackup {
    /// The first good one of an agent's archives, which are newest first.
    pub fn among(archives: &[Archive]) -> Option<Self> {
        let newest = archives.iter().find(|archive| archive.is_good())?;
        Some(Self { file: newest.file.clone(), at: newest.made_at(), bytes: newest.bytes })
    }
}

impl SpareVolume {
    pub fn new(name: String, version: Version, archive: Option<String>) -> Self {
        Self { name, version, archive, problem: None, retry_at: None }
    }
}

impl Progress {
    pub fn percent(self) -> u64 {
        (self.done_bytes * 100).checked_div(self.total_bytes).unwrap_or(0).min(100)
    }
}

impl Verification {
    pub fn problem(&self) -> Option<Problem> {
        let sessions = self.lost_events.iter().map(|LostEvents { session, before, after }| {
            format!("session {session} has {after} of its {before} events")
        });
        let jobs = self.missing_cron_jobs.iter().map(|name| format!("cron job {name} is gone"));
        let losses: Vec<_> = jobs.chain(sessions).collect();
        (!self.ok).then(|| Reason::DataLost.because(format!("The migration lost data: {}", losses.join("; "))))
    }
}
