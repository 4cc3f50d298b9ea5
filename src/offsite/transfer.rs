//! Streaming one object up or down, through age, in bounded memory.

use std::{io, iter, sync::Arc, time::Duration};

use age::{DecryptError, Decryptor, Encryptor, stream::StreamWriter};
use bytes::Bytes;
use futures::{AsyncReadExt, Stream, StreamExt, TryStreamExt, stream};
use object_store::{MultipartUpload, path::Path};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    Target,
    backend::{failure, in_time},
    identity::Seal,
};
use crate::resources::{Problem, Reason};

/// S3 takes up to 10,000 parts of 5 MiB to 5 GiB. Some servers also want all but the last of one size.
const SMALLEST_PART: u64 = 8 << 20;
/// Leaves room for what age adds.
const MOST_PARTS: u64 = 9_900;
const ABORT_TIMEOUT: Duration = Duration::from_secs(10);
const AGE_CHUNK: u64 = 64 << 10;
const AGE_TAG: u64 = 16;

pub(super) type Contents = stream::BoxStream<'static, io::Result<Bytes>>;

/// Where age writes, since it gives no way back to its writer before the end.
#[derive(Clone, Default)]
struct Ciphertext(Arc<Mutex<Vec<u8>>>);

impl io::Write for Ciphertext {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Ciphertext {
    fn len(&self) -> usize {
        self.0.lock().len()
    }

    fn take(&self, most: usize) -> Vec<u8> {
        let mut buffer = self.0.lock();
        let end = most.min(buffer.len());
        let rest = buffer.split_off(end);
        std::mem::replace(&mut buffer, rest)
    }
}

pub(super) fn part_size(bytes: u64) -> u64 {
    bytes.div_ceil(MOST_PARTS).max(SMALLEST_PART)
}

/// The size of `bytes` once encrypted, without the header.
pub(super) fn sealed_size(bytes: u64) -> u64 {
    bytes + bytes.div_ceil(AGE_CHUNK) * AGE_TAG
}

/// Plaintext on its way to becoming encrypted parts of one size.
struct Parts {
    contents: Contents,
    /// `None` once all is encrypted.
    writer: Option<StreamWriter<Ciphertext>>,
    ciphertext: Ciphertext,
    bytes: u64,
    read: u64,
}

impl Parts {
    fn new(seal: &Seal, bytes: u64, contents: Contents) -> Result<Self, Problem> {
        let ciphertext = Ciphertext::default();
        let encryptor = Encryptor::with_recipients(iter::once(seal as _)).map_err(|error| failure(&error))?;
        let writer = encryptor.wrap_output(ciphertext.clone()).map_err(|error| failure(&error))?;
        Ok(Self { contents, writer: Some(writer), ciphertext, bytes, read: 0 })
    }

    async fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let size = part_size(self.bytes) as usize;
        while self.ciphertext.len() < size
            && let Some(mut writer) = self.writer.take()
        {
            match self.contents.next().await.transpose()? {
                Some(chunk) => {
                    io::Write::write_all(&mut writer, &chunk)?;
                    (self.writer, self.read) = (Some(writer), self.read + chunk.len() as u64);
                }
                None if self.read == self.bytes => drop(writer.finish()?),
                None => return Err(io::Error::other(format!("{} of its {} bytes arrived", self.read, self.bytes))),
            }
        }
        Ok(Some(self.ciphertext.take(size)).filter(|part| !part.is_empty()))
    }
}

/// Encrypts each part while the one before it is sent.
async fn send(upload: &mut Box<dyn MultipartUpload>, mut parts: Parts) -> Result<(), Problem> {
    let unread = |error: io::Error| Reason::ArchiveUnusable.because(format!("It cannot be read: {error}"));
    let mut next = parts.next().await;
    while let Some(part) = next.map_err(unread)? {
        let sent;
        (sent, next) = tokio::join!(in_time(part.len() as u64, upload.put_part(part.into())), parts.next());
        sent?;
    }
    // A server may go through all the parts to join them.
    in_time(parts.bytes, upload.complete()).await.map(drop)
}

impl Target {
    /// Stores exactly `bytes`, whole or not at all.
    pub(super) async fn upload(
        &self,
        path: &Path,
        bytes: u64,
        contents: Contents,
        stopping: &CancellationToken,
    ) -> Result<(), Problem> {
        let stopped = || Reason::Cancelled.because("The controller is stopping");
        let parts = Parts::new(&Seal { identity: &self.identity, path: path.as_ref() }, bytes, contents)?;
        let begin = in_time(0, self.store.put_multipart_opts(path, Default::default()));
        let mut upload = stopping.run_until_cancelled(begin).await.ok_or_else(stopped)??;
        let sent = stopping.run_until_cancelled(send(&mut upload, parts)).await;
        let sent = sent.unwrap_or_else(|| Err(stopped()));
        if sent.is_err() {
            // A bucket keeps, and charges for, the parts of an upload that nobody ends.
            let _ = tokio::time::timeout(ABORT_TIMEOUT, upload.abort()).await;
        }
        sent
    }

    /// Fails with `ArchiveUnusable` if the object is at fault, and otherwise if the way to it is.
    pub(super) async fn download(
        &self,
        path: &Path,
    ) -> Result<impl Stream<Item = Result<Bytes, Problem>> + Send + use<>, Problem> {
        let object = in_time(0, self.store.get_opts(path, Default::default())).await?;
        let ciphertext = object.into_stream().map_err(|error| io::Error::other(failure(&error))).into_async_read();
        let refused = |error| match error {
            DecryptError::Io(error) => broken(error),
            _ => Reason::ArchiveUnusable.because("The off-site copy is not what creel wrote under that name"),
        };
        let decryptor = Decryptor::new_async_buffered(ciphertext).await.map_err(refused)?;
        let seal = Seal { identity: &self.identity, path: path.as_ref() };
        let plaintext = decryptor.decrypt_async(iter::once(&seal as _)).map_err(refused)?;
        Ok(stream::try_unfold(plaintext, |mut plaintext| async move {
            let mut chunk = vec![0; AGE_CHUNK as usize];
            let length = plaintext.read(&mut chunk).await.map_err(broken)?;
            chunk.truncate(length);
            Ok((length > 0).then(|| (chunk.into(), plaintext)))
        }))
    }
}

fn broken(error: io::Error) -> Problem {
    error
        .downcast::<Problem>()
        .unwrap_or_else(|error| Reason::ArchiveUnusable.because(format!("The off-site copy is damaged: {error}")))
}
