//! The watched folder.

use std::{fs, os::unix::fs::symlink, thread::sleep, time::Duration};

use serde_json::json;

use crate::support::*;

/// Longer than the folder waits before it acts on something that is gone.
const PAST_THE_WAIT: Duration = Duration::from_secs(14);

fn wait_for_error(fleet: &Fleet, expected: &str) {
    eventually(&format!("doctor to report {expected:?}"), || {
        let report = fleet.cli(&["doctor"]).stdout;
        if report.contains(expected) { Ok(()) } else { Err(report) }
    });
}

#[test]
fn a_cut_manifest_or_a_missing_folder_stops_nothing() {
    let fleet = Fleet::builder().arg("--prune").start();
    let (name, port) = (fleet.unique("cut"), fleet.free_port());
    let whole = format!(
        "apiVersion: creel.dev/v1alpha1\nkind: Agent\nmetadata:\n  name: {name}\nspec:\n  version: {STAND_IN}\n  \
         ports: {port}\n  env:\n    - name: A\n      value: first\n    - name: B\n      value: second\n"
    );
    fleet.write_manifest("a.yaml", &whole);
    let before = fleet.wait_ready(&name);
    let run = || fleet.docker.container(&name)["State"]["StartedAt"].clone();
    let first_run = run();

    let before_text = |text: &str| whole.find(text).unwrap();
    let cuts =
        [0, 20, before_text(&name) + 3, before_text("spec"), before_text("\n  env") - 1, before_text("    - name: B")];
    for end in cuts.into_iter().chain([whole.len() - 3]) {
        fleet.write_manifest("a.yaml", &whole[..end]);
        sleep(Duration::from_secs(1));
        fleet.write_manifest("a.yaml", &whole);
    }
    fleet.write_manifest("a.yaml", &whole[..before_text(STAND_IN) + 4]);
    wait_for_error(&fleet, "a.yaml:6: spec.version");
    fleet.write_manifest("a.yaml", &whole);

    fs::rename(fleet.manifests(), fleet.path("away")).unwrap();
    wait_for_error(&fleet, "manifests: cannot be read");
    holds_for(PAST_THE_WAIT, "the agent answering", || agent_answers(port));
    assert_eq!(fleet.agent(&name)["metadata"]["annotations"], before["metadata"]["annotations"]);
    assert_eq!(fleet.agent(&name)["metadata"]["generation"], 1);
    assert_eq!(fleet.cli(&["get", "agents", "-o", "name"]).success(), format!("agent/{name}"));
    assert_eq!(run(), first_run);
    assert_eq!(fleet.log().matches("a.yaml:6: spec.version").count(), 1);

    fs::rename(fleet.path("away"), fleet.manifests()).unwrap();
    fleet.write_manifest("a.yaml", format!("{whole}  displayName: Back\n"));
    fleet.wait_until(&name, "to be renamed", |agent| agent["spec"]["displayName"] == "Back");
}

#[test]
fn good_files_apply_beside_bad_ones_and_a_refused_one_is_retried() {
    let fleet = Fleet::new();
    let (holder, good, late, port) =
        (fleet.unique("holder"), fleet.unique("good"), fleet.unique("late"), fleet.free_port());
    let holding = agent_manifest(&holder, json!({"version": STAND_IN, "ports": port}));
    run_with_input(&mut fleet.command(&["apply", "-f", "-"]), holding).success();
    fleet.write_manifest("bad.yaml", agent_manifest("bad", json!({"verison": STAND_IN})));
    fleet.write_manifest(".good.yaml.swp", [0xff, 0]);
    let saved_on_windows = agent_manifest(&good, json!({"version": STAND_IN})).replace('\n', "\r\n");
    fleet.write_manifest("good.YML", format!("\u{feff}{saved_on_windows}"));
    fleet.declare(&late, json!({"version": STAND_IN, "ports": port}));

    fleet.wait_ready(&good);
    wait_for_error(&fleet, "bad.yaml:8: spec.verison: unknown field; did you mean version?");
    wait_for_error(&fleet, &format!("{late}.yaml:8: spec.ports: Port {port} is already in use (held by {holder})"));
    assert!(!fleet.log().contains("swp"));

    fleet.cli(&["delete", "agent", &holder]).success();
    fleet.wait_ready(&late);
}

#[test]
fn an_agent_that_leaves_is_orphaned_and_one_that_moves_is_not() {
    let fleet = Fleet::new();
    let (leaves, moves, port) = (fleet.unique("leaves"), fleet.unique("moves"), fleet.free_port());
    fleet.declare(&leaves, json!({"version": STAND_IN, "ports": port}));
    fleet.declare(&moves, json!({"version": STAND_IN}));
    fleet.wait_ready(&leaves);
    fleet.wait_ready(&moves);
    assert!(fleet.cli(&["delete", "agent", &leaves]).failure().contains(&format!("{leaves}.yaml")));

    fleet.remove_manifest(&format!("{leaves}.yaml"));
    fs::create_dir(fleet.manifests().join("team")).unwrap();
    fs::rename(fleet.manifests().join(format!("{moves}.yaml")), fleet.manifests().join("team/new.yaml")).unwrap();
    fleet.wait_for(&leaves, "Orphaned", "True", None);
    fleet.wait_until(&moves, "to move", |agent| agent["metadata"]["annotations"]["creel.dev/file"] == "team/new.yaml");
    assert!(agent_answers(port));
    assert!(!fleet.log().contains(&format!("{moves} has left")));
    fleet.cli(&["delete", "agent", &leaves]).success();
}

#[test]
fn prune_removes_the_container_and_keeps_the_volume() {
    let fleet = Fleet::builder().arg("--prune").start();
    let name = fleet.unique("pruned");
    fleet.declare(&name, json!({"version": STAND_IN}));
    let volume = fleet.wait_ready(&name)["status"]["volume"].as_str().unwrap().to_owned();

    fleet.remove_manifest(&format!("{name}.yaml"));
    fleet.cli(&["wait", "agent", &name, "--for", "delete", "--timeout", "2m"]).success();
    assert!(fleet.docker.inspect("container", &name).is_none());
    assert!(fleet.docker.inspect("volume", &volume).is_some());
}

#[test]
fn a_mounted_config_map_is_followed_and_a_restart_rewrites_nothing() {
    let mut fleet = Fleet::new();
    let folder = fleet.manifests();
    let publish = |revision: &str| {
        fs::create_dir(folder.join(revision)).unwrap();
        let class = agent_manifest("default", json!({"files": {"a": revision}})).replace("\"Agent\"", "\"AgentClass\"");
        fs::write(folder.join(revision).join("class.yaml"), class).unwrap();
        symlink(revision, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
    };
    let class_at = |fleet: &Fleet, revision: &str| {
        eventually(revision, || {
            fleet.resource("agentclasses", "default").filter(|it| it["spec"]["files"]["a"] == revision)
        })
    };
    publish("..1");
    symlink("..data/class.yaml", folder.join("class.yaml")).unwrap();
    class_at(&fleet, "..1");
    publish("..2");
    let settled = class_at(&fleet, "..2");

    fleet.stop();
    fleet.start();
    holds_for(Duration::from_secs(4), "the class being untouched", || class_at(&fleet, "..2") == settled);
}
