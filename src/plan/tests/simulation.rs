//! A model of the store, the engine and the controller around one agent, for the planner to act on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use crate::{
    plan::{Gauge, Hold, Input, Job, Plan, Policy, Step, Task, plan},
    resources::{
        Agent, AgentSpec, ConditionType, Desired, Memory, Operation, PortHolder, PortRange, Problem, Reason, Version,
        observed::{ContainerState, Crash, Gateway, Observed},
    },
};

pub const TOO_LITTLE_MEMORY: Memory = Memory(32 << 20);
pub const REJECTED_KEY: &str = "bogus";
pub const LOSSY_VERSION: &str = "2026.10.1";
pub const CRASHING_VERSION: &str = "2026.10.2";
pub const BAD_ARCHIVE: &str = "cut short";
pub const UNBOOTABLE_ARCHIVE: &str = "unbootable";
pub const HOST_PROCESS_PORT: u16 = 4000;
pub const OTHER_CONTAINER_PORT: u16 = 5000;

pub struct Simulation {
    /// Absent once its deletion is final.
    pub agent: Option<Agent>,
    pub operations: Vec<Arc<Operation>>,
    pub world: Observed,
    pub engine_is_up: bool,
    pub secret: Option<String>,
    pub now: Timestamp,
    pub volumes_created: u32,
    pub disk_is_full: bool,
    /// The volumes that the agent has been ready on, with no restore still to decide whether it stays there.
    pub lived_in: BTreeSet<String>,
    pub unbootable: Option<String>,
    /// By volume, and by archive.
    pub data_versions: BTreeMap<String, Version>,
    step: Option<Job<Step>>,
    tasks: Vec<Job<Task>>,
    /// Whether the container's gateway is one that will run out of memory.
    pub doomed: bool,
    pub ticks: u64,
}

impl Simulation {
    pub fn new(spec: AgentSpec) -> Self {
        let mut agent = Agent::new("argus", spec);
        agent.metadata.generation = Some(1);
        let other = PortHolder { ports: PortRange::single(OTHER_CONTAINER_PORT), name: "other".into() };
        Self {
            agent: Some(agent),
            operations: Vec::new(),
            world: Observed { ports_held: vec![other], ..Observed::default() },
            engine_is_up: true,
            secret: None,
            now: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(500_000),
            volumes_created: 0,
            disk_is_full: false,
            lived_in: BTreeSet::new(),
            unbootable: None,
            data_versions: BTreeMap::new(),
            step: None,
            tasks: Vec::new(),
            doomed: false,
            ticks: 0,
        }
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut AgentSpec)) {
        if let Some(agent) = &mut self.agent {
            change(&mut agent.spec);
            agent.metadata.generation = agent.metadata.generation.map(|generation| generation + 1);
        }
    }

    pub fn delete(&mut self) {
        let now = k8s_openapi::jiff::Timestamp::from_second(self.now.as_second()).unwrap();
        self.agent.iter_mut().for_each(|agent| agent.metadata.deletion_timestamp = Some(Time(now)));
    }

    pub fn secrets_digest(&self, agent: &Agent) -> Result<Option<String>, Problem> {
        let needed = agent.spec.env.iter().flatten().any(|variable| variable.value_from.is_some());
        needed.then(|| self.secret.clone().ok_or(Reason::SecretMissing.because("no secret"))).transpose()
    }

    pub fn plan(&self) -> Option<Plan> {
        let agent = self.agent.as_ref()?;
        let observed = self.engine_is_up.then(|| self.world.clone()).ok_or(Reason::EngineUnreachable.because("down"));
        Some(plan(&Input {
            agent,
            desired: Desired::of(agent, None),
            secrets_digest: self.secrets_digest(agent),
            operations: &self.operations,
            observed,
            step: self.step.clone(),
            tasks: self.tasks.clone(),
            gauge: Gauge { holding: self.tasks.iter().any(holds_for_migration), progress: None },
            policy: Policy { first_port: 3700, drain: SignedDuration::from_secs(120) },
            now: self.now,
        }))
    }

    /// Records the plan as the controller does. With `writes`, the controller dies after that many.
    pub fn carry_out(&mut self, plan: Plan, writes: Option<usize>) {
        let mut budget = (0..).map(|write| writes.is_none_or(|writes| write < writes));
        let mut alive = || budget.next() == Some(true);
        self.operations.extend(plan.create.filter(|_| alive()).map(Arc::new));
        if alive() {
            self.lived_in.extend(
                plan.status
                    .volume
                    .clone()
                    .filter(|_| plan.status.is(ConditionType::Ready) && plan.status.operation.is_none()),
            );
            self.agent.as_mut().unwrap().status = Some(plan.status);
        }
        for (name, status) in plan.journal.into_iter().filter(|_| alive()) {
            let operation = self.operations.iter_mut().find(|operation| operation.name_any() == name).unwrap();
            assert!(!operation.is_finished(), "a finished operation was reopened");
            Arc::make_mut(operation).status = Some(status);
        }
        if writes.is_some() {
            return self.restart_controller();
        }
        self.operations.retain(|operation| !plan.prune.contains(&operation.name_any()));
        self.agent.take_if(|_| plan.finalize);
        self.step.take_if(|job| job.outcome.is_some());
        if let Some(work) = plan.step {
            assert_eq!(self.step.replace(Job { work, outcome: None }), None, "two steps at once");
        }
        let known = std::mem::take(&mut self.tasks);
        let job = |work: Task| {
            known
                .iter()
                .find(|job| job.work == work && !job.lost_the_engine())
                .cloned()
                .unwrap_or(Job { work, outcome: None })
        };
        self.tasks = plan.tasks.into_iter().map(job).collect();
    }

    pub fn restart_controller(&mut self) {
        (self.step, self.world.gateway) = (None, Gateway::Unknown);
        self.tasks.clear();
        self.world.container.iter_mut().for_each(|container| container.crash = None);
    }

    /// Lets one thing that is under way come to its end. Tells whether there was one.
    pub fn progress(&mut self) -> bool {
        self.now += SignedDuration::from_millis(10);
        if let Some(Job { work, outcome: None }) = self.step.clone() {
            let outcome = Some(self.reach_engine().and_then(|()| self.run_step(&work)));
            self.step = Some(Job { work, outcome });
        } else if let Some(index) = self.tasks.iter().position(|job| job.outcome.is_none()) {
            let work = self.tasks[index].work.clone();
            self.tasks[index].outcome = Some(self.reach_engine().and_then(|()| self.run_task(&work)));
        } else {
            match (self.world.container.as_ref().map(|container| container.state), &self.world.gateway) {
                (Some(ContainerState::Restarting), _) => self.start_container(),
                (Some(ContainerState::Running), Gateway::Unknown | Gateway::Connecting) if self.doomed => {
                    self.crash(137)
                }
                (Some(ContainerState::Running), Gateway::Unknown | Gateway::Connecting) => {
                    self.world.gateway = Gateway::Ready
                }
                _ => return false,
            }
        }
        true
    }

    pub fn crash(&mut self, exit_code: i64) {
        self.now += SignedDuration::from_millis(1);
        let crash = Crash { at: self.now, exit_code, out_of_memory: exit_code == 137 };
        if self.shift(&[ContainerState::Running], ContainerState::Restarting) {
            self.world.container.as_mut().unwrap().crash = Some(crash);
        }
    }

    /// Moves the container to a state, if it is in one of the others.
    pub fn shift(&mut self, from: &[ContainerState], to: ContainerState) -> bool {
        let Some(container) = self.world.container.as_mut().filter(|c| from.contains(&c.state)) else { return false };
        container.state = to;
        if !matches!(to, ContainerState::Running | ContainerState::Paused) {
            self.world.gateway = Gateway::Unknown;
        }
        true
    }

    pub fn remove_container(&mut self) {
        (self.world.container, self.world.gateway) = (None, Gateway::Unknown);
    }
}

fn holds_for_migration(job: &Job<Task>) -> bool {
    matches!((&job.work, &job.outcome), (Task::Backup(backup), Some(Ok(_))) if backup.hold == Hold::ForMigration)
}
