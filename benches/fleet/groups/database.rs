//! Frozen backups of an agent with one large SQLite database that never stops changing.

use std::process::Stdio;

use anyhow::{Result, ensure};

use super::{frozen::twice, idle_agent};
use crate::{
    bench::Bench,
    report::{Row, Unit},
    rig::{Agent, FrozenBackup, WORKSPACE, helpers_peak_memory, process::run},
};

/// 1 GiB, in rows that compress to half, as text does.
const MAKE: &str = "
PRAGMA journal_mode = WAL;
CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT);
WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 262144)
INSERT INTO notes SELECT id, hex(randomblob(2000)) FROM ids;
";
const WRITE: &str = "UPDATE notes SET body = hex(randomblob(2000)) WHERE id = (SELECT 1 + abs(random()) % 262144)";

/// The writer runs in the agent, so that a pause holds it too. It ends when its input does.
const OPEN: &str = r#"const [, file, sql] = process.argv, database = new (require("node:sqlite").DatabaseSync)(file);"#;
const ONCE: &str = "database.exec(sql); database.close();";
const EVERY_10_MS: &str =
    r#"setInterval(() => database.exec(sql), 10); process.stdin.on("end", process.exit).resume();"#;

pub fn rows(bench: &Bench) -> Vec<Row> {
    let (peak, backups) = bench.on_creel(|creel| while_writing(bench, &idle_agent(bench, creel, 0)?)).unzip();
    let (first, again) = backups.unzip();
    vec![
        Row::seconds("busy 1 GiB database, paused", first.map(|it| it.pause)),
        Row::seconds("busy 1 GiB database, total", first.map(|it| it.total)),
        Row::seconds("busy 1 GiB database, again, paused", again.map(|it| it.pause)),
        Row::seconds("busy 1 GiB database, again, total", again.map(|it| it.total)),
        Row::new("busy 1 GiB database, helper's peak memory", Unit::Mebibytes, peak),
    ]
}

fn while_writing(bench: &Bench, agent: &Agent) -> Result<(f64, (FrozenBackup, FrozenBackup))> {
    let file = format!("{WORKSPACE}/notes.sqlite");
    let node = |script, sql| agent.command(&["node", "--no-warnings", "-e", &format!("{OPEN}{script}"), &file, sql]);
    run(&mut node(ONCE, MAKE))?;
    let mut writer = node(EVERY_10_MS, WRITE).stdin(Stdio::piped()).spawn()?;
    bench.idle();
    let backups = helpers_peak_memory(&agent.docker, || twice(bench, agent, || agent.frozen_backup()));
    let kept_writing = writer.try_wait()?.is_none();
    writer.wait()?;
    ensure!(kept_writing, "the database's writer ended before the backups did");
    backups
}
