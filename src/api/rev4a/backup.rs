//! `cold-backup`: starting a stopped backup, and watching or cancelling whichever backup an agent is having.

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    jobs::{Job, JobFacts},
    update::pre_update_file,
};
use crate::{
    api::{
        Api, ApiError,
        operations::ACCEPT_LIMIT,
        wire::{Name, Reply},
    },
    resources::{ArchiveKind, ArchiveName, BackupMode, Operation, OperationType, Phase, Progress, Reason, Stage},
};

#[derive(Serialize, JsonSchema)]
pub struct BackupStarted {
    started: bool,
    file: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct BackupCancelled {
    cancelled: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct LatestBackup {
    backup: Option<Backup>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Backup {
    #[serde(flatten)]
    facts: JobFacts,
    status: BackupStatus,
    /// `manual`, `scheduled`, `prerecreate` or `preupdate`.
    kind: ArchiveKind,
    file: Option<String>,
    total_bytes: Option<u64>,
    done_bytes: Option<u64>,
    percent: Option<u64>,
    archive_bytes: Option<u64>,
    /// How long the agent was paused or stopped.
    held_ms: Option<u64>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BackupStatus {
    Running,
    Succeeded,
    Failed,
}

impl BackupStatus {
    /// Of the backup alone: the operation that it belongs to may go on, and fail for another reason.
    fn of(job: &Job) -> Self {
        let status = &job.status;
        let is_sound = |file: &str| file.parse::<ArchiveName>().is_ok_and(|name| !name.damaged);
        match &status.backup {
            _ if status.phase == Phase::Succeeded => Self::Succeeded,
            Some(report) if is_sound(&report.file) && status.stage != Some(Stage::BackingUp) => Self::Succeeded,
            _ if status.phase == Phase::Failed => Self::Failed,
            _ => Self::Running,
        }
    }
}

impl From<Job> for Backup {
    fn from(job: Job) -> Self {
        let (status, mut facts, report) = (BackupStatus::of(&job), job.facts(), job.status.backup.as_ref());
        if status == BackupStatus::Succeeded {
            facts.error = None;
            // An operation that goes on has begun its next stage.
            let next_stage = job.status.stage_started_at.map(|at| at.as_millisecond());
            facts.finished_at_ms = facts.finished_at_ms.or(next_stage);
        }
        let file = report.map(|report| report.file.clone()).or(job.status.file.clone());
        let kind = file.as_ref().and_then(|file| file.parse::<ArchiveName>().ok()?.kind);
        let whole = report.map(|it| Progress { done_bytes: it.content_bytes, total_bytes: it.content_bytes });
        let progress = whole.or(job.status.progress);
        Self {
            facts,
            status,
            kind: kind.filter(|kind| *kind != ArchiveKind::Cold).unwrap_or(ArchiveKind::Manual),
            file,
            total_bytes: progress.map(|progress| progress.total_bytes),
            done_bytes: progress.map(|progress| progress.done_bytes),
            percent: progress.map(Progress::percent),
            archive_bytes: report.map(|report| report.bytes),
            held_ms: report.map(|report| report.held_ms),
        }
    }
}

/// Whether the operation is a backup, or has come to the one that it takes.
fn backs_up(job: &Job) -> bool {
    match job.type_() {
        OperationType::Backup | OperationType::Recreate => true,
        OperationType::Update => pre_update_file(job).is_some(),
        _ => false,
    }
}

pub async fn start(api: Api, Name(id): Name) -> Result<Reply<BackupStarted, 202>, ApiError> {
    let job = api.start_job(&id, OperationType::Backup, |spec| spec.mode = Some(BackupMode::Stopped)).await?;
    Ok(Reply(BackupStarted { started: true, file: job.status.file }))
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestBackup>, ApiError> {
    Ok(Reply(LatestBackup { backup: api.latest_job_that(&id, backs_up)?.map(Backup::from) }))
}

pub async fn cancel(api: Api, Name(id): Name) -> Result<Reply<BackupCancelled>, ApiError> {
    let running = api.latest_job_that(&id, backs_up)?.filter(|job| BackupStatus::of(job) == BackupStatus::Running);
    let job = running.ok_or_else(|| ApiError::conflict(format!("Agent {id} has no running backup")))?;
    let name = job.operation.name_any();
    api.cancel_operation(&name).await?;
    let over = || {
        let now = Job::of(&job.agent, api.find::<Operation>(&name)?);
        Ok(now.filter(|job| BackupStatus::of(job) != BackupStatus::Running))
    };
    match api.until("the backup will be cancelled", ACCEPT_LIMIT, over).await?.status.problem {
        Some(problem) if problem.reason == Reason::Cancelled => Ok(Reply(BackupCancelled { cancelled: true })),
        _ => Err(ApiError::conflict("The backup ended before it could be cancelled")),
    }
}
