//! The planner: from what is declared, recorded and seen, to what to record and do next.
//!
//! It is a pure function. It reads no clock and calls nothing, and every step that it names may be run twice.

mod backoff;
mod conditions;
mod deletion;
mod edit;
mod keep_up;
mod operations;
mod pass;
mod provision;
mod restart;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use self::pass::Pass;
use crate::resources::{
    Agent, AgentStatus, Desired, Operation, OperationStatus, PortRange, Problem, Revision, Template, Version,
    observed::Observed,
};

/// Everything that a plan depends on.
pub struct Input<'a> {
    pub agent: &'a Agent,
    pub desired: Result<Desired, Problem>,
    /// The digest of the secret values that the desired environment refers to.
    pub secrets_digest: Result<Option<String>, Problem>,
    /// The agent's operations, oldest first.
    pub operations: &'a [Arc<Operation>],
    /// An error while the engine cannot be seen, which is never taken for an empty engine.
    pub observed: Result<Observed, Problem>,
    pub step: Option<Job<Step>>,
    pub tasks: Vec<Job<Task>>,
    pub policy: Policy,
    pub now: Timestamp,
}

#[derive(Clone, Copy)]
pub struct Policy {
    pub first_port: u16,
    pub drain: SignedDuration,
}

/// Something that an earlier plan started. Jobs are not stored: a restarted controller is asked for them again.
#[derive(Clone, Debug, PartialEq)]
pub struct Job<T> {
    pub work: T,
    /// Absent while it runs.
    pub outcome: Option<Result<(), Problem>>,
}

/// A change to the agent. One runs at a time, and it runs to its end.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Step {
    CreateVolume {
        name: String,
        version: Version,
    },
    /// Makes the volume and the container match the revision, and starts it.
    Boot {
        setup: Setup,
        repair_config: bool,
    },
    /// Writes the config and the files, whether or not the agent runs.
    Configure(Setup),
    Stop,
    /// Stops a gateway that cannot be expected to go quietly.
    Kill(Problem),
    Resume,
    Remove {
        volumes: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub revision: Box<Revision>,
    /// What to fill an empty volume with. Absent: an empty volume is an error.
    pub seed: Option<Template>,
    /// The secret environment of the applied revision, which an undo would need.
    pub spare_secrets: Option<String>,
}

/// Work beside the agent, which leaves it as it is. It runs for as long as each plan asks for it.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Task {
    FetchImage(Version),
    /// Finds out whether the host and OpenClaw would accept the revision.
    Check {
        revision: Box<Revision>,
        ports: bool,
        config: bool,
        own_ports: Option<PortRange>,
    },
    /// Waits for running turns to end.
    Drain {
        until: Timestamp,
    },
}

/// Carried out in the order of its fields, so that nothing is done before it is recorded.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub create: Option<Operation>,
    pub status: AgentStatus,
    /// New statuses of operations, by name.
    pub journal: Vec<(String, OperationStatus)>,
    /// Operations to delete.
    pub prune: Vec<String>,
    /// Nothing is left of the deleted agent, so its resource may go.
    pub finalize: bool,
    pub step: Option<Step>,
    pub tasks: Vec<Task>,
    pub wake_at: Option<Timestamp>,
}

pub fn plan(input: &Input) -> Plan {
    let observed = match &input.observed {
        Ok(observed) => observed,
        Err(unreachable) => return conditions::blind(input, unreachable),
    };
    let mut pass = Pass::new(input, observed);
    pass.note_finished_step();
    if input.agent.metadata.deletion_timestamp.is_some() {
        pass.delete();
    } else {
        pass.converge();
    }
    pass.conclude()
}

impl Pass<'_> {
    fn converge(&mut self) {
        if let Some(operation) = self.claim_operation() {
            self.advance(operation);
        } else if !self.is_suspended() {
            if self.plan.status.applied.is_none() {
                return self.provision();
            }
            self.keep_applied_up();
            self.propose_edit();
        }
    }
}
