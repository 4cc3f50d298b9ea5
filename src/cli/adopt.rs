//! `creel adopt`

use std::process::ExitCode;

use anyhow::ensure;
use kube::ResourceExt;
use reqwest::Method;
use tokio::time::Instant;

use super::{
    client::Client,
    output::{self, or_dash},
    progress::{LongTimeout, Step, until},
    target::Target,
};
use crate::{
    api::adoptable::{Adoptable, AdoptableList},
    resources::{Agent, ConditionType, KindName, Truth},
};

#[derive(clap::Args)]
pub struct Args {
    /// The ids of Rev4a's agents [default: all]
    agents: Vec<String>,
    /// Print their manifests, which adopt them once applied
    #[arg(long, conflicts_with = "apply")]
    print: bool,
    /// Adopt them, one at a time, and stop at the first that fails
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    timeout: LongTimeout,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = Client::new()?;
    let found = find(&client, &args.agents).await?;
    if found.is_empty() {
        output::note("No agents of Rev4a's found.");
    } else if !args.print && !args.apply {
        show(&found)?;
    }
    for Adoptable { id, manifest, notes, refusal, .. } in &found {
        refusal.iter().for_each(output::error);
        notes.iter().for_each(|note| output::note(format_args!("{id}: {note}")));
        match manifest {
            Some(manifest) if args.print => output::line(format_args!("---\n{}", output::yaml(manifest)?))?,
            Some(manifest) if args.apply => {
                adopt(&client, &serde_json::from_value(manifest.clone())?, args.timeout.deadline()).await?;
            }
            _ => {}
        }
    }
    if !args.print && !args.apply && found.iter().any(|it| it.manifest.is_some()) {
        output::note("Nothing has changed. With --apply, each agent is stopped, backed up and started on a copy.");
    }
    Ok(output::exit_code(found.iter().all(|it| it.refusal.is_none())))
}

async fn find(client: &Client, ids: &[String]) -> anyhow::Result<Vec<Adoptable>> {
    let mut found = Vec::new();
    for id in ids.iter().map(Some).chain(ids.is_empty().then_some(None)) {
        let request = client.resources(Method::GET, "adoptable").query(&[("agent", id)]);
        found.extend(client.json::<AdoptableList>(request).await?.items);
    }
    Ok(found)
}

fn show(found: &[Adoptable]) -> anyhow::Result<()> {
    let mut rows = vec![["ID", "NAME", "VERSION", "STATE", "PORTS", "ADDRESS", "MODEL"].map(String::from)];
    for Adoptable { id, manifest, model, .. } in found {
        let Some(manifest) = manifest else { continue };
        let Agent { spec, .. } = serde_json::from_value(manifest.clone())?;
        let (name, version, state) =
            (or_dash(spec.display_name), or_dash(spec.version), spec.state.unwrap_or_default());
        let (ports, address) = (or_dash(spec.ports), or_dash(spec.address));
        rows.push([id.clone(), name, version, state.to_string(), ports, address, or_dash(model.as_ref())]);
    }
    Ok(output::line(output::table(rows))?)
}

async fn adopt(client: &Client, agent: &Agent, deadline: Instant) -> anyhow::Result<()> {
    let target = Target::new(KindName::Agent, &agent.name_any())?;
    let is_new = client.find::<Agent>(&target).await?.is_none();
    ensure!(is_new, "{target} is already declared; see `creel describe {target}`, and delete it to try again");
    client.apply(&target, agent, false).await?;
    until(&target, deadline, async || Ok(judge(&client.get(&target).await?))).await?;
    Ok(output::line(format_args!("{target} adopted"))?)
}

fn judge(agent: &Agent) -> Step {
    let why = |type_| agent.condition(type_).filter(|it| it.status == Truth::True).map(|it| it.message.clone());
    match why(ConditionType::Stalled) {
        _ if agent.status.as_ref().is_some_and(|status| status.applied.is_some()) => Step::Done,
        Some(why) => Step::Failed(why),
        None => Step::Waiting(why(ConditionType::Reconciling).unwrap_or_else(|| "Waiting for the controller".into())),
    }
}
