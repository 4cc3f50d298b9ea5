//! A new agent: choosing its version, ports and volume, or finding those that it had before.

use super::{Findings, Step, Task, pass::Pass, update::ensure_not_older};
use crate::resources::{
    Desired, PortRange, Problem, Reason, Version,
    observed::{Image, Volume},
    volume_name,
};

impl Pass<'_> {
    pub fn provision(&mut self) {
        if let Err(problem) = self.try_provision() {
            self.blocked(problem);
        }
    }

    fn try_provision(&mut self) -> Result<(), Problem> {
        let desired = self.input.desired.as_ref().map_err(Clone::clone)?;
        let secrets_digest = self.input.secrets_digest.clone()?;
        self.ensure_name_is_ours()?;
        let data = self.existing_data()?;
        let version = match data.clone() {
            Some((name, made_for)) => {
                let Some(version) = self.version_of_data(name, made_for) else { return Ok(()) };
                ensure_not_older(desired, version).map(|()| version)?
            }
            None => (desired.version.or(Image::supported_versions(&self.observed.images).first().copied()))
                .unwrap_or(Version::default_release()),
        };
        let ports = self.choose_ports(desired)?;
        (self.plan.status.version, self.plan.status.ports) = (Some(version), Some(ports));

        let own_image = self.container().map(|container| container.image_id.clone());
        let Some(image_id) = own_image.or_else(|| self.image_of(version)) else { return Ok(()) };
        let volume = data.clone().map_or_else(|| volume_name(self.input.agent.id(), 0), |(name, _)| name);
        let revision = desired.revision((version, image_id), volume.clone(), ports, secrets_digest);
        if self.is_rejected(&revision) {
            return Ok(());
        }
        self.working(Reason::Creating, "Creating the agent");
        let (config, own_ports) = (!revision.config.is_empty(), self.published_ports());
        match self.ask(Task::Check { revision: Box::new(revision.clone()), ports: true, config, own_ports }) {
            None => {}
            // A process on the host has part of the block that creel chose.
            Some(Err(problem)) if problem.reason == Reason::PortsInUse && desired.ports.is_none() => {
                self.plan.status.ports = Some(self.free_ports(ports.last().saturating_add(1))?);
            }
            Some(Err(problem)) => self.reject(&revision, problem, true),
            Some(Ok(_)) if data.is_some() => {
                self.obstacle = None;
                self.forgive();
                (self.plan.status.applied, self.plan.status.rejected) = (Some(revision), None);
                self.keep_applied_up();
            }
            Some(Ok(_)) if self.is_backing_off() => {}
            Some(Ok(_)) => self.start(Step::CreateVolume { name: volume, version }),
        }
        Ok(())
    }

    /// A volume that this agent has just made needs no look inside.
    fn version_of_data(&mut self, name: String, made_for: Version) -> Option<Version> {
        if self.plan.status.version.is_none() && !self.is_backing_off() {
            self.working(Reason::Creating, "Taking up the agent's data");
            match self.ask_once(Task::Identify(Volume { name, made_for: Some(made_for) })) {
                Some(Ok(Findings { version, .. })) => {
                    (self.plan.status.seeded, self.plan.status.version) =
                        (version.is_some(), version.or(Some(made_for)));
                }
                Some(Err(problem)) => self.fail(problem, self.now),
                None => {}
            }
        }
        self.plan.status.version
    }

    /// The volume that already holds this agent's data, and the version that it was made for.
    fn existing_data(&self) -> Result<Option<(String, Version)>, Problem> {
        if let Some(made) = self.container().and_then(|container| container.ours.as_ref()) {
            return Ok(Some((made.volume.clone(), made.version)));
        }
        let named = self.input.agent.spec.volume.as_ref();
        let volumes = self.observed.volumes.iter().filter(|volume| named.is_none_or(|named| volume.name == *named));
        // An adoption leaves Rev4a's volume behind, and one that failed may leave a copy.
        let is_left_over = |name: &str| self.is_spare(name) || self.own_volume().is_some() && !self.has_volume(name);
        let volumes = volumes.filter(|&volume| !is_left_over(&volume.name));
        match volumes.collect::<Vec<_>>().as_slice() {
            [] => named.map_or(Ok(None), |named| {
                Err(Reason::VolumeMissing.because(format!("spec.volume is {named}, and the agent has no such volume")))
            }),
            [volume] => volume.made_for.map(|version| Some((volume.name.clone(), version))).ok_or_else(|| {
                let name = &volume.name;
                Reason::NameTaken
                    .because(format!("A volume named {name} exists, and this fleet did not make it; it is left alone"))
            }),
            several => {
                let names = several.iter().map(|volume| volume.name.as_str()).collect::<Vec<_>>().join(", ");
                Err(Reason::VolumeAmbiguous.because(format!(
                    "Nothing says which of these volumes holds the live data: {names}. Set spec.volume"
                )))
            }
        }
    }

    fn choose_ports(&self, desired: &Desired) -> Result<PortRange, Problem> {
        if let Some(ports) = desired.ports {
            return self.ensure_ports_free(ports).map(|()| ports);
        }
        let earlier = self.published_ports().or(self.plan.status.ports);
        let still_free = earlier.filter(|ports| self.ensure_ports_free(*ports).is_ok());
        still_free.map_or_else(|| self.free_ports(self.input.policy.first_port), Ok)
    }

    pub fn free_ports(&self, from: u16) -> Result<PortRange, Problem> {
        PortRange::free_block(from, &self.observed.ports_held)
            .ok_or_else(|| Reason::PortsInUse.because("No block of ten ports is free"))
    }

    pub fn ensure_ports_free(&self, ports: PortRange) -> Result<(), Problem> {
        ports.ensure_free(&self.observed.ports_held).map_err(|message| Reason::PortsInUse.because(message))
    }

    /// The ports that the agent's own container holds.
    pub fn published_ports(&self) -> Option<PortRange> {
        PortRange::spanning(self.container()?.ports.iter().map(|port| port.host))
    }
}
