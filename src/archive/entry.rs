//! One thing in a tree, and its tar header.

use std::{
    ffi::OsStr,
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, bail};
use rustix::fs::Stat;
use tar::{EntryType, Header};

pub(super) const BLOCK: usize = 512;
/// Marks the unused end of a GNU header as holding the exact time, which tar's own field cannot.
const EXACT_TIME: u8 = b'T';

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub(super) struct Attributes {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub seconds: i64,
    pub nanos: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    File { size: u64 },
    Folder,
    Symlink(PathBuf),
    HardLink(PathBuf),
    Fifo,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    /// Relative, and empty for the root.
    pub path: PathBuf,
    pub kind: Kind,
    pub attributes: Attributes,
}

impl From<&Stat> for Attributes {
    fn from(stat: &Stat) -> Self {
        let (seconds, nanos) = (stat.st_mtime, stat.st_mtime_nsec as u32);
        Self { mode: stat.st_mode & 0o7777, uid: stat.st_uid, gid: stat.st_gid, seconds, nanos }
    }
}

impl Entry {
    /// The tar crate's own writer tidies link targets, which must come back byte for byte.
    pub fn write_header(&self, out: &mut Vec<u8>) {
        let dotted = |path: &Path| [b"./", path.as_os_str().as_bytes()].concat();
        let (type_, size, link) = match &self.kind {
            Kind::File { size } => (EntryType::Regular, *size, Vec::new()),
            Kind::Folder => (EntryType::Directory, 0, Vec::new()),
            Kind::Symlink(target) => (EntryType::Symlink, 0, target.as_os_str().as_bytes().to_vec()),
            Kind::HardLink(first) => (EntryType::Link, 0, dotted(first)),
            Kind::Fifo => (EntryType::Fifo, 0, Vec::new()),
        };
        let name = dotted(&self.path);
        for (type_, text) in [(EntryType::GNULongLink, &link), (EntryType::GNULongName, &name)] {
            if text.len() >= 100 {
                out.extend(header(type_, text.len() as u64 + 1, b"././@LongLink", b"", Attributes::default()));
                out.extend(text.iter().chain(&[0]));
                pad(out);
            }
        }
        out.extend(header(type_, size, &name, &link, self.attributes));
    }

    /// `None` for what a volume must not hold, such as a device.
    pub fn read(from: &tar::Entry<impl Read>) -> anyhow::Result<Option<Self>> {
        let header = from.header();
        let link = || from.link_name_bytes().context("a link has no target");
        let kind = match header.entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File { size: from.size() },
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink => Kind::Symlink(OsStr::from_bytes(&link()?).into()),
            EntryType::Link => Kind::HardLink(inside(&link()?)?),
            EntryType::Fifo => Kind::Fifo,
            _ => return Ok(None),
        };
        let (seconds, nanos) = match header.as_gnu().map(|gnu| gnu.pad).filter(|pad| pad[0] == EXACT_TIME) {
            Some(pad) => (i64::from_le_bytes(pad[1..9].try_into()?), u32::from_le_bytes(pad[9..13].try_into()?)),
            None => (header.mtime()? as i64, 0),
        };
        let (uid, gid) = (header.uid()?.try_into()?, header.gid()?.try_into()?);
        let attributes = Attributes { mode: header.mode()? & 0o7777, uid, gid, seconds, nanos };
        Ok(Some(Self { path: inside(&from.path_bytes())?, kind, attributes }))
    }
}

/// Fills the last block with zeros.
pub(super) fn pad(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(BLOCK), 0);
}

fn header(type_: EntryType, size: u64, name: &[u8], link: &[u8], attributes: Attributes) -> [u8; BLOCK] {
    let Attributes { mode, uid, gid, seconds, nanos } = attributes;
    let mut header = Header::new_gnu();
    header.set_entry_type(type_);
    header.set_size(size);
    header.set_mode(mode);
    header.set_uid(uid.into());
    header.set_gid(gid.into());
    header.set_mtime(seconds.max(0) as u64);
    let gnu = header.as_gnu_mut().expect("it was made as one");
    for (field, text) in [(&mut gnu.name, name), (&mut gnu.linkname, link)] {
        let length = text.len().min(field.len());
        field[..length].copy_from_slice(&text[..length]);
    }
    gnu.pad[0] = EXACT_TIME;
    gnu.pad[1..9].copy_from_slice(&seconds.to_le_bytes());
    gnu.pad[9..13].copy_from_slice(&nanos.to_le_bytes());
    header.set_cksum();
    *header.as_bytes()
}

fn inside(name: &[u8]) -> anyhow::Result<PathBuf> {
    let named = Path::new(OsStr::from_bytes(name));
    let mut path = PathBuf::with_capacity(name.len());
    for component in named.components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::CurDir => {}
            _ => bail!("{named:?} leads out of the volume"),
        }
    }
    Ok(path)
}
