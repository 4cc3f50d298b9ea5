//! An agent is not trusted, and what creel did not make is not creel's.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn one_agent_cannot_reach_another() {
    let fleet = Fleet::new();
    let (one, two) = (fleet.unique("one"), fleet.unique("two"));
    fleet.run_agent(&one, json!({"version": STAND_IN}));
    let port = port_of(&fleet.run_agent(&two, json!({"version": STAND_IN})));
    let address = |name: &str, field: &str| {
        let container = fleet.docker.container(name);
        container["NetworkSettings"]["Networks"][format!("agent-{name}-net")][field].as_str().unwrap().to_owned()
    };
    let reaches = |host: &str, port: u16| {
        fleet.docker.shell(&one, &format!("timeout 2 bash -c 'exec 3<>/dev/tcp/{host}/{port}'")).succeeded()
    };

    assert!(reaches(&address(&one, "IPAddress"), 3000), "the probe must work where there is a way");
    assert!(agent_answers(port));
    assert!(!reaches(&address(&two, "IPAddress"), 3000));
    assert!(!reaches(&two, 3000));
    assert!(!reaches(&address(&one, "Gateway"), port), "ports are published on loopback only");
    assert!(!reaches(&address(&one, "Gateway"), fleet.port));

    let token = |name: &str| fleet.docker.shell(name, "cat /root/.creel/secrets.json").success();
    assert_ne!(token(&one), token(&two));
}

#[test]
fn the_container_is_hardened() {
    let fleet = Fleet::new();
    let name = fleet.unique("confined");
    fleet.run_agent(&name, json!({"version": STAND_IN}));
    let status = fleet.docker.shell(&name, "cat /proc/1/status").success();
    for line in ["Uid:\t1000\t1000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(line), "{line} is not in {status}");
    }
    let container = fleet.docker.container(&name);
    let host = &container["HostConfig"];
    assert_eq!([&host["Memory"], &host["PidsLimit"], &host["Init"]], [&json!(2u64 << 30), &json!(512), &json!(true)]);
    assert_eq!([&host["RestartPolicy"]["Name"], &host["LogConfig"]["Config"]["max-size"]], ["unless-stopped", "10m"]);
    let writable = container["Mounts"].as_array().unwrap().iter().filter(|mount| mount["RW"] == true);
    assert_eq!(writable.map(|mount| &mount["Destination"]).collect::<Vec<_>>(), ["/root"]);
}

#[test]
fn containers_and_volumes_that_are_not_ours_are_left_alone() {
    let engine = Engine::new();
    let fleet = Fleet::builder().engine(&engine).start();
    let sleeper = ["--entrypoint", "sleep", &image(STAND_IN), "600"];
    fleet.docker.run(&[&["run", "-d", "--name", "taken", "--label", "AGENT_ID=taken"][..], &sleeper].concat());
    fleet.docker.run(&["volume", "create", "agent-hoard-data"]);
    let theirs = || -> [Option<Value>; 2] {
        let run = fleet.docker.inspect("container", "taken").map(|container| container["State"].clone());
        [run, fleet.docker.inspect("volume", "agent-hoard-data")]
    };
    let before = theirs();

    for name in ["taken", "hoard"] {
        fleet.apply(name, json!({"version": STAND_IN}));
        fleet.wait_for(name, "Stalled", "True", Some("NameTaken"));
        fleet.cli(&["delete", "agent", name, "--purge"]).success();
    }
    holds_for(Duration::from_secs(2), "both to stay as they were", || theirs() == before);
}
