//! Which images go after an update, and which stay.

use serde_json::json;

use crate::{images::fleet_building_with, support::*};

#[test]
fn only_unneeded_images_that_the_fleet_fetched_go() {
    let engine = Engine::new();
    let mut fleet = fleet_building_with(&engine, "");
    let versions = ["2026.8.101", "2026.8.102", "2026.8.103", "2026.8.104", "2026.8.105", "2026.8.106", "2026.8.107"];
    let [oldest, previous, next, declared, in_use, retagged, newest] = versions;
    let id_of = |name: &str| engine.docker.inspect("image", name).map(|found| found["Id"].as_str().unwrap().to_owned());
    for version in versions {
        eventually("a download to start", || {
            fleet.call("POST", "/api/agents/download-image", Some(json!({"version": version}))).status == 202
        });
        eventually("the image", || id_of(&image(version)));
    }
    let oldest_id = id_of(&image(oldest)).unwrap();
    engine.docker.run(&["create", &image(in_use), "true"]);
    engine.docker.run(&["tag", &image(STAND_IN), &image(retagged)]);
    let class = json!({
        "apiVersion": "creel.dev/v1alpha1", "kind": "AgentClass", "metadata": {"name": "spare"}, "spec": {"version": declared},
    });
    fleet.write_manifest("spare.yaml", class.to_string());
    for (name, version) in [("gone", oldest), ("argus", previous)] {
        fleet.apply(name, json!({"version": version}));
        fleet.wait_settled(name);
    }
    eventually("the class", || fleet.resource("agentclasses", "spare"));
    fleet.cli(&["delete", "agent", "gone"]).success();
    fleet.stop();
    fleet.start();
    assert!(id_of(&oldest_id).is_some(), "nothing goes before an update");

    fleet.cli(&["update", "argus", "--version", next]).success();
    eventually("the deleted agent's image to go, with its pin", || id_of(&oldest_id).is_none());
    let record = fleet.path("state/images.json");
    eventually("the pruning to end", || !std::fs::read_to_string(&record).unwrap().contains("\"prunedAfter\":null"));
    for version in [STAND_IN, previous, next, declared, in_use, retagged, newest] {
        assert!(id_of(&image(version)).is_some(), "{version} should stay");
    }
    let started = fleet.call("POST", "/api/agents/argus/update", None).expect(202);
    assert_eq!(started["update"]["toVersion"], newest);
}
