//! `spec.update`, and what the status remembers of updates.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Period, Problem, Schedule, Version, Zone, words::words};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct UpdateSpec {
    /// True: the whole update runs on a copy first, and one that fails there never touches the agent.
    pub rehearse: Option<bool>,
    /// Rollback, the default, or Hold, which leaves a failed update in place.
    pub on_failure: Option<OnFailure>,
    /// When a changed version may begin its update. Absent: at any time.
    pub window: Option<Window>,
}

words!(
    #[derive(Default)]
    OnFailure {
        #[default]
        Rollback = "Rollback",
        Hold = "Hold",
    }
);

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Window {
    /// When it opens.
    pub schedule: Schedule,
    /// For how long.
    pub duration: Period,
    /// Absent: UTC.
    pub time_zone: Option<Zone>,
}

/// A version that the agent has left, with all that going back to it takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub version: Version,
    pub image_id: String,
    /// The archive from just before the update.
    pub file: String,
}

/// A declared version that is not tried again before `retryAt` or, without one, until someone asks.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RejectedVersion {
    pub version: Version,
    pub problem: Problem,
    #[schemars(with = "Option<String>")]
    pub retry_at: Option<Timestamp>,
}

impl UpdateSpec {
    /// This, with the class's values wherever it has none.
    pub(super) fn or(self, class: Self) -> Self {
        Self {
            rehearse: self.rehearse.or(class.rehearse),
            on_failure: self.on_failure.or(class.on_failure),
            window: self.window.or(class.window),
        }
    }
}

impl Window {
    /// When the current opening began, or the next one will. `None` if the schedule is off.
    pub fn opening(&self, now: Timestamp) -> Option<Timestamp> {
        let timetable = self.schedule.clone().in_zone(&self.time_zone.clone().unwrap_or_default())?;
        timetable.next_after(now - self.duration.0)
    }
}
