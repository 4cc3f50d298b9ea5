//! Finding the containers that Rev4a made, and reading how it made them.

use std::collections::BTreeMap;

use bollard::query_parameters::{InspectImageOptions, ListContainersOptions};

use super::{
    Engine,
    download::AGENT_IMAGE,
    names::{AGENT_ID, ROLE},
    world,
};
use crate::resources::{Problem, Version, adoption::parked_name, observed::Container};

const VERSION_LABEL: &str = "org.opencontainers.image.version";

/// No `Debug`: its environment holds secrets.
pub struct Rev4aContainer {
    pub container: Container,
    /// Absent if Rev4a did not make it.
    pub agent_id: Option<String>,
    /// As its image's label or tag gives it.
    pub version: Option<Version>,
    /// What its image does not set by itself.
    pub env: BTreeMap<String, String>,
    pub mounts: Vec<Rev4aMount>,
}

pub struct Rev4aMount {
    /// A volume's name, or a path on the host.
    pub source: String,
    pub target: String,
    pub is_writable: bool,
}

impl Engine {
    /// The names of the containers that have Rev4a's label, and that no fleet has made or parked.
    pub async fn rev4a_containers(&self) -> Result<Vec<String>, Problem> {
        let filters = Some([("label".into(), vec![AGENT_ID.into()])].into());
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let listed = self.docker()?.list_containers(Some(options)).await?.into_iter().filter_map(|listed| {
            let labels = listed.labels.filter(|labels| !labels.contains_key(ROLE))?;
            let name: String =
                listed.names?.iter().map(|name| name.trim_start_matches('/')).find(|it| !it.contains('/'))?.into();
            (name != parked_name(labels.get(AGENT_ID)?)).then_some(name)
        });
        let mut names: Vec<String> = listed.collect();
        names.sort();
        Ok(names)
    }

    pub async fn inspect_rev4a(&self, container: &str) -> Result<Rev4aContainer, Problem> {
        let docker = self.docker()?;
        let inspected = docker.inspect_container(container, None).await?;
        let image =
            docker.inspect_image(inspected.image.as_deref().unwrap_or_default(), None::<InspectImageOptions>).await?;
        let (config, of_image) = (inspected.config.clone().unwrap_or_default(), image.config.unwrap_or_default());
        let (labels, image_env) = (config.labels.unwrap_or_default(), of_image.env.unwrap_or_default());

        let tags = image.repo_tags.iter().flatten().filter_map(|tag| tag.strip_prefix(AGENT_IMAGE)?.strip_prefix(':'));
        let label = of_image.labels.as_ref().and_then(|labels| labels.get(VERSION_LABEL)).map(String::as_str);
        let own_env = config.env.iter().flatten().filter(|entry| !image_env.contains(entry));
        let mounts = inspected.mounts.iter().flatten().map(|mount| Rev4aMount {
            source: mount.name.clone().or(mount.source.clone()).unwrap_or_default(),
            target: mount.destination.clone().unwrap_or_default(),
            is_writable: mount.rw != Some(false),
        });
        Ok(Rev4aContainer {
            agent_id: labels.get(AGENT_ID).filter(|_| !labels.contains_key(ROLE)).cloned(),
            version: label.into_iter().chain(tags).find_map(|version| version.parse().ok()),
            env: own_env.filter_map(|it| it.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect(),
            mounts: mounts.collect(),
            container: world::container(self.names(), inspected.clone()).0,
        })
    }
}
