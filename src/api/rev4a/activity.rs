//! The long operation that each agent is in the middle of.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{edit::new_display_name, jobs::Job, list::image_name, update::Versions};
use crate::{
    api::{Api, wire::Reply},
    resources::{Agent, OperationType, Progress, Stage, Version},
};

#[derive(Serialize, JsonSchema)]
pub struct ActivitySummary {
    agents: Vec<Activity>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Activity {
    agent_id: String,
    #[serde(flatten)]
    doing: Doing,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Doing {
    /// Also while another operation takes its backup.
    Backup {
        file: Option<String>,
        percent: Option<u64>,
    },
    Restore {
        file: Option<String>,
    },
    Drill {
        file: Option<String>,
    },
    /// `version` is the image's name.
    Recreate {
        version: Option<String>,
    },
    /// Also while it is being rolled back.
    Update {
        version: Option<Version>,
    },
    /// `file` is the new display name.
    Edit {
        file: Option<String>,
    },
}

impl Doing {
    fn of(job: &Job) -> Option<Self> {
        let file = job.status.file.clone();
        match job.type_() {
            _ if job.operation.is_finished() => None,
            _ if job.status.stage == Some(Stage::BackingUp) => {
                Some(Self::Backup { file, percent: job.status.progress.map(Progress::percent) })
            }
            OperationType::Restore => Some(Self::Restore { file }),
            OperationType::Drill => Some(Self::Drill { file }),
            OperationType::Recreate => {
                Some(Self::Recreate { version: job.agent.status.as_ref()?.version.map(image_name) })
            }
            OperationType::Edit => Some(Self::Edit { file: new_display_name(job) }),
            OperationType::Update | OperationType::Rollback => {
                Some(Self::Update { version: Versions::of(job).map(|versions| versions.to_version) })
            }
            OperationType::Backup | OperationType::Restart => None,
        }
    }
}

pub async fn summary(api: Api) -> Reply<ActivitySummary> {
    let activity = |agent: &Arc<Agent>| {
        let job = Job::of(agent, api.fleet.store.get(agent.busy_with()?)?)?;
        Some(Activity { agent_id: agent.id().into(), doing: Doing::of(&job)? })
    };
    Reply(ActivitySummary { agents: api.fleet.store.list().iter().filter_map(activity).collect() })
}
