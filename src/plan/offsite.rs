//! Reporting on an agent's off-site copies. The copying is no job of the planner's, so it can hold nothing up.

use super::pass::Pass;
use crate::resources::{ConditionType, LastBackup, Problem, Reason, Truth, observed::Offsite};

impl Pass<'_> {
    pub fn report_offsite(&mut self) {
        let offsite = self.observed.offsite.as_ref();
        match offsite.map(|offsite| &offsite.archives) {
            Some(Some(archives)) => self.plan.status.last_offsite = LastBackup::among(archives),
            Some(None) => {}
            None => self.plan.status.last_offsite = None,
        }
        let (truth, why) = match (self.backup_policy().offsite, offsite) {
            (Some(false), _) | (None, None) => {
                return self.plan.status.conditions.retain(|it| it.type_ != ConditionType::CopiedOffsite);
            }
            (Some(true), None) => {
                let why = "spec.backup.offsite is true, and the server's settings name no off-site target";
                (Truth::False, Reason::NoOffsiteTarget.because(why))
            }
            (_, Some(Offsite { fault: Some(fault), .. })) => (Truth::False, fault.clone()),
            // A restarted controller has yet to hear from the target.
            (_, Some(Offsite { archives: None, .. } | Offsite { is_exported: false, .. })) => return,
            (_, Some(_)) => self.how_current(),
        };
        if self.set(ConditionType::CopiedOffsite, truth, why.clone()) && truth == Truth::False {
            self.record(why);
        }
    }

    fn how_current(&self) -> (Truth, Problem) {
        let status = &self.plan.status;
        match (&status.last_backup, &status.last_offsite) {
            (None, None) => (Truth::Unknown, Reason::AwaitingCopy.because("The agent has no good backup yet")),
            (Some(local), copy) if copy.as_ref().is_none_or(|copy| copy.at < local.at) => {
                (Truth::Unknown, Reason::AwaitingCopy.because(format!("{} is being copied", local.file)))
            }
            _ => (Truth::True, Reason::Verified.because("The newest good backup is off-site")),
        }
    }
}
