//! Giving an agent a new container, after a backup.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    jobs::{Job, JobFacts, JobStarted},
    list::image_name,
};
use crate::{
    api::{
        Api, ApiError,
        wire::{Name, Reply},
    },
    resources::{Agent, OperationType, Phase, Progress, Stage},
};

#[derive(Serialize, JsonSchema)]
pub struct LatestRecreate {
    recreate: Option<Recreate>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Recreate {
    #[serde(flatten)]
    facts: JobFacts,
    status: RecreateStatus,
    image: Option<String>,
    backup_file: Option<String>,
    /// Null unless the status is `backing_up`.
    backup_percent: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RecreateStatus {
    BackingUp,
    Recreating,
    Done,
    Failed,
}

impl From<Job> for Recreate {
    fn from(job: Job) -> Self {
        let (status, progress) = match (job.status.phase, job.status.stage) {
            (Phase::Succeeded, _) => (RecreateStatus::Done, None),
            (Phase::Failed, _) => (RecreateStatus::Failed, None),
            (_, None | Some(Stage::BackingUp)) => (RecreateStatus::BackingUp, job.status.progress),
            _ => (RecreateStatus::Recreating, None),
        };
        Self {
            facts: job.facts(),
            status,
            image: image_of(&job.agent),
            backup_file: job.status.backup.map(|report| report.file).or(job.status.file),
            backup_percent: progress.map(Progress::percent),
        }
    }
}

pub fn image_of(agent: &Agent) -> Option<String> {
    agent.status.as_ref()?.version.map(image_name)
}

pub async fn start(api: Api, Name(id): Name) -> Result<Reply<JobStarted, 202>, ApiError> {
    let job = api.start_job(&id, OperationType::Recreate, |_| ()).await.map_err(|mut refusal| {
        // On this route alone, Rev4a calls a missing agent a conflict.
        if refusal.status == StatusCode::NOT_FOUND {
            refusal.status = StatusCode::CONFLICT;
        }
        refusal
    })?;
    Ok(job.started())
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestRecreate>, ApiError> {
    Ok(Reply(LatestRecreate { recreate: api.latest_job(&id, &[OperationType::Recreate])?.map(Recreate::from) }))
}
