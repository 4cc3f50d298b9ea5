//! Moving Rev4a's container out of the way of an adoption, and back.

use bollard::query_parameters::RenameContainerOptions;

use super::{Engine, Stale, containers::remove_container, specs::STOP_SECONDS};
use crate::resources::{Problem, Reason, adoption::parked_name, observed::Container};

impl Engine {
    /// The name changes first, so a container that has its own name has never been stopped by creel.
    pub async fn park(&self, agent_id: &str) -> Result<(), Problem> {
        let name = parked_name(agent_id);
        if let Some(theirs) = self.foreign_container(agent_id).await? {
            self.rename(&theirs, &name).await?;
        }
        let gone = || Reason::HoldFailed.because("Rev4a's container is gone");
        self.stop_container(&self.foreign_container(&name).await?.ok_or_else(gone)?, STOP_SECONDS).await?;
        self.refresh(Stale::Container(name)).await;
        Ok(())
    }

    /// Removes creel's container, and puts Rev4a's back, unless Rev4a has made another meanwhile.
    pub async fn unpark(&self, agent_id: &str, start: bool) -> Result<(), Problem> {
        self.remove_agent(agent_id).await?;
        let parked = self.foreign_container(&parked_name(agent_id)).await?;
        let (Some(parked), None) = (parked, self.foreign_container(agent_id).await?) else { return Ok(()) };
        if start {
            // A stop that a dead controller asked for may still be under way.
            self.stop_container(&parked, STOP_SECONDS).await?;
            self.start(&parked.id).await?;
        }
        self.rename(&parked, agent_id).await
    }

    /// Its volume stays.
    pub async fn remove_parked(&self, agent_id: &str) -> Result<(), Problem> {
        if let Some(parked) = self.foreign_container(&parked_name(agent_id)).await? {
            remove_container(&self.docker()?, &parked.id).await?;
            self.refresh(Stale::Container(parked.name)).await;
        }
        Ok(())
    }

    async fn foreign_container(&self, name: &str) -> Result<Option<Container>, Problem> {
        self.refresh(Stale::Container(name.into())).await;
        Ok(self.world()?.containers.get(name).filter(|container| container.ours.is_none()).cloned())
    }

    async fn rename(&self, container: &Container, name: &str) -> Result<(), Problem> {
        self.docker()?.rename_container(&container.id, RenameContainerOptions { name: name.into() }).await?;
        tokio::join!(
            self.refresh(Stale::Container(container.name.clone())),
            self.refresh(Stale::Container(name.into()))
        );
        Ok(())
    }
}
