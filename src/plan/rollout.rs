//! A class's rollout: one agent, a soak, then batches. It only admits agents, and each then updates itself.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use crate::resources::{
    Agent, AgentClass, AgentStatus, ConditionType, Desired, Halt, RolloutPhase, RolloutStatus, RunState, Version,
};

struct Member<'a> {
    name: String,
    status: &'a AgentStatus,
    /// Running and not suspended, so it can be updated and can show that a version works.
    is_active: bool,
}

/// `agents` are all of the fleet's, by name. A class with no version has no status.
pub fn plan(class: &AgentClass, agents: &[Arc<Agent>], now: Timestamp) -> Option<RolloutStatus> {
    let (version, spec) = (class.spec.version?, class.spec.rollout.unwrap_or_default());
    let before = class.status.clone().filter(|status| status.version == Some(version)).unwrap_or_default();
    let members: Vec<_> = agents.iter().filter_map(|agent| Member::of(class, agent)).collect();
    let (done, behind): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.has_reached(version));
    let mut status = RolloutStatus {
        version: Some(version),
        updated: done.len() as u32,
        total: members.len() as u32,
        ..RolloutStatus::default()
    };
    // Only an update shows that the version can take old data over. A new agent proves nothing.
    let updated: Vec<_> = done.iter().filter_map(|member| Some((member, member.status.updated_at?))).collect();
    let standing = before.halt.filter(|halt| updated.iter().all(|(_, at)| *at < halt.at));
    status.halt = standing.or_else(|| members.iter().find_map(|member| member.halt(version, now)));

    let waiting: Vec<_> = behind.iter().filter(|member| member.is_active).map(|member| member.name.clone()).collect();
    let unready = updated.iter().find(|(member, _)| member.is_active && !member.status.is(ConditionType::Ready));
    let calm_since = updated.iter().map(|(member, at)| member.ready_since().map_or(*at, |since| since.max(*at))).max();
    let soak_until = calm_since.map(|since| since + spec.soak()).filter(|until| now < *until);
    status.admitted = before.admitted.into_iter().filter(|name| waiting.contains(name)).collect();
    (status.phase, status.message) = match (&status.halt, unready, soak_until) {
        _ if behind.is_empty() => (RolloutPhase::Complete, String::new()),
        (Some(Halt { agent, problem, .. }), ..) => {
            status.admitted.clear();
            (RolloutPhase::Halted, format!("{agent}: {problem}"))
        }
        _ if waiting.is_empty() => (RolloutPhase::Waiting, "The rest are stopped or suspended".into()),
        (_, Some((member, _)), _) if status.admitted.is_empty() => {
            (RolloutPhase::Soaking, format!("{} is not ready", member.name))
        }
        (.., Some(until)) if status.admitted.is_empty() => {
            status.soak_until = Some(until);
            (RolloutPhase::Soaking, format!("Until {until:.0}"))
        }
        _ => {
            if status.admitted.is_empty() {
                status.admitted = waiting.into_iter().take(if updated.is_empty() { 1 } else { spec.batch() }).collect();
            }
            (RolloutPhase::Updating, status.admitted.join(", "))
        }
    };
    Some(status)
}

impl<'a> Member<'a> {
    fn of(class: &AgentClass, agent: &'a Agent) -> Option<Self> {
        let follows = class.sets_version_of(agent) && agent.metadata.deletion_timestamp.is_none();
        let status = agent.status.as_ref().filter(|status| follows && status.applied.is_some())?;
        let desired = Desired::of(agent, Some(class)).ok()?;
        Some(Self { name: agent.name_any(), status, is_active: desired.state == RunState::Running && !desired.suspend })
    }

    fn has_reached(&self, version: Version) -> bool {
        // An update counts from its success, not from when the data began to move.
        let is_verified = self.status.previous.is_empty() || self.status.updated_at.is_some();
        self.status.version >= Some(version) && is_verified
    }

    fn halt(&self, version: Version, now: Timestamp) -> Option<Halt> {
        let rejected = self.status.rejected_version.as_ref();
        // One that will be retried, such as for a registry that was down, holds its place instead.
        let rejected = rejected.filter(|rejected| rejected.version == version && rejected.retry_at.is_none())?;
        Some(Halt { agent: self.name.clone(), problem: rejected.problem.clone(), at: now })
    }

    fn ready_since(&self) -> Option<Timestamp> {
        self.status.condition(ConditionType::Ready).filter(|_| self.is_active).map(|ready| ready.last_transition_time)
    }
}
