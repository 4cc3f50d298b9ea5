//! Containers and volumes laid out as Rev4a lays them out.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{Fleet, image};

/// An agent that runs as root, with its ports on every interface and no label of creel's roles.
pub struct Rev4aAgent {
    pub id: String,
    /// Of its resource.
    pub name: String,
    pub port: u16,
    pub volume: String,
    /// The volume, from the engine's side.
    pub home: PathBuf,
}

impl Rev4aAgent {
    pub const TOKEN: &str = "the-token-of-every-rev4a-agent";
    pub const API_KEY: &str = "a key that 'must' stay secret";

    /// Runs `script`, with more `options` for `docker run`.
    pub fn new(fleet: &Fleet, stem: &str, image: &str, options: &[&str], script: &str) -> Self {
        let (id, port, label) = (format!("agent_{}", fleet.unique(stem)), fleet.free_port(), fleet.label());
        let (volume, rules) = (format!("agent-{id}-data"), fleet.path("rev4a-rules"));
        fleet.docker.run(&["volume", "create", "--label", &label, &volume]);
        let mut command = fleet.docker.command(&["run", "--detach", "--init", "--restart=unless-stopped"]);
        command.args(["--name", &id, "--label", &label, "--add-host=host.docker.internal:host-gateway"]).args([
            format!("--label=AGENT_ID={id}"),
            format!("--env=AGENT_ID={id}"),
            format!("--env=OPENCLAW_GATEWAY_TOKEN={}", Self::TOKEN),
            format!("--env=MODEL_KEY={}", Self::API_KEY),
            format!("--volume={volume}:/root"),
            format!("--volume={}:/root/.openclaw/workspace/.rev4a:ro", rules.display()),
            format!("--publish={port}-{}:3000-3001", port + 1),
        ]);
        command.args(["--env=AGENT_NAME=Old Hand", "--env=EMPTY="]).args(options).args([image, "bash", "-c", script]);
        super::run(&mut command).success();
        Self { name: id.replace('_', "-"), home: fleet.volume_folder(&volume), id, port, volume }
    }

    /// One with a config and a file named `work`, but no gateway.
    pub fn stand_in(fleet: &Fleet, stem: &str, options: &[&str]) -> Self {
        let agent = Self::new(fleet, stem, &image(super::STAND_IN), options, "sleep infinity");
        agent.configure(&json!({"agents": {"defaults": {"model": {"primary": "rev4a/mock/one"}}}}));
        fs::write(agent.home.join("work"), "months").unwrap();
        agent
    }

    pub fn configure(&self, config: &Value) {
        let draft = self.home.join("draft");
        fs::write(&draft, config.to_string()).unwrap();
        fs::rename(draft, self.home.join(".openclaw/openclaw.json")).unwrap();
    }
}
