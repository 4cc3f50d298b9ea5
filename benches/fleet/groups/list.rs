//! `GET /api/agents` under load from wrk, with one agent.

use std::{io::Write, process::Command};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::idle_agent;
use crate::{
    bench::Bench,
    report::{Row, Target, Unit},
    rig::{Server, process::run},
};

/// Keeps the token off wrk's command line.
const AUTHORIZE: &str = r#"wrk.headers["Authorization"] = "Bearer " .. os.getenv("TOKEN")"#;

pub fn rows(bench: &Bench) -> Vec<Row> {
    let (creel, peer) = bench.on_both(rate);
    let row = Row::new("GET /api/agents, 16 connections", Unit::PerSecond, creel);
    vec![row.beside("peer", peer).target(Target::TimesMore(30.0))]
}

fn rate(bench: &Bench, server: &Server) -> Result<f64> {
    let agent = idle_agent(bench, server, 0)?;
    agent.listing()?;
    let mut script = NamedTempFile::new()?;
    writeln!(script, "{AUTHORIZE}")?;
    let mut wrk = Command::new("wrk");
    wrk.args(["--threads=1", "--connections=16", "--duration=3s", "--script"]).arg(script.path());
    wrk.arg(format!("{}/api/agents", server.url)).env("TOKEN", &server.token);
    bench.median(|| {
        let summary = run(&mut wrk)?;
        ensure!(!summary.contains("Non-2xx") && !summary.contains("Socket errors"), "requests failed: {summary}");
        let rate = summary.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
        Ok(rate.context("wrk gave no rate")?.trim().parse()?)
    })
}
