//! Keeping the keeper in step with the fleet's volumes, and what is known of the disks and the archives current.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::Fleet;
use crate::{
    docker::Sight,
    helper::{Survey, Usage},
    resources::{Archive, Problem, Reason},
};

/// Lets a burst of new volumes share one new keeper.
const GATHER: Duration = Duration::from_millis(300);
const RETRY_AFTER: Duration = Duration::from_secs(3);
const SURVEY_EVERY: Duration = Duration::from_secs(30);

/// The part of the engine that the keeper depends on: the fleet's volumes, and its keepers with whether each runs.
type Concern = (BTreeSet<String>, Vec<(String, bool)>);

impl Fleet {
    pub(super) async fn keep_volumes_forever(self) {
        let mut sights = self.engine.subscribe();
        while let Ok(settled) = sights.wait_for(Result::is_ok).await.map(|sight| self.concern(&sight)) {
            match self.survey().await {
                // Replacing the keeper is itself a change, which the next turn finds to be in order.
                Ok(()) => drop(timeout(SURVEY_EVERY, sights.wait_for(|sight| self.concern(sight) != settled)).await),
                Err(problem) => {
                    if problem.reason != Reason::EngineUnreachable {
                        tracing::warn!("the keeper is not in order: {problem}");
                    }
                    sleep(RETRY_AFTER).await;
                }
            }
            sleep(GATHER).await;
        }
    }

    pub(super) async fn survey(&self) -> Result<(), Problem> {
        // So that an older answer cannot overwrite a newer one.
        let _surveying = self.surveying.lock().await;
        let Survey { mut disks, archives } = match self.engine.survey().await {
            Ok(survey) => survey,
            // The conversation may have been left from before the keeper or the engine restarted.
            Err(_) => self.engine.survey().await?,
        };
        let mut known = self.disk.write();
        let mut is_news_to_all = false;
        for (volume, usage) in &mut disks {
            let known = known.get(volume);
            usage.used_bytes = usage.used_bytes.or(known.and_then(|known| known.used_bytes));
            is_news_to_all |= known.map(|known| self.is_low(known)) != Some(self.is_low(usage));
        }
        *known = disks;
        drop(known);

        let (before, now) = (self.known_archives(), archives.map(Arc::new));
        if before != now {
            self.archives.send_replace(now.clone());
            let own = |all: &Option<Arc<Vec<Archive>>>, id: &str| all.as_ref().map(|all| Archive::of_agent(id, all));
            self.wake_those(|agent| own(&before, agent.id()) != own(&now, agent.id()));
        }
        if is_news_to_all {
            self.wake_all();
        }
        Ok(())
    }

    pub(super) fn is_low(&self, usage: &Usage) -> bool {
        usage.free_bytes < self.settings.reserve_bytes()
    }

    fn concern(&self, sight: &Sight) -> Option<Concern> {
        let world = sight.as_ref().ok()?;
        let keepers = world.keepers.iter().filter_map(|name| world.containers.get(name));
        Some((self.engine.volumes_to_keep(world), keepers.map(|it| (it.id.clone(), it.is_active())).collect()))
    }
}
