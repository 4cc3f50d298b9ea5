//! Telling what a volume holds, when creel has no record of it.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};

use super::{Job, config_file};
use crate::{
    durable,
    openclaw::layout::{HOME, SECRETS},
    resources::Version,
};

/// A volume's label cannot change, and its data's version does.
const STAMP: &str = "version.json";

#[derive(Serialize, Deserialize)]
pub struct Identify;

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub is_empty: bool,
    pub version: Option<Version>,
}

impl Job for Identify {
    type Reply = Identity;
    const IS_BULK: bool = true;

    fn run(self) -> anyhow::Result<Identity> {
        let is_empty = fs::read_dir(HOME)?.next().is_none();
        Ok(Identity { is_empty, version: config_file::read(&Path::new(HOME).join(SECRETS).join(STAMP)).ok().flatten() })
    }
}

pub(super) fn stamp(home: &Path, version: Version) -> io::Result<()> {
    durable::write(&home.join(SECRETS).join(STAMP), &serde_json::to_vec(&version)?, 0o600)
}
