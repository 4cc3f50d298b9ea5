//! Times creel beside its references, and prints each figure with its target. Run it with `make bench`.

mod bench;
mod groups;
mod report;
mod rig;

use anyhow::{Result, ensure};
use clap::Parser;

use self::{
    bench::{Bench, Settings},
    groups::Group,
};

#[derive(Parser)]
struct Args {
    /// The groups of rows to measure [default: all but `large`]
    groups: Vec<Group>,
    #[command(flatten)]
    settings: Settings,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let bench = Bench::new(args.settings)?;
    let groups = if args.groups.is_empty() { Group::usual() } else { args.groups };
    let mut rows = Vec::new();
    for group in groups {
        eprintln!("==> Measuring {group}");
        rows.extend(group.measure(&bench));
    }
    println!("{}", report::table(&rows));
    let failures = bench.into_failures();
    ensure!(failures.is_empty(), "some figures are missing:\n{}", failures.join("\n"));
    Ok(())
}
