//! A file of members, with the index that says which files each holds.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::fs::FileExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{member::Role, scan::Fingerprint};

/// An index of any other format is ignored, which only costs time.
const INDEX_FORMAT: u64 = 1;

/// A hash of a chunk's content.
pub(super) type Digest = u128;

/// What a member is, apart from its bytes.
pub(super) struct Label {
    pub role: Role,
    pub files: Vec<Fingerprint>,
    pub reusable: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Place {
    offset: u64,
    pub length: u32,
    /// Of the member as stored, so that rot in an old archive is not copied into a new one.
    checksum: u64,
    pub digest: Option<Digest>,
}

/// Members that stand or fall together: one bundle, or all of one large file.
#[derive(Serialize, Deserialize)]
pub(super) struct Unit {
    pub files: Vec<Fingerprint>,
    /// Whether unchanged fingerprints prove unchanged contents.
    pub reusable: bool,
    pub members: Vec<Place>,
}

pub(super) struct Reel {
    pub file: File,
    pub units: Vec<Unit>,
    length: u64,
}

pub fn index_of(archive: &Path) -> PathBuf {
    archive.with_added_extension("index")
}

impl Reel {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::create_new(path)?, units: Vec::new(), length: 0 })
    }

    /// A finished archive, if it has an index that can be used.
    pub fn open(archive: &Path) -> Option<Self> {
        let index = fs::read(index_of(archive)).ok()?;
        let (checksum, index) = index.split_first_chunk()?;
        let intact = u64::from_le_bytes(*checksum) == xxh3_64(index);
        let (INDEX_FORMAT, length, units) = postcard::from_bytes(index).ok().filter(|_| intact)? else { return None };
        Some(Self { file: File::open(archive).ok()?, units, length })
    }

    pub fn index(&self) -> anyhow::Result<Vec<u8>> {
        let index = postcard::to_stdvec(&(INDEX_FORMAT, self.length, &self.units))?;
        Ok([&xxh3_64(&index).to_le_bytes()[..], &index].concat())
    }

    pub fn chunks(&self) -> HashMap<Digest, Place> {
        self.units.iter().flat_map(|unit| &unit.members).filter_map(|place| Some((place.digest?, *place))).collect()
    }

    pub fn append(&mut self, label: Label, digest: Option<Digest>, member: &[u8]) -> io::Result<()> {
        if label.role != Role::Chunk {
            self.units.push(Unit { files: label.files, reusable: true, members: Vec::new() });
        }
        let unit = self.units.last_mut().expect("a chunk follows its head");
        unit.reusable &= label.reusable;
        unit.members.push(Place {
            offset: self.length,
            length: member.len() as u32,
            checksum: xxh3_64(member),
            digest,
        });
        self.file.write_all_at(member, self.length)?;
        self.length += member.len() as u64;
        Ok(())
    }

    /// Has the disk work while the cores do, so that the last sync finds little left.
    pub fn start_writing_back(&self) {
        // SAFETY: the descriptor is open. A failure here shows in the sync.
        unsafe { libc::sync_file_range(self.file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    /// Drops the units at the given positions, and closes the gaps.
    pub fn drop_units(&mut self, is_dropped: impl Fn(usize) -> bool) -> io::Result<()> {
        let mut positions = 0..;
        self.units.retain(|_| !positions.next().is_some_and(&is_dropped));
        self.length = 0;
        for place in self.units.iter_mut().flat_map(|unit| &mut unit.members) {
            if place.offset != self.length {
                self.file.write_all_at(&place.read(&self.file)?, self.length)?;
                place.offset = self.length;
            }
            self.length += u64::from(place.length);
        }
        self.file.set_len(self.length)
    }
}

impl Place {
    pub fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut member = vec![0; self.length as usize];
        file.read_exact_at(&mut member, self.offset)?;
        if xxh3_64(&member) == self.checksum { Ok(member) } else { Err(io::Error::other("the disk changed a member")) }
    }
}
