//! What each step and task does to the simulated engine, and what must never be asked of it.

use super::simulation::{
    BAD_ARCHIVE, CRASHING_VERSION, HOST_PROCESS_PORT, LOSSY_VERSION, REJECTED_KEY, Simulation, TOO_LITTLE_MEMORY,
    UNBOOTABLE_ARCHIVE,
};
use crate::{
    plan::{Findings, Hold, Outcome, Step, Task},
    resources::{
        Archive, Problem, Reason, Revision, Version, Workload,
        observed::{Container, ContainerState, Gateway, Image, Made, Volume},
    },
};

impl Simulation {
    pub fn reach_engine(&self) -> Result<(), Problem> {
        if self.engine_is_up { Ok(()) } else { Err(Reason::EngineUnreachable.because("down")) }
    }

    pub fn run_step(&mut self, step: &Step) -> Outcome {
        use ContainerState::{Exited, Paused, Restarting, Running};
        match step {
            Step::CreateVolume { name, version } => {
                self.volumes_created += 1;
                self.make_volume(name, *version);
            }
            Step::Boot { setup, .. } => self.boot(&setup.revision)?,
            Step::Configure(setup) => self.mount(&setup.revision)?,
            Step::Stop | Step::Kill(_) => drop(self.shift(&[Running, Paused, Restarting], Exited)),
            Step::Unpark { .. } | Step::RemoveParked => unreachable!("no simulated agent is adopted"),
            Step::Resume => drop(self.shift(&[Paused], Running)),
            Step::Remove { volumes, .. } => {
                self.remove_container();
                self.world.has_network = false;
                self.world.volumes.retain(|volume| !volumes.contains(&volume.name));
            }
            Step::Migrate(revision) => {
                let Workload { volume, version, .. } = &revision.workload;
                self.remove_container();
                self.mount(revision)?;
                let before = self.data_versions.insert(volume.clone(), *version).unwrap();
                let is_backed_up = |(file, of): (&String, &Version)| file.contains("preupdate") && *of == before;
                assert!(before == *version || self.data_versions.iter().any(is_backed_up), "migrated the only copy");
                let fault = (version.to_string() == LOSSY_VERSION).then(|| Reason::DataLost.because("four jobs"));
                return Ok(Findings { fault, ..Findings::default() });
            }
        }
        Ok(Findings::default())
    }

    pub fn run_task(&mut self, task: &Task) -> Outcome {
        match task {
            Task::Inherit { .. } => unreachable!("no simulated agent is adopted"),
            Task::FetchImage(version) => self.add_image(*version),
            Task::Check { revision, ports: true, .. } if revision.workload.ports.first() == HOST_PROCESS_PORT => {
                return Err(Reason::PortsInUse.because("a process has it"));
            }
            Task::Check { revision, config: true, .. } if revision.config.contains_key(REJECTED_KEY) => {
                return Err(Reason::ConfigRejected.because("unknown key"));
            }
            Task::Check { .. }
            | Task::Drain { .. }
            | Task::Identify(_)
            | Task::Count { .. }
            | Task::ReadBack { .. } => {}
            Task::Backup(backup) => {
                self.archive(&backup.volume, &backup.file)?;
                if matches!(backup.hold, Hold::StopAndRemove | Hold::ForMigration) {
                    self.remove_container();
                }
            }
            Task::Unpack { file, .. } | Task::Drill { file, .. } if file == BAD_ARCHIVE => {
                return Err(Reason::ArchiveUnusable.because("cut short"));
            }
            Task::Unpack { file, revision } | Task::Drill { file, revision } => {
                let volume = &revision.workload.volume;
                assert!(self.data_versions.get(file).is_none_or(|of| *of <= revision.workload.version));
                assert!(!self.lived_in.contains(volume), "unpacked over an agent's data");
                self.make_volume(volume, revision.workload.version);
                self.unbootable = (file == UNBOOTABLE_ARCHIVE).then(|| volume.clone());
            }
            Task::Retire(spare) => {
                spare.archive.iter().try_for_each(|file| self.archive(&spare.name, file))?;
                let was_lived_in = self.lived_in.remove(&spare.name);
                assert!(!was_lived_in || spare.archive.is_some(), "removed the only copy of {}", spare.name);
                let on_it = |container: &mut Container| container.ours.as_ref().unwrap().volume == spare.name;
                assert!(self.world.container.take_if(on_it).is_none_or(|container| !container.is_active()));
                self.world.volumes.retain(|volume| volume.name != spare.name);
            }
        }
        Ok(Findings::default())
    }

    fn make_volume(&mut self, name: &str, version: Version) {
        self.world.volumes.retain(|volume| volume.name != name);
        self.data_versions.insert(name.into(), version);
        self.world.volumes.push(Volume { name: name.into(), made_for: Some(version) });
    }

    fn archive(&mut self, volume: &str, file: &str) -> Result<(), Problem> {
        if self.disk_is_full || self.world.volumes.iter().all(|known| known.name != volume) {
            return Err(Reason::DiskFull.because("no room, or no volume"));
        }
        self.data_versions.insert(file.into(), self.data_versions[volume]);
        let archive = Archive { file: file.into(), bytes: 1, modified: self.now };
        self.world.archives.get_or_insert_default().insert(0, archive);
        Ok(())
    }

    fn add_image(&mut self, version: Version) {
        self.ticks += 1;
        self.world.images.push(Image { id: format!("image-{}", self.ticks), versions: vec![version] });
    }

    fn mount(&self, revision: &Revision) -> Result<(), Problem> {
        assert!(!revision.config.contains_key(REJECTED_KEY), "a rejected config reached the agent");
        let exists = self.world.volumes.iter().any(|volume| volume.name == revision.workload.volume);
        if exists { Ok(()) } else { Err(Reason::EngineRefused.because("no such volume")) }
    }

    fn boot(&mut self, revision: &Revision) -> Result<(), Problem> {
        let workload = &revision.workload;
        self.remove_container();
        self.mount(revision)?;
        if self.world.images.iter().all(|image| image.id != workload.image_id) {
            return Err(Reason::EngineRefused.because("no such image"));
        }
        assert_eq!(self.data_versions[&workload.volume], workload.version, "booted on another version's data");
        self.world.has_network = true;
        self.doomed = workload.version.to_string() == CRASHING_VERSION
            || workload.memory == TOO_LITTLE_MEMORY
            || self.unbootable.as_ref() == Some(&workload.volume);
        self.world.container = Some(Container {
            id: "id".into(),
            name: "argus".into(),
            image: workload.image_id.clone(),
            image_id: workload.image_id.clone(),
            created: String::new(),
            state: ContainerState::Created,
            started_at: String::new(),
            ip: None,
            ports: Vec::new(),
            ours: Some(Made {
                agent_id: "argus".into(),
                workload_digest: workload.digest(),
                version: workload.version,
                volume: workload.volume.clone(),
            }),
            crash: None,
        });
        self.start_container();
        Ok(())
    }

    pub fn start_container(&mut self) {
        self.ticks += 1;
        let container = self.world.container.as_mut().unwrap();
        (container.state, container.started_at) = (ContainerState::Running, self.ticks.to_string());
        self.world.gateway = Gateway::Unknown;
    }
}
