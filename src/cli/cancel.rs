//! `creel cancel`

use anyhow::{Context, bail};
use kube::ResourceExt;
use reqwest::Method;

use super::{
    client::Client,
    operation, output,
    progress::Timeout,
    target::{self, Target},
};
use crate::resources::{Agent, KindName, Operation, Reason};

#[derive(clap::Args)]
pub struct Args {
    /// An agent, for whichever operation it is having, or operation/NAME
    #[arg(value_name = "AGENT|operation/NAME")]
    subject: String,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (subject, client) = (target::agent_by_default(&args.subject)?, Client::new()?);
    let target = match subject.kind {
        KindName::Operation => subject,
        KindName::Agent => running_on(&client, &subject).await?,
        _ => bail!("{subject} is neither an agent nor an operation"),
    };
    client.json::<Operation>(client.resource(Method::POST, &target, "/cancel")).await?;
    match operation::until_ended(&client, &target, args.timeout.deadline()).await?.problem {
        Some(problem) if problem.reason == Reason::Cancelled => Ok(output::line(format_args!("{target} cancelled"))?),
        Some(problem) => bail!("it was too late to cancel {target}, which has failed: {problem}"),
        None => bail!("it was too late to cancel {target}, which has succeeded"),
    }
}

async fn running_on(client: &Client, agent: &Target) -> anyhow::Result<Target> {
    client.get::<Agent>(agent).await?;
    let operations = client.list::<Operation>(KindName::Operation).await?;
    let open = operations.iter().filter(|operation| operation.spec.agent == agent.name && !operation.is_finished());
    // One that has claimed the agent comes before a scheduled one that waits for it.
    let running = open.max_by_key(|operation| operation.status.as_ref().and_then(|status| status.number));
    let name = running.with_context(|| format!("{agent} has no running operation"))?.name_any();
    Ok(Target { kind: KindName::Operation, name })
}
