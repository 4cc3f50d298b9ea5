//! `spec.backup`, and the policy that it gives with the defaults filled in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Retention, Schedule, Timetable, Zone, words::words};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BackupSpec {
    /// Absent: nightly between 03:00 and 04:00, at a minute that the agent's id decides.
    pub schedule: Option<Schedule>,
    /// Of both schedules, and of the days that `keep` counts. Absent: UTC.
    pub time_zone: Option<Zone>,
    /// How a backup holds the agent. Absent: Frozen.
    pub mode: Option<BackupMode>,
    /// Which scheduled archives stay.
    pub keep: Option<Keep>,
    /// When to try the newest archive on a scratch volume. Absent: off.
    pub drill: Option<Schedule>,
    /// Whether archives are copied to the server's off-site target. Absent: if there is one.
    pub offsite: Option<bool>,
}

words!(
    #[derive(Default)]
    BackupMode {
        #[default]
        Frozen = "Frozen",
        Stopped = "Stopped",
    }
);

#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    /// The newest archives. Absent, and at least: 1.
    pub last: Option<u32>,
    /// The last archive of each of this many days that have one. Absent: 7.
    pub daily: Option<u32>,
    /// The same for weeks. Absent: 4.
    pub weekly: Option<u32>,
    /// The same for months. Absent: 0.
    pub monthly: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BackupPolicy {
    pub schedule: Option<Timetable>,
    pub drill: Option<Timetable>,
    pub mode: BackupMode,
    pub retention: Retention,
    pub offsite: Option<bool>,
}

impl BackupSpec {
    /// This, with the class's values wherever it has none.
    pub(super) fn or(self, class: Self) -> Self {
        let (own, inherited) = (self.keep.unwrap_or_default(), class.keep.unwrap_or_default());
        Self {
            schedule: self.schedule.or(class.schedule),
            time_zone: self.time_zone.or(class.time_zone),
            mode: self.mode.or(class.mode),
            keep: Some(Keep {
                last: own.last.or(inherited.last),
                daily: own.daily.or(inherited.daily),
                weekly: own.weekly.or(inherited.weekly),
                monthly: own.monthly.or(inherited.monthly),
            }),
            drill: self.drill.or(class.drill),
            offsite: self.offsite.or(class.offsite),
        }
    }

    pub fn policy(self, agent_id: &str) -> BackupPolicy {
        let (zone, keep) = (self.time_zone.unwrap_or_default(), self.keep.unwrap_or_default());
        let minute = (xxhash_rust::xxh3::xxh3_64(agent_id.as_bytes()) % 60) as u8;
        BackupPolicy {
            schedule: self.schedule.unwrap_or_else(|| Schedule::daily_at(3, minute)).in_zone(&zone),
            drill: self.drill.and_then(|drill| drill.in_zone(&zone)),
            mode: self.mode.unwrap_or_default(),
            retention: Retention {
                last: keep.last.unwrap_or(1).max(1),
                daily: keep.daily.unwrap_or(7),
                weekly: keep.weekly.unwrap_or(4),
                monthly: keep.monthly.unwrap_or(0),
                zone,
            },
            offsite: self.offsite,
        }
    }
}
