//! Booting a copy of an agent with no network, and reading its sessions back.

use std::sync::Arc;

use tokio::{sync::Notify, time::Instant};

use super::{Fleet, jobs::Desk};
use crate::{
    openclaw::link::Link,
    plan::{Findings, Outcome, Setup},
    resources::{Problem, Reason, Revision, observed::Gateway},
};

impl Fleet {
    pub(super) async fn drill(&self, id: &str, desk: &Desk, file: &str, revision: &Revision) -> Outcome {
        let _slot = self.slots.acquire().await;
        let unpacked = self.unpack(id, desk, file, revision).await?;
        if unpacked.fault.is_some() {
            return Ok(unpacked);
        }
        self.prepare(id, Setup::of_copy(revision), false).await?;
        let on_disk = self.take_inventory(id, &revision.workload.volume).await?;
        let began = Instant::now();
        let mut copy = self.engine.boot_copy(id, &revision.workload).await?;
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let link = self.open_link(id, copy.container(), move || notify.notify_one());
        let read_back = tokio::select! {
            sessions = read_back(&link, &changed, on_disk) => sessions,
            ended = copy.end() => ended.and_then(|(code, words)| {
                Err(Reason::Crashed.because(format!("The copy's gateway exited with {code}: {words}")))
            }),
        };
        let rehearsed_ms = unpacked.rehearsed_ms.map(|migration| migration + began.elapsed().as_millis() as u64);
        drop(link);
        copy.dismiss().await?;
        Ok(Findings { sessions: Some(read_back?), rehearsed_ms, ..unpacked })
    }
}

async fn read_back(link: &Link, changed: &Notify, on_disk: u64) -> Result<u64, Problem> {
    loop {
        match link.state() {
            Gateway::Ready => return link.read_back(on_disk > 0).await.map(|served| served.sessions),
            Gateway::Failed(fault) => return Err((&fault).into()),
            Gateway::Unknown | Gateway::Connecting => changed.notified().await,
        }
    }
}
