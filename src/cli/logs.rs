//! `creel logs`

use futures::TryStreamExt;
use reqwest::Method;

use super::{client::Client, output, target};

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    /// Go on to print new lines
    #[arg(short, long)]
    follow: bool,
    /// Begin with only this many of the latest lines
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let agent = target::agent(&args.agent)?;
    let client = Client::new()?;
    let request = client.resource(Method::GET, &agent, "/logs");
    let mut lines = client.lines(request.query(&[("follow", args.follow)]).query(&[("tail", args.tail)])).await?;
    while let Some(line) = lines.try_next().await? {
        output::line(console::strip_ansi_codes(&line))?;
    }
    Ok(())
}
