//! Edits of an agent's display name and ports, as Rev4a's background jobs.

use std::sync::Arc;

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{check_id, port_range, stall};
use crate::{
    api::{
        Api, ApiError, Server,
        operations::ACCEPT_LIMIT,
        wire::{Body, Name, Reply},
    },
    resources::{Agent, Operation, OperationSpec, OperationType, Phase},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditRequest {
    display_name: Option<String>,
    /// `3700` or `3700-3709`.
    port_range: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct EditStarted {
    started: bool,
    id: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct LatestEdit {
    edit: Option<Edit>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Edit {
    id: u64,
    agent_id: String,
    status: EditStatus,
    /// Null unless the edit changes it.
    display_name: Option<String>,
    /// Null unless the edit changes it.
    port_range: Option<String>,
    error: Option<String>,
    started_at_ms: Option<i64>,
    finished_at_ms: Option<i64>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EditStatus {
    Rebuilding,
    Done,
    Failed,
}

#[derive(Serialize, JsonSchema)]
pub struct ActivitySummary {
    agents: Vec<Activity>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Activity {
    agent_id: String,
    kind: OperationType,
    /// Of an edit: the new display name.
    file: Option<String>,
}

impl Edit {
    /// `None` for another type of operation, and for one that never claimed the agent.
    fn of(agent: &Agent, operation: &Operation) -> Option<Self> {
        let status = operation.status.as_ref().filter(|_| operation.spec.type_ == OperationType::Edit)?;
        let changed = |field| status.target.as_ref().filter(|_| status.changes.iter().any(|change| change == field));
        Some(Self {
            id: status.number?,
            agent_id: agent.id().into(),
            status: match status.phase {
                Phase::Pending | Phase::Running => EditStatus::Rebuilding,
                Phase::Succeeded => EditStatus::Done,
                Phase::Failed => EditStatus::Failed,
            },
            display_name: changed("displayName").map(|target| target.display_name.clone()),
            port_range: changed("ports").map(|target| target.workload.ports.into()),
            error: status.problem.as_ref().map(|problem| problem.message.clone()),
            started_at_ms: status.started_at.map(|at| at.as_millisecond()),
            finished_at_ms: status.finished_at.map(|at| at.as_millisecond()),
        })
    }

    fn latest(server: &Server, agent: &Agent) -> Option<Self> {
        server.operations_on(agent).filter_map(|operation| Self::of(agent, &operation)).max_by_key(|edit| edit.id)
    }
}

pub async fn latest(api: Api, Name(id): Name) -> Result<Reply<LatestEdit>, ApiError> {
    check_id(&id)?;
    Ok(Reply(LatestEdit { edit: api.agent_with_id(&id).ok().and_then(|agent| Edit::latest(&api, &agent)) }))
}

pub async fn activity(api: Api) -> Reply<ActivitySummary> {
    let running = |agent: &Arc<Agent>| {
        let operation = api.fleet.store.get(agent.busy_with()?)?;
        let edit = Edit::of(agent, &operation).filter(|edit| edit.status == EditStatus::Rebuilding)?;
        Some(Activity { agent_id: edit.agent_id, kind: OperationType::Edit, file: edit.display_name })
    };
    Reply(ActivitySummary { agents: api.fleet.store.list().iter().filter_map(running).collect() })
}

pub async fn start(
    api: Api,
    Name(id): Name,
    Body(edit): Body<EditRequest>,
) -> Result<Reply<EditStarted, 202>, ApiError> {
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
            let begun = Edit::latest(&api, &agent).map(|edit| edit.id).filter(|id| *id > started_before);
            Ok((begun.is_some() || passed_over).then_some((agent, begun)))
        })
        .await?;
    let id = match (begun, stall(&agent)) {
        (Some(id), _) => id,
        (None, Some(refusal)) if agent.spec != before.spec => {
            take_back(&api, &agent, &before).await?;
            return Err(refusal.into());
        }
        // The reconciler saw nothing to do, but the caller is owed a job to poll.
        (None, _) => {
            let operation = api.start_operation(OperationSpec::new(&name, OperationType::Edit)).await?;
            operation.status.as_ref().and_then(|status| status.number).unwrap_or_default()
        }
    };
    Ok(Reply(EditStarted { started: true, id }))
}

/// A request that is refused must not come true later.
async fn take_back(server: &Server, refused: &Agent, before: &Agent) -> Result<(), ApiError> {
    let restore = |agent: &mut Agent| {
        if agent.spec == refused.spec {
            agent.spec = before.spec.clone();
        }
        Ok(())
    };
    server.fleet.store.edit_agent(&refused.name_any(), restore).await?;
    Ok(())
}
