//! The `rollback` operation, which a failed update also ends with: a restore of its backup under the old image.

use super::{operations::Journal, pass::Pass};
use crate::resources::{Reason, RejectedVersion, Stage};

impl Pass<'_> {
    pub fn rollback(&mut self, journal: &mut Journal) {
        if journal.stage.is_none() {
            journal.from_version = self.running_version();
            journal.to_version = self.plan.status.previous.last().map(|release| release.version);
            self.enter(journal, Stage::RollingBack);
        }
        self.go_back(journal);
    }

    pub fn go_back(&mut self, journal: &mut Journal) {
        self.working(Reason::RollingBack, "Going back to the version and the data from before the update");
        // If going back fails too, the new version is all that there is.
        self.is_unfit = journal.rollback_cause.is_some() && journal.stage != Some(Stage::Undoing);
        if journal.stage == Some(Stage::RollingBack) {
            let release = self.plan.status.previous.last().cloned();
            let release = release.ok_or_else(|| Reason::VersionChange.because("The agent has no update to roll back"));
            let begun = release.and_then(|release| {
                journal.file = Some(release.file);
                self.begin_on_spare_volume(journal, Some(release.version), Stage::Unpacking)
            });
            if let Err(problem) = begun {
                return self.finish(journal, Err(problem));
            }
        }
        if journal.stage != Some(Stage::RollingBack) {
            self.swap_in_archive(journal);
        }
    }

    /// The spec still declares the version that the agent has left, and must not bring it straight back.
    pub fn note_rollback(&mut self, journal: &Journal) {
        let Some(left) = journal.from_version.max(journal.to_version) else { return };
        let declared = self.input.desired.as_ref().map_or(Some(left), |desired| desired.version);
        let rejected = declared.filter(|declared| Some(*declared) > self.running_version()).map(|version| {
            let asked = Reason::RolledBack.because(format!("The update to {left} was rolled back on request"));
            let failed = |cause| Reason::RolledBack.because(format!("The update to {left} was rolled back: {cause}"));
            RejectedVersion { version, problem: journal.rollback_cause.as_ref().map_or(asked, failed), retry_at: None }
        });
        // A newer version that was declared while this one failed still gets its turn.
        self.plan.status.rejected_version =
            rejected.filter(|it| journal.rollback_cause.is_none() || it.version == left);
        self.plan.status.updated_at = Some(self.now);
    }
}
