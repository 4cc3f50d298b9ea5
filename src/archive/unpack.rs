//! Writing what an archive holds into an empty folder. Checking an archive is the same, with few files wanted.

use std::{
    fs::{File, Permissions},
    os::unix::fs::{FileExt, PermissionsExt, fchown},
    path::Path,
};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use rayon::prelude::*;
use rustix::fs::{
    AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid, chownat, futimens, linkat, mknodat, symlinkat,
    utimensat,
};

use super::{
    NOTE, Note, Report, Room,
    entry::{Attributes, Entry, Kind},
    read,
    tree::Tree,
};

const PAGE: usize = 4096;
/// They wait in memory until the files are written.
const MOST_LINKS_AND_FOLDERS: usize = 2_000_000;

/// Where an archive goes.
pub struct Target<'a> {
    pub folder: &'a Path,
    /// The user and group that get what was root's, and everything in an archive that creel did not write.
    pub owner: u32,
    pub wanted: &'a (dyn Fn(&Path) -> bool + Sync),
    pub room: &'a Room,
}

/// Of regular files.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub files: u64,
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub struct Contents {
    /// Absent from an archive that creel did not write.
    pub note: Option<Note>,
    /// Wanted or not.
    pub totals: Totals,
}

pub(super) struct Unpacking<'a> {
    target: &'a Target<'a>,
    tree: Tree,
    is_ours: bool,
    contents: Mutex<Contents>,
    /// What can be completed only once every file is written.
    later: Mutex<Vec<Entry>>,
}

impl Target<'_> {
    /// Reads every byte of the archive. What it writes is not yet synced.
    pub fn unpack(&self, archive: &Path, report: Report) -> anyhow::Result<Contents> {
        let archive = File::open(archive)?;
        let (tree, is_ours) = (Tree::at(self.folder)?, read::is_ours(&archive));
        let to = Unpacking { target: self, tree, is_ours, contents: Mutex::default(), later: Mutex::default() };
        if is_ours { read::read_ours(&archive, &to, report) } else { read::read_foreign(&archive, &to, report) }?;

        let mut later = std::mem::take(&mut *to.later.lock());
        // Folders last, since making anything in one moves its time.
        later.sort_by_key(|entry| match entry.kind {
            Kind::HardLink(_) => 1,
            Kind::Folder => 2,
            _ => 0,
        });
        let (others, folders) = later.split_at(later.partition_point(|entry| entry.kind != Kind::Folder));
        others.iter().try_for_each(|entry| to.complete(entry))?;
        folders.par_iter().try_for_each(|entry| to.complete(entry))?;
        Ok(to.contents.into_inner())
    }
}

impl Unpacking<'_> {
    /// Takes an entry with all its data.
    pub fn take(&self, entry: Entry, data: &[u8]) -> anyhow::Result<()> {
        if entry.path == Path::new(NOTE) {
            // Rev4a's restore leaves a note of ours in the volume, which its next archive then holds.
            self.contents.lock().note = self.is_ours.then(|| serde_json::from_slice(data)).transpose()?;
            return Ok(());
        }
        if !self.admit(&entry)? {
            return Ok(());
        }
        let write = || match entry.kind {
            Kind::File { size } => {
                let file = self.tree.create(&entry.path, 0o600)?;
                if self.write(&file, 0, data)? < size {
                    file.set_len(size)?;
                }
                self.set_attributes(&file, entry.attributes)
            }
            Kind::Folder => self.tree.folder(&entry.path).map_err(Into::into).and_then(|_| self.defer(&entry)),
            _ => self.defer(&entry),
        };
        about(&entry, write())
    }

    /// Takes a file whose data follows in parts, in any order.
    pub fn begin_parts(&self, entry: &Entry) -> anyhow::Result<()> {
        if let (Kind::File { size }, true) = (&entry.kind, self.admit(entry)?) {
            about(entry, (|| Ok(self.tree.create(&entry.path, 0o600)?.set_len(*size)?))())?;
            self.defer(entry)?;
        }
        Ok(())
    }

    pub fn write_part(&self, entry: &Entry, offset: u64, data: &[u8]) -> anyhow::Result<()> {
        if (self.target.wanted)(&entry.path) {
            about(entry, (|| self.write(&self.tree.open(&entry.path, OFlags::WRONLY)?, offset, data))())?;
        }
        Ok(())
    }

    /// Counts the entry, and tells whether it is to be written.
    fn admit(&self, entry: &Entry) -> anyhow::Result<bool> {
        if let Kind::File { size } = entry.kind {
            let totals = &mut self.contents.lock().totals;
            *totals = Totals { files: totals.files + 1, bytes: totals.bytes.saturating_add(size) };
        }
        let wanted = (self.target.wanted)(&entry.path);
        if wanted { self.target.room.claim(PAGE as u64).map(|()| true) } else { Ok(false) }
    }

    fn defer(&self, entry: &Entry) -> anyhow::Result<()> {
        let mut later = self.later.lock();
        ensure!(later.len() < MOST_LINKS_AND_FOLDERS, "there are over {MOST_LINKS_AND_FOLDERS} links and folders");
        later.push(entry.clone());
        Ok(())
    }

    /// Leaves holes for pages of zeros, and returns where the last write ended.
    fn write(&self, file: &File, offset: u64, data: &[u8]) -> anyhow::Result<u64> {
        let is_hole = |page: &[u8]| *page == [0; PAGE][..page.len()];
        let (pages, mut start, mut written_to): (Vec<_>, _, _) = (data.chunks(PAGE).map(is_hole).collect(), 0, offset);
        for run in pages.chunk_by(|a, b| a == b) {
            let end = (start + run.len() * PAGE).min(data.len());
            if !run[0] {
                self.target.room.claim((end - start) as u64)?;
                file.write_all_at(&data[start..end], offset + start as u64)?;
                written_to = offset + end as u64;
            }
            start = end;
        }
        Ok(written_to)
    }

    fn complete(&self, entry: &Entry) -> anyhow::Result<()> {
        let complete = || {
            match &entry.kind {
                Kind::Symlink(target) => {
                    let ((folder, name), (uid, gid)) = (self.tree.beside(&entry.path)?, self.owner(entry.attributes));
                    symlinkat(target, &folder, name)?;
                    let (uid, gid) = (Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
                    chownat(&folder, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
                    return Ok(utimensat(&folder, name, &times(entry.attributes), AtFlags::SYMLINK_NOFOLLOW)?);
                }
                // Its data went by under a name that was not wanted, so an empty file stands for it.
                Kind::HardLink(first) if !(self.target.wanted)(first) => drop(self.tree.create(&entry.path, 0o600)?),
                Kind::HardLink(first) => {
                    let ((from, first), (folder, name)) = (self.tree.beside(first)?, self.tree.beside(&entry.path)?);
                    return Ok(linkat(from, first, folder, name, AtFlags::empty())?);
                }
                Kind::Fifo => {
                    let (folder, name) = self.tree.beside(&entry.path)?;
                    mknodat(folder, name, FileType::Fifo, Mode::RUSR, 0)?;
                }
                Kind::File { .. } | Kind::Folder => {}
            }
            self.set_attributes(&self.tree.open(&entry.path, OFlags::RDONLY)?, entry.attributes)
        };
        about(entry, complete())
    }

    fn set_attributes(&self, file: &File, attributes: Attributes) -> anyhow::Result<()> {
        let (uid, gid) = self.owner(attributes);
        // In this order, because a new owner clears the set-id bits.
        fchown(file, Some(uid), Some(gid))?;
        file.set_permissions(Permissions::from_mode(attributes.mode))?;
        Ok(futimens(file, &times(attributes))?)
    }

    fn owner(&self, Attributes { uid, gid, .. }: Attributes) -> (u32, u32) {
        // The highest id means "leave as it is", which here would be root's.
        let right = |id| if self.is_ours && id != 0 && id != u32::MAX { id } else { self.target.owner };
        (right(uid), right(gid))
    }
}

fn times(attributes: Attributes) -> Timestamps {
    let time = Timespec { tv_sec: attributes.seconds, tv_nsec: attributes.nanos.into() };
    Timestamps { last_access: time, last_modification: time }
}

fn about<T>(entry: &Entry, outcome: anyhow::Result<T>) -> anyhow::Result<T> {
    outcome.with_context(|| format!("cannot write {:?}", entry.path))
}
