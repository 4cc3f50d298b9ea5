//! One gzip member. Its header gives its role and its length, so a reader finds the next without inflating it.

use anyhow::{Context, ensure};
use libdeflater::{CompressionLvl, Compressor, Decompressor, crc32};
use strum::VariantArray;

const FORMAT: u8 = 1;
/// How much content a member aims for. One changed file costs this much packing.
pub(super) const MEMBER_BYTES: u64 = 1 << 20;
/// No member of ours comes near it, so a damaged length cannot ask for gigabytes.
const LARGEST: usize = 8 << 20;
/// Higher levels save a twentieth of the size, for much more time.
const LEVEL: i32 = 1;

/// gzip's magic, deflate, an extra field, no time, Unix; then the extra field's length, its id and its own length.
pub(super) const MAGIC: [u8; 16] = [0x1f, 0x8b, 8, 4, 0, 0, 0, 0, 0, 3, 10, 0, b'C', b'R', 6, 0];
pub(super) const HEADER: usize = MAGIC.len() + 6;
const TRAILER: usize = 8;

/// One bit each, so that no flipped bit turns one role into another.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub(super) enum Role {
    /// Whole tar entries.
    Bundle = 1,
    /// The header of a large file.
    Head = 2,
    /// The next part of that file.
    Chunk = 4,
    /// tar's end marker.
    End = 8,
}

pub(super) fn encode(role: Role, content: &[u8]) -> Vec<u8> {
    let level = if role == Role::Chunk && !is_compressible(content) { 0 } else { LEVEL };
    let mut member = deflate(level, content, HEADER);
    member.extend(crc32(content).to_le_bytes());
    member.extend((content.len() as u32).to_le_bytes());
    let length = member.len() as u32;
    member[..HEADER].copy_from_slice(&[&MAGIC[..], &[FORMAT, role as u8], &length.to_le_bytes()].concat());
    member
}

/// The member's role and length.
pub(super) fn read_header(header: &[u8; HEADER]) -> anyhow::Result<(Role, usize)> {
    let [magic @ .., format, role, a, b, c, d] = *header;
    ensure!(magic == MAGIC, "a member has no header");
    ensure!(format == FORMAT, "it has format {format}, and this release of creel reads format {FORMAT}");
    let role = Role::VARIANTS.iter().find(|known| **known as u8 == role).context("a member has an unknown role")?;
    let length = u32::from_le_bytes([a, b, c, d]) as usize;
    ensure!((HEADER + TRAILER..LARGEST).contains(&length), "a member has an impossible length");
    Ok((*role, length))
}

/// Checks the content against the member's own checksum and size.
pub(super) fn decode(member: &[u8]) -> anyhow::Result<Vec<u8>> {
    let size = u32::from_le_bytes(*member.last_chunk().context("a member is empty")?) as usize;
    ensure!(size < LARGEST, "a member has an impossible size");
    let mut content = vec![0; size];
    Decompressor::new().gzip_decompress(member, &mut content).ok().context("a member fails its checksum")?;
    Ok(content)
}

/// Deflate is at its slowest on media, where it gains nothing.
fn is_compressible(content: &[u8]) -> bool {
    let samples: Vec<_> = content.chunks(4 << 10).step_by(64).collect();
    let sample = samples.concat();
    deflate(LEVEL, &sample, 0).len() * 100 < sample.len() * 98
}

fn deflate(level: i32, content: &[u8], offset: usize) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::new(level).expect("the levels are constants"));
    let mut out = vec![0; offset + compressor.deflate_compress_bound(content.len())];
    let length = compressor.deflate_compress(content, &mut out[offset..]).expect("the buffer holds the bound");
    out.truncate(offset + length);
    out
}
