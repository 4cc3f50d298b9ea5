//! Taking over Rev4a's container: archive its volume, boot a copy, and let it go only once that copy is ready.
//!
//! Rev4a's volume is only read. Its container is parked, which is stopped under another name, so it can always return.

use super::{Backup, Findings, Hold, Step, Task, keep_up::Health, pass::Pass, update::ensure_not_older};
use crate::resources::{
    ArchiveKind, PortRange, Problem, Reason, Revision, RunState, SpareVolume,
    adoption::{Adoption, AdoptionStage as Stage},
    observed::Container,
    volume_name,
};

impl<'a> Pass<'a> {
    /// For an agent that creel has yet to run.
    pub fn adopt_or_provision(&mut self) {
        self.retire_spares();
        let generation = self.input.agent.metadata.generation;
        self.plan.status.adoption.take_if(|failed| failed.generation != generation);
        if let Some(problem) = self.plan.status.adoption.as_ref().and_then(|failed| failed.problem.clone()) {
            return self.blocked(problem);
        }
        if self.input.agent.spec.adopt != Some(true) || self.container().is_some() {
            return self.provision();
        }
        let outcome = match (&self.observed.parked, self.foreign_container()) {
            (Some(parked), _) => Err(Reason::NotAdoptable.because(format!(
                "{} is left from an adoption that creel has no record of; give it its name back, or remove it",
                parked.name
            ))),
            (None, Some(theirs)) => self.begin_adoption(theirs),
            (None, None) if self.own_volume().is_some() => return self.provision(),
            (None, None) => Err(Reason::NotAdoptable.because(format!(
                "spec.adopt is true, and there is no container named {}; creel will not start an empty agent",
                self.input.agent.id()
            ))),
        };
        outcome.unwrap_or_else(|problem| self.blocked(problem));
    }

    fn foreign_container(&self) -> Option<&'a Container> {
        self.observed.container.as_ref().filter(|container| container.ours.is_none())
    }

    /// A volume of ours that may hold live data.
    pub fn own_volume(&self) -> Option<&'a str> {
        let mut names = self.observed.volumes.iter().map(|volume| volume.name.as_str());
        names.find(|name| self.has_volume(name) && !self.is_spare(name))
    }

    fn begin_adoption(&mut self, theirs: &Container) -> Result<(), Problem> {
        if let Some(volume) = self.own_volume() {
            return Err(Reason::VolumeAmbiguous.because(format!(
                "Both {volume} and the container {} hold this agent's data; remove the one that is out of date",
                theirs.name
            )));
        }
        self.working(Reason::Adopting, "Examining Rev4a's container");
        let Some(target) = self.checked_target(theirs)? else { return Ok(()) };
        self.obstacle = None;
        self.forgive();
        let (file, workload) = (self.archive_name(ArchiveKind::Cold).to_string(), &target.workload);
        let status = &mut self.plan.status;
        status.spare_volumes.push(SpareVolume::new(workload.volume.clone(), workload.version, None));
        (status.version, status.ports, status.seeded) = (Some(workload.version), Some(workload.ports), true);
        status.adoption = Some(Adoption {
            stage: Stage::BackingUp,
            generation: self.input.agent.metadata.generation,
            container: theirs.id.clone(),
            started_at: theirs.started_at.clone(),
            was_running: theirs.is_active(),
            file,
            target,
            problem: None,
        });
        Ok(())
    }

    /// It keeps Rev4a's image, because the agent's config names the plugins in it.
    fn checked_target(&mut self, theirs: &Container) -> Result<Option<Revision>, Problem> {
        let desired = self.input.desired.as_ref().map_err(Clone::clone)?;
        let inherited = self.check_beforehand(Task::Inherit { container: theirs.id.clone() });
        let Some(version) = inherited.and_then(|findings| findings.version) else { return Ok(None) };
        ensure_not_older(desired, version)?;

        let own_ports = PortRange::spanning(theirs.ports.iter().map(|port| port.host));
        let ports = desired.ports.or(own_ports).map_or_else(|| self.free_ports(self.input.policy.first_port), Ok)?;
        let others: Vec<_> = self.observed.ports_held.iter().filter(|it| it.name != theirs.name).cloned().collect();
        ports.ensure_free(&others).map_err(|message| Reason::PortsInUse.because(message))?;

        let (image, secrets_digest) = ((version, theirs.image_id.clone()), self.input.secrets_digest.clone()?);
        let target = desired.revision(image, self.unused_volume_name(None), ports, secrets_digest);
        let config = !target.config.is_empty();
        let check = Task::Check { revision: Box::new(target.clone()), ports: true, config, own_ports };
        Ok(self.check_beforehand(check).map(|_| target))
    }

    /// Nothing has been touched yet, so a failure is tried again.
    fn check_beforehand(&mut self, task: Task) -> Option<Findings> {
        let outcome = if self.is_backing_off() { None } else { self.ask(task) };
        let findings = outcome.and_then(|outcome| outcome.map_err(|problem| self.fail(problem, self.now)).ok());
        if let Some(failure) = self.failure().filter(|_| findings.is_none()) {
            self.blocked(failure.problem.clone());
        }
        findings
    }

    pub fn adopt(&mut self, mut adoption: Adoption) {
        self.claim_operation();
        self.working(Reason::Adopting, describe(adoption.stage));
        match self.next_stage(&mut adoption) {
            Ok(next) => adoption.stage = next.unwrap_or(adoption.stage),
            Err(problem) => {
                (self.plan.step, self.plan.tasks) = (None, Vec::new());
                self.forgive();
                let problem = problem.reason.because(format!("The adoption is undone: {problem}"));
                (adoption.stage, adoption.problem) = (Stage::Undoing, Some(problem));
            }
        }
        self.plan.status.adoption = self.plan.status.applied.is_none().then_some(adoption);
    }

    fn next_stage(&mut self, adoption: &mut Adoption) -> Result<Option<Stage>, Problem> {
        let agent = self.input.agent;
        let is_withdrawn = agent.metadata.deletion_timestamp.is_some() || agent.spec.adopt != Some(true);
        let (file, revision) = (adoption.file.clone(), Box::new(adoption.target.clone()));
        Ok(match adoption.stage {
            Stage::Undoing | Stage::Failed => self.give_back(adoption).then_some(Stage::Failed),
            Stage::Finishing => {
                self.finish_adoption(adoption);
                None
            }
            _ if is_withdrawn => return Err(Reason::Cancelled.because("It is no longer asked for")),
            Stage::BackingUp => self.back_up_theirs(adoption)?,
            _ if !self.has_stayed_parked(adoption) => {
                return Err(Reason::HoldFailed.because("Rev4a's container was started or replaced meanwhile"));
            }
            Stage::Drilling => self.has_done(Task::Drill { file, revision })?.then_some(Stage::Unpacking),
            Stage::Unpacking => self.has_done(Task::Unpack { file, revision })?.then_some(Stage::Starting),
            Stage::Starting => match self.start_on_new_volume(&revision) {
                Health::Settled => Some(Stage::Finishing),
                Health::Failing(problem) => return Err(problem),
                Health::Pending => None,
            },
        })
    }

    fn back_up_theirs(&mut self, adoption: &mut Adoption) -> Result<Option<Stage>, Problem> {
        // It is Rev4a's to start and stop until the backup parks it.
        if let Some(theirs) = self.foreign_container().filter(|theirs| theirs.id == adoption.container) {
            (adoption.started_at, adoption.was_running) = (theirs.started_at.clone(), theirs.is_active());
        }
        let backup = Backup {
            file: adoption.file.clone(),
            volume: volume_name(self.input.agent.id(), 0),
            version: adoption.target.workload.version,
            hold: Hold::Park,
            retention: None,
        };
        // No boot will prove the data of an agent that stays stopped.
        let next = if self.plan.status.state == RunState::Stopped { Stage::Drilling } else { Stage::Unpacking };
        Ok(self.has_done(Task::Backup(backup))?.then_some(next))
    }

    fn has_done(&mut self, task: Task) -> Result<bool, Problem> {
        self.ask_once(task).map_or(Ok(false), |outcome| outcome?.fault.map_or(Ok(true), Err))
    }

    /// One that someone has removed has done no more work either.
    fn has_stayed_parked(&self, adoption: &Adoption) -> bool {
        let is_as_left =
            |it: &Container| it.id == adoption.container && it.started_at == adoption.started_at && !it.is_active();
        self.foreign_container().is_none() && self.observed.parked.as_ref().is_none_or(is_as_left)
    }

    fn finish_adoption(&mut self, Adoption { target, file, .. }: &Adoption) {
        if !self.has_stepped(Step::RemoveParked) {
            return;
        }
        let status = &mut self.plan.status;
        status.spare_volumes.retain(|spare| spare.name != target.workload.volume);
        status.applied = Some(target.clone());
        self.record(Reason::Settled.because(format!("Adopted from Rev4a, whose data is kept in {file}")));
    }

    fn give_back(&mut self, adoption: &Adoption) -> bool {
        let is_back = self.has_stepped(Step::Unpark { start: adoption.was_running });
        if is_back {
            let status = &mut self.plan.status;
            (status.version, status.ports, status.seeded) = (None, None, false);
        }
        is_back
    }

    /// Tries the step until it succeeds.
    fn has_stepped(&mut self, step: Step) -> bool {
        let has_succeeded = matches!(self.input.step.as_ref().and_then(|job| job.verdict_on(&step)), Some(Ok(_)));
        if has_succeeded {
            self.forgive();
        } else if !self.is_backing_off() {
            self.start(step);
        }
        has_succeeded
    }
}

fn describe(stage: Stage) -> &'static str {
    match stage {
        Stage::BackingUp => "Backing up Rev4a's volume",
        Stage::Drilling => "Trying the archive on a scratch volume",
        Stage::Unpacking => "Copying the data to a new volume",
        Stage::Starting => "Starting the agent on the new volume",
        Stage::Finishing => "Removing Rev4a's container",
        Stage::Undoing | Stage::Failed => "Bringing Rev4a's container back",
    }
}
