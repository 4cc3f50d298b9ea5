//! The usual workspace: two real npm trees, with their many small files and links, and data that will not compress.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use tempfile::TempDir;

use super::{Docker, OLD_VERSION, VERSION, image, process::pipe};

const RANDOM_BYTES: u64 = 200 << 20;

/// Made in `parent` on first use.
pub fn usual(docker: &Docker, parent: &Path) -> Result<PathBuf> {
    let fill = parent.join("fill");
    if fill.exists() {
        return Ok(fill);
    }
    let draft = TempDir::with_prefix_in("fill-", parent)?;
    for version in [VERSION, OLD_VERSION] {
        let tree = draft.path().join(version);
        fs::create_dir(&tree)?;
        let mut pack = docker.command(&["run", "--rm", "--log-driver=none", "--network=none", &image(version)]);
        let mut unpack = Command::new("tar");
        unpack.args(["--extract", "--directory"]).arg(tree);
        pipe(pack.args(["tar", "--create", "--directory=/usr/local/lib", "node_modules/openclaw"]), unpack)?;
    }
    io::copy(&mut File::open("/dev/urandom")?.take(RANDOM_BYTES), &mut File::create(draft.path().join("media.bin"))?)?;
    fs::rename(draft.keep(), &fill)?;
    Ok(fill)
}
