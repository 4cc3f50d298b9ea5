//! The `Operation` kind.

use jiff::Timestamp;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BackupMode, BackupReport, Problem, Progress, Revision, Verification, Version, annotations::MADE_BY_CREEL,
    words::words,
};

/// One run on one agent. The spec cannot change, and the status is the journal that a restarted controller resumes.
#[serde_with::skip_serializing_none]
#[allow(clippy::duplicated_attributes, reason = "each column has a type")]
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "creel.dev", version = "v1alpha1", kind = "Operation", namespaced, status = "OperationStatus")]
#[kube(derive = "PartialEq", doc = "One run on one agent.")]
#[kube(printcolumn(name = "Agent", type_ = "string", json_path = ".spec.agent"))]
#[kube(printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OperationSpec {
    /// The name of the Agent.
    pub agent: String,
    /// What to do. `edit` and `update` apply the agent's spec, even one that was refused before.
    #[serde(rename = "type")]
    pub type_: OperationType,
    /// How a backup holds the agent. Absent: as in its spec.
    pub mode: Option<BackupMode>,
    /// The archive to restore or drill, which may be another agent's. Absent for a drill: the newest good one.
    pub file: Option<String>,
    /// Makes a drill rehearse the update to this version, on a new backup unless `file` names one.
    pub version: Option<Version>,
}

words!(OperationType {
    Restart = "restart",
    Edit = "edit",
    Backup = "backup",
    Restore = "restore",
    Recreate = "recreate",
    Drill = "drill",
    Update = "update",
    Rollback = "rollback",
});

words!(
    #[derive(Default)]
    Phase {
        #[default]
        Pending = "Pending",
        Running = "Running",
        Succeeded = "Succeeded",
        Failed = "Failed",
    }
);

words!(
    /// Where a running operation stands.
    Stage {
        Checking = "Checking",
        Copying = "Copying",
        BackingUp = "BackingUp",
        Migrating = "Migrating",
        Verifying = "Verifying",
        RollingBack = "RollingBack",
        Unpacking = "Unpacking",
        Drilling = "Drilling",
        Draining = "Draining",
        Stopping = "Stopping",
        Configuring = "Configuring",
        Starting = "Starting",
        Undoing = "Undoing",
    }
);

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperationStatus {
    pub phase: Phase,
    pub stage: Option<Stage>,
    /// Counts the agent's operations from 1. Absent on one that never claimed the agent.
    pub number: Option<u64>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub stage_started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// Why it failed, or is being undone.
    pub problem: Option<Problem>,
    /// The revision that it leads to, or that a drill tries.
    pub target: Option<Revision>,
    /// The fields of the spec that an edit changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// The archive that it writes or reads.
    pub file: Option<String>,
    /// Of packing or unpacking that archive.
    pub progress: Option<Progress>,
    pub backup: Option<BackupReport>,
    /// The archive that will hold the data that a restore has displaced.
    pub displaced: Option<String>,
    /// Present if data had to be migrated.
    pub verification: Option<Verification>,
    /// How many sessions a drill read back.
    pub sessions: Option<u64>,
    /// How long a drill's copy took to migrate and boot, which is most of the time that an update keeps an agent down.
    pub rehearsed_ms: Option<u64>,
    /// Of an update or a rollback.
    pub from_version: Option<Version>,
    pub to_version: Option<Version>,
    /// Why an update is going back, or has.
    pub rollback_cause: Option<Problem>,
    /// The failed update's agent is back on its old version and data.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
}

impl OperationSpec {
    pub fn new(agent: &str, type_: OperationType) -> Self {
        Self { agent: agent.into(), type_, mode: None, file: None, version: None }
    }
}

impl Operation {
    /// An operation that creel starts for a caller or for itself, and may prune later.
    pub fn made_by_creel(name: &str, spec: OperationSpec) -> Self {
        let mut operation = Self::new(name, spec);
        operation.annotations_mut().insert(MADE_BY_CREEL.into(), "true".into());
        operation
    }

    pub fn phase(&self) -> Phase {
        self.status.as_ref().map(|status| status.phase).unwrap_or_default()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase(), Phase::Succeeded | Phase::Failed)
    }
}
