//! Getting an agent's image: from a real registry, or else from our Dockerfile.

use std::fs;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Each test has an engine, and so a loopback, of its own.
const REPOSITORY: &str = "127.0.0.1:5000/team/agent";
const WANTED: &str = "2026.8.100";

/// Debian's `docker-registry`, in the calling thread's network namespace.
struct Registry {
    server: Child,
    _dir: TempDir,
}

impl Registry {
    /// Publishes the stand-in under each tag, and keeps none of those names in the engine.
    fn publishing(engine: &Engine, tags: &[&str]) -> Self {
        let dir = TempDir::with_prefix("creel-registry-").unwrap();
        let storage = json!({"filesystem": {"rootdirectory": dir.path()}});
        let config = dir.path().join("config.yml");
        let settings = json!({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:5000"}});
        fs::write(&config, format!("{settings:#}")).unwrap();
        let mut serve = Command::new("setpriv");
        serve.args(["--pdeathsig", "KILL", "docker-registry", "serve"]).arg(config);
        let registry = Self { server: serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), _dir: dir };
        eventually("the registry", || request("GET", "http://127.0.0.1:5000/v2/", &[], ""));
        for tag in tags {
            let name = format!("{REPOSITORY}:{tag}");
            engine.docker.run(&["tag", &image(STAND_IN), &name]);
            engine.docker.run(&["push", &name]);
            engine.docker.run(&["rmi", &name]);
        }
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// A fleet whose builds start from the stand-in. The engine reaches no package mirror, so `npm` is the given script.
pub fn fleet_building_with(engine: &Engine, npm: &str) -> Fleet {
    let context = TempDir::new().unwrap();
    fs::write(context.path().join("npm"), format!("#!/bin/sh\n{npm}\n")).unwrap();
    fs::write(context.path().join("apt-get"), "#!/bin/sh\n").unwrap();
    let dockerfile = format!("FROM {}\nCOPY npm apt-get /bin/\nRUN chmod 755 /bin/npm /bin/apt-get", image(STAND_IN));
    fs::write(context.path().join("Dockerfile"), dockerfile).unwrap();
    engine.docker.run(&["build", "--tag", "base", context.path().to_str().unwrap()]);
    Fleet::builder().engine(engine).setting("images", json!({"registry": REPOSITORY, "baseImage": "base"})).start()
}

/// Downloads through the streaming route and returns its events.
fn stream_download(fleet: &Fleet) -> Vec<Value> {
    let response = fleet.call("POST", "/api/setup/agent-image", None);
    assert_eq!(response.status, 200, "{}", response.body);
    let data = response.body.lines().filter_map(|line| line.strip_prefix("data:"));
    data.map(|event| serde_json::from_str(event).unwrap()).collect()
}

fn of_type<'a>(events: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["type"] == kind)
}

#[test]
fn the_newest_published_version_is_pulled_with_progress_and_boots() {
    let engine = Engine::new();
    let _registry = Registry::publishing(&engine, &[WANTED, OLD_OPENCLAW, "2026.4.22", "2026.9.1-beta.1", "latest"]);
    engine.docker.run(&["rmi", &image(STAND_IN)]);
    let fleet = Fleet::builder().engine(&engine).setting("images", json!({"registry": REPOSITORY})).start();
    let status = fleet.get("/api/agents/image-status").expect(200);
    assert_eq!((&status["exists"], &status["available"]), (&json!(false), &json!(WANTED)), "{status}");
    let scrape = fleet.call_as(Some(METRICS_TOKEN), "GET", "/metrics", None).body;
    assert!(scrape.contains(&format!("creel_release_available{{version=\"{WANTED}\"}} 1")), "{scrape}");

    let events = stream_download(&fleet);
    assert_eq!(events.last().unwrap()["type"], "complete", "{events:#?}");
    let percents: Vec<_> = of_type(&events, "progress").map(|event| event["percent"].as_u64().unwrap()).collect();
    assert!(percents.is_sorted() && percents[0] < 100 && percents.last() == Some(&100), "{percents:?}");
    assert_eq!(engine.docker.inspect("image", &image(WANTED)).unwrap()["RepoTags"], json!([image(WANTED)]));
    eventually("the version to be listed", || {
        fleet.get("/api/agents/image-status").expect(200)["localVersions"] == json!([WANTED])
    });

    let name = fleet.unique("pulled");
    fleet.declare(&name, json!({}));
    assert_eq!(fleet.wait_ready(&name)["status"]["version"], WANTED);
}

#[test]
fn agents_on_a_version_that_the_registry_lacks_share_one_build() {
    let engine = Engine::new();
    let _registry = Registry::publishing(&engine, &[OLD_OPENCLAW]);
    let fleet = fleet_building_with(&engine, r#"echo "$*" >/installed"#);
    let names = [fleet.unique("first"), fleet.unique("second")];
    for name in &names {
        fleet.declare(name, json!({"version": WANTED}));
    }
    for name in &names {
        assert_eq!(fleet.wait_ready(name)["status"]["version"], WANTED);
        let installed = fleet.docker.shell(name, "cat /installed").success();
        assert!(installed.ends_with(&format!("openclaw@{WANTED}")), "{installed}");
    }
    assert_eq!(fleet.log().matches("building the image").count(), 1);
}

#[test]
fn when_the_pull_and_the_build_fail_both_causes_are_reported() {
    let engine = Engine::new();
    let fleet = fleet_building_with(&engine, "echo 'npm error no such release' >&2; exit 1");
    let names_both = |message: &Value| {
        let message = message.as_str().unwrap();
        assert!(message.contains("connection refused") && message.contains("npm error no such release"), "{message}");
    };

    let events = stream_download(&fleet);
    assert!(of_type(&events, "step").any(|event| event["message"].to_string().contains("RUN npm install")));
    assert_eq!(events.last().unwrap()["type"], "error", "{events:#?}");
    names_both(&events.last().unwrap()["message"]);

    let name = fleet.unique("imageless");
    fleet.declare(&name, json!({"version": WANTED}));
    let agent = fleet.wait_for(&name, "Stalled", "True", Some("ImageUnavailable"));
    names_both(&condition(&agent, "Stalled").unwrap()["message"]);
    assert_eq!(fleet.docker.inspect("container", &name), None);
    assert_eq!(fleet.get("/api/agents/image-status").expect(200)["registryReachable"], false);
}
