//! A container with OpenClaw in it, as seen from its published port.

use std::{
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    Docker,
    process::{pipe, run},
    server::client,
    timing::{POLL, timed, until, watching},
};

pub const WORKSPACE: &str = "/root/.openclaw/workspace";
const CHANGED: &str = "changed.bin";
const BOOT_LIMIT: Duration = Duration::from_secs(180);
/// An answer that takes longer counts as none.
const ANSWER_LIMIT: Duration = Duration::from_millis(500);

pub struct Container {
    pub docker: Docker,
    pub name: String,
    pub port: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Times {
    /// How long the gateway did not answer.
    pub down: f64,
    /// Until the work has ended and the gateway answers.
    pub total: f64,
}

impl Container {
    fn answers(&self) -> bool {
        let reply = client(ANSWER_LIMIT).get(format!("http://127.0.0.1:{}/readyz", self.port)).call();
        reply.is_ok_and(|reply| reply.status() == 200)
    }

    pub fn until_ready(&self) -> Result<()> {
        self.until_ready_within(BOOT_LIMIT)
    }

    pub fn until_ready_within(&self, patience: Duration) -> Result<()> {
        until(&format!("{} to answer", self.name), patience, || Ok(self.answers().then_some(())))
    }

    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(Times, T)> {
        let mut down = 0.0;
        let probe = || {
            let (began, answered) = (Instant::now(), self.answers());
            sleep(POLL);
            down += if answered { 0.0 } else { began.elapsed().as_secs_f64() };
        };
        let (total, value) = watching(probe, || timed(|| work().and_then(|value| self.until_ready().map(|()| value))))?;
        Ok((Times { down, total }, value))
    }

    pub fn remove(&self) -> Result<()> {
        self.docker.run(&["rm", "--force", &self.name]).map(drop)
    }

    /// Runs as the agent's user.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.docker.command(&["exec", "--interactive", &self.name]);
        command.args(words);
        command
    }

    pub fn copy_to_workspace(&self, folder: &Path, name: &str) -> Result<()> {
        let target = format!("{WORKSPACE}/{name}");
        run(&mut self.command(&["mkdir", "--parents", &target]))?;
        let unpack = self.command(&["tar", "--extract", "--no-same-owner", "--directory", &target]);
        pipe(Command::new("tar").args(["--create", "--directory"]).arg(folder).arg("."), unpack)
    }

    /// Writes a file of one MiB.
    pub fn change_a_little(&self) -> Result<()> {
        let output = format!("of={WORKSPACE}/{CHANGED}");
        run(&mut self.command(&["dd", "if=/dev/urandom", &output, "bs=1M", "count=1"])).map(drop)
    }

    /// Whether that file is there.
    pub fn has_changed(&self) -> Result<bool> {
        Ok(run(&mut self.command(&["ls", WORKSPACE]))?.lines().any(|name| name == CHANGED))
    }
}
