//! The local store of archives: listing, removing, and moving one out or in.

use std::{io, pin::pin, sync::Arc};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};

use super::Fleet;
use crate::{
    docker::Access,
    helper::{Message, ReceiveArchive, RemoveArchives, SendArchive},
    resources::{Archive, Problem, Reason},
};

impl Fleet {
    /// Every agent's, as they are now.
    pub async fn archives(&self) -> Result<Arc<Vec<Archive>>, Problem> {
        self.survey().await?;
        self.known_archives().ok_or_else(|| Reason::VolumeUnusable.because("The store of archives cannot be listed"))
    }

    /// As last listed, which is at most half a minute ago.
    pub fn known_archives(&self) -> Option<Arc<Vec<Archive>>> {
        self.archives.borrow().clone()
    }

    pub async fn remove_archives(&self, files: Vec<String>) -> Result<(), Problem> {
        let mounts = vec![self.engine.mount_store(Access::Write).await?];
        self.engine.run_helper("prune", mounts, RemoveArchives(files)).await?;
        self.survey().await
    }

    /// The archive's size and its bytes.
    pub async fn read_archive(
        &self,
        file: &str,
    ) -> Result<(u64, impl Stream<Item = io::Result<Bytes>> + Send + use<>), Problem> {
        let mounts = vec![self.engine.mount_store(Access::Read).await?];
        let mut helper = self.engine.start_helper("send", mounts, SendArchive(file.into())).await?;
        match helper.next::<()>().await? {
            Message::Bytes(length) => Ok((length, helper.into_bytes(length))),
            Message::Done(Err(problem)) => Err(problem),
            _ => Err(Reason::VolumeUnusable.because("The helper sent no archive")),
        }
    }

    /// Stores an archive of exactly this size, whole or not at all.
    pub async fn write_archive(
        &self,
        file: &str,
        bytes: u64,
        contents: impl Stream<Item = Result<Bytes, Problem>>,
    ) -> Result<(), Problem> {
        let mounts = vec![self.engine.mount_store(Access::Write).await?];
        let job = ReceiveArchive { file: file.into(), bytes, reserve: self.settings.reserve_bytes() };
        let (mut helper, mut contents) = (self.engine.start_helper("receive", mounts, job).await?, pin!(contents));
        // A helper that has stopped listening says why.
        while let Some(chunk) = contents.try_next().await?
            && helper.send(&chunk).await.is_ok()
        {}
        helper.reply::<()>().await?;
        self.survey().await
    }
}
