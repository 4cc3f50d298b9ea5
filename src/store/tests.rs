use futures::StreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::{
    manifest,
    resources::{API_VERSION, Agent, AgentStatus, Manifest, Operation, OperationStatus, Phase, Secret},
};

fn open() -> (Store, TempDir) {
    let dir = TempDir::new().unwrap();
    (Store::open(&dir.path().join("state")).unwrap(), dir)
}

fn read(document: Value) -> Manifest {
    manifest::parse("test", document.to_string().as_bytes()).unwrap().remove(0).manifest
}

fn resource(kind: &str, name: &str, spec: Value) -> Manifest {
    read(json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

fn agent(spec: Value) -> Manifest {
    resource("Agent", "a", spec)
}

fn file() -> Manager {
    Manager::File("a.yaml".into())
}

impl Store {
    async fn try_put(&self, manifest: Manifest, manager: Manager) -> Result<Outcome, String> {
        self.apply(manifest, manager, false).await.map(|applied| applied.outcome).map_err(|error| error.to_string())
    }

    async fn put(&self, manifest: Manifest, manager: Manager) -> Outcome {
        self.try_put(manifest, manager).await.unwrap()
    }

    async fn rename(&self, name: &str) -> Result<Arc<Agent>, StoreError> {
        self.edit_agent("a", |agent| {
            agent.spec.display_name = Some(name.into());
            Ok(())
        })
        .await
    }

    fn spec(&self) -> Value {
        serde_json::to_value(&self.get::<Agent>("a").unwrap().spec).unwrap()
    }
}

#[tokio::test]
async fn a_resource_survives_reopening_and_an_unchanged_apply_writes_nothing() {
    let (store, dir) = open();
    let manifest = agent(json!({"ports": 3700, "config": {"a": {}, "b": 0.1}, "resources": {}}));
    assert_eq!(store.put(manifest.clone(), file()).await, Outcome::Created);
    let written = store.get::<Agent>("a");
    assert!(Store::open(&dir.path().join("state")).is_err());
    drop(store);

    let store = Store::open(&dir.path().join("state")).unwrap();
    for manager in [file(), Manager::Apply] {
        assert_eq!(store.put(manifest.clone(), manager).await, Outcome::Unchanged);
    }
    assert_eq!(store.apply(agent(json!({})), file(), true).await.unwrap().outcome, Outcome::Configured);
    assert_eq!(store.get::<Agent>("a"), written);
}

#[tokio::test]
async fn only_a_new_spec_starts_a_generation_and_watchers_see_every_write() {
    let (store, _dir) = open();
    let watch = store.watch::<Agent>();
    store.put(agent(json!({})), file()).await;
    let status = Some(AgentStatus { restarts: 1, ..AgentStatus::default() });
    store.write("a", |agent: Option<&Agent>| Ok(Agent { status, ..agent.unwrap().clone() })).await.unwrap();
    store.put(agent(json!({"ports": 1})), file()).await;
    let seen = watch.take(4).map(|change| match change {
        Change::Applied(agent) => (agent.metadata.generation, agent.status.is_some()),
        _ => (None, false),
    });
    assert_eq!(seen.collect::<Vec<_>>().await, [(None, false), (Some(1), false), (Some(1), true), (Some(2), true)]);
}

#[tokio::test]
async fn a_file_owns_the_fields_that_it_names_and_no_others() {
    let (store, _dir) = open();
    store.put(agent(json!({"ports": 1, "config": {"x": {"theirs": 1}}})), Manager::Apply).await;
    store.put(agent(json!({"ports": 2, "config": {"x": {"mine": 1}}})), file()).await;
    store.rename("Renamed").await.unwrap();
    assert_eq!(
        store.spec(),
        json!({"ports": "2", "displayName": "Renamed", "config": {"x": {"mine": 1, "theirs": 1}}})
    );

    for spec in [json!({"ports": 3}), json!({"config": {"x": 1}})] {
        assert!(store.try_put(agent(spec), Manager::Apply).await.unwrap_err().contains("is set by a.yaml"));
    }
    store.put(agent(json!({})), Manager::Apply).await;
    assert_eq!(store.spec(), json!({"ports": "2", "displayName": "Renamed", "config": {"x": {"mine": 1}}}));

    store.put(agent(json!({"displayName": "Mine"})), file()).await;
    assert_eq!(store.spec(), json!({"displayName": "Mine"}));
    assert!(matches!(store.rename("Again").await, Err(StoreError::Conflict(why)) if why.contains("a.yaml")));
    assert!(matches!(store.delete_undeclared::<Agent>("a", |_| Ok(())).await, Err(StoreError::Conflict(_))));
    let second = store.try_put(agent(json!({})), Manager::File("b.yaml".into())).await;
    assert_eq!(second.unwrap_err(), "Agent a is already declared by a.yaml");
}

#[tokio::test]
async fn ports_and_ids_are_unique_even_in_a_race() {
    let (store, _dir) = open();
    let put = |name, spec| store.try_put(resource("Agent", name, spec), Manager::Apply);
    let (a, b) = tokio::join!(put("a", json!({"ports": "3700-3709"})), put("b", json!({"ports": 3705})));
    assert_eq!((a, b), (Ok(Outcome::Created), Err("spec.ports: Port 3705 is already in use (held by a)".into())));
    assert_eq!(put("b", json!({"id": "a"})).await.unwrap_err(), "spec.id: a is already the id of a");
    assert_eq!(put("a", json!({"id": "c"})).await.unwrap_err(), "spec.id: cannot change from a");
}

#[tokio::test]
async fn an_agent_that_is_being_deleted_takes_no_apply() {
    let (store, _dir) = open();
    store.put(agent(json!({})), Manager::Apply).await;
    store.delete_undeclared::<Agent>("a", |_| Ok(())).await.unwrap();
    assert_eq!(store.try_put(agent(json!({})), file()).await.unwrap_err(), "Agent a is being deleted");
    let release = |agent: &mut Agent| {
        agent.metadata.finalizers = None;
        Ok(())
    };
    store.update("a", release).await.unwrap();
    assert_eq!(store.put(agent(json!({})), file()).await, Outcome::Created);
}

#[tokio::test]
async fn an_operation_keeps_its_spec_and_stays_until_it_has_finished() {
    let (store, _dir) = open();
    let put = |type_| store.try_put(resource("Operation", "o", json!({"agent": "a", "type": type_})), Manager::Apply);
    put("restart").await.unwrap();
    assert!(put("edit").await.unwrap_err().contains("cannot change"));
    assert!(store.delete_undeclared::<Operation>("o", |_| Ok(())).await.is_err());

    let status = Some(OperationStatus { phase: Phase::Succeeded, ..OperationStatus::default() });
    store.write("o", |it: Option<&Operation>| Ok(Operation { status, ..it.unwrap().clone() })).await.unwrap();
    assert_eq!(put("restart").await, Ok(Outcome::Unchanged));
    store.delete_undeclared::<Operation>("o", |_| Ok(())).await.unwrap();
    assert!(store.get::<Operation>("o").is_none());
}

#[tokio::test]
async fn an_empty_value_keeps_what_a_secret_holds() {
    let (store, _dir) = open();
    let put = |data| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data});
        store.try_put(read(secret), Manager::Apply)
    };
    put(json!({"a": "one", "b": "two"})).await.unwrap();
    assert_eq!(put(json!({"a": "", "b": ""})).await, Ok(Outcome::Unchanged));
    assert!(put(json!({"c": ""})).await.unwrap_err().starts_with("data.c: is empty"));
    put(json!({"a": ""})).await.unwrap();
    assert_eq!(json!(store.get::<Secret>("s").unwrap().data), json!({"a": "b25l"}));
}
