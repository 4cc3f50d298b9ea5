//! `creel restart`

use super::{client::Client, operation, output, progress::Timeout, target};
use crate::resources::{OperationSpec, OperationType};

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let agent = target::agent(&args.agent)?;
    let spec = OperationSpec::new(&agent.name, OperationType::Restart);
    operation::perform(&Client::new()?, &spec, args.timeout.deadline()).await?;
    Ok(output::line(format_args!("{agent} restarted"))?)
}
