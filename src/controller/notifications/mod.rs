//! Telling a webhook of what needs a person. A notice is written down before it is sent, and struck out after.

mod notices;
mod outbox;
#[cfg(test)]
mod tests;
mod webhook;

use std::{fs, path::Path, pin::pin, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use self::{outbox::Outbox, webhook::Webhook};
use crate::{
    record::Record,
    resources::{Agent, Operation},
    settings::Settings,
    store::Store,
};

/// Work becomes overdue with no change to the store.
const LOOK_EVERY: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub(super) struct Notifier {
    store: Store,
    fleet: String,
    webhook: Webhook,
    outbox: Record<Outbox>,
    looked: Notify,
}

impl Notifier {
    /// Call it before the reconciler starts, which may clear what the last controller had no time to note.
    pub async fn open(store: &Store, settings: &Settings, state_dir: &Path) -> anyhow::Result<Option<Self>> {
        let path = state_dir.join("notifications.json");
        let Some(source) = &settings.webhook else {
            // A webhook that is set again later starts from then.
            let _ = fs::remove_file(path);
            return Ok(None);
        };
        let notifier = Self {
            webhook: Webhook::new(source.clone(), store.clone())?,
            outbox: Record::open(path)?,
            store: store.clone(),
            fleet: settings.fleet.clone(),
            looked: Notify::new(),
        };
        notifier.look().await;
        Ok(Some(notifier))
    }

    pub async fn run(self) {
        tokio::join!(self.look_forever(), self.send_forever());
    }

    async fn look_forever(&self) {
        let changes = stream::select(self.store.watch::<Agent>().map(drop), self.store.watch::<Operation>().map(drop));
        let mut changes = pin!(changes.ready_chunks(1024));
        while !matches!(timeout(LOOK_EVERY, changes.next()).await, Ok(None)) {
            self.look().await;
        }
    }

    async fn look(&self) {
        let (agents, operations) = (self.store.list(), self.store.list());
        self.outbox.change(|outbox| outbox.take_in(&agents, &operations, Timestamp::now())).await;
        self.looked.notify_one();
    }

    async fn send_forever(&self) {
        let mut pause = FIRST_RETRY;
        loop {
            let Some(notice) = self.outbox.get().await.unsent.pop_front() else {
                self.looked.notified().await;
                continue;
            };
            match self.webhook.send(&self.fleet, &notice).await {
                Ok(()) => {
                    self.outbox.change(|outbox| outbox.unsent.retain(|unsent| unsent.id != notice.id)).await;
                    pause = FIRST_RETRY;
                }
                Err(error) => {
                    tracing::warn!(agent = notice.agent, "a notification is tried again in {pause:?}: {error:#}");
                    sleep(pause).await;
                    pause = LONGEST_RETRY.min(pause * 2);
                }
            }
        }
    }
}
