//! Updates, rehearsals and rollouts on the command line and in the metrics.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(parts.iter().all(|part| words.contains(part)), "{parts:?} should be in:\n{text}");
}

fn piped(fleet: &Fleet, command: &str, manifest: &str) -> Output {
    run_with_input(&mut fleet.command(&[command, "-f", "-"]), manifest)
}

fn class(spec: Value) -> Value {
    json!({"apiVersion": "creel.dev/v1alpha1", "kind": "AgentClass", "metadata": {"name": "default"}, "spec": spec})
}

#[test]
fn an_update_is_rehearsed_made_and_undone() {
    let fleet = Fleet::new();
    let (name, newer) = (fleet.unique("argus"), fleet.newer_stand_in());
    fleet.apply(&name, json!({"version": STAND_IN}));
    fleet.wait_settled(&name);
    says(&fleet.cli(&["get", "agents"]).success(), &["UPDATE", NEWEST_OPENCLAW]);
    let diff = |version| piped(&fleet, "diff", &agent_manifest(&name, json!({"version": version}))).stdout;
    says(&diff(newer), &[&format!("would update to {newer}")]);
    says(&diff(OLD_OPENCLAW), &["would refuse", "creel rollback"]);
    says(&fleet.cli(&["update", &name]).failure(), &["No version after"]);
    says(&fleet.cli(&["rollback", &name]).failure(), &["no update to roll back"]);

    let run = fleet.run_of(&name);
    let rehearsal = fleet.cli(&["drill", &name, "--version", newer]).success();
    says(&rehearsal, &["Nothing was lost", "the boot took", "can be updated"]);
    assert_eq!(fleet.run_of(&name), run);

    let updated = format!("updated from {STAND_IN} to {newer}");
    says(&fleet.cli(&["update", &name, "--version", newer]).success(), &[&updated, "preupdate"]);
    let facts = [format!("Update available: {NEWEST_OPENCLAW}"), format!("Rolls back to: {STAND_IN}")];
    says(&fleet.cli(&["describe", "agent", &name]).success(), &[&facts[0], &facts[1]]);
    says(&fleet.cli(&["rollback", &name]).success(), &[&format!("rolled back to {STAND_IN}"), "displaced"]);
    says(&fleet.cli(&["update", &name]).success(), &[&updated]);
}

#[test]
fn a_version_in_a_file_waits_for_it_to_be_still_and_wait_outlasts_the_update() {
    let fleet = Fleet::new();
    let (name, newer) = (fleet.unique("argus"), fleet.newer_stand_in());
    fleet.run_agent(&name, json!({"version": STAND_IN}));
    let saved = Instant::now();
    fleet.redeclare(&name, json!({"version": newer}));
    assert!(saved.elapsed() >= Duration::from_secs(2));
    fleet.cli(&["wait", "agent", &name]).success();
    let status = fleet.agent(&name)["status"].take();
    assert!(status["version"] == newer && status["updatedAt"].is_string(), "{status:#}");
}

#[test]
fn a_halted_rollout_shows_and_outlasts_its_class_being_declared_again() {
    let fleet = Fleet::new();
    let (name, newer) = (fleet.unique("argus"), fleet.newer_stand_in());
    let env = json!([{"name": "STAND_IN_POISON_FILE", "value": "/root/migrated"}]);
    let scrape = || fleet.call_as(Some(METRICS_TOKEN), "GET", "/metrics", None).body;
    let stored = || fleet.resource("agentclasses", "default").unwrap();
    piped(&fleet, "apply", &class(json!({"version": STAND_IN, "env": env})).to_string()).success();
    fleet.apply(&name, json!({}));
    fleet.wait_settled(&name);
    let available = format!("creel_agent_update_available{{agent=\"{name}\"}} 1");
    says(&scrape(), &[&available, "creel_rollout_halted{class=\"default\"} 0"]);

    let mut faulty = class(json!({"version": newer, "env": env}));
    says(&piped(&fleet, "diff", &faulty.to_string()).stdout, &[&format!("agent/{name} would update to {newer}")]);
    piped(&fleet, "apply", &faulty.to_string()).success();
    says(&fleet.cli(&["wait", "agent", &name]).failure(), &["RolledBack"]);
    says(&fleet.cli(&["get", "agentclasses"]).success(), &["Halted 0/1", &name]);
    says(&fleet.cli(&["describe", "class", "default"]).success(), &["Rollout: Halted", "0 of 1 agents"]);
    says(&scrape(), &["creel_rollout_halted{class=\"default\"} 1"]);

    let halted = stored()["status"].take();
    says(&piped(&fleet, "apply", &fleet.cli(&["get", "class/default", "-oyaml"]).success()).success(), &["unchanged"]);
    (faulty["status"], faulty["spec"]["rollout"]) = (json!({"phase": "Complete"}), json!({"batch": 5}));
    fleet.write_manifest("class.yaml", faulty.to_string());
    eventually("the file to be read", || stored()["spec"]["rollout"]["batch"] == 5);
    assert_eq!(stored()["status"], halted);
    says(&fleet.cli(&["update", &name]).failure(), &[&format!("is back on {STAND_IN}")]);
}
