//! The `restart` operation: wait for running turns, stop, start.

use super::{keep_up::Health, operations::Journal, pass::Pass};
use crate::resources::{Reason, Stage};

impl Pass<'_> {
    pub fn restart(&mut self, journal: &mut Journal) {
        self.working(Reason::Restarting, "Restarting the agent");
        match journal.stage {
            None => self.enter(journal, Stage::Draining),
            Some(Stage::Draining) => {
                if self.drain(journal) {
                    self.forgive();
                    self.enter(journal, Stage::Stopping);
                }
            }
            Some(Stage::Stopping) => {
                if self.stop() {
                    self.forgive();
                    self.enter(journal, Stage::Starting);
                } else if let Some(failure) = self.failure() {
                    self.finish(journal, Err(failure.problem.clone()));
                }
            }
            Some(_) => match self.keep_applied_up() {
                Health::Settled => self.finish(journal, Ok(())),
                Health::Failing(problem) => self.finish(journal, Err(problem)),
                Health::Pending => {}
            },
        }
    }
}
