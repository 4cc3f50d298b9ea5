//! Listing, storing, fetching and removing a fleet's archives and exports.

use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};
use tokio_util::sync::CancellationToken;

use super::{
    Export, ExportName,
    backend::{self, failure, in_time},
    identity::Identity,
    layout::{ARCHIVES, EXPORTS, Name, ROOT},
    transfer::{Contents, sealed_size},
};
use crate::{
    resources::{Archive, Problem, Reason, Secret},
    settings::OffsiteSettings,
};

/// How long an export stays after the next has replaced it.
const HISTORY: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone)]
pub struct Target {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) identity: Arc<Identity>,
}

pub struct Listing<T> {
    pub own: Vec<T>,
    /// How many objects another identity wrote, or are cut short. They are never read or removed.
    pub others: usize,
}

impl Target {
    /// `secret` is the one that the settings name, if it exists. Nothing is sent yet.
    pub async fn open(settings: &OffsiteSettings, secret: Option<Arc<Secret>>) -> Result<Self, Problem> {
        let settings = settings.clone();
        let open = move || {
            let identity = Arc::new(Identity::read(&settings.identity_file)?);
            Ok(Self { identity, store: backend::open(&settings, secret.as_deref())? })
        };
        in_time(0, tokio::task::spawn_blocking(open)).await?
    }

    pub async fn archives(&self, fleet_id: &str) -> Result<Listing<Archive>, Problem> {
        self.list(format!("{ROOT}/{fleet_id}/{ARCHIVES}"), |name, object| {
            let bytes = name.detail.parse().ok().filter(|bytes| object.size > sealed_size(*bytes))?;
            let modified = Timestamp::from_second(object.last_modified.timestamp()).ok()?;
            Some(Archive { file: name.stem.into(), bytes, modified })
        })
        .await
    }

    pub async fn put_archive(
        &self,
        fleet_id: &str,
        archive: &Archive,
        contents: Contents,
        stopping: &CancellationToken,
    ) -> Result<(), Problem> {
        self.upload(&self.path_of(fleet_id, archive), archive.bytes, contents, stopping).await
    }

    pub async fn get_archive(
        &self,
        fleet_id: &str,
        archive: &Archive,
    ) -> Result<impl Stream<Item = Result<Bytes, Problem>> + Send + use<>, Problem> {
        self.download(&self.path_of(fleet_id, archive)).await
    }

    pub async fn remove_archive(&self, fleet_id: &str, archive: &Archive) -> Result<(), Problem> {
        self.remove(&self.path_of(fleet_id, archive)).await
    }

    /// One fleet's or every fleet's, newest first.
    pub async fn exports(&self, fleet_id: Option<&str>) -> Result<Listing<ExportName>, Problem> {
        let folder = fleet_id.map_or(ROOT.into(), |fleet_id| format!("{ROOT}/{fleet_id}/{EXPORTS}"));
        let mut listing = self.list(folder, |name, _| ExportName::read(name)).await?;
        listing.own.sort_by_key(|name| std::cmp::Reverse(name.at));
        Ok(listing)
    }

    /// Adds the export unless the newest says the same, and then removes those that were replaced long ago.
    pub async fn keep_export(
        &self,
        fleet_id: &str,
        export: &Export,
        now: Timestamp,
        stopping: &CancellationToken,
    ) -> Result<(), Problem> {
        let listing = stopping.run_until_cancelled(self.exports(Some(fleet_id))).await;
        let Some(Listing { own: history, .. }) = listing.transpose()? else { return Ok(()) };
        let json = Bytes::from(serde_json::to_vec(export).map_err(|error| failure(&error))?);
        let digest = format!("{:.16}", self.identity.sign("export", [json.as_ref()]));
        if history.first().map_or(export.agents.is_empty(), |newest| newest.digest == digest) {
            return Ok(());
        }
        // The new one must sort first even if the clock has gone back.
        let second = now.as_second().max(history.first().map_or(0, |newest| newest.at.as_second() + 1));
        let at = Timestamp::from_second(second).map_err(|error| failure(&error))?;
        let path = ExportName { fleet_id: fleet_id.into(), at, digest }.path(&self.identity);
        self.upload(&path, json.len() as u64, stream::iter([Ok(json)]).boxed(), stopping).await?;
        let replaced_long_ago =
            history.iter().position(|name| name.at + HISTORY < now).map_or(history.len(), |at| at + 1);
        for name in &history[replaced_long_ago..] {
            self.remove(&name.path(&self.identity)).await?;
        }
        Ok(())
    }

    pub async fn get_export(&self, name: &ExportName) -> Result<Export, Problem> {
        let unusable = |why: String| format!("The export {name} cannot be used. {why}");
        let read = async { self.download(&name.path(&self.identity)).await?.try_collect::<Vec<_>>().await };
        let json = read.await.map_err(|problem| problem.reason.because(unusable(problem.message)))?.concat();
        // The parser's own words could quote a Secret.
        serde_json::from_slice(&json)
            .map_err(|_| Reason::ArchiveUnusable.because(unusable("A newer release of creel wrote it".into())))
    }

    fn path_of(&self, fleet_id: &str, archive: &Archive) -> Path {
        Name { fleet_id, folder: ARCHIVES, stem: &archive.file, detail: &archive.bytes.to_string() }
            .signed(&self.identity)
    }

    async fn list<T>(
        &self,
        folder: String,
        read: impl Fn(&Name, &ObjectMeta) -> Option<T>,
    ) -> Result<Listing<T>, Problem> {
        let objects: Vec<_> = in_time(0, self.store.list(Some(&folder.into())).try_collect()).await?;
        let own = |object: &ObjectMeta| read(&Name::read(&object.location, &self.identity)?, object);
        let own: Vec<_> = objects.iter().filter_map(own).collect();
        Ok(Listing { others: objects.len() - own.len(), own })
    }

    async fn remove(&self, path: &Path) -> Result<(), Problem> {
        in_time(0, async {
            match self.store.delete(path).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                removed => removed,
            }
        })
        .await
    }
}
