use std::{sync::Arc, time::Duration};

use super::decide::{File, Resources, decide};
use crate::{
    manifest,
    resources::Manifest,
    store::{
        Manager,
        ownership::{merge, orphan},
    },
    with_resource,
};

const FLEET: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  one: sesame
---
apiVersion: creel.dev/v1alpha1
kind: Agent
metadata:
  name: argus
spec:
  ports: 3700-3709
  env:
    - {name: A, valueFrom: {secretKeyRef: {name: keys, key: one}}}
    - name: B
      value: two
  displayName: Argus
  state: Running
";
const CLASS: &str = "{apiVersion: creel.dev/v1alpha1, kind: AgentClass, metadata: {name: default}}";

fn agent(name: &str) -> String {
    format!("{{apiVersion: creel.dev/v1alpha1, kind: Agent, metadata: {{name: {name}}}}}")
}

/// The store once these files have applied.
fn stored(files: &[(&str, &str)]) -> Resources {
    let declared = files.iter().flat_map(|(name, text)| manifest::parse(name, text.as_bytes()).unwrap());
    let applied = declared.map(|declared| {
        let manager = Manager::File(declared.file.clone());
        (
            declared.key(),
            with_resource!(&declared.manifest, it => Manifest::from(merge(None, &**it, &manager).unwrap())),
        )
    });
    applied.collect()
}

/// The plan in words, for files that have been still for so many seconds. A file that is gone is an empty one.
fn plan(files: &[(&str, &str, u64)], stored: &Resources, prune: bool) -> Vec<String> {
    let file = |&(name, text, seconds): &(&str, &str, u64)| File {
        name: name.into(),
        content: Arc::new(manifest::parse(name, text.as_bytes())),
        still_for: Duration::from_secs(seconds),
    };
    let files: Vec<_> = files.iter().map(file).collect();
    let plan = decide(&files, stored, prune);
    (plan.apply.iter().map(|declared| format!("apply {}", declared.manifest.name())))
        .chain(plan.orphan.iter().map(|(_, name)| format!("orphan {name}")))
        .chain(plan.delete.iter().map(|(_, name)| format!("delete {name}")))
        .chain(plan.errors.iter().map(ToString::to_string))
        .chain(plan.again_in.map(|wait| format!("wait {}", wait.as_secs())))
        .collect()
}

#[test]
fn the_wait_grows_with_the_harm() {
    let store = stored(&[("a", FLEET)]);
    for (from, to, expected) in [
        ("Argus", "Renamed", "apply argus"),
        ("  name: argus\n", "  name: argus\n  labels: {a: b}\n", "apply argus"),
        ("3709", "3705", "wait 2"),
        ("sesame", "other", "wait 2"),
        ("Running\n", &format!("Running\n---\n{}", agent("new")), "wait 2"),
        ("  displayName: Argus\n", "", "wait 10"),
        ("    - name: B\n      value: two\n", "", "wait 10"),
        ("name: argus", "name: other", "wait 10"),
    ] {
        assert_eq!(plan(&[("a", &FLEET.replace(from, to), 0)], &store, true), [expected], "{to}");
    }
    assert_eq!(plan(&[("a", &FLEET.replace("3709", "3705"), 2)], &store, true), ["apply argus"]);
    assert_eq!(plan(&[("a", FLEET, 0)], &store, true), [""; 0]);
}

#[test]
fn a_file_cut_at_any_byte_changes_nothing_within_a_second() {
    for store in [stored(&[("a", FLEET)]), Resources::new()] {
        for end in 0..FLEET.len() {
            let steps = plan(&[("a", &FLEET[..end], 1)], &store, true);
            assert!(steps.iter().all(|step| step.starts_with("wait")), "{steps:?} for {}", &FLEET[..end]);
        }
    }
}

#[test]
fn a_bad_file_holds_back_only_itself_and_departures() {
    let store = stored(&[("a", FLEET), ("gone", &agent("old"))]);
    let steps = plan(&[("a", "kind: [", 99), ("b", &agent("new"), 2), ("gone", "", 99)], &store, true);
    assert!(matches!(&steps[..], [applied, error] if applied == "apply new" && error.starts_with("a:")), "{steps:?}");

    let operation =
        "{apiVersion: creel.dev/v1alpha1, kind: Operation, metadata: {name: o}, spec: {agent: a, type: edit}}";
    let steps = plan(&[("gone", operation, 99), ("a", FLEET, 99)], &store, true);
    assert!(matches!(&steps[..], [error] if error.contains("an Operation runs once")), "{steps:?}");
}

#[test]
fn the_owner_keeps_a_name_until_it_gives_it_up() {
    let (text, duplicate) = (&*agent("x"), "a:1: metadata.name: Agent x is already declared by b");
    let store = stored(&[("b", text)]);
    assert_eq!(plan(&[("a", text, 99), ("b", text, 99)], &store, true), [duplicate]);
    assert_eq!(plan(&[("a", text, 99), ("b", "[", 99)], &store, true)[0], duplicate);
    assert_eq!(plan(&[("a", text, 99), ("b", "", 9)], &store, true), ["wait 1"]);
    assert_eq!(plan(&[("a", text, 99), ("b", "", 10)], &store, true), ["apply x"]);
}

#[test]
fn agents_wait_a_moment_for_a_class_that_was_saved_with_them() {
    let (text, store) = (&*agent("x"), Resources::new());
    assert_eq!(plan(&[("a", text, 2), ("z", CLASS, 1)], &store, false), ["wait 1"]);
    assert_eq!(plan(&[("a", text, 3), ("z", CLASS, 2)], &store, false), ["apply default", "apply x"]);
    assert_eq!(plan(&[("a", text, 4), ("z", CLASS, 0)], &store, false), ["apply x", "wait 2"]);
}

#[test]
fn what_leaves_is_orphaned_and_pruned_only_once_nothing_uses_it() {
    let mut store = stored(&[("a", FLEET), ("c", CLASS)]);
    assert_eq!(plan(&[("a", "", 9), ("c", CLASS, 99)], &store, true), ["wait 1"]);
    assert_eq!(plan(&[("a", "", 10), ("c", CLASS, 1)], &store, true), ["wait 1"]);
    assert_eq!(plan(&[("a", "", 10), ("c", CLASS, 99)], &store, true), ["orphan argus", "orphan keys"]);

    store.values_mut().for_each(|manifest| with_resource!(manifest, it => orphan(&mut **it)));
    assert_eq!(plan(&[], &store, false), [""; 0]);
    assert_eq!(plan(&[("a", FLEET, 0), ("c", CLASS, 0)], &store, true), ["apply keys", "apply default", "apply argus"]);
    assert_eq!(plan(&[], &store, true), ["delete argus"]);
    store.retain(|(_, name), _| name != "argus");
    assert_eq!(plan(&[], &store, true), ["delete default", "delete keys"]);
}
