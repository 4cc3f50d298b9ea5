//! Reading what an adoption needs to know from a volume of Rev4a's.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Job, config_file, restore::stamped_version};
use crate::{
    openclaw::layout::{CONFIG, HOME, STATE},
    resources::{
        Version,
        fields::{self, Object},
    },
};

/// Where Rev4a puts a rotated token, which then outranks the container's variable.
const TOKEN_FILE: &str = ".agent-token";
const MOST_TOKEN_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub struct Examine;

#[derive(Default, Serialize, Deserialize)]
pub struct Examined {
    pub token: Option<String>,
    pub version: Option<Version>,
    pub model: Option<String>,
    /// Of the provider block that Rev4a writes.
    pub provider_url: Option<String>,
}

impl Job for Examine {
    type Reply = Examined;
    /// The files are root's, or anyone's.
    const IS_BULK: bool = true;

    fn run(self) -> anyhow::Result<Examined> {
        let (home, state) = (Path::new(HOME), Path::new(HOME).join(STATE));
        let config: Object = config_file::read(&state.join(CONFIG))?.context("the volume has no openclaw.json")?;
        let text = |path: &[&str]| fields::get(&config, path).and_then(Value::as_str).map(String::from);
        Ok(Examined {
            token: rotated_token(&home.join(TOKEN_FILE))?,
            version: stamped_version(&state),
            model: text(&["agents", "defaults", "model", "primary"]).or_else(|| text(&["agents", "defaults", "model"])),
            provider_url: text(&["models", "providers", "rev4a", "baseUrl"]),
        })
    }
}

fn rotated_token(path: &Path) -> anyhow::Result<Option<String>> {
    let Some(found) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return Ok(None) };
    ensure!(found.len() <= MOST_TOKEN_BYTES, "{} is too long for a token", path.display());
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(text.lines().next().unwrap_or_default().split_whitespace().collect()))
}
