//! Operations as Rev4a's background jobs: a POST starts one, and a GET shows the running or the last.

use std::sync::Arc;

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::Serialize;

use super::check_id;
use crate::{
    api::{ApiError, Server, wire::Reply},
    resources::{Agent, Operation, OperationSpec, OperationStatus, OperationType, Reason},
};

/// An operation that has claimed its agent.
pub struct Job {
    pub agent: Arc<Agent>,
    pub operation: Arc<Operation>,
    pub status: OperationStatus,
    pub id: u64,
}

/// The fields that the reply about any job has.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobFacts {
    id: u64,
    agent_id: String,
    pub error: Option<String>,
    started_at_ms: Option<i64>,
    pub finished_at_ms: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct JobStarted {
    started: bool,
    id: u64,
}

impl Job {
    pub fn of(agent: &Arc<Agent>, operation: Arc<Operation>) -> Option<Self> {
        let status = operation.status.clone()?;
        Some(Self { agent: agent.clone(), id: status.number?, status, operation })
    }

    pub fn type_(&self) -> OperationType {
        self.operation.spec.type_
    }

    pub fn facts(&self) -> JobFacts {
        JobFacts {
            id: self.id,
            agent_id: self.agent.id().into(),
            error: self.status.problem.as_ref().map(|problem| problem.message.clone()),
            started_at_ms: self.status.started_at.map(|at| at.as_millisecond()),
            finished_at_ms: self.status.finished_at.map(|at| at.as_millisecond()),
        }
    }

    pub fn started(&self) -> Reply<JobStarted, 202> {
        Reply(JobStarted { started: true, id: self.id })
    }
}

impl Server {
    /// The newest job of one of these types. An agent that does not exist has none.
    pub(super) fn latest_job(&self, id: &str, types: &[OperationType]) -> Result<Option<Job>, ApiError> {
        self.latest_job_that(id, |job| types.contains(&job.type_()))
    }

    pub(super) fn latest_job_that(&self, id: &str, fits: impl Fn(&Job) -> bool) -> Result<Option<Job>, ApiError> {
        check_id(id)?;
        let Ok(agent) = self.agent_with_id(id) else { return Ok(None) };
        Ok(self.jobs_of(&agent).filter(fits).max_by_key(|job| job.id))
    }

    pub(super) fn jobs_of(&self, agent: &Arc<Agent>) -> impl Iterator<Item = Job> {
        self.operations_on(agent).filter_map(move |operation| Job::of(agent, operation))
    }

    /// Starts an operation on the agent with this id. `fill` adds what its type takes.
    pub(super) async fn start_job(
        &self,
        id: &str,
        type_: OperationType,
        fill: impl FnOnce(&mut OperationSpec),
    ) -> Result<Job, ApiError> {
        let agent = self.agent_with_id(id)?;
        let mut spec = OperationSpec::new(&agent.name_any(), type_);
        fill(&mut spec);
        let job = Job::of(&agent, self.start_operation(spec).await?);
        let job = job.ok_or_else(|| ApiError::internal("the operation was accepted without a number"))?;
        // The planner finds this in the pass that accepts the operation, so nothing has begun.
        match job.status.problem.clone().filter(|problem| problem.reason == Reason::VolumeMissing) {
            Some(problem) => Err(ApiError::not_found(problem)),
            None => Ok(job),
        }
    }
}
