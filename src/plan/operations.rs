//! What all operations share: claiming the agent, the journal, draining, and pruning.

use std::fmt::Display;

use kube::ResourceExt;

use super::{Findings, Task, keep_up::Health, pass::Pass};
use crate::resources::{
    Operation, OperationSpec, OperationStatus, OperationType, Phase, Problem, Reason, RunState, Stage,
    annotations::{CANCEL, MADE_BY_CREEL, SCHEDULED},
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
                Some(_) if operation.annotations().contains_key(SCHEDULED) => continue,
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
        let stopped = matches!(operation.spec.type_, OperationType::Restart | OperationType::Update)
            && self.plan.status.state == RunState::Stopped;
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
            _ if operation.annotations().contains_key(CANCEL)
                && can_be_cancelled(&journal)
                && !self.has_migrated(&journal) =>
            {
                let cancelled = Reason::Cancelled.because("cancelled");
                match (operation.spec.type_, self.input.desired.as_ref().ok().and_then(|desired| desired.version)) {
                    // Otherwise the spec would begin it again at once.
                    (OperationType::Update, Some(version)) => self.give_up(&mut journal, version, cancelled),
                    _ => self.finish(&mut journal, Err(cancelled)),
                }
            }
            OperationType::Backup => self.backup(operation, &mut journal),
            OperationType::Restore => self.restore(operation, &mut journal),
            OperationType::Recreate => self.recreate(&mut journal),
            OperationType::Drill => self.drill(operation, &mut journal),
            OperationType::Update => self.update(&mut journal),
            OperationType::Rollback => self.rollback(&mut journal),
            OperationType::Edit => self.edit(&mut journal),
            OperationType::Restart => self.restart(&mut journal),
        }
        if journal != before {
            self.plan.journal.push((operation.name_any(), journal));
        }
    }

    pub fn enter(&self, journal: &mut Journal, stage: Stage) {
        if journal.stage != Some(stage) {
            (journal.stage, journal.stage_started_at, journal.progress) = (Some(stage), Some(self.now), None);
        }
    }

    pub fn finish(&self, journal: &mut Journal, outcome: Result<(), Problem>) {
        journal.phase = if outcome.is_ok() { Phase::Succeeded } else { Phase::Failed };
        (journal.stage, journal.stage_started_at, journal.progress) = (None, None, None);
        (journal.problem, journal.finished_at) = (outcome.err(), Some(self.now));
    }

    pub fn finish_once_up(&mut self, journal: &mut Journal) {
        match self.keep_applied_up() {
            Health::Settled => self.finish(journal, Ok(())),
            Health::Failing(problem) => self.finish(journal, Err(problem)),
            Health::Pending => {}
        }
    }

    /// Gives up the operation's target, for the applied revision.
    pub fn undo(&mut self, journal: &mut Journal, problem: Problem) {
        // Not another try of the revision that is being given up.
        self.plan.step = None;
        self.forgive();
        journal.problem = Some(problem);
        self.enter(journal, Stage::Undoing);
    }

    pub fn finish_undoing(&mut self, journal: &mut Journal) {
        if self.keep_applied_up() != Health::Pending {
            self.finish(journal, journal.problem.clone().map_or(Ok(()), Err));
        }
    }

    /// Keeps the agent up while a long task runs, and copies what the task reports into the journal.
    pub fn follow(&mut self, journal: &mut Journal, task: Task) -> Option<Result<(), Problem>> {
        self.keep_applied_up();
        journal.progress = self.input.gauge.progress;
        Some(self.ask_once(task)?.and_then(|findings| note(journal, findings)))
    }

    /// Makes an operation that applies the spec.
    pub fn propose(&mut self, type_: OperationType) {
        let mut numbers = self.plan.status.operations_started + 1..;
        self.plan.create = numbers.find_map(|number| self.new_operation(type_, number));
    }

    /// An operation of creel's own, unless one of that name exists.
    pub fn new_operation(&self, type_: OperationType, tag: impl Display) -> Option<Operation> {
        let agent = self.input.agent.name_any();
        // The uid keeps the name clear of users' operations, and of an earlier agent with this name.
        let name = format!("{agent}-{type_}-{tag}-{:.6}", self.input.agent.uid().unwrap_or_default());
        let is_new = self.input.operations.iter().all(|known| known.name_any() != name);
        is_new.then(|| Operation::made_by_creel(&name, OperationSpec::new(&agent, type_)))
    }

    pub fn abandon(&mut self, operation: &Operation, problem: Problem) {
        let mut journal = operation.status.clone().unwrap_or_default();
        self.finish(&mut journal, Err(problem));
        self.plan.journal.push((operation.name_any(), journal));
    }

    /// Keeps the agent up while its running turns end, and then gives the next stage a fresh start.
    pub fn drain_then(&mut self, journal: &mut Journal, next: Stage) {
        let may_have_turns = self.is_ready() && matches!(self.observed.gateway, Gateway::Ready | Gateway::Unknown);
        let until = journal.stage_started_at.unwrap_or(self.now) + self.input.policy.drain;
        let over = !may_have_turns || self.ask(Task::Drain { until }).is_some();
        if !over {
            self.keep_applied_up();
        } else if !self.is_stepping() {
            self.forgive();
            self.enter(journal, next);
        }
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

pub(super) fn note(journal: &mut Journal, findings: Findings) -> Result<(), Problem> {
    let Findings { backup, verification, sessions, rehearsed_ms, fault, version: _ } = findings;
    journal.backup = backup.or(journal.backup.take());
    journal.verification = verification.or(journal.verification.take());
    journal.sessions = sessions.or(journal.sessions);
    journal.rehearsed_ms = rehearsed_ms.or(journal.rehearsed_ms);
    fault.map_or(Ok(()), Err)
}

/// In these stages the agent's own data has not been touched.
fn can_be_cancelled(journal: &Journal) -> bool {
    use Stage::{BackingUp, Checking, Copying, Draining, Drilling, Unpacking};
    journal.rollback_cause.is_none()
        && matches!(journal.stage, None | Some(Checking | Copying | BackingUp | Unpacking | Drilling | Draining))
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
