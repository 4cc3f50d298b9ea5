//! The planner against a simulated engine: whatever happens, it keeps its promises and then comes to rest.

mod disturbances;
mod rollouts;
mod simulation;
mod work;

use jiff::SignedDuration;
use proptest::{prelude::*, test_runner::RngSeed};

use self::{
    disturbances::{Disturbance, any_disturbance},
    simulation::{
        CRASHING_VERSION, HOST_PROCESS_PORT, LOSSY_VERSION, OTHER_CONTAINER_PORT, REJECTED_KEY, Simulation,
        TOO_LITTLE_MEMORY,
    },
};
use super::{Plan, Step};
use crate::resources::{AgentSpec, AgentStatus, ConditionType, Desired, OperationType, Phase, Reason, RunState};

impl Simulation {
    /// One pass, checked against what must hold at every instant. Tells whether it recorded or started anything.
    fn pass(&mut self, writes: Option<usize>) -> bool {
        let Some(plan) = self.plan() else { return false };
        if !self.engine_is_up {
            assert!(plan.step.is_none() && !plan.finalize, "acted without seeing the engine");
        }
        assert!(!matches!(&plan.step, Some(Step::Remove { volumes, .. }) if !volumes.is_empty()), "purged unasked");
        let acts = !self.is_idle(&plan);
        self.carry_out(plan, writes);
        assert!(self.volumes_created <= 1, "a lost volume was replaced by an empty one");
        assert!(self.operations.iter().filter(|operation| operation.phase() == Phase::Running).count() <= 1);
        acts
    }

    fn is_idle(&self, plan: &Plan) -> bool {
        let status = self.status().cloned().unwrap_or_default();
        *plan == Plan { status, wake_at: plan.wake_at, tasks: plan.tasks.clone(), ..Plan::default() }
    }

    fn status(&self) -> Option<&AgentStatus> {
        self.agent.as_ref()?.status.as_ref()
    }

    /// Runs until nothing but a timer is left.
    fn rest(&mut self) {
        for _ in 0..200 {
            if !(self.pass(None) | self.progress()) {
                return;
            }
        }
        panic!("the planner never came to rest: {:#?}", self.plan());
    }

    /// Lets enough timers run out for anything that can recover to do so.
    fn settle(&mut self) {
        for _ in 0..4 {
            self.rest();
            self.now = self.plan().and_then(|plan| plan.wake_at).map_or(self.now, |wake_at| wake_at.max(self.now));
        }
        self.rest();
    }

    fn spec_can_be_met(&self) -> bool {
        let agent = self.agent.as_ref().unwrap();
        let desired = Desired::of(agent, None).unwrap();
        let port = desired.ports.map(|ports| ports.first());
        let running = agent.status.as_ref().and_then(|status| status.version);
        self.secrets_digest(agent).is_ok()
            && desired.version.is_none_or(|version| Some(version) >= running)
            && running.is_none_or(|version| version.to_string() != CRASHING_VERSION)
            && !desired.config.contains_key(REJECTED_KEY)
            && desired.memory != TOO_LITTLE_MEMORY
            && !matches!(port, Some(HOST_PROCESS_PORT | OTHER_CONTAINER_PORT))
    }

    fn operations_of(&self, type_: OperationType) -> usize {
        self.operations.iter().filter(|operation| operation.spec.type_ == type_).count()
    }

    fn reason(&self, type_: ConditionType) -> Reason {
        self.status().unwrap().condition(type_).unwrap().reason
    }
}

fn running() -> Simulation {
    let mut simulation = Simulation::new(AgentSpec::default());
    simulation.rest();
    assert!(simulation.status().unwrap().is(ConditionType::Ready));
    simulation
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn settles_from_any_state_and_then_plans_nothing(disturbances in prop::collection::vec(any_disturbance(), 0..60)) {
        let mut simulation = Simulation::new(AgentSpec::default());
        for disturbance in disturbances.into_iter().chain([Disturbance::EngineUp(true), Disturbance::Suspend(false), Disturbance::DiskFull(false)]) {
            simulation.disturb(disturbance);
        }
        simulation.settle();
        prop_assert!(simulation.operations.iter().all(|operation| operation.is_finished()));
        let Some(agent) = simulation.agent.clone() else {
            prop_assert!(simulation.world.container.is_none() && !simulation.world.has_network);
            return Ok(());
        };
        prop_assert!(agent.metadata.deletion_timestamp.is_none() && agent.is_observed() && agent.busy_with().is_none());
        let again = simulation.plan().unwrap();
        prop_assert!(simulation.is_idle(&again) && again.tasks.is_empty(), "{again:#?}");

        let status = agent.status.clone().unwrap();
        let desired = Desired::of(&agent, None).unwrap();
        let (live, spare): (Vec<_>, Vec<_>) =
            simulation.world.volumes.iter().partition(|volume| status.volume.as_ref().is_none_or(|it| *it == volume.name));
        let awaits_retry = |name: &String| status.spare_volumes.iter().any(|it| it.name == *name && it.retry_at.is_some());
        prop_assert!(spare.iter().all(|volume| awaits_retry(&volume.name)), "{spare:?} are left over");
        if status.applied.is_some() && live.is_empty() {
            prop_assert_eq!(simulation.reason(ConditionType::Stalled), Reason::VolumeMissing);
        } else if status.is(ConditionType::Stalled) {
            // A good spec is given up only if something else broke the agent just as it was tried.
            let unlucky = status.rejected.is_some_and(|rejected| rejected.retry_at.is_none())
                || status.rejected_version.is_some();
            // Data restored to a stopped agent meets its first boot only later.
            prop_assume!(simulation.unbootable.is_none() || simulation.unbootable != status.volume);
            prop_assert!(unlucky || !simulation.spec_can_be_met());
            let kept_running = desired.state == RunState::Running && status.proven;
            prop_assert!(!kept_running || simulation.reason(ConditionType::Ready) == Reason::Ready);
        } else {
            let applied = status.applied.clone().unwrap();
            prop_assert_eq!(&desired.edit_of(&applied, simulation.secrets_digest(&agent).unwrap()), &applied);
            let is_as_declared = desired.version.is_none_or(|version| version == applied.workload.version);
            prop_assert!(is_as_declared || desired.state == RunState::Stopped);
            prop_assert_eq!(status.is(ConditionType::Ready), desired.state == RunState::Running);
            prop_assert!(!status.is(ConditionType::Reconciling));
            // Neither time nor a new controller is news, until the next backup is due.
            prop_assert_eq!(again.wake_at, status.next_backup.map(|due| due.at));
            simulation.now = again.wake_at.unwrap() - SignedDuration::from_secs(1);
            simulation.restart_controller();
            prop_assert!(simulation.is_idle(&simulation.plan().unwrap()));
        }
    }
}

#[test]
fn a_rename_restarts_nothing() {
    let mut simulation = running();
    let before = simulation.world.container.clone();
    simulation.disturb(Disturbance::Rename("Renamed"));
    simulation.rest();
    assert_eq!(simulation.status().unwrap().applied.as_ref().unwrap().display_name, "Renamed");
    assert_eq!(simulation.world.container, before);
}

#[test]
fn an_edit_that_does_not_boot_is_undone_and_not_tried_again() {
    let mut simulation = running();
    simulation.disturb(Disturbance::Memory(Some(TOO_LITTLE_MEMORY)));
    simulation.settle();
    assert_eq!(simulation.reason(ConditionType::Stalled), Reason::OutOfMemory);
    assert_eq!(simulation.reason(ConditionType::Ready), Reason::Ready);
    assert_eq!(simulation.operations_of(OperationType::Edit), 1);
}

#[test]
fn retries_of_a_failing_boot_double_their_delay_up_to_five_minutes() {
    let mut simulation = Simulation::new(AgentSpec::default());
    simulation.disturb(Disturbance::Memory(Some(TOO_LITTLE_MEMORY)));
    let delays = [(); 10].map(|()| {
        simulation.rest();
        let failure = simulation.status().unwrap().failure.clone().unwrap();
        simulation.now = failure.retry_at;
        failure.at.duration_until(failure.retry_at).as_secs()
    });
    assert_eq!(delays, [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
}

#[test]
fn backups_missed_while_the_controller_was_down_happen_once() {
    for writes in 0..3 {
        let mut simulation = running();
        simulation.now += SignedDuration::from_hours(24 * 5);
        simulation.disturb(Disturbance::DieRecording(writes));
        simulation.rest();
        assert_eq!(simulation.operations_of(OperationType::Backup), 1);
        assert!(simulation.status().unwrap().last_backup.as_ref().unwrap().file.contains("-scheduled-"));
    }
}

#[test]
fn a_failed_update_goes_back_and_is_tried_again_only_when_asked() {
    for version in [LOSSY_VERSION, CRASHING_VERSION] {
        let mut simulation = running();
        let before = simulation.status().unwrap().version;
        simulation.disturb(Disturbance::Version(version));
        simulation.disturb(Disturbance::Rename("Renamed"));
        for tries in 1..3 {
            simulation.settle();
            assert_eq!(simulation.operations_of(OperationType::Update), tries);
            assert_eq!(simulation.status().unwrap().version, before);
            assert_eq!(simulation.status().unwrap().applied.as_ref().unwrap().display_name, "Renamed");
            assert_eq!(simulation.reason(ConditionType::Ready), Reason::Ready);
            assert_eq!(simulation.reason(ConditionType::Stalled), Reason::RolledBack);
            simulation.disturb(Disturbance::Operate(OperationType::Update, ""));
        }
    }
}

#[test]
fn hold_leaves_a_failed_update_in_place_until_it_is_rolled_back() {
    let mut simulation = running();
    let before = simulation.status().unwrap().version;
    simulation.disturb(Disturbance::OnUpdate { rehearse: false, hold: true });
    simulation.disturb(Disturbance::Version(LOSSY_VERSION));
    simulation.settle();
    assert_eq!(simulation.status().unwrap().version, LOSSY_VERSION.parse().ok());
    assert_eq!(simulation.reason(ConditionType::Stalled), Reason::DataLost);
    simulation.disturb(Disturbance::Operate(OperationType::Rollback, ""));
    simulation.settle();
    assert_eq!(simulation.status().unwrap().version, before);
}

#[test]
fn a_cancelled_update_does_not_begin_again() {
    let mut simulation = running();
    let before = simulation.world.container.clone();
    for disturbance in [Disturbance::Version("2026.9.6"), Disturbance::Run(2), Disturbance::Cancel] {
        simulation.disturb(disturbance);
    }
    simulation.settle();
    assert_eq!(simulation.reason(ConditionType::Stalled), Reason::Cancelled);
    assert_eq!(simulation.world.container, before);
}

#[test]
fn a_restore_can_be_undone_before_the_displaced_volume_is_an_archive() {
    let mut simulation = running();
    simulation.disturb(Disturbance::Operate(OperationType::Restore, "good"));
    while !simulation.operations[0].is_finished() {
        simulation.disturb(Disturbance::Run(1));
    }
    let displaced = simulation.operations[0].status.clone().unwrap().displaced.unwrap();
    simulation.disturb(Disturbance::Operate(OperationType::Restore, displaced.leak()));
    simulation.rest();
    assert_eq!(simulation.operations[1].phase(), Phase::Succeeded);
}
