//! The fleet's own keys. They are kept apart from the state file, so that losing that file changes no token.

use std::{fs, io, path::Path};

use anyhow::{Context, ensure};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{durable, keyed_hash::keyed_hash};

const FILE: &str = "keys.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Keys {
    format: u32,
    /// Never leaves creel, so nothing derived from it can be derived elsewhere.
    key: String,
    /// Changing it changes every agent's token.
    fleet_token: String,
}

impl Keys {
    pub fn open(state_dir: &Path) -> anyhow::Result<Self> {
        let path = state_dir.join(FILE);
        Self::read_or_make(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn read_or_make(path: &Path) -> anyhow::Result<Self> {
        let keys: Self = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let random = || hex::encode(rand::random::<[u8; 32]>());
                let keys = Self { format: FORMAT, key: random(), fleet_token: random() };
                durable::write(path, &serde_json::to_vec(&keys)?, 0o600)?;
                keys
            }
            json => serde_json::from_slice(&json?)?,
        };
        ensure!(keys.format <= FORMAT, "a newer release of creel wrote it");
        Ok(keys)
    }

    pub fn to_json(&self) -> Value {
        serde_json::json!(self)
    }

    /// Takes on the keys of an export.
    pub fn replace(state_dir: &Path, keys: &Value) -> anyhow::Result<()> {
        let path = state_dir.join(FILE);
        durable::write(&path, &serde_json::to_vec(keys)?, 0o600)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Names the fleet's part of the off-site target. A new controller has new keys, and so cannot touch it.
    pub fn fleet_id(&self) -> String {
        format!("{:.12}", self.derive("fleet id", []))
    }

    pub fn gateway_token(&self, agent_id: &str) -> SecretString {
        self.derive("gateway", [self.fleet_token.as_bytes(), agent_id.as_bytes()]).into()
    }

    /// A keyed hash of `parts`, in hex. No two purposes give the same.
    pub fn derive<'a>(&self, purpose: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
        keyed_hash(self.key.as_bytes(), purpose, parts)
    }
}
