//! Updates and rollbacks through Rev4a's routes.

use serde_json::{Value, json};

use crate::support::*;

fn call(fleet: &Fleet, method: &str, id: &str, route: &str, body: Option<Value>) -> Response {
    fleet.call(method, &format!("/api/agents/{id}{route}"), body)
}

#[track_caller]
fn wait_for_status(fleet: &Fleet, id: &str, status: &str) -> Value {
    eventually(&format!("the update to be {status}"), || {
        let update = call(fleet, "GET", id, "/update", None).expect(200)["update"].take();
        if update["status"] == status { Ok(update) } else { Err(update) }
    })
}

fn activity(fleet: &Fleet) -> Value {
    fleet.get("/api/agents/activity-summary").expect(200)["agents"][0].take()
}

#[test]
fn an_update_is_started_followed_and_rolled_back() {
    let fleet = Fleet::new();
    let (id, newer) = (fleet.unique("argus"), fleet.newer_stand_in());
    let env =
        json!([{"name": "STAND_IN_TURN_FILE", "value": "/root/turn"}, {"name": "STAND_IN_BOOT_MS", "value": "1000"}]);
    fleet.apply(&id, json!({"version": STAND_IN, "env": env}));
    fleet.wait_settled(&id);
    fleet.succeed(&id, json!({"type": "recreate"}));
    let before = call(&fleet, "GET", &id, "/update", None).expect(200);
    assert_eq!((&before["currentVersion"], &before["update"]), (&json!(STAND_IN), &Value::Null));
    assert_eq!(before["candidate"], json!({"fromVersion": STAND_IN, "toVersion": NEWEST_OPENCLAW}));
    assert_eq!(fleet.get("/api/agents").expect(200)[0]["updateAvailable"], true);

    fleet.docker.shell(&id, "touch /root/turn").success();
    let started = call(&fleet, "POST", &id, "/update", Some(json!({"version": newer}))).expect(202)["update"].take();
    assert_eq!([&started["agentId"], &started["fromVersion"], &started["toVersion"]], [&*id, STAND_IN, newer]);
    wait_for_status(&fleet, &id, "backing_up");
    for (method, route, body) in [
        ("POST", "/cold-backup", None),
        ("POST", "/recreate", None),
        ("POST", "/update", None),
        ("POST", "/update/rollback", None),
        ("POST", "/lifecycle", Some(json!({"action": "stop"}))),
        ("PATCH", "", Some(json!({"displayName": "New"}))),
        ("DELETE", "", None),
    ] {
        assert_eq!(call(&fleet, method, &id, route, body).expect(409)["error"], "An update of this agent is running");
    }
    let backup = eventually("the update's backup", || {
        Some(call(&fleet, "GET", &id, "/cold-backup", None).expect(200)["backup"].take())
            .filter(|backup| backup["kind"] == "preupdate")
    });
    assert_eq!((&backup["status"], &activity(&fleet)["kind"]), (&json!("running"), &json!("backup")));

    fleet.docker.shell(&id, "rm /root/turn").success();
    eventually("the activity", || activity(&fleet) == json!({"agentId": id, "kind": "update", "version": newer}));
    let done = wait_for_status(&fleet, &id, "done");
    assert_eq!((&done["id"], &done["backupFile"]), (&started["id"], &backup["file"]));
    assert_eq!(done["verification"], json!({"sessions": 0, "lostEvents": [], "missingCronJobs": [], "ok": true}));
    assert_eq!(call(&fleet, "GET", &id, "/recreate", None).expect(200)["recreate"]["image"], image(STAND_IN));

    let going_back = call(&fleet, "POST", &id, "/update/rollback", None).expect(202)["update"].take();
    assert_eq!((&going_back["status"], &going_back["finishedAtMs"]), (&json!("rolling_back"), &Value::Null));
    let back = wait_for_status(&fleet, &id, "rolled_back");
    for field in ["id", "fromVersion", "toVersion", "backupFile", "startedAtMs", "verification", "error"] {
        assert_eq!(back[field], done[field], "{field}");
    }
    assert_eq!(call(&fleet, "GET", &id, "/update", None).expect(200)["currentVersion"], STAND_IN);
    call(&fleet, "POST", &id, "/update/rollback", None).expect(409);

    // The version is declared and rejected, so the reconciler would not begin this one by itself.
    call(&fleet, "POST", &id, "/update", Some(json!({"version": newer}))).expect(202);
    let file = wait_for_status(&fleet, &id, "done")["backupFile"].take();
    call(&fleet, "DELETE", &id, &format!("/backup?file={}", file.as_str().unwrap()), None).expect(200);
    call(&fleet, "POST", &id, "/update/rollback", None).expect(409);
}

#[test]
fn a_refused_update_changes_nothing_and_a_failed_one_gives_its_cause() {
    let fleet = Fleet::new();
    let ([id, owned, stopped], newer) = (["a", "b", "c"].map(|stem| fleet.unique(stem)), fleet.newer_stand_in());
    let env = json!([{"name": "STAND_IN_POISON_FILE", "value": "/root/migrated"}]);
    let window = json!({"schedule": "off", "duration": "1h"});
    fleet.apply(&id, json!({"version": STAND_IN, "env": env, "update": {"window": window}}));
    fleet.apply(&stopped, json!({"version": STAND_IN, "state": "Stopped"}));
    fleet.run_agent(&owned, json!({"version": STAND_IN}));
    fleet.wait_settled(&id);
    fleet.wait_for(&stopped, "Ready", "False", Some("Stopped"));
    for (agent, version, status, cause) in [
        (&*id, "latest", 400, "not a stable"),
        (&id, "2026.4.22", 400, "and later"),
        (&id, "2026.8.777", 409, "not downloaded"),
        (&id, STAND_IN, 409, "not newer"),
        (&owned, newer, 409, ".yaml"),
        (&stopped, newer, 409, "stopped"),
        ("nobody", newer, 409, "nobody"),
    ] {
        let refusal = call(&fleet, "POST", agent, "/update", Some(json!({"version": version}))).expect(status);
        assert!(refusal["error"].as_str().unwrap().contains(cause), "{refusal}");
    }
    assert_eq!([&id, &owned, &stopped].map(|name| fleet.agent(name)["spec"]["version"].take()), [STAND_IN; 3]);

    call(&fleet, "POST", &id, "/update", Some(json!({"version": newer}))).expect(202);
    let failed = wait_for_status(&fleet, &id, "rolled_back");
    assert!(failed["error"].as_str().unwrap().contains("exit"), "{failed}");
    assert_eq!(call(&fleet, "GET", &id, "/cold-backup", None).expect(200)["backup"]["status"], "succeeded");
}
