//! The image tags that this fleet has made, which are the only ones that it may remove.

use std::collections::{BTreeMap, BTreeSet};

use bollard::query_parameters::RemoveImageOptions;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Engine, Stale,
    download::AGENT_IMAGE,
    engine::{NOT_FOUND, Tolerate},
};
use crate::resources::{Problem, Version};

/// Keeps a recorded image from being left untagged, and pruned, when its version's tag moves.
pub(super) const PINNED_IMAGES: &str = "creel-pinned";

/// An image cannot be labelled after a pull, so the fleet keeps a list.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnImages {
    /// The id that each version had when the fleet pulled or built it.
    pub fetched: BTreeMap<Version, String>,
    /// The ids that its agents have run.
    pub pinned: BTreeSet<String>,
    /// The end of the last update after which they were pruned.
    pub pruned_after: Option<Timestamp>,
}

pub struct OwnTag {
    pub image_id: String,
    /// Absent for a pin.
    pub version: Option<Version>,
}

impl OwnImages {
    pub fn tags(&self) -> Vec<OwnTag> {
        let pins = self.pinned.iter().map(|id| (None, id));
        let all = pins.chain(self.fetched.iter().map(|(version, id)| (Some(*version), id)));
        all.map(|(version, id)| OwnTag { image_id: id.clone(), version }).collect()
    }

    pub fn forget(&mut self, tag: &OwnTag) {
        match tag.version {
            Some(version) => self.fetched.retain(|known, id| (*known, &*id) != (version, &tag.image_id)),
            None => _ = self.pinned.remove(&tag.image_id),
        }
    }
}

pub(super) fn pin_of(image_id: &str) -> String {
    image_id.trim_start_matches("sha256:").chars().take(12).collect()
}

impl Engine {
    /// The image goes with its last tag. A version's tag that someone has moved is theirs, and stays.
    pub async fn remove_tag(&self, OwnTag { image_id, version }: &OwnTag) -> Result<(), Problem> {
        let world = self.world()?;
        let Some(image) = world.images.iter().find(|image| image.id == *image_id) else { return Ok(()) };
        let name = match version {
            Some(version) if image.versions.contains(version) => format!("{AGENT_IMAGE}:{version}"),
            Some(_) => return Ok(()),
            None => format!("{PINNED_IMAGES}:{}", pin_of(image_id)),
        };
        let removed = self.docker()?.remove_image(&name, None::<RemoveImageOptions>, None).await;
        if removed.tolerate(&[NOT_FOUND])?.is_some() {
            tracing::info!(image = name, "removed an unused image");
        }
        self.refresh(Stale::Images).await;
        Ok(())
    }
}
