//! Moving an archive out of the store or into it, over the helper's own streams.

use std::{
    fs::File,
    io::{self, BufReader, Read, Write},
    path::Path,
    process,
};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::{
    Job, Message, say,
    store::{self, STORE, WorkFolder},
};
use crate::archive::Room;

const BUFFER: usize = 256 << 10;

/// Answers with [`Message::Bytes`], and then with those.
#[derive(Serialize, Deserialize)]
pub struct SendArchive(pub String);

/// The archive's bytes follow this on stdin.
#[derive(Serialize, Deserialize)]
pub struct ReceiveArchive {
    pub file: String,
    pub bytes: u64,
    pub reserve: u64,
}

impl Job for SendArchive {
    type Reply = ();
    const IS_BULK: bool = true;

    fn run(self) -> anyhow::Result<()> {
        let archive = File::open(store::existing(&self.0)?)?;
        say(&Message::<()>::Bytes(archive.metadata()?.len()));
        let mut out = io::stdout();
        let sent = io::copy(&mut BufReader::with_capacity(BUFFER, archive), &mut out).and(out.flush());
        // Any further word would be taken for a part of the archive.
        process::exit(sent.is_err().into())
    }
}

impl Job for ReceiveArchive {
    type Reply = ();
    const IS_BULK: bool = true;

    fn run(self) -> anyhow::Result<()> {
        let room = Room::in_folder(Path::new(STORE), self.reserve)?;
        let free = room.free()?;
        let full =
            |error| store::lack_of_room(&error, "an archive", self.bytes, free, self.reserve).map_or(error, Into::into);
        room.ensure(self.bytes).map_err(full)?;
        let work = WorkFolder::new()?;
        let received = io::copy(&mut io::stdin().lock().take(self.bytes), &mut File::create_new(work.draft())?)?;
        ensure!(received == self.bytes, "only {received} of the {} bytes of {} arrived", self.bytes, self.file);
        work.publish(&self.file)
    }
}
