//! Keeping the keeper in step with the fleet's volumes, and hearing its reports.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use futures::StreamExt;
use tokio_util::task::AbortOnDropHandle;

use super::Fleet;
use crate::{docker::Sight, helper::Usage, resources::Reason};

/// Lets a burst of new volumes share one new keeper.
const GATHER: Duration = Duration::from_millis(300);
const RETRY_AFTER: Duration = Duration::from_secs(3);

impl Fleet {
    pub(super) async fn keep_volumes_forever(self) {
        let mut sights = self.engine.subscribe();
        let mut _listener = None;
        let mut settled = None;
        loop {
            let Ok(sight) =
                sights.wait_for(|sight| sight.is_ok() && concern(sight) != settled).await.map(|s| concern(&s))
            else {
                return;
            };
            match self.engine.ensure_keeper().await {
                Ok(keeper) => {
                    // Replacing the keeper is itself a change, which the next turn finds to be in order.
                    settled = sight;
                    _listener = Some(AbortOnDropHandle::new(tokio::spawn(self.clone().hear_reports(keeper))));
                }
                Err(problem) => {
                    if problem.reason != Reason::EngineUnreachable {
                        tracing::warn!("the keeper is not running: {problem}");
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
            tokio::time::sleep(GATHER).await;
        }
    }

    async fn hear_reports(self, keeper_id: String) {
        loop {
            if let Ok(reports) = self.engine.disk_reports(&keeper_id) {
                let mut reports = pin!(reports);
                while let Some(report) = reports.next().await {
                    self.take_in(report);
                }
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    fn take_in(&self, mut report: BTreeMap<String, Usage>) {
        let mut disk = self.disk.write();
        let mut news = false;
        for (volume, usage) in &mut report {
            let known = disk.get(volume);
            usage.used_bytes = usage.used_bytes.or(known.and_then(|known| known.used_bytes));
            news |= known.map(|known| self.is_low(known)) != Some(self.is_low(usage));
        }
        *disk = report;
        drop(disk);
        if news {
            self.wake_all();
        }
    }

    pub(super) fn is_low(&self, usage: &Usage) -> bool {
        usage.free_bytes >> 20 < self.settings.reserve_mebibytes
    }
}

/// The part of the engine that the keeper depends on: the fleet's volumes, and its keepers with whether each runs.
type Concern = (Vec<String>, Vec<(String, bool)>);

fn concern(sight: &Sight) -> Option<Concern> {
    let world = sight.as_ref().ok()?;
    let volumes = world.volumes.iter().filter(|(_, volume)| volume.ours).map(|(name, _)| name.clone());
    let keepers = world.keepers.iter().filter_map(|name| world.containers.get(name));
    Some((volumes.collect(), keepers.map(|keeper| (keeper.id.clone(), keeper.is_active())).collect()))
}
