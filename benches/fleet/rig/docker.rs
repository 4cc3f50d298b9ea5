//! The `docker` command, aimed at one engine.

use std::process::Command;

use anyhow::Result;

use super::process::run;

#[derive(Clone)]
pub struct Docker {
    pub host: String,
}

impl Docker {
    pub fn at(host: String) -> Self {
        Self { host }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("docker");
        command.env("DOCKER_HOST", &self.host).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        run(&mut self.command(args))
    }

    pub fn pid_of(&self, container: &str) -> Result<u32> {
        Ok(self.run(&["container", "inspect", "--format", "{{.State.Pid}}", container])?.parse()?)
    }

    /// Removes the containers, volumes and networks that carry `label`.
    pub fn remove_labelled(&self, label: &str) -> Result<()> {
        for (kind, list, remove) in
            [("container", "-aq", &["rm", "--force"][..]), ("volume", "-q", &["rm"]), ("network", "-q", &["rm"])]
        {
            let found = self.run(&[kind, "ls", list, "--filter", &format!("label={label}")])?;
            if !found.is_empty() {
                run(self.command(&[kind]).args(remove).args(found.lines()))?;
            }
        }
        Ok(())
    }

    /// Runs `work` and keeps `image`, which a server may prune meanwhile.
    pub fn keeping<T>(&self, image: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        const KEPT: &str = "creel-bench-kept";
        self.run(&["tag", image, KEPT])?;
        let result = work();
        self.run(&["tag", KEPT, image])?;
        self.run(&["rmi", KEPT])?;
        result
    }
}
