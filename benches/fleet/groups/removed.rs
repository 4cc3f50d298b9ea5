//! From the end of `docker rm --force` until the agent answers again.

use std::time::Duration;

use anyhow::Result;

use super::{idle_agent, idle_bare};
use crate::{
    bench::Bench,
    report::{NEVER, Row, Target},
    rig::{Server, VERSION, timing::seconds},
};

const PATIENCE: Duration = Duration::from_secs(30);

pub fn rows(bench: &Bench) -> Vec<Row> {
    // A new agent for each round: creel backs off from one that keeps going down.
    let creel = bench.on_creel(|creel| bench.median(|| comeback(bench, creel)));
    let bare = bench.attempt("bare boot", || bench.median(|| bare_comeback(bench)));
    let peer = bench.on_peer(|peer| comeback(bench, peer));
    let row = Row::seconds("container removed, until ready", creel);
    vec![row.beside("bare later boot", bare).target(Target::SecondsOver(0.5)), row.beside("peer", peer)]
}

fn comeback(bench: &Bench, server: &Server) -> Result<f64> {
    let agent = idle_agent(bench, server, 0)?;
    agent.remove()?;
    Ok(seconds(|| agent.until_ready_within(PATIENCE)).unwrap_or(NEVER))
}

fn bare_comeback(bench: &Bench) -> Result<f64> {
    let bare = idle_bare(bench, 0)?;
    bare.remove()?;
    bare.boot(VERSION)
}
