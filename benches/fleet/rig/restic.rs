//! restic, with a new local repository and its default settings.

use std::{path::Path, process::Command};

use anyhow::Result;
use tempfile::TempDir;

use super::{process::run, timing::seconds};

/// What creel's archives leave out too.
const CACHES: [&str; 3] = [".npm", ".openclaw/cache", ".openclaw/tmp"];

pub struct Restic(TempDir);

impl Restic {
    pub fn init(parent: &Path) -> Result<Self> {
        let restic = Self(TempDir::with_prefix_in("restic-", parent)?);
        run(&mut restic.command(&["init"]))?;
        Ok(restic)
    }

    /// The time to back up a volume and read all of the repository back.
    pub fn backup_and_check(&self, volume: &Path) -> Result<f64> {
        let mut backup = self.command(&["backup"]);
        for cache in CACHES {
            backup.arg("--exclude").arg(volume.join(cache));
        }
        seconds(|| run(backup.arg(volume)).and_then(|_| run(&mut self.command(&["check", "--read-data"]))))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("restic");
        command.arg("--repo").arg(self.0.path().join("repository"));
        command.arg("--cache-dir").arg(self.0.path().join("cache"));
        command.env("RESTIC_PASSWORD", "bench").arg("--quiet").args(args);
        command
    }
}
