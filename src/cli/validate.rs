//! `creel validate`

use std::process::ExitCode;

use super::{
    input::{Files, Input},
    output::{self, Format},
    target::Target,
};
use crate::resources::Manifest;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Print the resources as read, without the values of Secrets
    #[arg(short, long)]
    output: Option<Format>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Input { declared, all_good } = Input::read(&args.files.paths)?;
    let mut items = Vec::new();
    for mut manifest in declared.into_iter().map(|declared| declared.manifest) {
        if args.output.is_none() {
            output::line(format_args!("{} is valid", Target::from(&manifest)))?;
        }
        if let Manifest::Secret(secret) = &mut manifest {
            secret.data.iter_mut().flatten().for_each(|(_, value)| value.0.clear());
        }
        items.push(serde_json::to_value(manifest)?);
    }
    if let Some(format) = args.output.filter(|_| all_good) {
        format.print_list(&items)?;
    }
    Ok(output::exit_code(all_good))
}
