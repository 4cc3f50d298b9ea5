//! Reading files, and judging whether their stamps will show any later change.
//!
//! A stamp misses two kinds of write: one in the same clock tick as the last, and one through a mapping that is
//! already dirty. So a read counts as settled only if the stamp is older than a tick and nobody has the file open for
//! writing. From then on a writer must open it anew, and its first write moves the change time.

use std::{
    fs::File,
    io,
    os::{fd::AsRawFd, unix::fs::FileExt},
};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use rustix::fs::{FileType, OFlags, fstat, fstatfs};

use super::{
    entry::pad,
    member::{MEMBER_BYTES, Role},
    orders::Order,
    reel::Label,
    scan::{Found, Stamp},
    tree::{Tree, unless_gone},
};

/// Twice the slowest kernel tick.
const TICK_NANOS: i64 = 20_000_000;
/// For a filesystem that keeps whole seconds.
const COARSE_TICK_NANOS: i64 = 2_000_000_000;

pub(super) struct Source {
    pub tree: Tree,
    /// tmpfs stamps no write through a mapping.
    stamps_mapped_writes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writers {
    /// Small files that are not settled are left for later.
    Running,
    /// Everything is read, and a change is an error.
    Held,
}

impl Source {
    pub fn new(tree: Tree) -> io::Result<Self> {
        // SAFETY: ignoring a signal runs no code. It is sent when a writer opens a file during a lease.
        unsafe { libc::signal(libc::SIGIO, libc::SIG_IGN) };
        Ok(Self { stamps_mapped_writes: fstatfs(&tree)?.f_type != libc::TMPFS_MAGIC, tree })
    }

    /// The content of one member.
    pub fn read(&self, order: &Order, writers: Writers) -> anyhow::Result<(Label, Vec<u8>)> {
        let mut content = Vec::with_capacity(order.size() as usize + (MEMBER_BYTES as usize >> 2));
        let label = match *order {
            Order::Head(file) => {
                file.entry().write_header(&mut content);
                Label { role: Role::Head, files: vec![file.fingerprint()], reusable: true }
            }
            Order::Chunk(file, offset) => {
                let reusable = self.append(file, offset, order.size(), writers, &mut content)?;
                Label { role: Role::Chunk, files: Vec::new(), reusable }
            }
            Order::Bundle(ref files) => {
                let mut label = Label { role: Role::Bundle, files: Vec::new(), reusable: true };
                for &file in files {
                    let start = content.len();
                    file.entry().write_header(&mut content);
                    let settled = self.append(file, 0, file.stamp().size, writers, &mut content)?;
                    if settled || writers == Writers::Held {
                        label.files.push(file.fingerprint());
                        label.reusable &= settled;
                    } else {
                        content.truncate(start);
                    }
                }
                label
            }
        };
        Ok((label, content))
    }

    /// Appends exactly `length` bytes and their padding, and tells whether the read was settled.
    fn append(&self, file: Found, at: u64, length: u64, writers: Writers, out: &mut Vec<u8>) -> anyhow::Result<bool> {
        let (path, start) = (file.entry().path, out.len());
        out.resize(start + length as usize, 0);
        let mut read = || -> io::Result<Option<bool>> {
            let Some(handle) = unless_gone(self.tree.open(&path, OFlags::RDONLY))? else { return Ok(None) };
            let settled = self.stamps_mapped_writes && is_older_than_a_tick(file.stamp()) && has_no_writer(&handle);
            let stat = fstat(&handle)?;
            if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
                return Ok(None);
            }
            match handle.read_exact_at(&mut out[start..], at) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
                read => read.map(|()| (Stamp::from(&stat) == file.stamp()).then_some(settled)),
            }
        };
        let settled = read().with_context(|| format!("cannot read {path:?}"))?;
        ensure!(settled.is_some() || writers == Writers::Running, "{path:?} changed while the agent was held");
        pad(out);
        Ok(settled == Some(true))
    }
}

fn is_older_than_a_tick(stamp: Stamp) -> bool {
    let tick = if stamp.changed % 1_000_000_000 == 0 { COARSE_TICK_NANOS } else { TICK_NANOS };
    i128::from(stamp.changed) + i128::from(tick) < Timestamp::now().as_nanosecond()
}

/// The kernel grants a read lease only while no descriptor or mapping can write the file.
fn has_no_writer(file: &File) -> bool {
    // SAFETY: the descriptor is open, and this command takes one integer.
    let lease = |kind: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) } == 0;
    lease(libc::F_RDLCK) && lease(libc::F_UNLCK)
}
