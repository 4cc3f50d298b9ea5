//! `creel restart`, and following an Operation to its end.

use kube::ResourceExt;
use reqwest::Method;
use tokio::time::Instant;

use super::{
    client::Client,
    output,
    progress::{Step, Timeout, until},
    target::{self, Target},
};
use crate::resources::{KindName, Operation, OperationSpec, OperationType, Phase, Stage};

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let agent = target::agent(&args.agent)?;
    let client = Client::new()?;
    let spec = OperationSpec::new(&agent.name, OperationType::Restart);
    let operation: Operation = client.json(client.resources(Method::POST, "operations").json(&spec)).await?;
    follow(&client, &Target { kind: KindName::Operation, name: operation.name_any() }, args.timeout.deadline()).await?;
    Ok(output::line(format_args!("{agent} restarted"))?)
}

pub async fn follow(client: &Client, operation: &Target, deadline: Instant) -> anyhow::Result<()> {
    until(operation, deadline, async || {
        let status = client.get::<Operation>(operation).await?.status.unwrap_or_default();
        Ok(match status.phase {
            Phase::Succeeded => Step::Done,
            Phase::Failed => Step::Failed(status.problem.map_or_else(|| "failed".into(), |problem| problem.message)),
            Phase::Pending | Phase::Running => Step::Waiting(in_words(status.stage).into()),
        })
    })
    .await
}

fn in_words(stage: Option<Stage>) -> &'static str {
    match stage {
        None => "Waiting for the controller",
        Some(Stage::Checking) => "Checking that it can be done",
        Some(Stage::BackingUp) => "Backing up",
        Some(Stage::Unpacking) => "Unpacking the archive",
        Some(Stage::Drilling) => "Trying the archive on a scratch volume",
        Some(Stage::Draining) => "Waiting for running turns to end",
        Some(Stage::Stopping) => "Stopping the agent",
        Some(Stage::Configuring) => "Writing its config",
        Some(Stage::Starting) => "Starting the gateway",
        Some(Stage::Undoing) => "Undoing the change",
    }
}
