//! Two backups of a filled agent that only pause it, beside restic's of the same data.

use anyhow::Result;

use super::{cold, idle_agent, idle_bare};
use crate::{
    bench::Bench,
    report::{Row, Target, Unit},
    rig::{Container, Restic},
};

pub const SHORT_PAUSE: Target = Target::Under(0.5);

pub fn rows(bench: &Bench) -> Vec<Row> {
    let creel = bench.on_creel(|creel| {
        let agent = idle_agent(bench, creel, 1)?;
        twice(bench, &agent, || agent.frozen_backup())
    });
    let restic = bench.attempt("restic", || {
        let (bare, restic) = (idle_bare(bench, 1)?, Restic::init(&bench.data)?);
        let volume = bare.folder()?;
        twice(bench, &bare, || restic.backup_and_check(&volume))
    });
    let ((first, again), (restic_first, restic_again)) = (creel.unzip(), restic.unzip());
    let pause = Row::seconds("frozen backup, paused", first.map(|it| it.pause));
    vec![
        pause.beside("by creel's status", first.map(|it| it.held)).target(SHORT_PAUSE),
        pause.beside("peer's cold down", cold::of_peer(bench).map(|it| it.down)).target(Target::TimesLess(60.0)),
        Row::seconds("frozen backup, total", first.map(|it| it.total))
            .beside("restic", restic_first)
            .target(Target::TimesLess(2.0)),
        Row::new("frozen backup, archive", Unit::Mebibytes, first.map(|it| it.archive_mebibytes))
            .beside("its content", first.map(|it| it.content_mebibytes)),
        Row::seconds("again, little changed, paused", again.map(|it| it.pause)).target(SHORT_PAUSE),
        Row::seconds("again, little changed, total", again.map(|it| it.total))
            .beside("restic", restic_again)
            .target(Target::TimesLess(2.0)),
    ]
}

/// Backs up, changes a little, and backs up again.
pub fn twice<T>(bench: &Bench, container: &Container, backup: impl Fn() -> Result<T>) -> Result<(T, T)> {
    let first = backup()?;
    container.change_a_little()?;
    bench.idle();
    Ok((first, backup()?))
}
