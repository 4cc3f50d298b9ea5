//! Ten times the fill. The pause and the down time may grow by the scan, and the total in proportion.

use super::{frozen::twice, idle_agent, idle_bare, stop_and_start};
use crate::{
    bench::Bench,
    report::{Row, Target, Unit},
    rig::helpers_peak_memory,
};

const COPIES: usize = 10;
/// By how much one run differs from the next.
const NOISE: Target = Target::PercentOver(25.0);

pub fn rows(bench: &Bench) -> Vec<Row> {
    let small = bench.on_creel(|creel| idle_agent(bench, creel, 1)?.frozen_backup());
    let large = bench.on_creel(|creel| {
        let agent = idle_agent(bench, creel, COPIES)?;
        helpers_peak_memory(&creel.docker, || {
            let frozen = twice(bench, &agent, || agent.frozen_backup())?;
            bench.idle();
            Ok((frozen, agent.cold_backup()?.0))
        })
    });
    let bare = bench.attempt("scan, stop and start", || {
        let bare = idle_bare(bench, COPIES)?;
        Ok((bench.median(|| bare.scan())?, stop_and_start(bench, &bare)?))
    });
    let (peak, backups) = large.unzip();
    let (frozen, cold) = backups.unzip();
    let (first, again) = frozen.unzip();
    vec![
        Row::seconds("10× fill, frozen backup, paused", first.map(|it| it.pause))
            .beside("scan", bare.map(|(scan, _)| scan))
            .target(Target::SecondsOver(0.5)),
        Row::seconds("10× fill, frozen backup, total", first.map(|it| it.total))
            .beside("ten times one fill's", small.map(|it| it.total * COPIES as f64))
            .target(NOISE),
        Row::seconds("10× fill, again, total", again.map(|it| it.total)),
        Row::seconds("10× fill, cold backup, down", cold.map(|it| it.down))
            .beside("scan + stop and start", bare.map(|(scan, restart)| scan + restart))
            .target(Target::SecondsOver(1.0)),
        Row::new("10× fill, helper's peak memory", Unit::Mebibytes, peak).target(Target::Under(256.0)),
    ]
}
