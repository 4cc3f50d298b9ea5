//! The routes for backups, restores, recreates and archives.

use serde_json::{Value, json};

use crate::support::{Fleet, Response, STAND_IN, agent_answers, eventually, image, port_of};

const OWN: &str = "/apis/creel.dev/v1alpha1";

/// Rev4a's routes for one agent.
struct Routes<'a> {
    fleet: &'a Fleet,
    id: String,
}

impl Routes<'_> {
    fn call(&self, method: &str, route: &str) -> Response {
        self.fleet.call(method, &format!("/api/agents/{}/{route}", self.id), None)
    }

    #[track_caller]
    fn job(&self, route: &str) -> Value {
        self.call("GET", route).expect(200)[route.trim_start_matches("cold-")].clone()
    }

    #[track_caller]
    fn job_once(&self, route: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(route, || Some(self.job(route)).filter(&check).ok_or_else(|| self.job(route)))
    }

    #[track_caller]
    fn ended(&self, route: &str) -> Value {
        self.job_once(route, |job| job["finishedAtMs"].is_i64())
    }

    #[track_caller]
    fn back_up(&self) -> String {
        let file = self.call("POST", "cold-backup").expect(202)["file"].clone();
        let job = self.ended("cold-backup");
        assert_eq!((&job["status"], &job["file"]), (&json!("succeeded"), &file), "{job}");
        file.as_str().unwrap().into()
    }

    fn files(&self) -> Vec<String> {
        let listed = self.call("GET", "backup").expect(200);
        listed["backups"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    }

    fn shell(&self, script: &str) -> String {
        self.fleet.docker.shell(&self.id, script).success()
    }
}

fn activity(fleet: &Fleet) -> Value {
    fleet.get("/api/agents/activity-summary").expect(200)["agents"].clone()
}

#[test]
fn an_agent_is_backed_up_restored_and_recreated() {
    let fleet = Fleet::new();
    let agent = Routes { fleet: &fleet, id: fleet.unique("argus") };
    fleet.apply(&agent.id, json!({"version": STAND_IN}));
    let port = port_of(&fleet.wait_settled(&agent.id));
    assert_eq!(["cold-backup", "restore", "recreate"].map(|route| agent.job(route)), [const { Value::Null }; 3]);
    assert!(agent.files().is_empty());

    agent.shell("echo first > ~/note");
    let file = agent.back_up();
    assert!(file.starts_with(&format!("agent-{}-cold-", agent.id)), "{file}");
    let (job, listed) = (agent.job("cold-backup"), agent.call("GET", "backup").expect(200)["backups"][0].clone());
    assert_eq!((&job["kind"], &job["percent"], &job["error"]), (&json!("manual"), &json!(100), &Value::Null));
    assert_eq!((&listed["name"], &listed["sizeBytes"]), (&json!(file), &job["archiveBytes"]));
    assert!(listed["epoch"].as_i64().unwrap().abs_diff(job["startedAtMs"].as_i64().unwrap() / 1000) <= 1);
    assert!(jiff::civil::DateTime::strptime("%d/%m/%Y %H:%M", listed["date"].as_str().unwrap()).is_ok());

    fleet.wait_settled(&agent.id);
    agent.shell("echo second > ~/note");
    let started = agent.call("POST", &format!("restore?file={file}")).expect(202);
    let restore = agent.ended("restore");
    assert_eq!((&restore["status"], &restore["id"], &restore["file"]), (&json!("done"), &started["id"], &json!(file)));
    assert_eq!(agent.shell("cat ~/note"), "first");
    let displaced = restore["displaced"].as_str().unwrap();
    agent.call("POST", &format!("restore?file={displaced}")).expect(202);
    assert_eq!(agent.ended("restore")["status"], "done");
    assert_eq!(agent.shell("cat ~/note"), "second");

    let (container, _) = fleet.run_of(&agent.id);
    let started = agent.call("POST", "recreate").expect(202);
    let recreate = agent.ended("recreate");
    assert_eq!((&recreate["status"], &recreate["id"]), (&json!("done"), &started["id"]), "{recreate}");
    assert_eq!((&recreate["image"], &recreate["backupPercent"]), (&json!(image(STAND_IN)), &Value::Null));
    assert!(fleet.run_of(&agent.id).0 != container && agent_answers(port));
    assert_eq!(agent.shell("cat ~/note"), "second");
    assert_eq!(agent.job("cold-backup")["kind"], "prerecreate");
    assert_eq!(agent.files()[0], recreate["backupFile"]);
    assert_eq!(activity(&fleet), json!([]));

    // The id of `short` is the start of this agent's.
    let short = Routes { fleet: &fleet, id: agent.id.split('-').next().unwrap().into() };
    assert!(short.files().is_empty());
    for (method, route) in [("DELETE", "backup"), ("POST", "restore")] {
        short.call(method, &format!("{route}?file={file}")).expect(400);
        agent.call(method, route).expect(400);
        for bad in
            ["..%2Fstate", &format!("agent-{}-..%2Fx.tar.gz", agent.id), &format!("agent-{}-%0A.tar.gz", agent.id)]
        {
            agent.call(method, &format!("{route}?file={bad}")).expect(400);
        }
    }
    agent.call("POST", &format!("restore?file=agent-{}-absent.tar.gz", agent.id)).expect(404);
    for (method, route, status) in
        [("POST", "cold-backup", 404), ("POST", "recreate", 409), ("DELETE", "cold-backup", 409)]
    {
        short.call(method, route).expect(status);
    }

    fleet.call("DELETE", &format!("/api/agents/{}", agent.id), None).expect(200);
    assert!(agent.files().contains(&file));
    let download = fleet.call("HEAD", &format!("{OWN}/archives/{file}"), None);
    assert_eq!(download.headers["content-length"], job["archiveBytes"].to_string());
    assert_eq!(download.headers["content-disposition"], format!("attachment; filename=\"{file}\""));
    assert_eq!(agent.call("DELETE", &format!("backup?file={file}")).expect(200), json!({"success": true}));
    assert!(!agent.files().contains(&file));
    fleet.get(&format!("{OWN}/archives/{file}")).expect(404);
}

#[test]
fn a_running_job_shows_makes_the_agent_busy_and_can_be_cancelled() {
    let fleet = Fleet::builder().setting("drainSeconds", 600).start();
    let agent = Routes { fleet: &fleet, id: fleet.unique("argus") };
    let env = json!([{"name": "STAND_IN_TURN_FILE", "value": "/root/turn"}]);
    fleet.apply(&agent.id, json!({"version": STAND_IN, "env": env}));
    fleet.wait_settled(&agent.id);
    let file = agent.back_up();
    fleet.wait_settled(&agent.id);
    agent.call("DELETE", "cold-backup").expect(409);

    // Each job now waits for this turn to end.
    agent.shell("touch ~/turn");
    let run = fleet.run_of(&agent.id);
    let assert_busy = || {
        for route in ["cold-backup", "recreate", "restart", &format!("restore?file={file}")] {
            agent.call("POST", route).expect(409);
        }
        let path = format!("/api/agents/{}", agent.id);
        fleet.call("POST", &format!("{path}/lifecycle"), Some(json!({"action": "stop"}))).expect(409);
        fleet.call("PATCH", &path, Some(json!({"displayName": "New"}))).expect(409);
        fleet.call("DELETE", &path, None).expect(409);
    };

    for (route, running) in [("cold-backup", "running"), ("recreate", "backing_up")] {
        agent.call("POST", route).expect(202);
        let backup = agent.job_once("cold-backup", |job| job["percent"].is_u64());
        assert_eq!(agent.job(route)["status"], running);
        let doing = activity(&fleet)[0].clone();
        assert_eq!((&doing["agentId"], &doing["kind"]), (&json!(agent.id), &json!("backup")));
        assert!(doing["file"] == backup["file"] && doing["percent"].is_u64(), "{doing}");
        assert_busy();
        agent.call("DELETE", &format!("backup?file={}", backup["file"].as_str().unwrap())).expect(409);
        assert_eq!(agent.call("DELETE", "cold-backup").expect(200), json!({"cancelled": true}));
        let job = agent.job(route);
        assert_eq!((&job["status"], &job["error"]), (&json!("failed"), &json!("cancelled")));
    }

    let restore = fleet.operate(&agent.id, json!({"type": "restore", "file": file}));
    assert_eq!(agent.job("restore")["status"], "restoring");
    assert_eq!(activity(&fleet), json!([{"agentId": agent.id, "kind": "restore", "file": file}]));
    assert_busy();
    agent.call("DELETE", &format!("backup?file={file}")).expect(409);
    fleet.call("DELETE", &format!("{OWN}/archives/{file}"), None).expect(409);
    agent.call("DELETE", "cold-backup").expect(409);
    fleet.call("POST", &format!("{OWN}/operations/{restore}/cancel"), None).expect(202);
    assert_eq!(agent.ended("restore")["error"], "cancelled");
    fleet.call("POST", &format!("{OWN}/operations/{restore}/cancel"), None).expect(409);

    assert_eq!((agent.files(), fleet.run_of(&agent.id), activity(&fleet)), (vec![file], run, json!([])));
}
