//! Declaring a fleet's resources, reading them and waiting on them.

use serde_json::{Value, json};

use super::{Fleet, eventually};

/// An Agent as JSON, which is also YAML.
pub fn agent_manifest(name: &str, spec: Value) -> String {
    format!(
        "{:#}\n",
        json!({"apiVersion": "creel.dev/v1alpha1", "kind": "Agent", "metadata": {"name": name}, "spec": spec})
    )
}

pub fn condition<'a>(resource: &'a Value, kind: &str) -> Option<&'a Value> {
    resource["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
}

impl Fleet {
    /// Writes the agent to `NAME.yaml` in the watched folder.
    pub fn declare(&self, name: &str, spec: Value) {
        self.write_manifest(&format!("{name}.yaml"), agent_manifest(name, spec));
    }

    /// Declares the agent, and waits until the controller has read the edit, which must change the spec.
    #[track_caller]
    pub fn redeclare(&self, name: &str, spec: Value) -> Value {
        let generation = self.agent(name)["metadata"]["generation"].clone();
        self.declare(name, spec);
        self.wait_until(name, "to have a new generation", |agent| agent["metadata"]["generation"] != generation)
    }

    /// `None` if there is none. `plural` is as in the path: `agents`, `operations`.
    #[track_caller]
    pub fn resource(&self, plural: &str, name: &str) -> Option<Value> {
        let response = self.get(&format!("/apis/creel.dev/v1alpha1/{plural}/{name}"));
        (response.status != 404).then(|| response.expect(200))
    }

    #[track_caller]
    pub fn agent(&self, name: &str) -> Value {
        self.resource("agents", name).unwrap_or_else(|| panic!("there is no agent {name}"))
    }

    /// Waits for the agent to exist and pass `check`, and returns it.
    #[track_caller]
    pub fn wait_until(&self, name: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("agent {name} {what}"), || match self.resource("agents", name) {
            Some(agent) if check(&agent) => Ok(agent),
            other => Err(format!("{:#}", other.unwrap_or_default())),
        })
    }

    /// Waits for a condition, in a status that speaks of the current spec, and returns the agent.
    #[track_caller]
    pub fn wait_for(&self, name: &str, kind: &str, status: &str, reason: Option<&str>) -> Value {
        self.wait_until(name, &format!("to have {kind}={status} (reason {reason:?})"), |agent| {
            agent["status"]["observedGeneration"] == agent["metadata"]["generation"]
                && condition(agent, kind).is_some_and(|found| {
                    found["status"] == status && reason.is_none_or(|reason| found["reason"] == reason)
                })
        })
    }

    #[track_caller]
    pub fn wait_ready(&self, name: &str) -> Value {
        self.wait_for(name, "Ready", "True", None)
    }
}
