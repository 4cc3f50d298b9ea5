//! What a webhook is told, and how often.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

use crate::support::*;

const SECRET_PATH: &str = "/hook-s3cret";

#[derive(Default)]
struct Inbox {
    is_down: bool,
    refused: Vec<Value>,
    taken: Vec<Value>,
}

struct Webhook {
    url: String,
    inbox: Arc<Mutex<Inbox>>,
    _runtime: Runtime,
}

impl Webhook {
    fn new() -> Self {
        let (runtime, inbox) = (Runtime::new().unwrap(), Arc::<Mutex<Inbox>>::default());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, shared) = (format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap()), inbox.clone());
        let receive = async move |Json(notice): Json<Value>| {
            let mut inbox = shared.lock().unwrap();
            if inbox.is_down {
                inbox.refused.push(notice);
                return StatusCode::BAD_GATEWAY;
            }
            inbox.taken.push(notice);
            StatusCode::OK
        };
        runtime.spawn(axum::serve(listener, Router::new().route(SECRET_PATH, post(receive))).into_future());
        Self { url, inbox, _runtime: runtime }
    }

    fn inbox(&self) -> std::sync::MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap()
    }

    fn has(&self, events: &[&str]) -> Result<(), Value> {
        let taken = self.inbox().taken.clone();
        if taken.iter().map(|notice| &notice["event"]).eq(events) { Ok(()) } else { Err(taken.into()) }
    }
}

#[test]
fn each_event_is_told_once_through_an_outage_and_a_crash() {
    let hook = Webhook::new();
    let mut fleet = Fleet::builder().setting("webhook", json!({"env": "HOOK"})).env("HOOK", &hook.url).start();
    let (name, newer) = (fleet.unique("argus"), fleet.newer_stand_in());
    let env = json!([{"name": "STAND_IN_POISON_FILE", "value": "/root/migrated"}]);
    fleet.apply(&name, json!({"version": STAND_IN, "env": env}));
    fleet.wait_settled(&name);

    hook.inbox().is_down = true;
    fleet.fail(&name, json!({"type": "drill"}), "ArchiveMissing");
    eventually("a retry", || hook.inbox().refused.len() >= 2);
    fleet.kill();
    hook.inbox().is_down = false;
    fleet.start();
    eventually("the failed drill", || hook.has(&["DrillFailed"]));
    let notice = hook.inbox().taken[0].clone();
    assert_eq!(notice, hook.inbox().refused[0]);
    assert_eq!([&notice["agent"], &notice["fleet"], &notice["reason"]], [&*name, fleet.name(), "ArchiveMissing"]);
    assert!(notice["text"].as_str().unwrap().contains("no good backup"), "{notice}");

    fleet.apply(&name, json!({"version": STAND_IN, "env": env, "class": "absent"}));
    eventually("the stall", || hook.has(&["DrillFailed", "Stalled"]));
    fleet.back_up(&name);
    fleet.wait_for(&name, "Stalled", "True", None);
    fleet.apply(&name, json!({"version": newer, "env": env}));
    let all = ["DrillFailed", "Stalled", "RolledBack"];
    eventually("the rollback", || hook.has(&all));
    fleet.wait_for(&name, "Stalled", "True", Some("RolledBack"));
    fleet.stop();
    fleet.start();
    holds_for(Duration::from_secs(2), "no repeat", || hook.has(&all));
    assert!(fleet.log().contains("502") && !fleet.log().contains(SECRET_PATH));
}

#[test]
fn a_notice_waits_for_the_secret_that_holds_the_url() {
    let (hook, source) = (Webhook::new(), json!({"secretKeyRef": {"name": "hooks", "key": "chat"}}));
    let fleet = Fleet::builder().setting("webhook", source).setting("reserveMebibytes", 1u64 << 40).start();
    let name = fleet.unique("argus");
    let set = |url: &str| run_with_input(&mut fleet.command(&["secret", "set", "hooks", "chat"]), url).success();
    fleet.apply(&name, json!({"version": STAND_IN}));
    fleet.wait_settled(&name);
    fleet.fail(&name, json!({"type": "backup"}), "DiskFull");
    eventually("the cause", || fleet.log().contains("key chat of Secret hooks, which is not set"));
    set(&format!("http://127.0.0.1:{}{SECRET_PATH}", fleet.free_port()));
    eventually("a refused connection", || fleet.log().contains("refused"));
    set(&hook.url);
    eventually("the failed backup", || hook.has(&["BackupFailed"]));
    assert!(!fleet.log().contains(SECRET_PATH));
}
