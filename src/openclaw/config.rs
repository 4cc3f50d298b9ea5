//! openclaw.json has three authors: creel, the spec and the agent. This merges the first two into the third's file.

use serde_json::{Value, json};

use super::layout::{HOME, RULES, RULES_FILE, SECRETS, SHARED_SKILLS, TOKENS};
use crate::resources::{
    GATEWAY_PORT, Version,
    fields::{self, Object, Path},
};

/// `current` with the keys declared `before` replaced by those `declared` now, and with creel's own.
pub fn merge(current: &Object, before: &[Path], declared: &Object, version: Version) -> Object {
    let mut agents_and_declared = current.clone();
    fields::redeclare(&mut agents_and_declared, before, declared);
    let mut config = defaults(version);
    fields::overlay(&mut config, &agents_and_declared);
    fields::remove(&mut config, &["gateway", "controlUi", "dangerouslyDisableDeviceAuth"].map(String::from));
    fields::overlay(&mut config, &owned(version));
    let rules = ["hooks", "internal", "entries", "bootstrap-extra-files", "paths"];
    include(&mut config, &rules, &format!("{RULES}/{RULES_FILE}"));
    include(&mut config, &["skills", "load", "extraDirs"], SHARED_SKILLS);
    config
}

pub fn turn_channels_off(config: &mut Object) {
    let channels = config.get_mut("channels").and_then(Value::as_object_mut).into_iter().flatten();
    // These two are settings for all channels.
    for (_, channel) in channels.filter(|(name, _)| !matches!(name.as_str(), "defaults" | "modelByChannel")) {
        channel.as_object_mut().and_then(|channel| channel.insert("enabled".into(), false.into()));
    }
}

/// Set where nobody has chosen otherwise: nothing calls a model, or looks for updates, unasked.
fn defaults(version: Version) -> Object {
    let mut defaults = object(json!({
        "agents": {"defaults": {"heartbeat": {"every": "0m"}}},
        "plugins": {"entries": {"memory-core": {"config": {"dreaming": {"enabled": false}}}}},
        "update": {"checkOnStart": false},
    }));
    if version.is_at_least(2026, 9) {
        fields::overlay(&mut defaults, &object(json!({"skills": {"workshop": {"autonomous": {"mode": "off"}}}})));
    }
    defaults
}

fn owned(version: Version) -> Object {
    let mut owned = object(json!({
        "gateway": {
            "mode": "local",
            "bind": "lan",
            "port": GATEWAY_PORT,
            "auth": {"mode": "token", "token": {"source": "file", "provider": "creel", "id": "/gateway"}},
            // The gateway cannot know the host and port that it is published on.
            "controlUi": {"dangerouslyAllowHostHeaderOriginFallback": true},
        },
        "secrets": {"providers": {"creel": {"source": "file", "path": format!("{HOME}/{SECRETS}/{TOKENS}"), "mode": "json"}}},
        "hooks": {"internal": {"entries": {"bootstrap-extra-files": {"enabled": true}}}},
    }));
    // Older releases refuse to start with this key.
    if version.is_at_least(2026, 9) {
        fields::overlay(&mut owned, &object(json!({"gateway": {"nodes": {"pairing": {"autoApproveLocal": false}}}})));
    }
    owned
}

/// Adds an entry to a list that others may add to as well.
fn include(config: &mut Object, path: &[&str], entry: &str) {
    let mut list = fields::get(config, path).and_then(Value::as_array).cloned().unwrap_or_default();
    if !list.iter().any(|known| known == entry) {
        list.push(entry.into());
        let nested = path.iter().rev().fold(Value::Array(list), |value, key| json!({*key: value}));
        fields::overlay(config, &object(nested));
    }
}

fn object(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(current: Value, before: Value, declared: Value) -> Value {
        let before: Vec<_> = fields::leaves(&object(before)).into_iter().map(|(path, _)| path).collect();
        merge(&object(current), &before, &object(declared), Version::default_release()).into()
    }

    #[test]
    fn a_dropped_key_goes_and_its_neighbour_stays() {
        let config = merged(json!({"ui": {"a": 1, "b": 2}}), json!({"ui": {"a": 1}}), json!({}));
        assert_eq!(config["ui"], json!({"b": 2}));
    }

    #[test]
    fn a_dropped_key_returns_to_its_safe_default() {
        let heartbeat = json!({"agents": {"defaults": {"heartbeat": {"every": "5m"}}}});
        let declared = merged(json!({}), json!({}), heartbeat.clone());
        assert_eq!(declared["agents"]["defaults"]["heartbeat"]["every"], "5m");
        assert_eq!(merged(declared, heartbeat, json!({}))["agents"]["defaults"]["heartbeat"]["every"], "0m");
    }

    #[test]
    fn an_agent_cannot_keep_its_gateway_open() {
        let open = json!({"gateway": {"auth": {"mode": "none"}, "controlUi": {"dangerouslyDisableDeviceAuth": true}}});
        let gateway = &merged(open, json!({}), json!({}))["gateway"];
        assert_eq!(gateway["auth"]["mode"], "token");
        assert_eq!(gateway["controlUi"].get("dangerouslyDisableDeviceAuth"), None);
    }

    #[test]
    fn shared_lists_keep_other_entries_and_merging_again_changes_nothing() {
        let once = merged(json!({"skills": {"load": {"extraDirs": ["/mine"]}}}), json!({}), json!({}));
        assert_eq!(once["skills"]["load"]["extraDirs"], json!(["/mine", SHARED_SKILLS]));
        assert_eq!(merged(once.clone(), json!({}), json!({})), once);
    }
}
