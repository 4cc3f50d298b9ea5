//! `creel doctor`

use std::{process::ExitCode, time::Duration};

use reqwest::Method;
use serde::Deserialize;

use super::{client::Client, output};

const ENGINE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Diagnosis {
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
}

impl Check {
    fn new(name: &str, finding: anyhow::Result<String>) -> Self {
        Self { name: name.into(), ok: finding.is_ok(), detail: finding.unwrap_or_else(|error| format!("{error:#}")) }
    }
}

pub async fn run() -> anyhow::Result<ExitCode> {
    let checks = match ask_server().await {
        Ok(checks) => checks,
        Err(error) => vec![Check::new("server", Err(error)), Check::new("engine", ask_engine().await)],
    };
    let rows = checks.iter().flat_map(|check| {
        let verdict = if check.ok { "ok" } else { "FAIL" };
        check.detail.split('\n').map(move |line| [verdict, &check.name, line])
    });
    output::line(output::table(rows))?;
    Ok(output::exit_code(checks.iter().all(|check| check.ok)))
}

async fn ask_server() -> anyhow::Result<Vec<Check>> {
    let client = Client::new()?;
    let Diagnosis { mut checks } = client.json(client.resources(Method::GET, "diagnosis")).await?;
    checks.insert(0, Check::new("server", Ok(format!("answers at {}", client.url))));
    Ok(checks)
}

/// The engine that a server started from this shell would use.
async fn ask_engine() -> anyhow::Result<String> {
    let ask = async { bollard::Docker::connect_with_defaults()?.with_timeout(ENGINE_TIMEOUT).version().await };
    match ask.await {
        Ok(engine) => Ok(format!("Docker {} answers", engine.version.unwrap_or_default())),
        Err(error) => anyhow::bail!("Docker does not answer: {error}. Start it, or set DOCKER_HOST"),
    }
}
