//! Walking an archive: ours on every core, and any other `.tar.gz` from its start to its end.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    os::unix::fs::FileExt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

use super::{
    Report,
    entry::{BLOCK, Entry, Kind},
    member::{self, HEADER, MAGIC, MEMBER_BYTES, Role},
    unpack::Unpacking,
};

const CUT_SHORT: &str = "it is cut short";

struct Part {
    offset: u64,
    length: usize,
    /// For a chunk: its file, and where in that it belongs.
    of: Option<(Arc<Entry>, u64)>,
}

pub(super) fn is_ours(archive: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    archive.read_exact_at(&mut start, 0).is_ok() && start == MAGIC
}

pub(super) fn read_ours(archive: &File, to: &Unpacking, report: Report) -> anyhow::Result<()> {
    let (total, done) = (archive.metadata()?.len(), AtomicU64::new(0));
    parts(archive, total, to)?.par_iter().try_for_each(|part| {
        let content = part.content(archive)?;
        match &part.of {
            Some((file, offset)) => {
                let length = (size_of(file) - offset).min(MEMBER_BYTES) as usize;
                ensure!(content.len() == length.next_multiple_of(BLOCK), "a part of {:?} is missing", file.path);
                to.write_part(file, *offset, &content[..length])?;
            }
            None => read_bundle(&content, to)?,
        }
        report(done.fetch_add(part.length as u64, Ordering::Relaxed), total);
        Ok(())
    })
}

/// Finds every member, so an archive that is cut short fails before its contents are read.
fn parts(archive: &File, total: u64, to: &Unpacking) -> anyhow::Result<Vec<Part>> {
    let (mut parts, mut offset) = (Vec::new(), 0);
    let mut unfinished: Option<(Arc<Entry>, u64)> = None;
    loop {
        let mut header = [0; HEADER];
        ensure!(offset + HEADER as u64 <= total, CUT_SHORT);
        archive.read_exact_at(&mut header, offset)?;
        let (role, length) = member::read_header(&header)?;
        let part = Part { offset, length, of: unfinished.take() };
        offset += length as u64;
        ensure!(offset <= total, CUT_SHORT);
        match (role, &part.of) {
            (Role::Bundle, None) => parts.push(part),
            (Role::Head, None) => {
                let content = part.content(archive)?;
                let mut head = tar::Archive::new(&content[..]);
                let file = Entry::read(&head.entries()?.next().context("a file has no header")??)?;
                let file = file.filter(|file| size_of(file) > 0).context("a large file has no size")?;
                to.begin_parts(&file)?;
                unfinished = Some((Arc::new(file), 0));
            }
            (Role::Chunk, Some((file, at))) => {
                unfinished = Some((file.clone(), at + MEMBER_BYTES)).filter(|(file, next)| *next < size_of(file));
                parts.push(part);
            }
            (Role::End, None) => {
                ensure!(offset == total, "it goes on after its end");
                return part.content(archive).map(|_| parts);
            }
            _ => bail!("its members are out of order"),
        }
    }
}

fn read_bundle(content: &[u8], to: &Unpacking) -> anyhow::Result<()> {
    for found in tar::Archive::new(io::Cursor::new(content)).entries_with_seek()? {
        let found = found?;
        let Some(entry) = Entry::read(&found)? else { continue };
        let data =
            content.get(found.raw_file_position() as usize..).and_then(|rest| rest.get(..size_of(&entry) as usize));
        to.take(entry, data.context(CUT_SHORT)?)?;
    }
    Ok(())
}

pub(super) fn read_foreign(mut file: &File, to: &Unpacking, report: Report) -> anyhow::Result<()> {
    let total = file.metadata()?.len();
    let mut archive = tar::Archive::new(MultiGzDecoder::new(BufReader::with_capacity(256 << 10, file)));
    let mut data = Vec::new();
    for found in archive.entries()? {
        let mut found = found?;
        let Some(entry) = Entry::read(&found)? else { continue };
        let size = size_of(&entry);
        let mut next = |offset: u64, data: &mut Vec<u8>| {
            report(file.stream_position()?, total);
            data.resize((size - offset).min(MEMBER_BYTES) as usize, 0);
            found.read_exact(data).context(CUT_SHORT)
        };
        if size <= MEMBER_BYTES {
            next(0, &mut data)?;
            to.take(entry, &data)?;
            continue;
        }
        to.begin_parts(&entry)?;
        for offset in (0..size).step_by(MEMBER_BYTES as usize) {
            next(offset, &mut data)?;
            to.write_part(&entry, offset, &data)?;
        }
    }
    // gzip's checksum comes last, and tar takes a missing end marker for an end.
    let rest = io::copy(&mut archive.into_inner(), &mut io::sink())?;
    ensure!(rest >= BLOCK as u64, CUT_SHORT);
    Ok(())
}

impl Part {
    fn content(&self, archive: &File) -> anyhow::Result<Vec<u8>> {
        let mut member = vec![0; self.length];
        archive.read_exact_at(&mut member, self.offset)?;
        member::decode(&member)
    }
}

fn size_of(entry: &Entry) -> u64 {
    if let Kind::File { size } = entry.kind { size } else { 0 }
}
