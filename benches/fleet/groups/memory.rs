//! The server's resident memory, with one agent.

use anyhow::Result;

use super::idle_agent;
use crate::{
    bench::Bench,
    report::{Row, Target, Unit},
    rig::{Server, process::mebibytes},
};

pub fn rows(bench: &Bench) -> Vec<Row> {
    let (creel, peer) = bench.on_both(resident);
    vec![
        Row::new("server's memory, one agent", Unit::Mebibytes, creel)
            .beside("peer", peer)
            .target(Target::TimesLess(4.0)),
    ]
}

fn resident(bench: &Bench, server: &Server) -> Result<f64> {
    let agent = idle_agent(bench, server, 0)?;
    agent.listing()?;
    mebibytes(server.pid, "VmRSS")
}
