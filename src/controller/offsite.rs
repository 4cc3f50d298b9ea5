//! What is known of the off-site target, and reading from it.

use std::{collections::BTreeMap, sync::Arc};

use super::Fleet;
use crate::{
    offsite::{Listing, Target},
    resources::{Agent, Archive, Problem, Reason, Secret, observed::Offsite},
    settings::Settings,
    store::Store,
};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Standing {
    /// Every agent's, once they have been listed.
    pub archives: Option<Arc<Vec<Archive>>>,
    pub is_exported: bool,
    /// Each lasts until the work that met it succeeds.
    pub faults: BTreeMap<Duty, Problem>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Duty {
    Listing,
    Exporting,
    /// The archives of the agent with this id.
    Copying(String),
}

impl Standing {
    fn of_agent(&self, id: &str) -> Offsite {
        let fault = self.faults.iter().find(|(duty, _)| !matches!(duty, Duty::Copying(other) if other != id));
        Offsite {
            archives: self.archives.as_ref().map(|all| Archive::of_agent(id, all)),
            is_exported: self.is_exported,
            fault: fault.map(|(_, fault)| fault.clone()),
        }
    }
}

pub(super) async fn open_target(settings: &Settings, store: &Store) -> Result<Target, Problem> {
    let offsite = (settings.offsite.as_ref())
        .ok_or_else(|| Reason::NoOffsiteTarget.because("The settings name no off-site target"))?;
    Target::open(offsite, offsite.credentials_secret.as_ref().and_then(|name| store.get::<Secret>(name))).await
}

impl Fleet {
    /// Every agent's, as last listed, so that a target that is down holds no caller up.
    pub fn offsite_archives(&self) -> Option<Arc<Vec<Archive>>> {
        self.offsite.read().archives.clone()
    }

    /// Asks the target now. A fault of the last write counts too, since a listing proves only that it can be read.
    pub async fn check_offsite(&self) -> Result<Listing<Archive>, Problem> {
        let listing = self.target().await?.archives(&self.keys.fleet_id()).await?;
        let standing = self.offsite.read();
        let fault = standing.faults.iter().find(|(duty, _)| **duty != Duty::Listing);
        fault.map_or(Ok(listing), |(_, fault)| Err(fault.clone()))
    }

    pub(super) fn observe_offsite(&self, agent: &Agent) -> Option<Offsite> {
        self.settings.offsite.as_ref().map(|_| self.offsite.read().of_agent(agent.id()))
    }

    pub(super) async fn target(&self) -> Result<Target, Problem> {
        open_target(&self.settings, &self.store).await
    }

    pub(super) async fn list_offsite(&self) -> Result<(), Problem> {
        let archives = self.target().await?.archives(&self.keys.fleet_id()).await?.own;
        self.change_standing(|standing| standing.archives = Some(Arc::new(archives)));
        Ok(())
    }

    /// Brings an archive that only the target has into the local store. Any other is left for its reader to judge.
    pub async fn fetch_if_only_offsite(&self, file: &str) -> Result<(), Problem> {
        if self.settings.offsite.is_none() || self.has_locally(file).await? {
            return Ok(());
        }
        let (target, fleet_id) = (self.target().await?, self.keys.fleet_id());
        let Some(archive) = target.archives(&fleet_id).await?.own.into_iter().find(|it| it.file == file) else {
            return Ok(());
        };
        tracing::info!(file, "fetching from the off-site target");
        self.write_archive(file, archive.bytes, target.get_archive(&fleet_id, &archive).await?).await
    }

    /// Removes the archive's off-site copy, if one is known.
    pub async fn remove_offsite(&self, file: &str) -> Result<(), Problem> {
        let known = self.offsite_archives().unwrap_or_default();
        let Some(archive) = known.iter().find(|archive| archive.file == file) else { return Ok(()) };
        let remove = async { self.target().await?.remove_archive(&self.keys.fleet_id(), archive).await };
        remove.await.map_err(|problem| problem.reason.because(format!("Its off-site copy stays. {problem}")))?;
        tracing::info!(file, "removed from the off-site target");
        self.change_listing(|archives| archives.retain(|archive| archive.file != file));
        Ok(())
    }

    pub(super) async fn has_locally(&self, file: &str) -> Result<bool, Problem> {
        Ok(self.archives().await?.iter().any(|archive| archive.file == file))
    }

    pub(super) fn change_listing(&self, change: impl FnOnce(&mut Vec<Archive>)) {
        self.change_standing(|standing| standing.archives.as_mut().map(Arc::make_mut).map_or((), change));
    }

    /// Wakes the agents to which the change is news.
    pub(super) fn change_standing(&self, change: impl FnOnce(&mut Standing)) {
        let mut standing = self.offsite.write();
        let before = standing.clone();
        change(&mut standing);
        let now = standing.clone();
        drop(standing);
        if before != now {
            self.wake_those(|agent| before.of_agent(agent.id()) != now.of_agent(agent.id()));
        }
    }
}
