//! The `recreate` operation: a stopped backup, and a new container on the same image and volume.

use super::{Hold, operations::Journal, pass::Pass};
use crate::resources::{ArchiveKind, Reason, Stage};

impl Pass<'_> {
    pub fn recreate(&mut self, journal: &mut Journal) {
        self.working(Reason::Recreating, "Recreating the agent's container");
        if journal.stage == Some(Stage::Starting) {
            return self.finish_once_up(journal);
        }
        if journal.stage.is_none() {
            self.forgive();
        }
        // A new container changes no data, so it boots while the archive is being completed.
        match self.back_up(journal, self.archive_name(ArchiveKind::PreRecreate), Hold::StopAndRemove) {
            Some(Ok(())) => self.enter(journal, Stage::Starting),
            Some(failure) => self.finish(journal, failure),
            None => {}
        }
    }
}
