//! What in the resources is worth a notice.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::resources::{Agent, ConditionType, Due, Operation, OperationType, Phase, Reason, Truth};

const OVERDUE_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Event {
    RolledBack,
    RollbackFailed,
    Stalled,
    BackupFailed,
    BackupOverdue,
    DrillFailed,
    DrillOverdue,
    OffsiteFailing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The same on every try, for a receiver to drop a second copy by.
    pub id: String,
    pub event: Event,
    pub agent: String,
    pub reason: Option<Reason>,
    pub message: String,
    pub at: Timestamp,
}

/// Tells one event from the next, for as long as the resources show it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Occasion {
    pub event: Event,
    /// Of the agent or the operation.
    pub uid: String,
    pub detail: String,
}

pub struct Finding {
    pub occasion: Occasion,
    pub agent: String,
    pub reason: Option<Reason>,
    pub message: String,
    pub at: Timestamp,
}

pub fn of_operation(operation: &Operation) -> Option<Finding> {
    let status = operation.status.as_ref().filter(|status| status.number.is_some())?;
    let (at, problem) = (status.finished_at?, status.problem.as_ref());
    if problem.is_some_and(|problem| problem.reason == Reason::Cancelled) {
        return None;
    }
    let (from, to) = (status.from_version, status.to_version);
    let (event, what) = match (operation.spec.type_, status.phase) {
        (OperationType::Backup, Phase::Failed) => (Event::BackupFailed, "A backup failed".into()),
        // A rehearsal tries a version, and says nothing of the backups.
        (OperationType::Drill, Phase::Failed) if to.is_none() => (Event::DrillFailed, "A drill failed".into()),
        (OperationType::Update, _) if status.rolled_back => {
            (Event::RolledBack, format!("The update to {} was rolled back to {}", to?, from?))
        }
        (OperationType::Update, _) if status.rollback_cause.is_some() => {
            (Event::RollbackFailed, format!("The update to {} failed, and so did its rollback", to?))
        }
        (OperationType::Rollback, Phase::Succeeded) => {
            (Event::RolledBack, format!("The update to {} was rolled back to {} on request", from?, to?))
        }
        (OperationType::Rollback, _) => (Event::RollbackFailed, format!("The rollback to {} failed", to?)),
        _ => return None,
    };
    Some(Finding {
        occasion: Occasion { event, uid: operation.uid()?, detail: String::new() },
        agent: operation.spec.agent.clone(),
        reason: problem.map(|problem| problem.reason),
        message: problem.map(|problem| format!("{what}: {problem}")).unwrap_or(what),
        at,
    })
}

pub fn of_agent(agent: &Agent, now: Timestamp) -> Vec<Finding> {
    let Some(status) = &agent.status else { return Vec::new() };
    let finding = |event, detail, reason, message, at| Finding {
        occasion: Occasion { event, uid: agent.uid().unwrap_or_default(), detail },
        agent: agent.name_any(),
        reason,
        message,
        at,
    };
    let condition = |event, type_, truth, what: &str| {
        // A rollback has a notice of its own.
        let found = status.condition(type_).filter(|it| it.status == truth && it.reason != Reason::RolledBack)?;
        let message = format!("{what}: {}", found.message);
        Some(finding(event, found.reason.to_string(), Some(found.reason), message, found.last_transition_time))
    };
    let overdue = |event, due: &Option<Due>, what: &str| {
        let due = due.as_ref().filter(|due| now.duration_since(due.at) > OVERDUE_AFTER)?.at;
        Some(finding(event, due.to_string(), None, format!("The {what} that was due at {due:.0} has not begun"), now))
    };
    let found = [
        condition(Event::Stalled, ConditionType::Stalled, Truth::True, "Stalled"),
        condition(Event::OffsiteFailing, ConditionType::CopiedOffsite, Truth::False, "The off-site copy is failing"),
        overdue(Event::BackupOverdue, &status.next_backup, "backup"),
        overdue(Event::DrillOverdue, &status.next_drill, "drill"),
    ];
    found.into_iter().flatten().collect()
}

/// A condition lapses during an operation or a retry. Its return is no news unless the agent was well in between.
pub fn may_return(event: Event, agent: &Agent) -> bool {
    let Some(status) = &agent.status else { return false };
    match event {
        Event::Stalled => {
            status.operation.is_some() || status.is(ConditionType::Reconciling) || status.is(ConditionType::Stalled)
        }
        Event::OffsiteFailing => {
            status.condition(ConditionType::CopiedOffsite).is_some_and(|copied| copied.status != Truth::True)
        }
        _ => false,
    }
}
