//! Starting an Operation, and following one to its end.

use kube::ResourceExt;
use reqwest::Method;
use tokio::time::Instant;

use super::{
    client::Client,
    progress::{Step, until},
    target::Target,
};
use crate::resources::{KindName, Operation, OperationSpec, OperationStatus, Phase, Stage};

/// Returns the status with which it has succeeded.
pub async fn perform(client: &Client, spec: &OperationSpec, deadline: Instant) -> anyhow::Result<OperationStatus> {
    let operation: Operation = client.json(client.resources(Method::POST, "operations").json(spec)).await?;
    follow(client, &Target { kind: KindName::Operation, name: operation.name_any() }, deadline).await
}

/// Fails if the operation does.
pub async fn follow(client: &Client, operation: &Target, deadline: Instant) -> anyhow::Result<OperationStatus> {
    let status = until_ended(client, operation, deadline).await?;
    match (status.phase, &status.problem) {
        (Phase::Succeeded, _) => Ok(status),
        (_, Some(problem)) => anyhow::bail!("{operation}: {problem}"),
        (_, None) => anyhow::bail!("{operation}: failed"),
    }
}

pub async fn until_ended(client: &Client, operation: &Target, deadline: Instant) -> anyhow::Result<OperationStatus> {
    let mut status = OperationStatus::default();
    let wait = until(operation, deadline, async || {
        status = client.get::<Operation>(operation).await?.status.unwrap_or_default();
        let step = in_words(status.stage).into();
        // The last figure stays in the status through later stages, which it does not describe.
        let is_measured =
            matches!(status.stage, Some(Stage::Copying | Stage::BackingUp | Stage::Unpacking | Stage::Drilling));
        Ok(match (status.phase, status.progress.filter(|_| is_measured)) {
            (Phase::Succeeded | Phase::Failed, _) => Step::Done,
            (_, Some(progress)) => Step::Measured { step, percent: progress.percent() },
            (_, None) => Step::Waiting(step),
        })
    });
    wait.await?;
    Ok(status)
}

fn in_words(stage: Option<Stage>) -> &'static str {
    match stage {
        None => "Waiting for the controller",
        Some(Stage::Checking) => "Checking that it can be done",
        Some(Stage::BackingUp) => "Backing up",
        Some(Stage::Unpacking) => "Unpacking the archive",
        Some(Stage::Copying) => "Taking a copy to rehearse on",
        Some(Stage::Migrating) => "Migrating the data",
        Some(Stage::Verifying) => "Reading the sessions back",
        Some(Stage::RollingBack) => "Going back",
        Some(Stage::Drilling) => "Trying the archive on a scratch volume",
        Some(Stage::Draining) => "Waiting for running turns to end",
        Some(Stage::Stopping) => "Stopping the agent",
        Some(Stage::Configuring) => "Writing its config",
        Some(Stage::Starting) => "Starting the gateway",
        Some(Stage::Undoing) => "Undoing the change",
    }
}
