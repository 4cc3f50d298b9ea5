//! `creel update`, `creel rollback`, and the rehearsal of `creel drill --version`.

use std::time::Duration;

use anyhow::bail;
use kube::ResourceExt;
use reqwest::Method;
use serde_json::json;
use tokio::time::Instant;

use super::{
    client::Client,
    data::Subject,
    operation,
    output::{self, or_dash},
    target::{self, Target},
};
use crate::resources::{KindName, Operation, OperationSpec, OperationStatus, OperationType, Verification, Version};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Set the agent's version first [default: the one that it or its class declares]
    #[arg(long)]
    version: Option<Version>,
}

pub async fn update(Args { subject, version }: Args) -> anyhow::Result<()> {
    let (client, agent) = (Client::new()?, target::agent(&subject.agent)?);
    let request = client.resource(Method::POST, &agent, "/update").json(&json!({"version": version}));
    let status = outcome(&client, client.json(request).await?, subject.timeout.deadline()).await?;
    let (from, to) = (or_dash(status.from_version), or_dash(status.to_version));
    match (&status.problem, &status.rollback_cause) {
        (Some(problem), _) if status.rolled_back => bail!("{agent} is back on {from}, since {to} failed: {problem}"),
        (Some(problem), Some(cause)) => bail!("{agent} failed on {to}: {cause}; so did its rollback: {problem}"),
        (Some(problem), None) => bail!("the update of {agent} failed: {problem}"),
        (None, _) if status.to_version.is_none() => {
            output::line(format_args!("{agent} keeps the version that it runs"))?
        }
        (None, _) => {
            output::line(format_args!("{agent} updated from {from} to {to}"))?;
            print_verification(&status)?;
            output::line(format_args!("`creel rollback {}` returns to {}", agent.name, or_dash(status.file)))?;
        }
    }
    Ok(())
}

pub async fn rollback(subject: Subject) -> anyhow::Result<()> {
    let (agent, status) = subject.undergo(OperationType::Rollback, |_| ()).await?;
    let (version, file) = (or_dash(status.to_version), or_dash(status.file));
    output::line(format_args!("{agent} rolled back to {version}, with the data of {file}"))?;
    if let Some(displaced) = status.displaced {
        output::line(format_args!("The data that it had goes to {displaced}"))?;
    }
    Ok(())
}

pub async fn rehearse(subject: &Subject, file: Option<String>, version: Version) -> anyhow::Result<()> {
    let (client, agent) = (Client::new()?, target::agent(&subject.agent)?);
    let spec = OperationSpec { file, version: Some(version), ..OperationSpec::new(&agent.name, OperationType::Drill) };
    let drill = client.json(client.resources(Method::POST, "operations").json(&spec)).await?;
    let status = outcome(&client, drill, subject.timeout.deadline()).await?;
    print_verification(&status)?;
    if let Some(took) = status.rehearsed_ms.map(Duration::from_millis) {
        output::line(format_args!("The migration and the boot took {took:.1?}; an update is down for about as long"))?;
    }
    match status.problem {
        Some(problem) => bail!("an update of {agent} to {version} would fail: {problem}"),
        None => Ok(output::line(format_args!("{agent} can be updated to {version}"))?),
    }
}

async fn outcome(client: &Client, started: Operation, deadline: Instant) -> anyhow::Result<OperationStatus> {
    operation::until_ended(client, &Target { kind: KindName::Operation, name: started.name_any() }, deadline).await
}

fn print_verification(status: &OperationStatus) -> std::io::Result<()> {
    status.verification.iter().try_for_each(|verification| output::line(in_words(verification)))
}

pub fn in_words(verification: &Verification) -> String {
    let losses = verification.problem().map_or_else(|| "Nothing was lost".into(), |problem| problem.message);
    format!("{losses}; sessions compared: {}", verification.sessions)
}
