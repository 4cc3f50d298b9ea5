//! The keeper's process. Its job is to exist; it has every volume at hand, so it also reports their sizes.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::Path, thread, time::Duration};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::say;

/// Each volume is mounted under here by its name.
pub const KEPT: &str = "/volumes";

const REPORT_EVERY: Duration = Duration::from_secs(30);
/// Free space is one call. Used space walks every file.
const REPORTS_PER_WALK: u32 = 20;
/// A keeper starts whenever an agent is made, and should not slow that agent's boot.
const FIRST_WALK_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Absent until the first walk.
    pub used_bytes: Option<u64>,
    pub free_bytes: u64,
}

pub(super) fn report_forever() -> ! {
    let volumes: Vec<_> = fs::read_dir(KEPT).into_iter().flatten().flatten().collect();
    let mut used = BTreeMap::new();
    let report = |used: &BTreeMap<_, u64>| {
        let usage = volumes.iter().filter_map(|volume| {
            let disk = rustix::fs::statvfs(volume.path()).ok()?;
            let usage =
                Usage { used_bytes: used.get(&volume.path()).copied(), free_bytes: disk.f_bavail * disk.f_frsize };
            Some((volume.file_name().into_string().ok()?, usage))
        });
        say(&usage.collect::<BTreeMap<_, _>>());
    };
    report(&used);
    thread::sleep(FIRST_WALK_AFTER);
    loop {
        used = volumes.iter().map(|volume| (volume.path(), used_bytes(&volume.path()))).collect();
        for _ in 0..REPORTS_PER_WALK {
            report(&used);
            thread::sleep(REPORT_EVERY);
        }
    }
}

fn used_bytes(volume: &Path) -> u64 {
    WalkDir::new(volume).into_iter().flatten().filter_map(|entry| entry.metadata().ok()).map(|m| m.blocks() * 512).sum()
}
