//! All that users, agents and the engine may do while the planner works.

use std::sync::Arc;

use jiff::SignedDuration;
use kube::ResourceExt;
use proptest::{prelude::*, sample::select};
use serde_json::json;
use strum::VariantArray;

use super::simulation::{
    BAD_ARCHIVE, CRASHING_VERSION, HOST_PROCESS_PORT, LOSSY_VERSION, OTHER_CONTAINER_PORT, REJECTED_KEY, Simulation,
    TOO_LITTLE_MEMORY, UNBOOTABLE_ARCHIVE,
};
use crate::resources::{
    Limits, Memory, OnFailure, Operation, OperationSpec, OperationType, PortRange, RunState, UpdateSpec,
    annotations::CANCEL,
    observed::{ContainerState::*, Gateway, GatewayFault},
};

#[derive(Clone, Debug)]
pub enum Disturbance {
    /// The controller makes this many passes, and what is under way moves on after each.
    Run(usize),
    /// The controller plans and dies after this many writes.
    DieRecording(usize),
    Wait(i64),
    Rename(&'static str),
    Ports(Option<u16>),
    Memory(Option<Memory>),
    Config(&'static str),
    UseSecret(bool),
    Secret(Option<&'static str>),
    State(RunState),
    Suspend(bool),
    /// With the archive to read, if it needs one.
    Operate(OperationType, &'static str),
    Cancel,
    Version(&'static str),
    OnUpdate {
        rehearse: bool,
        hold: bool,
    },
    DiskFull(bool),
    Delete,
    EngineUp(bool),
    RemoveContainer,
    StopContainer,
    PauseContainer,
    Crash,
    Hang,
    Prune,
    RemoveVolume,
}

pub fn any_disturbance() -> impl Strategy<Value = Disturbance> {
    use Disturbance as D;
    let breakage = vec![D::RemoveContainer, D::StopContainer, D::PauseContainer, D::Crash, D::Hang, D::Prune];
    prop_oneof![
        120 => (1..12usize).prop_map(D::Run),
        20 => (0..4usize).prop_map(D::DieRecording),
        10 => (1..400i64).prop_map(D::Wait),
        6 => select(vec!["A", "B"]).prop_map(D::Rename),
        10 => select(vec![None, Some(3800), Some(3900), Some(HOST_PROCESS_PORT), Some(OTHER_CONTAINER_PORT)]).prop_map(D::Ports),
        10 => select(vec![None, Some(Memory(1 << 30)), Some(TOO_LITTLE_MEMORY)]).prop_map(D::Memory),
        8 => select(vec!["ui", "tools", REJECTED_KEY]).prop_map(D::Config),
        4 => any::<bool>().prop_map(D::UseSecret),
        6 => select(vec![None, Some("one"), Some("two")]).prop_map(D::Secret),
        8 => select(vec![RunState::Running, RunState::Running, RunState::Stopped]).prop_map(D::State),
        3 => any::<bool>().prop_map(D::Suspend),
        30 => (select(OperationType::VARIANTS), select(vec!["good", "good", BAD_ARCHIVE, UNBOOTABLE_ARCHIVE]))
            .prop_map(|(type_, file)| D::Operate(type_, file)),
        3 => Just(D::Cancel),
        20 => select(vec!["2026.9.3", "2026.9.6", LOSSY_VERSION, CRASHING_VERSION, "2026.11.1"]).prop_map(D::Version),
        4 => (any::<bool>(), any::<bool>()).prop_map(|(rehearse, hold)| D::OnUpdate { rehearse, hold }),
        3 => prop::bool::weighted(0.3).prop_map(D::DiskFull),
        8 => prop::bool::weighted(0.7).prop_map(D::EngineUp),
        30 => select(breakage),
        1 => select(vec![D::Delete, D::RemoveVolume]),
    ]
}

impl Simulation {
    pub fn disturb(&mut self, disturbance: Disturbance) {
        match disturbance {
            Disturbance::Run(passes) => (0..passes).for_each(|_| {
                self.pass(None);
                self.progress();
            }),
            Disturbance::DieRecording(writes) => drop(self.pass(Some(writes))),
            Disturbance::Wait(seconds) => self.now += SignedDuration::from_secs(seconds),
            Disturbance::Rename(name) => self.edit(|spec| spec.display_name = Some(name.into())),
            Disturbance::Ports(port) => self.edit(|spec| spec.ports = port.map(PortRange::single)),
            Disturbance::Memory(memory) => {
                self.edit(|spec| spec.resources = Some(Limits { memory, ..Limits::default() }))
            }
            Disturbance::Config(key) => self.edit(|spec| spec.config = json!({key: 1}).as_object().cloned()),
            Disturbance::UseSecret(used) => self.edit(|spec| {
                let variable = json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "one"}}}]);
                spec.env = used.then(|| serde_json::from_value(variable).unwrap());
            }),
            Disturbance::Secret(value) => self.secret = value.map(String::from),
            Disturbance::State(state) => self.edit(|spec| spec.state = Some(state)),
            Disturbance::Suspend(suspend) => self.edit(|spec| spec.suspend = Some(suspend)),
            Disturbance::Operate(type_, file) if self.agent.is_some() => {
                self.now += SignedDuration::from_millis(1);
                let name = format!("asked-at-{}", self.now.as_millisecond());
                let spec = OperationSpec { file: Some(file.into()), ..OperationSpec::new("argus", type_) };
                self.operations.push(Arc::new(Operation::new(&name, spec)));
            }
            Disturbance::Cancel => self.operations.iter_mut().map(Arc::make_mut).for_each(|operation| {
                operation.annotations_mut().insert(CANCEL.into(), "true".into());
            }),
            Disturbance::Version(version) => self.edit(|spec| spec.version = version.parse().ok()),
            Disturbance::OnUpdate { rehearse, hold } => self.edit(|spec| {
                let on_failure = hold.then_some(OnFailure::Hold);
                spec.update = Some(UpdateSpec { rehearse: Some(rehearse), on_failure, window: None });
            }),
            Disturbance::DiskFull(full) => self.disk_is_full = full,
            Disturbance::Delete => self.delete(),
            Disturbance::EngineUp(up) => self.engine_is_up = up,
            Disturbance::RemoveContainer => self.remove_container(),
            Disturbance::StopContainer => drop(self.shift(&[Running, Paused, Restarting], Exited)),
            Disturbance::PauseContainer => drop(self.shift(&[Running], Paused)),
            Disturbance::Crash => self.crash(1),
            Disturbance::Hang if self.world.gateway == Gateway::Ready => {
                self.world.gateway = Gateway::Failed(GatewayFault::Silent);
            }
            Disturbance::Prune if !self.world.container.as_ref().is_some_and(|container| container.is_active()) => {
                self.remove_container();
                self.world.has_network = false;
                self.world.images.clear();
            }
            Disturbance::RemoveVolume if self.agent.iter().flat_map(|a| &a.status).any(|s| s.applied.is_some()) => {
                self.remove_container();
                self.world.volumes.clear();
                self.lived_in.clear();
            }
            Disturbance::Operate(..) | Disturbance::Hang | Disturbance::Prune | Disturbance::RemoveVolume => {}
        }
    }
}
