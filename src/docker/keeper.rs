//! The keeper: a container that mounts every volume of the fleet, because Docker prunes only what nothing uses.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bollard::query_parameters::RemoveImageOptions;
use sha2::{Digest, Sha256};

use super::{
    Access, Engine, Stale, World,
    containers::{create_container, remove_container},
    conversation::Conversation,
    helper_image::HELPER_IMAGES,
    mount, specs,
};
use crate::{
    helper::{KEPT, Question, Survey},
    resources::{Problem, Reason},
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Keeping {
    /// With the keeper of this id.
    conversation: Option<(String, Conversation)>,
    /// Volumes that are being removed, for as long as anyone else holds the list.
    released: Vec<Arc<Vec<String>>>,
}

impl Engine {
    /// Puts the keeper in order, and asks it how the disks and the store of archives stand.
    pub async fn survey(&self) -> Result<Survey, Problem> {
        let mut keeping = self.0.keeping.lock().await;
        let keeper_id = self.replace_keeper(&mut keeping).await?;
        let mut conversation = match keeping.conversation.take().filter(|(id, _)| *id == keeper_id) {
            Some((_, conversation)) => conversation,
            None => Conversation::attach(&self.docker()?, &keeper_id).await?,
        };
        let (id, backups_volume) = (rand::random(), self.0.settings.backups_volume());
        let has_store = self.world()?.volumes.contains_key(&backups_volume);
        conversation.send(&Question { id, backups_volume }).await?;
        let (answered, survey) = conversation.receive::<(u32, Survey)>(ANSWER_TIMEOUT).await?;
        if answered != id {
            return Err(Reason::VolumeUnusable.because("The keeper answered an earlier question"));
        }
        keeping.conversation = Some((keeper_id, conversation));
        Ok(Survey { archives: if has_store { survey.archives } else { Some(Vec::new()) }, ..survey })
    }

    /// The keeper leaves these volumes alone until the result is dropped.
    pub(super) async fn release_from_keeper(&self, volumes: &[String]) -> Result<Arc<Vec<String>>, Problem> {
        let (mut keeping, released) = (self.0.keeping.lock().await, Arc::new(volumes.to_vec()));
        keeping.released.push(released.clone());
        self.replace_keeper(&mut keeping).await.map(|_| released)
    }

    pub fn volumes_to_keep(&self, world: &World) -> BTreeSet<String> {
        let store = self.0.settings.backups_volume();
        world
            .volumes
            .iter()
            .filter(|(name, volume)| volume.ours || **name == store)
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// The old keeper goes only once the new one holds its volumes. Returns the id of the one that runs.
    async fn replace_keeper(&self, keeping: &mut Keeping) -> Result<String, Problem> {
        let image = self.helper_image().await?;
        let (docker, world) = (self.docker()?, self.world()?);
        keeping.released.retain(|volumes| Arc::strong_count(volumes) > 1);
        let is_released = |name: &String| keeping.released.iter().any(|volumes| volumes.contains(name));
        let kept: Vec<_> = self.volumes_to_keep(&world).into_iter().filter(|name| !is_released(name)).collect();
        let digest = Sha256::digest(format!("{image} {}", kept.join(" ")));
        let name = self.names().of_fleet(&format!("keeper-{}", hex::encode(&digest[..4])));

        let existing = world.containers.get(&name).filter(|_| world.keepers.contains(&name));
        let id = match existing {
            Some(keeper) => keeper.id.clone(),
            None => {
                let mounts = kept.iter().map(|name| mount(name, &format!("{KEPT}/{name}"), Access::Read)).collect();
                create_container(&docker, &name, specs::keeper(self.names(), image.clone(), mounts)).await?
            }
        };
        if !existing.is_some_and(|keeper| keeper.is_active()) {
            let started = self.start(&id).await;
            self.refresh(Stale::Container(name.clone())).await;
            started?;
        }
        for old in world.keepers.iter().filter(|old| **old != name).filter_map(|old| world.containers.get(old)) {
            remove_container(&docker, &old.id).await?;
            self.refresh(Stale::Container(old.name.clone())).await;
            if old.image != image && old.image.starts_with(HELPER_IMAGES) {
                // Docker refuses if another fleet still uses it, which is as it should be.
                let _ = docker.remove_image(&old.image, None::<RemoveImageOptions>, None).await;
            }
        }
        Ok(id)
    }
}
