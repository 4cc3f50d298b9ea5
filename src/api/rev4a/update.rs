//! Updates and rollbacks. Rev4a has one job for both: a rollback is a later state of the update that it undoes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    images::supported,
    jobs::{Job, JobFacts},
};
use crate::{
    api::{
        Api, ApiError, Server,
        wire::{Body, Name, Reply},
    },
    resources::{
        Agent, ArchiveKind, ArchiveName, OperationType, Phase, Progress, Stage, Verification, Version, observed::Image,
    },
};

#[derive(Deserialize, JsonSchema)]
pub struct UpdateRequest {
    /// Absent: the newest local one.
    version: Option<Version>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LatestUpdate {
    current_version: Option<Version>,
    /// Null unless a newer version is local.
    candidate: Option<Versions>,
    update: Option<Update>,
}

#[derive(Serialize, JsonSchema)]
pub struct UpdateStarted {
    update: Update,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    from_version: Version,
    pub to_version: Version,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Update {
    #[serde(flatten)]
    facts: JobFacts,
    status: UpdateStatus,
    #[serde(flatten)]
    versions: Versions,
    backup_file: Option<String>,
    /// Null unless the status is `backing_up`.
    backup_percent: Option<u64>,
    verification: Option<Verification>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum UpdateStatus {
    Pending,
    BackingUp,
    Migrating,
    Verifying,
    Done,
    Failed,
    RollingBack,
    RolledBack,
    RollbackFailed,
}

impl UpdateStatus {
    fn of(job: &Job) -> Self {
        let goes_back = job.type_() == OperationType::Rollback || job.status.rollback_cause.is_some();
        match (job.status.phase, job.status.stage) {
            _ if job.status.rolled_back => Self::RolledBack,
            (Phase::Succeeded, _) if goes_back => Self::RolledBack,
            (Phase::Failed, _) if goes_back => Self::RollbackFailed,
            _ if goes_back => Self::RollingBack,
            (Phase::Succeeded, _) => Self::Done,
            (Phase::Failed, _) => Self::Failed,
            (_, Some(Stage::BackingUp)) => Self::BackingUp,
            (_, Some(Stage::Migrating | Stage::Starting)) => Self::Migrating,
            (_, Some(Stage::Verifying)) => Self::Verifying,
            _ => Self::Pending,
        }
    }
}

impl Versions {
    /// Of an update, or of the one that a rollback undoes. `None` for a job that found nothing to do.
    pub fn of(job: &Job) -> Option<Self> {
        let (from, to) = job.status.from_version.zip(job.status.to_version)?;
        let is_either = matches!(job.type_(), OperationType::Update | OperationType::Rollback);
        is_either.then_some(Self { from_version: from.min(to), to_version: from.max(to) })
    }
}

/// The archive that an update writes, as against the copy that it may rehearse on first.
pub fn pre_update_file(job: &Job) -> Option<String> {
    let is_of_update =
        |file: &String| file.parse::<ArchiveName>().is_ok_and(|name| name.kind == Some(ArchiveKind::PreUpdate));
    job.status.backup.as_ref().map(|report| report.file.clone()).or(job.status.file.clone()).filter(is_of_update)
}

impl Server {
    fn shown_as_update(&self, job: &Job) -> Option<Update> {
        let (versions, status) = (Versions::of(job)?, UpdateStatus::of(job));
        let is_its_update = |it: &Job| {
            let took_effect = !it.status.rolled_back && pre_update_file(it).is_some();
            it.type_() == OperationType::Update && it.id < job.id && Versions::of(it) == Some(versions) && took_effect
        };
        let undone = self.jobs_of(&job.agent).filter(is_its_update).max_by_key(|it| it.id);
        let update = undone.as_ref().filter(|_| job.type_() == OperationType::Rollback).unwrap_or(job);
        let (mut facts, latest) = (update.facts(), job.facts());
        let cause = job.status.rollback_cause.as_ref().map(ToString::to_string);
        facts.error = latest.error.or(cause).or(facts.error);
        facts.finished_at_ms = latest.finished_at_ms;
        Some(Update {
            facts,
            versions,
            backup_file: pre_update_file(update),
            backup_percent: job.status.progress.filter(|_| status == UpdateStatus::BackingUp).map(Progress::percent),
            verification: update.status.verification.clone(),
            status,
        })
    }

    fn started_update(&self, job: Option<Job>) -> Result<Reply<UpdateStarted, 202>, ApiError> {
        let update = job.as_ref().and_then(|job| self.shown_as_update(job));
        let refusal = || match job.and_then(|job| job.status.problem) {
            Some(problem) => ApiError::conflict(problem),
            None => ApiError::internal("the operation was accepted without its versions"),
        };
        Ok(Reply(UpdateStarted { update: update.ok_or_else(refusal)? }))
    }

    /// On these routes Rev4a calls a missing agent a conflict.
    fn idle_agent(&self, id: &str) -> Result<Arc<Agent>, ApiError> {
        let agent = self.agent_to_change(id).map_err(ApiError::missing_as_conflict)?;
        self.ensure_idle(&agent)?;
        Ok(agent)
    }
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestUpdate>, ApiError> {
    let job = api.latest_job_that(&id, |job| Versions::of(job).is_some())?;
    let agent = api.agent_with_id(&id).ok();
    let newest = Image::supported_versions(&api.world()?.images).first().copied();
    let current_version = agent.as_ref().and_then(|agent| agent.status.as_ref()?.version);
    let candidate = current_version.zip(agent.as_ref().and_then(|agent| agent.available_update(newest)));
    Ok(Reply(LatestUpdate {
        current_version,
        candidate: candidate.map(|(from_version, to_version)| Versions { from_version, to_version }),
        update: job.and_then(|job| api.shown_as_update(&job)),
    }))
}

pub async fn start(
    api: Api,
    Name(id): Name,
    Body(request): Body<UpdateRequest>,
) -> Result<Reply<UpdateStarted, 202>, ApiError> {
    let wanted = request.version.map(supported).transpose()?;
    let agent = api.idle_agent(&id)?;
    let local = Image::supported_versions(&api.world()?.images);
    let version = wanted.or(local.first().copied());
    let version = version.ok_or_else(|| ApiError::conflict("No OpenClaw version is downloaded"))?;
    if !local.contains(&version) {
        return Err(ApiError::conflict(format!("OpenClaw {version} is not downloaded")));
    }
    let operation = api.update_to(&agent, version).await?;
    api.started_update(Job::of(&agent, operation))
}

pub async fn roll_back(api: Api, Name(id): Name) -> Result<Reply<UpdateStarted, 202>, ApiError> {
    let agent = api.idle_agent(&id)?;
    let release = agent.status.as_ref().and_then(|status| status.previous.last());
    let release = release.ok_or_else(|| ApiError::conflict(format!("Agent {id} has no update to roll back")))?;
    api.find_archive(&release.file).await.map_err(ApiError::missing_as_conflict)?;
    let job = api.start_job(&id, OperationType::Rollback, |_| ()).await.map_err(ApiError::missing_as_conflict)?;
    api.started_update(Some(job))
}
