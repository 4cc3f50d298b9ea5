//! `creel wait`

use std::{str::FromStr, time::Duration};

use anyhow::{bail, ensure};
use reqwest::Method;
use serde_json::Value;
use strum::VariantArray;
use tokio::time::Instant;

use super::{
    client::{Client, is_not_found},
    delete, operation, output,
    progress::{Step, Timeout, until},
    tables::headline,
    target::{Selection, Target, Targets},
};
use crate::resources::{Agent, ConditionType, KindName, Reason, Truth};

/// An agent may be absent or stalled for this long before the wait fails: a file that was just saved, or a Secret
/// that was just set, takes a moment to show.
const GRACE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// condition=TYPE[=STATUS] or delete [default: Ready for an agent, success for an operation]
    #[arg(long = "for", value_name = "WHAT")]
    goal: Option<Goal>,
    /// Wait for every resource of the kind
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    timeout: Timeout,
}

#[derive(Clone, Copy)]
enum Goal {
    Condition(ConditionType, Truth),
    Delete,
}

impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let condition = |type_: &str, truth: &str| Some(Self::Condition(type_.parse().ok()?, truth.parse().ok()?));
        let goal = match text.split('=').collect::<Vec<_>>()[..] {
            ["delete"] => Some(Self::Delete),
            ["condition", type_] => condition(type_, "True"),
            ["condition", type_, truth] => condition(type_, truth),
            _ => None,
        };
        let types: Vec<&str> = ConditionType::VARIANTS.iter().map(Into::into).collect();
        goal.ok_or_else(|| format!("expected delete or condition=TYPE[=False], with TYPE one of {}", types.join(", ")))
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let selection = Selection::of(&args.targets.words)?;
    let client = Client::new()?;
    let targets = match selection {
        Selection::Named(targets) => targets,
        Selection::All(kind) => {
            ensure!(args.all, "give a name, or --all");
            client.all(kind).await?
        }
    };
    let deadline = args.timeout.deadline();
    for target in &targets {
        let outcome = match (target.kind, args.goal) {
            (_, Some(Goal::Delete)) => delete::until_gone(&client, target, None, deadline).await.map(|()| "deleted"),
            (KindName::Operation, None) => operation::follow(&client, target, deadline).await.map(|_| "succeeded"),
            (KindName::Agent, Some(Goal::Condition(type_, truth))) => {
                until_condition(&client, target, (type_, truth), deadline).await.map(|()| "condition met")
            }
            (KindName::Agent, None) => {
                until_condition(&client, target, READY, deadline).await.map(|()| "condition met")
            }
            _ => bail!("{target} has no conditions"),
        };
        output::line(format_args!("{target} {}", outcome?))?;
    }
    Ok(())
}

type Wanted = (ConditionType, Truth);

const READY: Wanted = (ConditionType::Ready, Truth::True);

async fn until_condition(client: &Client, target: &Target, wanted: Wanted, deadline: Instant) -> anyhow::Result<()> {
    let mut failing_since = None;
    until(target, deadline, async || {
        let step = match client.get::<Agent>(target).await {
            Err(error) if is_not_found(&error) => Step::Failed("not found".into()),
            Err(error) => return Err(error),
            Ok(agent) => match judge(&agent, wanted) {
                Step::Waiting(why) => download(client, &agent).await.unwrap_or(Step::Waiting(why)),
                step => step,
            },
        };
        let Step::Failed(why) = step else {
            failing_since = None;
            return Ok(step);
        };
        let lasting = failing_since.get_or_insert_with(Instant::now).elapsed() >= GRACE;
        Ok(if lasting { Step::Failed(why) } else { Step::Waiting(why) })
    })
    .await
}

/// An agent that still answers on its old spec is not the ready agent that was asked for.
fn judge(agent: &Agent, wanted: Wanted) -> Step {
    let has = |(type_, truth)| agent.condition(type_).map_or(Truth::False, |found| found.status) == truth;
    let why = headline(agent).map(|condition| format!("{}: {}", condition.reason, condition.message));
    let stalled = has((ConditionType::Stalled, Truth::True));
    let busy = has((ConditionType::Reconciling, Truth::True)) || agent.busy_with().is_some();
    let blind = has((ConditionType::Ready, Truth::Unknown));
    match why.filter(|_| agent.is_observed() || blind) {
        None => Step::Waiting("Waiting for the controller".into()),
        Some(why) if wanted == READY && stalled && !blind => Step::Failed(why),
        Some(why) if (wanted == READY && busy) || !has(wanted) => Step::Waiting(why),
        Some(_) => Step::Done,
    }
}

async fn download(client: &Client, agent: &Agent) -> Option<Step> {
    headline(agent).filter(|condition| condition.reason == Reason::FetchingImage)?;
    let images: Value = client.json(client.request(Method::GET, "/api/agents/image-status")).await.ok()?;
    let version = agent.status.as_ref()?.version?.to_string();
    let download = images["downloads"].as_array()?.iter().find(|download| download["version"] == version)?;
    let step = format!("Fetching OpenClaw {version}: {}", download["step"].as_str()?);
    Some(Step::Measured { step, percent: download["percent"].as_u64().unwrap_or_default() })
}
