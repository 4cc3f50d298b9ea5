//! Restoring an agent from one of its own archives.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    archives::FileChoice,
    jobs::{Job, JobFacts, JobStarted},
};
use crate::{
    api::{
        Api, ApiError,
        wire::{Name, Query, Reply},
    },
    resources::{OperationType, Phase},
};

#[derive(Serialize, JsonSchema)]
pub struct LatestRestore {
    restore: Option<Restore>,
}

#[derive(Serialize, JsonSchema)]
struct Restore {
    #[serde(flatten)]
    facts: JobFacts,
    status: RestoreStatus,
    file: Option<String>,
    /// The archive that gets the data which the restore has replaced.
    displaced: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RestoreStatus {
    Restoring,
    Done,
    Failed,
}

impl From<Job> for Restore {
    fn from(job: Job) -> Self {
        let status = match job.status.phase {
            Phase::Pending | Phase::Running => RestoreStatus::Restoring,
            Phase::Succeeded => RestoreStatus::Done,
            Phase::Failed => RestoreStatus::Failed,
        };
        Self { facts: job.facts(), status, file: job.status.file, displaced: job.status.displaced }
    }
}

pub async fn start(
    api: Api,
    Name(id): Name,
    Query(choice): Query<FileChoice>,
) -> Result<Reply<JobStarted, 202>, ApiError> {
    let file = choice.of_agent(&id)?;
    Ok(api.start_job(&id, OperationType::Restore, |spec| spec.file = Some(file)).await?.started())
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestRestore>, ApiError> {
    Ok(Reply(LatestRestore { restore: api.latest_job(&id, &[OperationType::Restore])?.map(Restore::from) }))
}
