//! An agent of a server, and the jobs that the HTTP API runs on it.

use std::{ops::Deref, thread::sleep, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{
    Container, MEBIBYTE, Server,
    container::Times,
    events::pause_during,
    server::number,
    timing::{POLL, timed, until},
};

const JOB_LIMIT: Duration = Duration::from_secs(1800);
const OPERATIONS: &str = "/apis/creel.dev/v1alpha1/operations";

/// Deleted when dropped.
pub struct Agent<'a> {
    server: &'a Server,
    container: Container,
}

#[derive(Clone, Copy, Debug)]
pub struct FrozenBackup {
    /// By Docker's events.
    pub pause: f64,
    /// By creel's own account, which includes its calls to Docker.
    pub held: f64,
    pub total: f64,
    pub archive_mebibytes: f64,
    pub content_mebibytes: f64,
}

impl<'a> Agent<'a> {
    /// Returns once its gateway answers.
    pub fn create(server: &'a Server) -> Result<Self> {
        let made = server.call("POST", "/api/agents/create", Some(json!({"name": "Bench", "template": "custom"})))?;
        let name = made["containerName"].as_str().context("the new agent has no name")?;
        Self::once_ready(server, name, number(&made, "port")? as u16)
    }

    pub fn once_ready(server: &'a Server, name: &str, port: u16) -> Result<Self> {
        let agent = Self { server, container: Container { docker: server.docker.clone(), name: name.into(), port } };
        agent.until_ready()?;
        Ok(agent)
    }

    /// Its row of `GET /api/agents`.
    pub fn listing(&self) -> Result<Value> {
        let list = self.server.get("/api/agents")?;
        let row = list.as_array().into_iter().flatten().find(|row| row["agentId"] == self.name);
        row.cloned().with_context(|| format!("{} is not listed", self.name))
    }

    /// Starts a job at `/api/agents/ID{route}`, and returns its record, which that route gives under `key`.
    pub fn job(&self, method: &str, route: &str, body: Option<Value>, key: &str) -> Result<(Times, Value)> {
        let start = format!("/api/agents/{}{route}", self.name);
        let status = start.split_once('?').map_or(start.as_str(), |(path, _)| path);
        self.time(|| {
            self.server.call(method, &start, body)?;
            until(key, JOB_LIMIT, || {
                let job = self.server.get(status)?[key].take();
                match job["status"].as_str() {
                    Some("done" | "succeeded") => return Ok(Some(job)),
                    Some("failed" | "interrupted" | "rolled_back" | "rollback_failed") => bail!("{key} failed: {job}"),
                    // A peer may run commands to answer, which would slow its job.
                    _ => sleep(3 * POLL),
                }
                Ok(None)
            })
        })
    }

    pub fn cold_backup(&self) -> Result<(Times, Value)> {
        self.job("POST", "/cold-backup", None, "backup")
    }

    /// Only creel has these.
    pub fn frozen_backup(&self) -> Result<FrozenBackup> {
        let request = json!({"agent": self.listing()?["resource"], "type": "backup"});
        let (pause, (total, backup)) = pause_during(self, || timed(|| self.operation(request)))?;
        let backup = &backup["backup"];
        Ok(FrozenBackup {
            pause,
            held: number(backup, "heldMs")? / 1000.0,
            total,
            archive_mebibytes: number(backup, "bytes")? / MEBIBYTE,
            content_mebibytes: number(backup, "contentBytes")? / MEBIBYTE,
        })
    }

    /// Returns its last status.
    fn operation(&self, spec: Value) -> Result<Value> {
        let started = self.server.call("POST", OPERATIONS, Some(spec))?;
        let name = started["metadata"]["name"].as_str().context("the operation has no name")?;
        until(name, JOB_LIMIT, || {
            let status = self.server.get(&format!("{OPERATIONS}/{name}"))?["status"].take();
            match status["phase"].as_str() {
                Some("Succeeded") => Ok(Some(status)),
                Some("Failed") => bail!("{name} failed: {status}"),
                _ => Ok(None),
            }
        })
    }
}

impl Deref for Agent<'_> {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.container
    }
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        // A server refuses if a file declares the agent, and a peer may if the container is gone.
        if self.server.call("DELETE", &format!("/api/agents/{}?purge=true", self.name), None).is_err() {
            let _ = self.remove();
            let _ = self.docker.run(&["volume", "rm", &format!("agent-{}-data", self.name)]);
        }
    }
}
