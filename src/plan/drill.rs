//! The `drill` operation: prove an archive by booting it on a scratch volume, beside the agent.

use super::{Task, operations::Journal, pass::Pass};
use crate::resources::{ConditionType, LastDrill, Operation, Problem, Reason, Stage};

impl Pass<'_> {
    pub fn drill(&mut self, operation: &Operation, journal: &mut Journal) {
        self.working(Reason::Drilling, "Trying a backup on a scratch volume");
        let Some(outcome) = self.try_archive(operation, journal) else { return };
        self.set_verdict(ConditionType::Drilled, &outcome, "The last drill read its sessions back");
        if let (Ok(()), Some(file)) = (&outcome, journal.file.clone()) {
            self.plan.status.last_drill =
                Some(LastDrill { file, at: self.now, sessions: journal.sessions.unwrap_or(0) });
        }
        self.finish(journal, outcome);
    }

    fn try_archive(&mut self, operation: &Operation, journal: &mut Journal) -> Option<Result<(), Problem>> {
        if journal.stage.is_none() {
            journal.file = operation.spec.file.clone().or_else(|| self.last_backup().map(|last| last.file));
            if journal.file.is_none() {
                return Some(Err(Reason::ArchiveMissing.because("The agent has no good backup to try")));
            }
            if let Err(problem) = self.begin_on_spare_volume(journal, None, Stage::Drilling) {
                return Some(Err(problem));
            }
        }
        let (file, revision) = (journal.file.clone()?, Box::new(journal.target.clone()?));
        self.follow(journal, Task::Drill { file, revision })
    }
}
