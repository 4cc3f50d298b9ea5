//! The `drill` operation: boot an archive on a scratch volume, beside the agent. On a newer version, that is a rehearsal.

use super::{Hold, Task, operations::Journal, pass::Pass};
use crate::resources::{ArchiveKind, ConditionType, LastDrill, Operation, Problem, Reason, Stage, Version};

impl Pass<'_> {
    pub fn drill(&mut self, operation: &Operation, journal: &mut Journal) {
        self.working(Reason::Drilling, "Trying a backup on a scratch volume");
        let version = operation.spec.version;
        if journal.stage.is_none() {
            let newest = || self.last_backup().filter(|_| version.is_none()).map(|last| last.file);
            journal.file = operation.spec.file.clone().or_else(newest);
            (journal.from_version, journal.to_version) = (version.and(self.running_version()), version);
        }
        let Some(outcome) = self.try_archive(journal, version) else { return };
        // A rehearsal tries a version, and says nothing of the backups.
        if version.is_none() {
            self.set_verdict(ConditionType::Drilled, &outcome, "The last drill read its sessions back");
            if let (Ok(()), Some(file), Some(sessions)) = (&outcome, journal.file.clone(), journal.sessions) {
                self.plan.status.last_drill = Some(LastDrill { file, at: self.now, sessions });
            }
        }
        self.finish(journal, outcome);
    }

    /// Tries the journal's file. A rehearsal that has none makes a backup first.
    pub fn try_archive(&mut self, journal: &mut Journal, version: Option<Version>) -> Option<Result<(), Problem>> {
        if journal.file.is_none() && version.is_none() {
            return Some(Err(Reason::ArchiveMissing.because("The agent has no good backup to try")));
        }
        if journal.file.is_none() || journal.stage == Some(Stage::Copying) {
            let copied = self.back_up(journal, self.archive_name(ArchiveKind::Rehearsal), Hold::Pause)?;
            self.enter(journal, Stage::Checking);
            return copied.err().map(Err);
        }
        if journal.stage != Some(Stage::Drilling) {
            self.enter(journal, Stage::Checking);
            return self.begin_on_spare_volume(journal, version, Stage::Drilling).err().map(Err);
        }
        let (file, revision) = (journal.file.clone()?, Box::new(journal.target.clone()?));
        if self.is_yet_to_be_written(&file) {
            self.keep_applied_up();
            return None;
        }
        self.follow(journal, Task::Drill { file, revision })
    }
}
