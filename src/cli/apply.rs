//! `creel apply`

use std::process::ExitCode;

use super::{
    client::Client,
    input::{Files, Input},
    operation, output,
    progress::Timeout,
    target::Target,
};
use crate::{resources::KindName, store::Outcome};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Have the server check the manifests, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Input { declared, mut all_good } = Input::read(&args.files.paths)?.in_order_of_need();
    let client = Client::new()?;
    for declared in &declared {
        let target = Target::from(&declared.manifest);
        match client.apply(&target, &declared.manifest, args.dry_run).await {
            Ok(applied) if args.dry_run => output::line(format_args!("{target} {} (dry run)", applied.outcome))?,
            Ok(applied) => {
                output::line(format_args!("{target} {}", applied.outcome))?;
                if target.kind == KindName::Operation && applied.outcome == Outcome::Created {
                    operation::follow(&client, &target, args.timeout.deadline()).await?;
                    output::line(format_args!("{target} succeeded"))?;
                }
            }
            Err(error) => {
                Input::report(declared, error)?;
                all_good = false;
            }
        }
    }
    Ok(output::exit_code(all_good))
}
