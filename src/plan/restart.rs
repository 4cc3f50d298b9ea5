//! The `restart` operation: wait for running turns, stop, start.

use super::{operations::Journal, pass::Pass};
use crate::resources::{Reason, Stage};

impl Pass<'_> {
    pub fn restart(&mut self, journal: &mut Journal) {
        self.working(Reason::Restarting, "Restarting the agent");
        match journal.stage {
            None => self.enter(journal, Stage::Draining),
            Some(Stage::Draining) => self.drain_then(journal, Stage::Stopping),
            Some(Stage::Stopping) => {
                if self.stop() {
                    self.forgive();
                    self.enter(journal, Stage::Starting);
                } else if let Some(failure) = self.failure() {
                    self.finish(journal, Err(failure.problem.clone()));
                }
            }
            Some(_) => self.finish_once_up(journal),
        }
    }
}
