//! Backups hold the volume as it was at one instant, or are refused with the agent none the worse.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::*;

/// Each round makes the same five changes in the same order, so at any instant they differ by one round at most.
const CHURN: &str = r#"
process.chdir("/root/.openclaw/workspace");
const database = new (require("node:sqlite").DatabaseSync)("rounds.sqlite");
database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE rounds (number)");
fs.writeFileSync("renamed-0", ""), fs.writeFileSync("deleted-0", ""), fs.writeFileSync("rewritten", "");
for (let round = 1; !fs.existsSync("enough"); round++) {
  database.exec(`INSERT INTO rounds VALUES (${round})`);
  fs.writeFileSync("rewritten", String(round).padStart(9, "0"), {flag: "r+"});
  fs.appendFileSync("grown", "x");
  fs.renameSync(`renamed-${round - 1}`, `renamed-${round}`);
  fs.writeFileSync(`deleted-${round}`, ""), fs.unlinkSync(`deleted-${round - 1}`);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
}"#;

fn rounds_in(workspace: &Path) -> [i64; 5] {
    let numbered = |stem: &str| {
        let names = fs::read_dir(workspace).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter_map(|name| name.strip_prefix(stem)?.parse().ok()).min().unwrap()
    };
    let database = rusqlite::Connection::open(workspace.join("rounds.sqlite")).unwrap();
    [
        database.query_row("SELECT count(*) FROM rounds", [], |row| row.get(0)).unwrap(),
        fs::read_to_string(workspace.join("rewritten")).unwrap().parse().unwrap(),
        fs::metadata(workspace.join("grown")).unwrap().len() as i64,
        numbered("renamed-"),
        numbered("deleted-"),
    ]
}

#[test]
fn a_busy_agent_is_archived_at_one_instant_and_finishes_its_turn() {
    let fleet = Fleet::new();
    let (name, session) = (fleet.unique("busy"), "agent:main:main");
    let model = Model::with_agent(&fleet, &name, OPENCLAW);
    let (run, workspace) = (fleet.run_of(&name), fleet.home_of(&name).join(WORKSPACE));
    model.start_turn(&fleet, &name, session);
    fleet.docker.run(&["exec", "--detach", &name, "node", "-e", CHURN]);
    eventually("the changes to begin", || workspace.join("grown").exists());

    let mut last_round = 0;
    for _ in 0..3 {
        let copy = fleet.extract(&fleet.back_up(&name));
        let rounds = rounds_in(&copy.path().join(WORKSPACE));
        assert!(rounds.is_sorted_by(|a, b| a >= b) && rounds[0] - rounds[4] <= 1, "{rounds:?}");
        assert!(std::mem::replace(&mut last_round, rounds[0]) < rounds[0]);
        let note = fs::read_to_string(copy.path().join(".creel-archive.json")).unwrap();
        assert!(note.contains(".openclaw/cache") && !copy.path().join(".openclaw/cache").exists());
        assert!(!copy.path().join(".creel").exists(), "the agent's secrets are in its archive");
    }
    fs::write(workspace.join("enough"), "").unwrap();

    model.release();
    eventually("the turn to end", || {
        let history = fleet.rpc(&name, "chat.history", json!({"sessionKey": session})).unwrap();
        history["messages"].to_string().contains(Model::ENDING)
    });
    let drill = fleet.succeed(&name, json!({"type": "drill"}));
    assert_eq!(drill["sessions"], 1);
    let agent = fleet.wait_for(&name, "Drilled", "True", None);
    assert_eq!(agent["status"]["lastDrill"]["file"], agent["status"]["lastBackup"]["file"]);
    assert_eq!(fleet.run_of(&name), run);
    fleet.wait_tidy(&name);
}

#[test]
fn a_store_that_is_too_small_is_refused_before_the_agent_is_held() {
    let mut fleet = Fleet::builder().recorded().setting("reserveMebibytes", 1).build();
    let (name, store) = (fleet.unique("large"), format!("creel-{}-backups", fleet.name()));
    let small = ["--opt", "type=tmpfs", "--opt", "device=tmpfs", "--opt", "o=size=16m"];
    fleet.docker.run(&[&["volume", "create", "--label", &fleet.label(), &store][..], &small].concat());
    fleet.start();
    fleet.run_agent(&name, json!({"version": STAND_IN}));
    let (first, run) = (fleet.back_up(&name), fleet.run_of(&name));
    fleet.docker.shell(&name, "head -c 41943040 /dev/urandom >/root/media").success();
    fleet.recorder().clear();

    for operation in
        [json!({"type": "backup"}), json!({"type": "backup", "mode": "Stopped"}), json!({"type": "recreate"})]
    {
        let message = fleet.fail(&name, operation, "DiskFull");
        assert!(message.contains("40.0 MiB") && message.contains("16.0 MiB is free"), "{message}");
    }
    assert!(fleet.recorder().calls().iter().all(|call| !call.path.contains("/pause") && !call.path.contains("/stop")));
    assert_eq!((fleet.archives(), fleet.run_of(&name)), (vec![first], run));
    fleet.wait_for(&name, "BackedUp", "False", Some("DiskFull"));
}

#[test]
fn archives_of_a_damaged_database_are_kept_apart() {
    let fleet = Fleet::new();
    let (name, database) = (fleet.unique("sick"), ".openclaw/agents/main/agent/openclaw-agent.sqlite");
    let model = Model::with_agent(&fleet, &name, OPENCLAW);
    model.release();
    model.start_turn(&fleet, &name, "agent:main:main");
    let schedule = |schedule: &str| {
        let backup = json!({"schedule": schedule, "keep": {"last": 2, "daily": 0, "weekly": 0}});
        fleet.apply(&name, json!({"version": OPENCLAW, "state": "Stopped", "backup": backup}));
    };
    schedule("* * * * * *");
    fleet.wait_for(&name, "Ready", "False", None);
    let wait_for_runs = |count: u64| {
        let runs = |agent: &Value| agent["status"]["operationsStarted"].as_u64().unwrap();
        let before = runs(&fleet.agent(&name));
        fleet.wait_until(&name, "to be backed up", |agent| runs(agent) > before + count)
    };
    wait_for_runs(4);

    schedule("off");
    fleet.wait_for(&name, "Reconciling", "False", None);
    let good = fleet.archives();
    assert_eq!(good.len(), 2, "{good:?}");
    let file = File::options().write(true).open(fleet.home_of(&name).join(database)).unwrap();
    file.write_all_at(&[0; 4096], 0).unwrap();
    schedule("* * * * * *");
    let agent = wait_for_runs(4);
    assert!(message(&agent, "BackedUp").contains(database), "{agent:#}");
    assert_eq!(agent["status"]["lastBackup"]["file"], good[1]);

    schedule("off");
    fleet.wait_for(&name, "Reconciling", "False", None);
    let (damaged, kept): (Vec<_>, Vec<_>) = fleet.archives().into_iter().partition(|file| file.contains("-damaged"));
    assert_eq!((damaged.len(), &kept), (2, &good));

    fleet.restore(&name, &good[1]);
    fleet.apply(&name, json!({"version": OPENCLAW}));
    fleet.wait_settled(&name);
    assert_eq!(fleet.rpc(&name, "sessions.list", json!({})).unwrap()["count"], 1);
}

#[test]
fn a_hold_ends_at_its_deadline() {
    let fleet = Fleet::builder().setting("holdSeconds", 1).start();
    let name = fleet.unique("held");
    fleet
        .run_agent(&name, json!({"version": STAND_IN, "env": [{"name": "STAND_IN_TURN_FILE", "value": "/root/turn"}]}));
    let (turn, run) = (fleet.home_of(&name).join("turn"), fleet.run_of(&name));
    fs::write(&turn, "").unwrap();
    let backup = fleet.operate(&name, json!({"type": "backup", "mode": "Stopped"}));
    eventually("the draft", || fleet.resource("operations", &backup).unwrap()["status"]["progress"].is_object());
    holds_for(Duration::from_secs(2), "the turn to go on", || fleet.run_of(&name) == run);

    let helper = fleet.docker.run(&["ps", "-q", "--filter", &format!("name={name}-backup")]);
    fleet.docker.run(&["pause", &helper]);
    fs::remove_file(turn).unwrap();
    assert_eq!(fleet.outcome_of(&backup)["problem"]["reason"], "HoldFailed");
    fleet.wait_until(&name, "to be back", |agent| is_ready_after(agent, &run));
    eventually("the draft to go", || fleet.archives().is_empty());
}

#[test]
fn a_recreate_gives_a_new_container_and_keeps_two_of_its_archives() {
    let fleet = Fleet::new();
    let (name, namesake) = (fleet.unique("argus"), fleet.unique("argus") + "-2");
    for name in [&name, &namesake] {
        fleet.apply(name, json!({"version": STAND_IN}));
        fleet.wait_settled(name);
    }
    let recreate =
        |name| fleet.succeed(name, json!({"type": "recreate"}))["backup"]["file"].as_str().unwrap().to_owned();
    let mut expected = vec![recreate(&namesake), fleet.back_up(&name)];
    for round in 0..3 {
        let (container, _) = fleet.run_of(&name);
        expected.extend(Some(recreate(&name)).filter(|_| round > 0));
        assert_ne!(fleet.run_of(&name).0, container);
    }
    assert_eq!(fleet.archives(), expected);

    fleet.cli(&["delete", "agent", &name, "--purge"]).success();
    assert_eq!(fleet.archives(), expected[..1]);
}
