//! What a scrape shows of newer releases and of rollouts.

use kube::ResourceExt;
use prometheus::{GaugeVec, Result};

use super::{AgentReading, Snapshot};
use crate::resources::RolloutPhase;

impl Snapshot<'_> {
    pub(super) fn gather_updates(&self, gauge: &impl Fn(&str, &str, &[&str]) -> Result<GaugeVec>) -> Result<()> {
        let available = gauge("creel_agent_update_available", "Whether a newer version is local.", &["agent"])?;
        for AgentReading { agent, .. } in self.agents.iter().filter(|_| self.engine_up) {
            available.with_label_values(&[agent.id()]).set(agent.available_update(self.newest_local).is_some().into());
        }
        if let Some(published) = self.newest_published.filter(|_| self.engine_up) {
            let help = "Whether the registry's newest version is newer than every local one.";
            let is_newer = Some(published) > self.newest_local;
            let release = gauge("creel_release_available", help, &["version"])?;
            release.with_label_values(&[published.to_string()]).set(is_newer.into());
        }
        let halted = gauge("creel_rollout_halted", "Whether a failure has halted the class's rollout.", &["class"])?;
        for class in &self.classes {
            if let Some(rollout) = &class.status {
                halted.with_label_values(&[class.name_any()]).set((rollout.phase == RolloutPhase::Halted).into());
            }
        }
        Ok(())
    }
}
