//! The commands for backups, and what `get`, `describe` and `/metrics` show of them.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, thread};

use serde_json::{Value, json};

use crate::support::{Fleet, STAND_IN, eventually, run, run_with_input};

fn ready_agent(fleet: &Fleet, stem: &str) -> String {
    let name = fleet.unique(stem);
    fleet.apply(&name, json!({"version": STAND_IN, "env": [{"name": "STAND_IN_TURN_FILE", "value": "/root/turn"}]}));
    fleet.wait_settled(&name);
    name
}

#[track_caller]
fn last_archive_in(output: &str) -> String {
    let mut words = output.split([' ', ';', '\n']);
    words.rfind(|word| word.ends_with(".tar.gz")).unwrap_or_else(|| panic!("no archive in {output}")).into()
}

#[track_caller]
fn metric(fleet: &Fleet, series: &str) -> f64 {
    eventually(series, || {
        let text = fleet.get("/metrics").body;
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse::<f64>().ok())
    })
}

/// The agent's cell in a column of `get agents`.
fn cell(fleet: &Fleet, agent: &str, column: &str) -> String {
    let table = fleet.cli(&["get", "agent", agent]).success();
    let (header, row) = table.split_once('\n').unwrap();
    header.split_whitespace().zip(row.split_whitespace()).find(|(name, _)| *name == column).unwrap().1.into()
}

#[test]
fn a_backup_is_drilled_measured_restored_and_cloned() {
    let fleet = Fleet::new();
    let (name, began) = (ready_agent(&fleet, "argus"), jiff::Timestamp::now().as_second() as f64);
    let shell = |agent: &str, script| fleet.docker.shell(agent, script).success();
    assert_eq!([cell(&fleet, &name, "BACKUP"), cell(&fleet, &name, "DRILL")], ["-", "-"]);
    assert_ne!(cell(&fleet, &name, "NEXT-BACKUP"), "-");
    for command in ["restore", "drill"] {
        assert!(fleet.cli(&[command, &name]).failure().contains("has no good backup"));
        assert!(fleet.cli(&[command, &name, "agent-a-b.tar.gz"]).failure().contains("There is no archive"));
        assert!(fleet.cli(&[command, &name, "../b.tar.gz"]).failure().contains("not the name of an archive"));
        assert!(fleet.cli(&[command, "nobody"]).failure().contains("not found"));
    }
    assert!(fleet.cli(&["backup", &name, "--mode", "warm"]).failure().contains("frozen or stopped"));

    shell(&name, "echo first > ~/note");
    let first_run = fleet.run_of(&name);
    let file = last_archive_in(&fleet.cli(&["backup", &name]).success());
    assert_eq!(last_archive_in(&fleet.cli(&["drill", &name]).success()), file);
    assert_eq!(fleet.run_of(&name), first_run);
    fleet.wait_until(&name, "to show its drill", |agent| agent["status"]["lastDrill"].is_object());
    assert!(["BACKUP", "DRILL"].iter().all(|column| cell(&fleet, &name, column).ends_with(['s', 'm'])));
    let description = fleet.cli(&["describe", "agent", &name]).success();
    for (fact, part) in [("Last good backup:", &*file), ("Last good drill:", &file), ("Next backup:", " in ")] {
        assert!(description.lines().any(|line| line.starts_with(fact) && line.contains(part)), "{description}");
    }

    let listed: Value = serde_json::from_str(&fleet.cli(&["backups", &name, "-o", "json"]).success()).unwrap();
    let bytes = listed["items"][0]["bytes"].as_f64().unwrap();
    let own = |family: &str| metric(&fleet, &format!("creel_{family}{{agent=\"{name}\"}}"));
    assert_eq!(["archives", "archives_bytes", "agent_last_backup_bytes"].map(own), [1.0, bytes, bytes]);
    assert_eq!(["agent_backup_failed", "agent_drill_failed"].map(own), [0.0, 0.0]);
    let times = ["last_backup", "last_drill", "next_backup"].map(|it| own(&format!("agent_{it}_timestamp_seconds")));
    assert!(began <= times[0] && times.is_sorted(), "{times:?}");
    let [held, took] = ["agent_last_backup_hold_seconds", "agent_last_backup_duration_seconds"].map(own);
    assert!(0.0 < held && held < took, "{held} of {took}");
    assert!(metric(&fleet, "creel_archive_store_free_bytes") > 0.0);
    run_with_input(Command::new("promtool").args(["check", "metrics"]), fleet.get("/metrics").body).success();

    shell(&name, "echo second > ~/note");
    let restored = fleet.cli(&["restore", &name]).success();
    assert!(restored.starts_with(&format!("agent/{name} restored from {file}")), "{restored}");
    assert_eq!(shell(&name, "cat ~/note"), "first");
    let (clone, displaced) = (ready_agent(&fleet, "clone"), last_archive_in(&restored));
    eventually("the displaced data's archive", || fleet.cli(&["backups"]).success().contains(&displaced));
    fleet.cli(&["restore", &clone, &displaced]).success();
    assert_eq!(shell(&clone, "cat ~/note"), "second");

    let container = fleet.run_of(&name).0;
    assert!(last_archive_in(&fleet.cli(&["recreate", &name]).success()).contains("-prerecreate-"));
    assert_ne!(fleet.run_of(&name).0, container);
    assert!(fleet.cli(&["delete", "agent", &name, "--purge"]).success().ends_with("volumes and local backups"));
    assert_eq!(fleet.cli(&["backups", &name, "-o", "name"]).success(), "");
}

#[test]
fn a_backup_is_cancelled_and_a_deleted_agents_archive_is_downloaded() {
    let fleet = Fleet::builder().setting("drainSeconds", 600).start();
    let name = ready_agent(&fleet, "argus");
    let shell = |script| fleet.docker.shell(&name, script).success();
    assert!(fleet.cli(&["cancel", &name]).failure().contains("has no running operation"));

    let digest = shell("touch ~/turn; head -c 3000000 /dev/urandom | tee ~/noise | sha256sum");
    let mut waiting = fleet.command(&["backup", &name, "--mode", "stopped"]);
    let waiting = thread::spawn(move || run(&mut waiting));
    fleet.wait_until(&name, "to be busy", |agent| agent["status"]["operation"].is_string());
    assert!(fleet.cli(&["recreate", &name]).failure().contains("busy"));
    assert!(fleet.cli(&["cancel", &name]).success().ends_with(" cancelled"));
    assert!(waiting.join().unwrap().failure().trim().ends_with(": cancelled"));
    eventually("the count", || metric(&fleet, r#"creel_operations_total{result="cancelled",type="backup"}"#) == 1.0);

    shell("rm ~/turn");
    let file = last_archive_in(&fleet.cli(&["backup", &name, "--mode", "stopped"]).success());
    fleet.cli(&["delete", "agent", &name]).success();
    let table = fleet.cli(&["backups", &name]).success();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split_whitespace().take(3).collect()).collect();
    assert_eq!(rows, [[&*file, &name, "cold"]]);

    let (folder, path) = (fleet.path(""), fleet.path(&file));
    let download = ["backups", "download", &file, "--to", folder.to_str().unwrap()];
    fleet.cli(&download).success();
    assert!(fleet.cli(&download).failure().contains("already exists"));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let unpack = "tar -xzOf \"$0\" --wildcards '*noise' | sha256sum";
    assert_eq!(run(Command::new("bash").args(["-c", unpack]).arg(&path)).success(), digest);
    let piped = fleet.command(&["backups", "download", &file, "--to", "-"]).output().unwrap();
    assert!(piped.status.success() && piped.stdout == fs::read(&path).unwrap());

    assert_eq!(fleet.cli(&["backups", "delete", &file]).success(), format!("{file} deleted"));
    assert!(fleet.cli(&["backups", "delete", &file]).failure().contains("There is no archive"));
    fs::remove_file(&path).unwrap();
    assert!(fleet.cli(&download).failure().contains("There is no archive") && !path.exists());
}

#[test]
fn a_failed_backup_shows_everywhere() {
    let fleet = Fleet::builder().setting("reserveMebibytes", 1u64 << 40).start();
    let name = ready_agent(&fleet, "argus");
    assert!(fleet.cli(&["backup", &name]).failure().contains("no room"));
    assert_eq!(metric(&fleet, &format!("creel_agent_backup_failed{{agent=\"{name}\"}}")), 1.0);
    eventually("the count", || metric(&fleet, r#"creel_operations_total{result="failed",type="backup"}"#) == 1.0);
    assert_eq!(cell(&fleet, &name, "BACKUP"), "-,Failing");
    let job = fleet.get(&format!("/api/agents/{name}/cold-backup")).expect(200)["backup"].clone();
    assert!(job["status"] == "failed" && job["error"].as_str().unwrap().contains("no room"), "{job}");
}
