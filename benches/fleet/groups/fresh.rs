//! Backups of a new agent, where fixed costs are all there is.

use super::{frozen::SHORT_PAUSE, idle_agent};
use crate::{
    bench::Bench,
    report::{Row, Unit},
};

pub fn rows(bench: &Bench) -> Vec<Row> {
    let frozen = bench.on_creel(|creel| idle_agent(bench, creel, 0)?.frozen_backup());
    let (cold, peer) = bench.on_both(|bench, server| Ok(idle_agent(bench, server, 0)?.cold_backup()?.0));
    vec![
        Row::seconds("new agent, frozen backup, paused", frozen.map(|it| it.pause)).target(SHORT_PAUSE),
        Row::seconds("new agent, frozen backup, total", frozen.map(|it| it.total)),
        Row::new("new agent, archive", Unit::Mebibytes, frozen.map(|it| it.archive_mebibytes)),
        Row::seconds("new agent, cold backup, down", cold.map(|it| it.down)).beside("peer", peer.map(|it| it.down)),
    ]
}
