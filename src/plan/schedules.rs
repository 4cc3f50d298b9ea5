//! Turning schedules into operations.

use kube::ResourceExt;

use super::pass::Pass;
use crate::resources::{Due, OperationType, Timetable, annotations::SCHEDULED};

impl Pass<'_> {
    pub fn follow_schedules(&mut self) {
        let (policy, status) = (self.backup_policy(), self.plan.status.clone());
        self.plan.status.next_backup = self.run_if_due(OperationType::Backup, policy.schedule, status.next_backup);
        self.plan.status.next_drill = self.run_if_due(OperationType::Drill, policy.drill, status.next_drill);
    }

    fn run_if_due(&mut self, type_: OperationType, timetable: Option<Timetable>, due: Option<Due>) -> Option<Due> {
        let timetable = timetable?;
        let schedule = timetable.to_string();
        match due.filter(|due| due.schedule == schedule) {
            Some(due) if self.now < due.at => {
                self.wake_at(due.at);
                return Some(due);
            }
            // The operation that this pass creates will cause another.
            Some(due) if self.plan.create.is_some() => return Some(due),
            Some(due) if self.plan.status.seeded => {
                // Named for its due time, so that a crash before the status is recorded cannot double it.
                self.plan.create = self.new_operation(type_, due.at.strftime("%Y%m%d-%H%M%S"));
                self.plan
                    .create
                    .iter_mut()
                    .for_each(|it| drop(it.annotations_mut().insert(SCHEDULED.into(), "true".into())));
            }
            _ => {}
        }
        let at = timetable.next_after(self.now)?;
        self.wake_at(at);
        Some(Due { schedule, at })
    }
}
