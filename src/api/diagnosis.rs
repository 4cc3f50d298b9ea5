//! The checks behind `creel doctor`.

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, Server, wire::Reply};
use crate::{
    docker::registry::RegistryError,
    resources::{Agent, ConditionType, Truth, Version, observed::Image},
};

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    checks: Vec<Check>,
}

#[derive(Serialize, JsonSchema)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

/// What was found, as good news or bad.
type Finding = Result<String, String>;

pub async fn run(api: Api) -> Reply<Diagnosis> {
    let world = api.fleet.engine.world().map_err(|problem| problem.message);
    let engine = world.clone().map(|world| format!("reachable, with {} containers", world.containers.len()));
    let images = world.map_err(|_| "unknown while the engine is unreachable".to_owned()).map(|world| {
        match Image::supported_versions(&world.images).as_slice() {
            [] => "none yet; the first agent will pull or build one".to_owned(),
            versions => format!("OpenClaw {}", versions.iter().map(Version::to_string).collect::<Vec<_>>().join(", ")),
        }
    });
    let mut findings = vec![("engine", engine), ("images", images), ("registry", registry(&api).await)];
    findings.push(("disk", disk(&api)));
    findings.push(("offsite", super::offsite::check(&api.fleet).await));

    let errors = api.manifest_errors().iter().map(ToString::to_string).collect();
    let no_errors = if api.folder.is_some() { "every file reads" } else { "no folder is watched" };
    findings.extend(each_fault("manifests", errors, no_errors.into()));

    let agents = api.fleet.store.list::<Agent>();
    let stalled = agents.iter().filter_map(|agent| {
        let stalled = agent.condition(ConditionType::Stalled).filter(|stalled| stalled.status == Truth::True)?;
        Some(format!("{} is stalled: {}", agent.name_any(), stalled.message))
    });
    findings.extend(each_fault("agents", stalled.collect(), format!("{} declared, none stalled", agents.len())));

    let check =
        |(name, finding): (_, Finding)| Check { name, ok: finding.is_ok(), detail: finding.unwrap_or_else(|e| e) };
    Reply(Diagnosis { checks: findings.into_iter().map(check).collect() })
}

fn each_fault(name: &'static str, faults: Vec<String>, all_well: String) -> Vec<(&'static str, Finding)> {
    if faults.is_empty() { vec![(name, Ok(all_well))] } else { faults.into_iter().map(|it| (name, Err(it))).collect() }
}

async fn registry(server: &Server) -> Finding {
    match server.fleet.downloads.published().await.as_deref() {
        Ok([newest, ..]) => Ok(format!("reachable; its newest version is {newest}")),
        Ok([]) => Err("it publishes no supported version, so images will be built".into()),
        Err(RegistryError::NotConfigured) => Ok("none is configured, so images are built".into()),
        Err(error) => Err(error.to_string()),
    }
}

fn disk(server: &Server) -> Finding {
    let reserve = server.fleet.settings.reserve_mebibytes;
    match server.fleet.disk_usage().values().map(|usage| usage.free_bytes >> 20).min() {
        None => Ok("no volume has been measured yet".into()),
        Some(free) if free < reserve => Err(format!("{free} MiB free, below the reserve of {reserve} MiB")),
        Some(free) => Ok(format!("{free} MiB free")),
    }
}
