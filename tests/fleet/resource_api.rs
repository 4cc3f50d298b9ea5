//! creel's own resources over HTTP.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Fleet, Response, STAND_IN, TOKEN, agent_manifest, eventually, request};

const BASE: &str = "/apis/creel.dev/v1alpha1";

fn put(fleet: &Fleet, path: &str, text: &str) -> Response {
    request("PUT", &fleet.url(&format!("{BASE}/{path}")), &[("authorization", &format!("Bearer {TOKEN}"))], text)
        .unwrap()
}

#[test]
fn a_watch_follows_applies_and_deletes_and_does_not_hold_up_a_shutdown() {
    let mut fleet = Fleet::new();
    let apply = |name: &str, template: &str| {
        let yaml = format!(
            "apiVersion: creel.dev/v1alpha1\nkind: AgentClass\nmetadata: {{name: {name}}}\nspec: {{template: {template}}}"
        );
        put(&fleet, &format!("agentclasses/{name}"), &yaml).expect(200)["outcome"].clone()
    };
    assert_eq!(apply("old", "atlas"), "created");
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let watch = client.get(fleet.url(&format!("{BASE}/agentclasses?watch=true")));
    let watch = watch.header("authorization", format!("Bearer {TOKEN}")).call().unwrap();

    assert_eq!(
        [apply("new", "atlas"), apply("new", "atlas"), apply("new", "argus")],
        ["created", "unchanged", "configured"]
    );
    fleet.call("DELETE", &format!("{BASE}/agentclasses/old"), None).expect(200);
    assert_eq!(
        fleet.get(&format!("{BASE}/agentclasses")).expect(200)["items"][0]["spec"],
        json!({"template": "argus"})
    );

    let mut lines =
        BufReader::new(watch.into_body().into_reader()).lines().map(Result::unwrap).filter(|it| !it.is_empty());
    for expected in [["ADDED", "old"], ["ADDED", "new"], ["MODIFIED", "new"], ["DELETED", "old"]] {
        let event: Value = serde_json::from_str(&lines.next().unwrap()).unwrap();
        assert_eq!([&event["type"], &event["object"]["metadata"]["name"]], expected);
    }
    fleet.stop();
    assert_eq!(lines.next(), None);
}

#[test]
fn a_bad_request_gets_a_json_error_and_changes_nothing() {
    let fleet = Fleet::new();
    let good = agent_manifest("argus", json!({}));
    let typo = put(&fleet, "agents/argus", &agent_manifest("argus", json!({"prots": 3700}))).expect(400);
    assert_eq!(typo["field"], json!(["spec", "prots"]));
    for (status, response) in [
        (400, put(&fleet, "agents/other", &good)),
        (400, put(&fleet, "agentclasses/argus", &good)),
        (400, put(&fleet, "agents/argus?dry-run=true", &good)),
        (400, put(&fleet, "agents/argus", "")),
        (413, put(&fleet, "agents/argus", &"#".repeat((1 << 20) + 1))),
        (413, fleet.call_as(None, "POST", "/api/auth/login", Some(json!({"password": "x".repeat(16 << 10)})))),
        (400, fleet.get(&format!("{BASE}/agents?watch=maybe"))),
        (400, fleet.get(&format!("{BASE}/agents/%ff"))),
        (404, fleet.get(&format!("{BASE}/agents/argus"))),
        (404, fleet.get(&format!("{BASE}/pods"))),
        (404, fleet.call("POST", &format!("{BASE}/operations"), Some(json!({"agent": "argus", "type": "restart"})))),
        (405, fleet.call("POST", "/api/agents", None)),
    ] {
        assert!(response.expect(status)["error"].is_string(), "{response:?}");
    }
    assert_eq!(fleet.get(&format!("{BASE}/agents")).expect(200), json!({"items": []}));
}

#[test]
fn a_dry_run_says_what_would_restart_and_what_would_be_refused() {
    let fleet = Fleet::new();
    let name = fleet.unique("argus");
    put(&fleet, &format!("agents/{name}"), &agent_manifest(&name, json!({"version": STAND_IN}))).expect(200);
    fleet.wait_ready(&name);
    let effects =
        |path: &str, text: &str| put(&fleet, &format!("{path}?dryRun=true"), text).expect(200)["effects"].clone();
    let of_spec = |spec| effects(&format!("agents/{name}"), &agent_manifest(&name, spec));
    let effect = |field, restarts| json!([{"agent": name, "changes": [field], "restarts": restarts, "refused": null, "update": null}]);

    assert_eq!(of_spec(json!({"version": STAND_IN})), json!([]));
    assert_eq!(of_spec(json!({"displayName": "Argus"})), effect("displayName", false));
    assert_eq!(of_spec(json!({"ports": fleet.free_port()})), effect("ports", true));
    assert!(of_spec(json!({"class": "absent"}))[0]["refused"].as_str().unwrap().contains("absent"));
    let class =
        agent_manifest("default", json!({"resources": {"memory": "1Gi"}})).replace("\"Agent\"", "\"AgentClass\"");
    assert_eq!(effects("agentclasses/default", &class), effect("resources", true));
    assert_eq!(fleet.agent(&name)["metadata"]["generation"], 1);
    assert_eq!(fleet.resource("agentclasses", "default"), None);
}

#[test]
fn an_agent_has_a_log_and_a_link_and_the_diagnosis_names_what_is_wrong() {
    let fleet = Fleet::new();
    let (name, stalled, port) = (fleet.unique("argus"), fleet.unique("stalled"), fleet.free_port());
    fleet.declare(&name, json!({"version": STAND_IN, "ports": port}));
    fleet.declare(&stalled, json!({"class": "absent"}));
    fleet.write_manifest("broken.yaml", "apiVersion: creel.dev/v1alpha1\nkind: Agnet\n");
    fleet.wait_ready(&name);
    fleet.wait_for(&stalled, "Stalled", "True", None);

    fleet.docker.shell(&name, "printf 'first\\nlast\\n' > /proc/1/fd/1").success();
    eventually("the log's last line", || fleet.get(&format!("{BASE}/agents/{name}/logs?tail=1")).body == "last\n");

    let path = format!("{BASE}/agents/{name}/link");
    let link = fleet.get(&path);
    assert!(link.expect(200)["url"].as_str().unwrap().starts_with(&format!("http://127.0.0.1:{port}/#token=")));
    assert_eq!(link.headers["cache-control"], "no-store");
    let from_afar = [("authorization", &*format!("Bearer {TOKEN}")), ("host", "box.example:3740")];
    let refusal = request("GET", &fleet.url(&path), &from_afar, "").unwrap().expect(409);
    assert!(refusal["error"].as_str().unwrap().contains("spec.address"));

    eventually("both faults", || {
        let diagnosis = fleet.get(&format!("{BASE}/diagnosis")).expect(200);
        let faults = diagnosis["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
        let faults: String = faults.map(|check| check["detail"].to_string()).collect();
        if faults.contains("broken.yaml:2") && faults.contains(&stalled) { Ok(()) } else { Err(diagnosis) }
    });
}
