//! Finding OpenClaw's own files in a copy of a volume, and checking them.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use rusqlite::{Connection, OpenFlags};
use walkdir::WalkDir;

use crate::openclaw::layout::{CONFIG, STATE};

/// Whether [`damage`] needs this path of a volume.
pub(super) fn is_checked(path: &Path) -> bool {
    let Some(inside) = path.to_str().and_then(|path| path.strip_prefix(STATE)?.strip_prefix('/')) else { return false };
    inside == CONFIG || is_database(inside.strip_suffix("-wal").unwrap_or(inside))
}

/// What keeps the data under `home` from being a working agent's.
pub(super) fn damage(home: &Path) -> Option<String> {
    if fs::symlink_metadata(home.join(STATE).join(CONFIG)).is_err() {
        return Some(format!("{STATE}/{CONFIG} is missing"));
    }
    databases(&home.join(STATE)).find_map(|path| {
        let error = check(&path).err()?;
        Some(format!("the database {} is damaged: {error}", path.strip_prefix(home).unwrap_or(&path).display()))
    })
}

/// Reads the write-ahead log too, and leaves it as it is.
pub(super) fn open(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

pub(super) fn has_table(database: &Connection, name: &str) -> rusqlite::Result<bool> {
    database.prepare("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?")?.exists([name])
}

fn is_database(inside_state: &str) -> bool {
    let parts: Vec<_> = inside_state.splitn(5, '/').collect();
    matches!(parts[..], ["state", name] | ["agents", _, "agent", name] if name.ends_with(".sqlite"))
}

/// Follows no link.
fn databases(state: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(state).follow_root_links(false).max_depth(4).sort_by_file_name().into_iter();
    let found =
        walk.filter_entry(|entry| entry.depth() != 1 || entry.file_name() == "state" || entry.file_name() == "agents");
    let files = found.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.filter(move |path| path.strip_prefix(state).ok().and_then(Path::to_str).is_some_and(is_database))
}

fn check(path: &Path) -> anyhow::Result<()> {
    // A log that holds the first page hides its loss from SQLite, until a checkpoint or a crash.
    let mut magic = Vec::new();
    fs::File::open(path)?.take(16).read_to_end(&mut magic)?;
    ensure!(magic.is_empty() || magic == b"SQLite format 3\0", "it has lost its header");
    let verdict: String = open(path)?.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", verdict);
    Ok(())
}
