use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{notices::Event, outbox::Outbox};
use crate::resources::{Agent, AgentSpec, Operation, OperationSpec, OperationType};

fn minute(count: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(count)
}

fn sent(outbox: &mut Outbox) -> Vec<Event> {
    outbox.unsent.drain(..).map(|notice| notice.event).collect()
}

fn look(outbox: &mut Outbox, status: &Value, now: i64) -> Vec<Event> {
    let mut agent = Agent::new("argus", AgentSpec::default());
    (agent.metadata.uid, agent.status) = (Some("1".into()), serde_json::from_value(status.clone()).unwrap());
    outbox.take_in(&[Arc::new(agent)], &[], minute(now));
    sent(outbox)
}

fn with_condition(type_: &str, truth: &str, reason: &str) -> Value {
    let condition =
        json!({"type": type_, "status": truth, "reason": reason, "message": "", "lastTransitionTime": minute(0)});
    json!({"conditions": [condition]})
}

#[test]
fn a_condition_is_news_again_only_after_the_agent_was_well() {
    let stall = (Event::Stalled, with_condition("Stalled", "True", "SecretMissing"), json!({"operation": "backup"}));
    let copy = |truth, reason| with_condition("CopiedOffsite", truth, reason);
    let fault = (Event::OffsiteFailing, copy("False", "OffsiteFailed"), copy("Unknown", "AwaitingCopy"));
    for (event, failing, lapsed) in [stall, fault] {
        let mut outbox = Outbox::default();
        assert_eq!(look(&mut outbox, &failing, 0), [event]);
        for status in [&failing, &lapsed, &failing, &json!({})] {
            assert_eq!(look(&mut outbox, status, 1), []);
        }
        assert_eq!(look(&mut outbox, &failing, 2), [event]);
    }
}

#[test]
fn work_is_overdue_once_an_hour_has_passed() {
    let due = |at| json!({"schedule": "0 3 * * *", "at": minute(at)});
    let (mut outbox, status) = (Outbox::default(), json!({"nextBackup": due(0), "nextDrill": due(30)}));
    assert_eq!(look(&mut outbox, &status, 59), []);
    assert_eq!(look(&mut outbox, &status, 61), [Event::BackupOverdue]);
    assert_eq!(look(&mut outbox, &status, 91), [Event::DrillOverdue]);
    assert_eq!(look(&mut outbox, &status, 9000), []);
}

#[test]
fn a_backup_that_was_cancelled_or_failed_before_there_was_a_webhook_is_no_news() {
    let failed = |reason: &str, at| {
        let mut backup = Operation::new(reason, OperationSpec::new("argus", OperationType::Backup));
        let problem = json!({"reason": reason, "message": ""});
        let status = json!({"phase": "Failed", "number": 1, "finishedAt": minute(at), "problem": problem});
        (backup.metadata.uid, backup.status) = (Some(reason.into()), serde_json::from_value(status).unwrap());
        Arc::new(backup)
    };
    let (mut outbox, all) =
        (Outbox::default(), [failed("HoldFailed", 0), failed("Cancelled", 2), failed("DiskFull", 2)]);
    outbox.take_in(&[], &all[..1], minute(1));
    outbox.take_in(&[], &all[..2], minute(3));
    assert_eq!(sent(&mut outbox), []);
    outbox.take_in(&[], &all, minute(3));
    assert_eq!(sent(&mut outbox), [Event::BackupFailed]);
}
