//! The `backup` operation, and the backup that other operations begin with.

use kube::ResourceExt;

use super::{Backup, Hold, Task, operations::Journal, pass::Pass};
use crate::resources::{
    ArchiveKind, ArchiveName, BackupMode, BackupPolicy, ConditionType, LastBackup, Operation, Problem, Reason, Stage,
    annotations::SCHEDULED,
};

impl Pass<'_> {
    pub fn backup(&mut self, operation: &Operation, journal: &mut Journal) {
        self.working(Reason::BackingUp, "Backing up the agent");
        let (kind, hold) = match operation.spec.mode.unwrap_or_else(|| self.backup_policy().mode) {
            BackupMode::Frozen => (ArchiveKind::Manual, Hold::Pause),
            BackupMode::Stopped => (ArchiveKind::Cold, Hold::StopAndStart),
        };
        let kind = if operation.annotations().contains_key(SCHEDULED) { ArchiveKind::Scheduled } else { kind };
        if let Some(outcome) = self.back_up(journal, self.archive_name(kind), hold) {
            self.finish(journal, outcome);
        }
    }

    /// The name is fixed by its first pass, so a second run finds what the first has finished.
    pub fn back_up(&mut self, journal: &mut Journal, name: ArchiveName, hold: Hold) -> Option<Result<(), Problem>> {
        self.enter(journal, if name.kind == Some(ArchiveKind::Rehearsal) { Stage::Copying } else { Stage::BackingUp });
        let workload = self.plan.status.applied.clone()?.workload;
        let backup = Backup {
            file: journal.file.get_or_insert_with(|| name.to_string()).clone(),
            volume: workload.volume,
            version: workload.version,
            hold,
            // A missing class may have said to keep more.
            retention: self.input.desired.as_ref().ok().map(|desired| desired.backup.retention.clone()),
        };
        let outcome = match self.ensure_volume_exists(&backup.volume) {
            Ok(()) if !self.plan.status.seeded => Err(Reason::NotRunning.because("The agent has no data yet")),
            Ok(()) => self.follow(journal, Task::Backup(backup))?,
            missing => missing,
        };
        self.set_verdict(ConditionType::BackedUp, &outcome, "The last backup read back");
        Some(outcome)
    }

    pub fn archive_name(&self, kind: ArchiveKind) -> ArchiveName {
        ArchiveName::new(self.input.agent.id(), kind, self.now)
    }

    /// Backups go on while the agent's class is missing.
    pub fn backup_policy(&self) -> BackupPolicy {
        let agent = self.input.agent;
        let own = |_| agent.spec.backup.clone().unwrap_or_default().policy(agent.id());
        self.input.desired.as_ref().map_or_else(own, |desired| desired.backup.clone())
    }

    pub fn last_backup(&self) -> Option<LastBackup> {
        let Some(archives) = &self.observed.archives else { return self.plan.status.last_backup.clone() };
        LastBackup::among(archives)
    }
}
