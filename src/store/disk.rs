//! The state file: one redb database, with each resource as JSON under its kind and name.

use std::{fs::OpenOptions, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::{Context, bail, ensure};
use kube::ResourceExt;
use redb::{Database, DatabaseError, ReadableTable, TableDefinition};

use super::table::{Saved, Stored, Tables};
use crate::{resources::KindName, with_kind};

const FORMAT: u64 = 1;
const CACHE_BYTES: usize = 2 << 20;
const RESOURCES: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("resources");
const COUNTERS: TableDefinition<&str, u64> = TableDefinition::new("counters");

pub(super) struct Disk {
    database: Database,
    resource_version: u64,
}

impl Disk {
    pub(super) fn open(path: &Path) -> anyhow::Result<(Self, Tables)> {
        Self::load(path).with_context(|| format!("cannot open the state file {}", path.display()))
    }

    fn load(path: &Path) -> anyhow::Result<(Self, Tables)> {
        // It holds Secrets, so it is made private before redb makes it with the umask.
        OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        let database = match Database::builder().set_cache_size(CACHE_BYTES).create(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => bail!("another creel is using it"),
            opened => opened?,
        };
        let transaction = database.begin_write()?;
        let mut counters = transaction.open_table(COUNTERS)?;
        let format = counters.get("format")?.map(|format| format.value());
        ensure!(format.is_none_or(|format| format <= FORMAT), "a newer release of creel wrote it");
        let resource_version = counters.get("resourceVersion")?.map_or(0, |version| version.value());
        counters.insert("format", FORMAT)?;
        drop(counters);

        let tables = Tables::default();
        for row in transaction.open_table(RESOURCES)?.iter()? {
            let (key, json) = row?;
            let (kind, name) = key.value();
            with_kind!(kind.parse::<KindName>()?, K => {
                let resource = serde_json::from_slice(json.value()).with_context(|| format!("{kind} {name}"))?;
                K::table(&tables).publish(Saved::Kept(resource));
            });
        }
        if format != Some(FORMAT) {
            transaction.commit()?;
        } else {
            transaction.abort()?;
        }
        Ok((Self { database, resource_version }, tables))
    }

    /// Writes the resource, or removes it if it is deleted and has no finalizer left.
    pub(super) fn save<K: Stored>(&mut self, mut resource: K) -> anyhow::Result<Saved<K>> {
        self.resource_version += 1;
        resource.meta_mut().resource_version = Some(self.resource_version.to_string());
        let removed = resource.meta().deletion_timestamp.is_some() && resource.finalizers().is_empty();
        let name = resource.name_any();
        let key = (K::NAME.into(), name.as_str());

        let transaction = self.database.begin_write()?;
        transaction.open_table(COUNTERS)?.insert("resourceVersion", self.resource_version)?;
        if removed {
            transaction.open_table(RESOURCES)?.remove(key)?;
        } else {
            transaction.open_table(RESOURCES)?.insert(key, serde_json::to_vec(&resource)?.as_slice())?;
        }
        transaction.commit()?;
        Ok(if removed { Saved::Removed(resource) } else { Saved::Kept(resource) })
    }
}
