//! The server's config file.

use std::path::PathBuf;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::resources::{FieldError, validate_name};

const DEFAULT_FLEET: &str = "default";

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
    /// How long a backup may keep an agent paused or stopped.
    pub hold_seconds: u32,
    /// How long OpenClaw may take to migrate an agent's data.
    pub migration_seconds: u32,
    /// Disk, in MiB, that operations leave free. Below it, an agent's `DiskSpace` condition is false.
    pub reserve_mebibytes: u64,
    /// The volume of archives. Default: `rev4a-backups` for the default fleet, else `creel-<fleet>-backups`.
    pub backups_volume: Option<String>,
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
            fleet: DEFAULT_FLEET.into(),
            network_pool: Ipv4Net::new_assert([10, 213, 0, 0].into(), 16),
            first_port: 3700,
            shared_folder: None,
            images: ImageSettings::default(),
            drain_seconds: 120,
            boot_seconds: 180,
            hold_seconds: 60,
            migration_seconds: 600,
            reserve_mebibytes: 2048,
            backups_volume: None,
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
        let limits = [
            ("bootSeconds", self.boot_seconds),
            ("holdSeconds", self.hold_seconds),
            ("migrationSeconds", self.migration_seconds),
        ];
        match limits.into_iter().find(|(_, seconds)| *seconds == 0) {
            Some((field, _)) => Err(FieldError::new([field], "must be at least 1")),
            None => Ok(()),
        }
    }

    pub fn backups_volume(&self) -> String {
        let usual = || {
            if self.fleet == DEFAULT_FLEET { "rev4a-backups".into() } else { format!("creel-{}-backups", self.fleet) }
        };
        self.backups_volume.clone().unwrap_or_else(usual)
    }

    pub fn reserve_bytes(&self) -> u64 {
        self.reserve_mebibytes.saturating_mul(1 << 20)
    }
}
