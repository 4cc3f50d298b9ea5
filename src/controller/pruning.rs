//! Removing the fleet's own OpenClaw images that nothing needs, after each successful update.

use std::{collections::BTreeSet, pin::pin, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::Fleet;
use crate::{
    docker::{OwnTag, Stale, World},
    resources::{Agent, AgentClass, Operation, OperationType, Phase, Problem, Reason, Version, observed::Image},
};

/// Lets a burst of changes share one look.
const GATHER: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Needed {
    image_ids: BTreeSet<String>,
    versions: BTreeSet<Version>,
}

impl Needed {
    fn add(&mut self, version: Version, image_id: &str) {
        self.versions.insert(version);
        self.image_ids.insert(image_id.into());
    }

    fn includes(&self, tag: &OwnTag) -> bool {
        self.image_ids.contains(&tag.image_id) || tag.version.is_some_and(|version| self.versions.contains(&version))
    }
}

impl Fleet {
    pub(super) async fn prune_images_forever(self) {
        let changes = stream::select(self.store.watch::<Agent>().map(drop), self.store.watch::<Operation>().map(drop));
        let mut changes = pin!(changes.ready_chunks(4096));
        while changes.next().await.is_some() {
            let held = self.held_by_agents().image_ids;
            self.own_images.change(|own| own.pinned.extend(held)).await;
            let updated_at = self.last_successful_update();
            if updated_at > self.own_images.get().await.pruned_after && self.prune_images().await.is_ok() {
                self.own_images.change(|own| own.pruned_after = updated_at).await;
            }
            tokio::time::sleep(GATHER).await;
        }
    }

    fn last_successful_update(&self) -> Option<Timestamp> {
        let operations = self.store.list::<Operation>();
        let updates =
            operations.iter().filter(|it| it.spec.type_ == OperationType::Update && it.phase() == Phase::Succeeded);
        updates.filter_map(|update| update.status.as_ref()?.finished_at).max()
    }

    /// Fails only if the engine is out of sight. An image that Docker will not remove waits for the next update.
    async fn prune_images(&self) -> Result<(), Problem> {
        self.engine.refresh(Stale::Images).await;
        for tag in self.own_images.get().await.tags() {
            // Anew for each, since a removal takes a while.
            if self.needed(&*self.engine.world()?).includes(&tag) {
                continue;
            }
            match self.engine.remove_tag(&tag).await {
                Ok(()) => self.own_images.change(|own| own.forget(&tag)).await,
                Err(problem) if problem.reason == Reason::EngineUnreachable => return Err(problem),
                Err(problem) => tracing::warn!(image = tag.image_id, "an unused image stays: {problem}"),
            }
        }
        Ok(())
    }

    /// What agents run, and what their rollbacks would return to.
    fn held_by_agents(&self) -> Needed {
        let mut needed = Needed::default();
        for status in self.store.list::<Agent>().iter().filter_map(|agent| agent.status.as_ref()) {
            status.applied.iter().for_each(|applied| needed.add(applied.workload.version, &applied.workload.image_id));
            status.previous.iter().for_each(|release| needed.add(release.version, &release.image_id));
        }
        needed
    }

    fn needed(&self, world: &World) -> Needed {
        let mut needed = self.held_by_agents();
        for operation in self.store.list::<Operation>().iter().filter(|operation| !operation.is_finished()) {
            let status = operation.status.clone().unwrap_or_default();
            needed.versions.extend([operation.spec.version, status.from_version, status.to_version].iter().flatten());
            status.target.iter().for_each(|target| needed.add(target.workload.version, &target.workload.image_id));
        }
        needed.versions.extend(self.store.list::<Agent>().iter().filter_map(|agent| agent.spec.version));
        needed.versions.extend(self.store.list::<AgentClass>().iter().filter_map(|class| class.spec.version));
        needed.versions.extend(Image::supported_versions(&world.images).first());
        needed.image_ids.extend(world.containers.values().map(|container| container.image_id.clone()));
        needed
    }
}
