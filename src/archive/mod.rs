//! Archives of a volume: plain `.tar.gz` files whose gzip members pack, check and unpack on every core.
//!
//! In order, an archive holds its note, the regular files, then links, FIFOs and folders. `docs/archives.md` has the
//! format. This module knows nothing of Docker or OpenClaw.

mod capture;
mod entry;
mod member;
mod orders;
mod pack;
mod read;
mod reel;
mod room;
mod scan;
#[cfg(test)]
mod tests;
mod tree;
mod unpack;

use serde::{Deserialize, Serialize};

pub use self::{
    pack::{Captured, Packer},
    reel::index_of,
    room::{NoRoom, Room},
    unpack::{Contents, Target, Totals},
};

/// The first file of an archive. It is not part of the volume.
const NOTE: &str = ".creel-archive.json";

/// What an archive says about itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub agent: String,
    /// The OpenClaw release that the data belongs to.
    pub version: String,
    /// Paths of the volume that the archive does not hold.
    pub left_out: Vec<String>,
}

/// Told how many bytes are done, and of how many.
pub type Report<'a> = &'a (dyn Fn(u64, u64) + Sync);
