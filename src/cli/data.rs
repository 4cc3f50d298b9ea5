//! The commands that work on an agent's data: `backup`, `restore`, `recreate` and `drill`.

use std::time::Duration;

use anyhow::Context;
use bytesize::ByteSize;

use super::{
    client::Client,
    operation,
    output::{self, or_dash},
    progress::LongTimeout,
    target::{self, Target},
    update,
};
use crate::resources::{Agent, BackupMode, BackupReport, OperationSpec, OperationStatus, OperationType, Version};

#[derive(clap::Args)]
pub struct Subject {
    pub agent: String,
    #[command(flatten)]
    pub timeout: LongTimeout,
}

#[derive(clap::Args)]
pub struct BackupArgs {
    #[command(flatten)]
    subject: Subject,
    /// Pause the agent for a moment, or stop it [default: as in its spec]
    #[arg(long, value_name = "frozen|stopped", value_parser = mode)]
    mode: Option<BackupMode>,
}

#[derive(clap::Args)]
pub struct ArchiveArgs {
    #[command(flatten)]
    subject: Subject,
    /// An archive that `creel backups` lists, of any agent [default: this agent's newest good one]
    file: Option<String>,
}

#[derive(clap::Args)]
pub struct DrillArgs {
    #[command(flatten)]
    archive: ArchiveArgs,
    /// Rehearse the update to this version, on a new backup unless FILE is given
    #[arg(long)]
    version: Option<Version>,
}

fn mode(word: &str) -> Result<BackupMode, &'static str> {
    word.parse().map_err(|_| "expected frozen or stopped")
}

impl Subject {
    pub async fn undergo(
        &self,
        type_: OperationType,
        fill: impl FnOnce(&mut OperationSpec),
    ) -> anyhow::Result<(Target, OperationStatus)> {
        let agent = target::agent(&self.agent)?;
        let mut spec = OperationSpec::new(&agent.name, type_);
        fill(&mut spec);
        Ok((agent, operation::perform(&Client::new()?, &spec, self.timeout.deadline()).await?))
    }
}

impl ArchiveArgs {
    async fn undergo(self, type_: OperationType) -> anyhow::Result<(Target, OperationStatus)> {
        let file = match self.file {
            Some(file) => file,
            None => newest_good(&target::agent(&self.subject.agent)?).await?,
        };
        self.subject.undergo(type_, |spec| spec.file = Some(file)).await
    }
}

async fn newest_good(agent: &Target) -> anyhow::Result<String> {
    let client = Client::new()?;
    client.get::<Agent>(agent).await?;
    let newest = client.archives(Some(&agent.name)).await?.into_iter().find(|archive| archive.good);
    Ok(newest.with_context(|| format!("{agent} has no good backup; `creel backups` lists all archives"))?.file)
}

pub async fn backup(args: BackupArgs) -> anyhow::Result<()> {
    let (agent, status) = args.subject.undergo(OperationType::Backup, |spec| spec.mode = args.mode).await?;
    Ok(output::line(format_args!("{agent} backed up to {}", or_dash(status.backup.as_ref().map(in_words))))?)
}

pub async fn restore(args: ArchiveArgs) -> anyhow::Result<()> {
    let (agent, status) = args.undergo(OperationType::Restore).await?;
    output::line(format_args!("{agent} restored from {}", or_dash(status.file)))?;
    if let Some(displaced) = status.displaced {
        output::line(format_args!("The data that it had goes to {displaced}; restore that to go back"))?;
    }
    Ok(())
}

pub async fn recreate(subject: Subject) -> anyhow::Result<()> {
    let (agent, status) = subject.undergo(OperationType::Recreate, |_| ()).await?;
    let backup = or_dash(status.backup.as_ref().map(in_words));
    Ok(output::line(format_args!("{agent} recreated, after a backup to {backup}"))?)
}

pub async fn drill(DrillArgs { archive, version }: DrillArgs) -> anyhow::Result<()> {
    if let Some(version) = version {
        return update::rehearse(&archive.subject, archive.file, version).await;
    }
    let (agent, status) = archive.undergo(OperationType::Drill).await?;
    let (file, sessions) = (or_dash(status.file), or_dash(status.sessions));
    Ok(output::line(format_args!("{agent} drilled: {file} boots; sessions read back: {sessions}"))?)
}

pub fn in_words(report: &BackupReport) -> String {
    let (size, held) = (ByteSize(report.bytes), Duration::from_millis(report.held_ms));
    format!("{} ({size}; the agent was held for {held:?})", report.file)
}
