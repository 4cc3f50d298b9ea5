//! Edits of an agent's display name and ports, as Rev4a's background jobs.

use std::sync::Arc;

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    jobs::{Job, JobFacts, JobStarted},
    port_range, stall,
};
use crate::{
    api::{
        Api, ApiError,
        operations::ACCEPT_LIMIT,
        wire::{Body, Name, Reply},
    },
    resources::{Agent, OperationType, Phase, Revision},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditRequest {
    display_name: Option<String>,
    /// `3700` or `3700-3709`.
    port_range: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct LatestEdit {
    edit: Option<Edit>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Edit {
    #[serde(flatten)]
    facts: JobFacts,
    status: EditStatus,
    /// Null unless the edit changes it.
    display_name: Option<String>,
    /// Null unless the edit changes it.
    port_range: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EditStatus {
    Rebuilding,
    Done,
    Failed,
}

impl From<Job> for Edit {
    fn from(job: Job) -> Self {
        Self {
            facts: job.facts(),
            status: match job.status.phase {
                Phase::Pending | Phase::Running => EditStatus::Rebuilding,
                Phase::Succeeded => EditStatus::Done,
                Phase::Failed => EditStatus::Failed,
            },
            display_name: new_display_name(&job),
            port_range: target_if_changed(&job, "ports").map(|target| target.workload.ports.into()),
        }
    }
}

pub fn new_display_name(job: &Job) -> Option<String> {
    target_if_changed(job, "displayName").map(|target| target.display_name.clone())
}

fn target_if_changed<'a>(job: &'a Job, field: &str) -> Option<&'a Revision> {
    job.status.target.as_ref().filter(|_| job.status.changes.iter().any(|change| change == field))
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestEdit>, ApiError> {
    Ok(Reply(LatestEdit { edit: api.latest_job(&id, &[OperationType::Edit])?.map(Edit::from) }))
}

pub async fn start(
    api: Api,
    Name(id): Name,
    Body(edit): Body<EditRequest>,
) -> Result<Reply<JobStarted, 202>, ApiError> {
    let display_name = edit.display_name.map(|name| name.trim().to_owned());
    let ports = port_range(edit.port_range.as_deref())?;
    match (display_name.as_deref(), ports) {
        (Some(""), _) => return Err(ApiError::bad_request("Display name must not be empty")),
        (None, None) => return Err(ApiError::bad_request("No fields to update")),
        _ => {}
    }
    let mut before = api.agent_to_change(&id)?;
    if before.status.as_ref().is_none_or(|status| status.applied.is_none()) {
        return Err(ApiError::conflict(format!("Agent {id} has not been created yet")));
    }
    api.ensure_ports_free(&before, ports)?;
    let name = before.name_any();
    let write = api.fleet.store.edit_agent(&name, |agent| {
        api.ensure_idle(agent)?;
        before = Arc::new(agent.clone());
        agent.spec.display_name = display_name.or(agent.spec.display_name.take());
        agent.spec.ports = ports.or(agent.spec.ports);
        Ok(())
    });
    write.await?;

    let started_before = before.status.as_ref().map_or(0, |status| status.operations_started);
    let (agent, begun) = api
        .until("the edit will start", ACCEPT_LIMIT, || {
            let agent = api.find::<Agent>(&name)?;
            // The reconciler makes its Operation before it reports on the spec, so these are read in reverse.
            let passed_over = api.ensure_idle(&agent).is_ok();
            let begun = api.latest_job(&id, &[OperationType::Edit])?.filter(|job| job.id > started_before);
            Ok((begun.is_some() || passed_over).then_some((agent, begun)))
        })
        .await?;
    let job = match (begun, stall(&agent)) {
        (Some(job), _) => job,
        (None, Some(refusal)) if agent.spec != before.spec => {
            api.take_back(&agent, &before).await?;
            return Err(refusal.into());
        }
        // The reconciler saw nothing to do, but the caller is owed a job to poll.
        (None, _) => api.start_job(&id, OperationType::Edit, |_| ()).await?,
    };
    Ok(job.started())
}
