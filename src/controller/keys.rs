//! The fleet's own keys. They are kept apart from the state file, so that losing that file changes no token.

use std::{fs, io, path::Path};

use anyhow::{Context, ensure};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::durable;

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
        let path = state_dir.join("keys.json");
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

    pub fn gateway_token(&self, agent_id: &str) -> SecretString {
        self.derive("gateway", [self.fleet_token.as_bytes(), agent_id.as_bytes()]).into()
    }

    /// A keyed hash of `parts`, in hex. No two purposes give the same.
    pub fn derive<'a>(&self, purpose: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.key.as_bytes()).expect("HMAC takes a key of any length");
        for part in [purpose.as_bytes()].into_iter().chain(parts) {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        hex::encode(&mac.finalize().into_bytes()[..24])
    }
}
