//! A filled agent goes back to its cold backup.

use anyhow::{Context, Result, ensure};

use super::idle_agent;
use crate::{
    bench::Bench,
    report::{Row, Target},
    rig::{Server, Times},
};

pub fn rows(bench: &Bench) -> Vec<Row> {
    let (creel, peer) = bench.on_both(restore);
    vec![
        Row::seconds("restore, down", creel.map(|it| it.down))
            .beside("peer", peer.map(|it| it.down))
            .target(Target::TimesLess(3.0)),
        Row::seconds("restore, total", creel.map(|it| it.total))
            .beside("peer", peer.map(|it| it.total))
            .target(Target::TimesLess(2.0)),
    ]
}

fn restore(bench: &Bench, server: &Server) -> Result<Times> {
    let agent = idle_agent(bench, server, 1)?;
    let (_, backup) = agent.cold_backup()?;
    let file = backup["file"].as_str().context("the backup names no file")?;
    agent.change_a_little()?;
    bench.idle();
    let (times, _) = agent.job("POST", &format!("/restore?file={file}"), None, "restore")?;
    ensure!(!agent.has_changed()?, "the restore left a file that is newer than the backup");
    Ok(times)
}
