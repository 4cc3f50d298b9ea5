//! The server's config file.

use std::path::PathBuf;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::resources::{FieldError, validate_name};

/// Settings of `creel serve --config FILE`. Every field is optional.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Labels everything that creel makes, so that several fleets can share an engine.
    pub fleet: String,
    /// Each agent's network is a /28 from this range.
    #[schemars(with = "String")]
    pub network_pool: Ipv4Net,
    /// Where the search for a free block of ten ports begins.
    pub first_port: u16,
    /// Holds `skills/` and `rules/`, which every agent gets read-only. Default: `shared` in the state folder.
    pub shared_folder: Option<PathBuf>,
    pub images: ImageSettings,
    /// How long a restart waits for running turns to end.
    pub drain_seconds: u32,
    /// How long a gateway may take to become ready.
    pub boot_seconds: u32,
    /// Free disk, in MiB, below which an agent's `DiskSpace` condition is false.
    pub reserve_mebibytes: u64,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ImageSettings {
    /// A repository whose tags are OpenClaw versions. Without one, images are built.
    pub registry: Option<String>,
    /// The image with Node 24 that a build starts from.
    pub base_image: Option<String>,
    /// An image whose entrypoint is creel, for an engine on another architecture.
    pub helper: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fleet: "default".into(),
            network_pool: Ipv4Net::new_assert([10, 213, 0, 0].into(), 16),
            first_port: 3700,
            shared_folder: None,
            images: ImageSettings::default(),
            drain_seconds: 120,
            boot_seconds: 180,
            reserve_mebibytes: 2048,
        }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<(), FieldError> {
        validate_name(&self.fleet).map_err(|message| FieldError::new(["fleet"], message))?;
        if self.network_pool.prefix_len() > 28 {
            return Err(FieldError::new(["networkPool"], "must be a /28 or larger"));
        }
        if self.first_port == 0 {
            return Err(FieldError::new(["firstPort"], "must be between 1 and 65535"));
        }
        if self.boot_seconds == 0 {
            return Err(FieldError::new(["bootSeconds"], "must be at least 1"));
        }
        Ok(())
    }
}
