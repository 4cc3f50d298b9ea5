//! The keeper: a container that mounts every volume of the fleet, because Docker prunes only what nothing uses.

use std::{collections::BTreeMap, io};

use bollard::query_parameters::{LogsOptions, RemoveImageOptions};
use futures::{Stream, StreamExt, TryStreamExt, future};
use sha2::{Digest, Sha256};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::{
    Access, Engine, Stale,
    containers::{create_container, remove_container},
    helper_image::HELPER_IMAGES,
    mount, specs,
};
use crate::{
    helper::{KEPT, Usage},
    resources::Problem,
};

impl Engine {
    /// Returns the id of the keeper's container.
    pub async fn ensure_keeper(&self) -> Result<String, Problem> {
        let _keeping = self.0.keeping.lock().await;
        self.replace_keeper(&[]).await
    }

    /// The old keeper goes only once the new one holds its volumes.
    pub(super) async fn replace_keeper(&self, let_go: &[String]) -> Result<String, Problem> {
        let image = self.helper_image().await?;
        let (docker, world) = (self.docker()?, self.world()?);
        let kept = world.volumes.iter().filter(|(name, volume)| volume.ours && !let_go.contains(name));
        let kept: Vec<_> = kept.map(|(name, _)| name.as_str()).collect();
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

    /// The keeper's reports, by volume, until it stops.
    pub fn disk_reports(
        &self,
        keeper_id: &str,
    ) -> Result<impl Stream<Item = BTreeMap<String, Usage>> + use<>, Problem> {
        // Docker splits a long line into entries of 16 KiB, so the last report may be several.
        let options = LogsOptions { follow: true, stdout: true, tail: "20".into(), ..Default::default() };
        let output = self.docker()?.logs(keeper_id, Some(options)).map_ok(|chunk| chunk.into_bytes());
        let lines = FramedRead::new(StreamReader::new(output.map_err(io::Error::other)), LinesCodec::new());
        Ok(lines.filter_map(|line| future::ready(line.ok().and_then(|line| serde_json::from_str(&line).ok()))))
    }
}
