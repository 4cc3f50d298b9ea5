//! Remembering what failed, so that it is tried again later and not at once.

use jiff::{SignedDuration, Timestamp};

use super::{Step, pass::Pass};
use crate::resources::{Failure, Problem, Reason, Rejection, Revision};

const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(5);
/// Longer than a boot may take, so that boots which hang count as one run of failures.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_mins(10);

fn delay(doublings: u32) -> SignedDuration {
    SignedDuration::from_secs(1 << doublings.min(20)).min(LONGEST_DELAY)
}

impl Pass<'_> {
    pub fn note_finished_step(&mut self) {
        let Some(job) = &self.input.step else { return };
        match (&job.work, job.verdict_on(&job.work)) {
            (Step::Boot { setup, .. } | Step::Configure(setup), Some(Ok(_))) => {
                self.plan.status.seeded |= setup.seed.is_some();
            }
            (Step::Kill(fault), Some(Ok(_))) => self.fail(fault.clone(), self.now),
            // The operation that asked for it answers for it.
            (Step::Configure(_) | Step::Migrate(_), _) => {}
            (_, Some(Err(problem))) => self.fail(problem, self.now),
            _ => {}
        }
    }

    /// Counts a failure to keep the agent up. The first of a run is retried at once.
    pub fn fail(&mut self, problem: Problem, at: Timestamp) {
        let earlier = self.plan.status.failure.as_ref().filter(|failure| at < failure.retry_at + FORGOTTEN_AFTER);
        let count = earlier.map_or(0, |failure| failure.count);
        let retry_at = if count == 0 { at } else { at + delay(count) };
        self.record(problem.clone());
        self.plan.status.failure = Some(Failure { problem, count: count + 1, over: false, at, retry_at });
    }

    /// The failure that the agent has not yet recovered from.
    pub fn failure(&self) -> Option<&Failure> {
        self.plan.status.failure.as_ref().filter(|failure| !failure.over)
    }

    /// Gives a fresh start. The record stays, so that the same crash is not counted again.
    pub fn forgive(&mut self) {
        if let Some(failure) = self.plan.status.failure.as_mut().filter(|failure| failure.count > 0) {
            (failure.over, failure.count) = (true, 0);
        }
    }

    /// Whether the next try must wait. If so, the plan wakes for it.
    pub fn is_backing_off(&mut self) -> bool {
        let retry_at = self.failure().map(|failure| failure.retry_at).filter(|retry_at| self.now < *retry_at);
        retry_at.inspect(|retry_at| self.wake_at(*retry_at)).is_some()
    }

    /// Remembers that a revision was refused. Only a cause outside the spec is worth another try.
    pub fn reject(&mut self, revision: &Revision, problem: Problem, may_pass: bool) {
        let digest = revision.digest();
        let earlier = self.plan.status.rejected.as_ref().filter(|rejected| rejected.digest == digest);
        let attempts = earlier.map_or(0, |rejected| rejected.attempts) + 1;
        let retry_at = (may_pass && problem.reason != Reason::ConfigRejected).then(|| self.now + delay(attempts));
        self.blocked(problem.clone());
        self.plan.status.rejected = Some(Rejection { digest, problem, attempts, retry_at });
    }

    /// Whether the revision stands refused. If so, that is the obstacle, and the plan wakes for any retry.
    pub fn is_rejected(&mut self, revision: &Revision) -> bool {
        let Some(rejected) = self.plan.status.rejected.clone() else { return false };
        if rejected.digest != revision.digest() {
            self.plan.status.rejected = None;
            return false;
        }
        self.blocked(rejected.problem);
        match rejected.retry_at {
            Some(retry_at) if retry_at <= self.now => return false,
            Some(retry_at) => self.wake_at(retry_at),
            None => {}
        }
        true
    }
}
