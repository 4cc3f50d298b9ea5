//! Giving an agent a new container, after a backup.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    jobs::{Job, JobFacts, JobStarted},
    list::image_name,
};
use crate::{
    api::{
        Api, ApiError, Server,
        wire::{Name, Reply},
    },
    resources::{OperationType, Phase, Progress, Stage},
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

impl Recreate {
    fn of(server: &Server, job: Job) -> Self {
        let (status, progress) = match (job.status.phase, job.status.stage) {
            (Phase::Succeeded, _) => (RecreateStatus::Done, None),
            (Phase::Failed, _) => (RecreateStatus::Failed, None),
            (_, None | Some(Stage::BackingUp)) => (RecreateStatus::BackingUp, job.status.progress),
            _ => (RecreateStatus::Recreating, None),
        };
        Self {
            facts: job.facts(),
            status,
            image: image_at(server, &job),
            backup_file: job.status.backup.map(|report| report.file).or(job.status.file),
            backup_percent: progress.map(Progress::percent),
        }
    }
}

/// The agent's image at the time of the job: the one that the next change of version began from.
fn image_at(server: &Server, job: &Job) -> Option<String> {
    let later = server.jobs_of(&job.agent).filter(|it| it.id > job.id);
    let left = later.filter_map(|it| Some((it.id, it.status.from_version?))).min().map(|(_, version)| version);
    left.or(job.agent.status.as_ref()?.version).map(image_name)
}

pub async fn start(api: Api, Name(id): Name) -> Result<Reply<JobStarted, 202>, ApiError> {
    // On this route, Rev4a calls a missing agent a conflict.
    let job = api.start_job(&id, OperationType::Recreate, |_| ()).await.map_err(ApiError::missing_as_conflict)?;
    Ok(job.started())
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestRecreate>, ApiError> {
    let job = api.latest_job(&id, &[OperationType::Recreate])?;
    Ok(Reply(LatestRecreate { recreate: job.map(|job| Recreate::of(&api, job)) }))
}
