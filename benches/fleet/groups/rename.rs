//! A new display name, by each of the three ways in.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::idle_agent;
use crate::{
    bench::Bench,
    report::Row,
    rig::{Agent, Creel, Server, Times, process::free_port, timing::until, unique},
};

pub fn rows(bench: &Bench) -> Vec<Row> {
    let (api, peer) = bench.on_both(by_api);
    let file = bench.on_creel(|creel| by_manifest(bench, creel, Creel::save));
    let cli = bench.on_creel(|creel| by_manifest(bench, creel, Creel::apply));
    vec![
        Row::seconds("rename, down", api.map(|it| it.down)).beside("peer", peer.map(|it| it.down)),
        Row::seconds("rename, total", api.map(|it| it.total)).beside("peer", peer.map(|it| it.total)),
        Row::seconds("rename by saving YAML, down", file.map(|it| it.down)),
        Row::seconds("rename by saving YAML, total", file.map(|it| it.total)),
        Row::seconds("rename by `creel apply`, down", cli.map(|it| it.down)),
        Row::seconds("rename by `creel apply`, total", cli.map(|it| it.total)),
    ]
}

fn by_api(bench: &Bench, server: &Server) -> Result<Times> {
    let agent = idle_agent(bench, server, 0)?;
    renames(bench, |name| {
        let (times, _) = agent.job("PATCH", "", Some(json!({"displayName": name})), "edit")?;
        ensure!(agent.listing()?["displayName"] == name, "the edit is done, but the list has the old name");
        Ok(times)
    })
}

fn by_manifest(bench: &Bench, creel: &Creel, declare: fn(&Creel, &str, Value) -> Result<()>) -> Result<Times> {
    let port = free_port()?;
    declare(creel, "renamed", json!({"ports": port}))?;
    let agent = Agent::once_ready(creel, "renamed", port)?;
    renames(bench, |name| {
        let (times, ()) = agent.time(|| {
            declare(creel, &agent.name, json!({"ports": port, "displayName": name}))?;
            until("the new name", Duration::from_secs(60), || {
                Ok((agent.listing()?["displayName"] == name).then_some(()))
            })
        })?;
        Ok(times)
    })
}

fn renames(bench: &Bench, rename: impl Fn(&str) -> Result<Times>) -> Result<Times> {
    let [down, total] = bench.medians(|| {
        bench.idle();
        rename(&unique("Name ")).map(|times| [times.down, times.total])
    })?;
    Ok(Times { down, total })
}
