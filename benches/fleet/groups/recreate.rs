//! A filled agent gets a new container, after the backup that this includes.

use super::idle_agent;
use crate::{
    bench::Bench,
    report::{Row, Target},
};

pub fn rows(bench: &Bench) -> Vec<Row> {
    let (creel, peer) =
        bench.on_both(|bench, server| Ok(idle_agent(bench, server, 1)?.job("POST", "/recreate", None, "recreate")?.0));
    vec![
        Row::seconds("recreate, down", creel.map(|it| it.down))
            .beside("peer", peer.map(|it| it.down))
            .target(Target::TimesLess(6.0)),
        Row::seconds("recreate, total", creel.map(|it| it.total)).beside("peer", peer.map(|it| it.total)),
    ]
}
