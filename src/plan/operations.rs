//! What all operations share: claiming the agent, the journal, draining, and pruning.

use kube::ResourceExt;

use super::{Task, pass::Pass};
use crate::resources::{
    Operation, OperationStatus, OperationType, Phase, Problem, Reason, RunState, Stage, annotations::MADE_BY_CREEL,
    observed::Gateway,
};

const FINISHED_KEPT: usize = 10;

/// An operation's status, as one pass moves it on.
pub(super) type Journal = OperationStatus;

impl<'a> Pass<'a> {
    /// Lets go of a finished operation, gives the agent to the first that waits, and refuses the others.
    pub fn claim_operation(&mut self) -> Option<&'a Operation> {
        let operations = self.input.operations.iter().map(AsRef::as_ref);
        let claim = self.plan.status.operation.clone();
        let mut holder = operations.clone().find(|operation: &&Operation| operation.metadata.name == claim);
        if let Some(finished) = holder.take_if(|operation| operation.is_finished()) {
            self.record(summary(finished));
        }
        for operation in operations.filter(|operation| !operation.is_finished() && operation.metadata.name != claim) {
            let refusal = match holder {
                Some(holder) => Some(Reason::Busy.because(format!("{} is already running", subject(holder)))),
                None => self.objection_to(operation),
            };
            if let Some(problem) = refusal {
                self.abandon(operation, problem);
            } else {
                self.plan.status.operations_started += 1;
                holder = Some(operation);
            }
        }
        self.plan.status.operation = holder.map(ResourceExt::name_any);
        self.prune_operations(FINISHED_KEPT);
        holder
    }

    fn objection_to(&mut self, operation: &Operation) -> Option<Problem> {
        if self.is_suspended() {
            return Some(Reason::Suspended.because("The agent is suspended"));
        }
        if self.plan.status.applied.is_none() {
            return Some(Reason::NotRunning.because("The agent has not been created yet"));
        }
        let stopped = operation.spec.type_ == OperationType::Restart && self.plan.status.state == RunState::Stopped;
        stopped.then(|| Reason::NotRunning.because("The agent is stopped; set its state to Running"))
    }

    pub fn advance(&mut self, operation: &Operation) {
        let before = operation.status.clone().unwrap_or_default();
        let mut journal = before.clone();
        if journal.phase == Phase::Pending {
            journal.phase = Phase::Running;
            journal.number = Some(self.plan.status.operations_started);
            journal.started_at = Some(self.now);
        }
        match operation.spec.type_ {
            OperationType::Edit => self.edit(&mut journal),
            OperationType::Restart => self.restart(&mut journal),
        }
        if journal != before {
            self.plan.journal.push((operation.name_any(), journal));
        }
    }

    pub fn enter(&self, journal: &mut Journal, stage: Stage) {
        (journal.stage, journal.stage_started_at) = (Some(stage), Some(self.now));
    }

    pub fn finish(&self, journal: &mut Journal, outcome: Result<(), Problem>) {
        journal.phase = if outcome.is_ok() { Phase::Succeeded } else { Phase::Failed };
        (journal.stage, journal.stage_started_at) = (None, None);
        (journal.problem, journal.finished_at) = (outcome.err(), Some(self.now));
    }

    pub fn abandon(&mut self, operation: &Operation, problem: Problem) {
        let mut journal = operation.status.clone().unwrap_or_default();
        self.finish(&mut journal, Err(problem));
        self.plan.journal.push((operation.name_any(), journal));
    }

    /// Keeps the agent up while its running turns end, and tells whether the wait is over.
    pub fn drain(&mut self, journal: &Journal) -> bool {
        let may_have_turns = self.is_ready() && matches!(self.observed.gateway, Gateway::Ready | Gateway::Unknown);
        let until = journal.stage_started_at.unwrap_or(self.now) + self.input.policy.drain;
        let over = !may_have_turns || self.ask(Task::Drain { until }).is_some();
        if !over {
            self.keep_applied_up();
        }
        over
    }

    /// Deletes the finished operations that creel made, except the newest `kept` of each type.
    pub fn prune_operations(&mut self, kept: usize) {
        let mut newer = std::collections::BTreeMap::new();
        for operation in self.input.operations.iter().rev() {
            if operation.is_finished() && operation.annotations().contains_key(MADE_BY_CREEL) {
                let count = newer.entry(operation.spec.type_).or_insert(0);
                *count += 1;
                if *count > kept {
                    self.plan.prune.push(operation.name_any());
                }
            }
        }
    }
}

fn subject(operation: &Operation) -> String {
    let type_ = operation.spec.type_.to_string();
    let article = if type_.starts_with(['a', 'e', 'i', 'o', 'u']) { "An" } else { "A" };
    format!("{article} {type_} of this agent")
}

fn summary(operation: &Operation) -> Problem {
    let status = operation.status.clone().unwrap_or_default();
    let changes = if status.changes.is_empty() { String::new() } else { format!(" ({})", status.changes.join(", ")) };
    match status.problem {
        Some(problem) => problem.reason.because(format!("{}{changes} failed: {problem}", subject(operation))),
        None => Reason::Settled.because(format!("{}{changes} succeeded", subject(operation))),
    }
}
