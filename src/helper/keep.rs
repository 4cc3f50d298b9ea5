//! The keeper's process. Its job is to exist; it has every volume at hand, so it also answers questions about them.

use std::{collections::BTreeMap, fs, io, os::unix::fs::MetadataExt, path::Path, sync::Arc, thread, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{say, store};
use crate::resources::Archive;

/// Each volume is mounted under here by its name.
pub const KEPT: &str = "/volumes";

const WALK_EVERY: Duration = Duration::from_secs(600);
/// A keeper starts whenever an agent is made, and should not slow that agent's boot.
const FIRST_WALK_AFTER: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct Question {
    /// Tells the answer from one that was meant for an earlier asker.
    pub id: u32,
    pub backups_volume: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// By volume.
    pub disks: BTreeMap<String, Usage>,
    /// Absent if the store cannot be listed.
    pub archives: Option<Vec<Archive>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Absent until the first walk.
    pub used_bytes: Option<u64>,
    pub free_bytes: u64,
}

pub(super) fn answer_forever() -> ! {
    let names = fs::read_dir(KEPT).into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    let used = Arc::new(Mutex::new(names.map(|name| (name, None)).collect::<BTreeMap<_, _>>()));
    let asked = used.clone();
    thread::spawn(move || {
        for question in io::stdin().lines().map_while(Result::ok).flat_map(|line| serde_json::from_str(&line)) {
            let Question { id, backups_volume } = question;
            let usage = |(name, used_bytes): (&String, &Option<u64>)| {
                let disk = rustix::fs::statvfs(Path::new(KEPT).join(name)).ok()?;
                Some((name.clone(), Usage { used_bytes: *used_bytes, free_bytes: disk.f_bavail * disk.f_frsize }))
            };
            let disks = asked.lock().iter().filter_map(usage).collect();
            say(&(id, Survey { disks, archives: store::list(&Path::new(KEPT).join(backups_volume)).ok() }));
        }
    });
    let names: Vec<_> = used.lock().keys().cloned().collect();
    thread::sleep(FIRST_WALK_AFTER);
    loop {
        for name in &names {
            let bytes = used_bytes(&Path::new(KEPT).join(name));
            used.lock().insert(name.clone(), Some(bytes));
        }
        thread::sleep(WALK_EVERY);
    }
}

fn used_bytes(volume: &Path) -> u64 {
    WalkDir::new(volume).into_iter().flatten().filter_map(|entry| entry.metadata().ok()).map(|m| m.blocks() * 512).sum()
}
