//! The skills and rules that every agent gets.

use std::fs;

use serde_json::json;

use crate::support::*;

const RULES: &str = "/root/.openclaw/workspace/.creel-rules/AGENTS.md";
const TIDES: &str = "---\nname: tides\ndescription: Reads tide tables.\n---\nLook it up.\n";

#[track_caller]
fn share_rule(fleet: &Fleet, name: &str, rule: &str) {
    fs::write(fleet.path("state/shared/rules/tone.md"), rule).unwrap();
    eventually("the rule to reach the agent", || fleet.docker.shell(name, &format!("cat {RULES}")).stdout == rule);
}

#[test]
fn shared_skills_and_rules_reach_every_agent_read_only() {
    let fleet = Fleet::new();
    let name = fleet.unique("learner");
    fleet.run_agent(&name, json!({"version": OPENCLAW}));
    let skill = fleet.path("state/shared/skills/tides");
    fs::create_dir_all(&skill).unwrap();
    fs::write(skill.join("SKILL.md"), TIDES).unwrap();
    share_rule(&fleet, &name, "Answer in plain words.");

    eventually("the skill", || {
        fleet.docker.shell(&name, "openclaw skills list --json").stdout.contains("Reads tide tables")
    });
    for path in [RULES, "/opt/creel/skills/tides/SKILL.md"] {
        fleet.docker.shell(&name, &format!("echo x >>{path}")).failure();
        // A write meets the file's mode first. A removal shows that the mount would refuse it too.
        let refusal = fleet.docker.shell(&name, &format!("rm -f {path}")).failure();
        assert!(refusal.contains("Read-only"), "{refusal}");
    }
    fs::remove_dir_all(skill).unwrap();
    eventually("the skill to go", || !fleet.docker.shell(&name, "test -e /opt/creel/skills/tides").succeeded());
}

#[test]
fn shared_rules_and_skills_are_in_the_models_prompt() {
    for version in [OPENCLAW, OLD_OPENCLAW, NEWEST_OPENCLAW] {
        let fleet = Fleet::new();
        let name = fleet.unique("ruled");
        let skill = fleet.path("state/shared/skills/tides");
        fs::create_dir_all(&skill).unwrap();
        fs::write(skill.join("SKILL.md"), TIDES).unwrap();
        let model = Model::with_agent(&fleet, &name, version);
        model.release();
        // The second rule replaces the first in a session that has already begun.
        for rule in ["Sign every answer with a heron.", "Count in dozens only."] {
            share_rule(&fleet, &name, rule);
            let prompt = model.start_turn(&fleet, &name, "agent:main:main");
            assert!(prompt.contains(rule), "{version} lacks {rule:?} in {prompt}");
            assert!(prompt.contains("Reads tide tables"), "{version} lacks the skill in {prompt}");
        }
    }
}
