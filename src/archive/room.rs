//! Keeping a reserve of the disk free while writing.

use std::{
    fs::File,
    io,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use rustix::fs::fstatvfs;

/// Others write too, so the disk is asked again after this many bytes.
const ASK_EVERY: u64 = 4 << 20;
/// More files than can be made between two questions.
const SPARE_INODES: u64 = 4096;

pub struct Room {
    folder: File,
    reserve: u64,
    claimed: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
#[error("the disk is full")]
pub struct NoRoom;

impl Room {
    pub fn in_folder(folder: &Path, reserve: u64) -> io::Result<Self> {
        Ok(Self { folder: File::open(folder)?, reserve, claimed: AtomicU64::new(0) })
    }

    pub fn free(&self) -> io::Result<u64> {
        let disk = fstatvfs(&self.folder)?;
        // A filesystem that makes inodes as it needs them reports none.
        Ok(if disk.f_files > 0 && disk.f_favail < SPARE_INODES { 0 } else { disk.f_bavail * disk.f_frsize })
    }

    pub fn ensure(&self, bytes: u64) -> anyhow::Result<()> {
        if self.free()? < self.reserve.saturating_add(bytes) { Err(NoRoom.into()) } else { Ok(()) }
    }

    /// Call it before each write.
    pub(super) fn claim(&self, bytes: u64) -> anyhow::Result<()> {
        let before = self.claimed.fetch_add(bytes, Ordering::Relaxed);
        let is_due = before == 0 || before / ASK_EVERY != (before + bytes) / ASK_EVERY;
        if is_due { self.ensure(bytes + ASK_EVERY) } else { Ok(()) }
    }
}
