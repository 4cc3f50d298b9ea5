//! The steps and tasks that are running for each agent, and the outcomes that no plan has taken in yet.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Fleet, triggers::Waker};
use crate::{
    plan::{Gauge, Job, Outcome, Step, Task},
    resources::{Agent, Progress, Reason},
};

/// The planner asks again at once for work that lost the engine, which may be before the cache knows.
const PAUSE_AFTER_LOST_ENGINE: Duration = Duration::from_secs(1);

type Shared<T> = Arc<Mutex<Job<T>>>;

#[derive(Default)]
pub(super) struct Jobs(Mutex<HashMap<String, AgentJobs>>);

struct AgentJobs {
    desk: Arc<Desk>,
    step: Option<Shared<Step>>,
    tasks: Vec<(Shared<Task>, AbortOnDropHandle<()>)>,
}

/// What one agent's jobs share.
pub(super) struct Desk {
    /// Held by whatever is changing the agent's container: a step, or a backup's hold.
    pub hands_on: tokio::sync::Mutex<()>,
    pub gauge: Mutex<Gauge>,
    agent: String,
    waker: Waker,
}

impl Desk {
    pub fn show(&self, progress: Progress) {
        self.gauge.lock().progress = Some(progress);
        self.waker.wake(&self.agent);
    }

    /// Its operation's task has gone. A hold that outlives the task ends by itself, and wakes the planner.
    fn clear(&self) {
        self.gauge.lock().progress = None;
        if self.hands_on.try_lock().is_ok() && self.gauge.lock().holding {
            self.set_holding(false);
        }
    }

    pub fn set_holding(&self, holding: bool) {
        self.gauge.lock().holding = holding;
        self.waker.wake(&self.agent);
    }
}

impl Jobs {
    /// Reads the gauge and `look`s in one instant, so that a held agent is never taken for one that is down.
    pub fn gauge_with<T>(&self, agent: &str, look: impl FnOnce() -> T) -> (Gauge, T) {
        let desk = self.0.lock().get(agent).map(|jobs| jobs.desk.clone());
        let gauge = desk.as_ref().map(|desk| desk.gauge.lock());
        (gauge.as_deref().copied().unwrap_or_default(), look())
    }

    pub fn has_hands_on(&self, agent: &str) -> bool {
        self.0.lock().get(agent).is_some_and(|jobs| jobs.desk.hands_on.try_lock().is_err())
    }

    pub fn of(&self, agent: &str) -> (Option<Job<Step>>, Vec<Job<Task>>) {
        let all = self.0.lock();
        let Some(jobs) = all.get(agent) else { return Default::default() };
        let tasks = jobs.tasks.iter().map(|(task, _)| task.lock().clone()).collect();
        (jobs.step.as_ref().map(|step| step.lock().clone()), tasks)
    }

    pub fn forget(&self, agent: &str) {
        self.0.lock().remove(agent);
    }

    pub fn cancel_tasks(&self) {
        self.0.lock().values_mut().for_each(|jobs| jobs.tasks.clear());
    }
}

impl Fleet {
    /// Brings the agent's jobs in line with a recorded plan. `step_was_read` says that it took in the step's outcome.
    pub(super) fn dispatch(&self, agent: &Arc<Agent>, step_was_read: bool, step: Option<Step>, tasks: Vec<Task>) {
        let mut all = self.jobs.0.lock();
        let jobs = all.entry(agent.name_any()).or_insert_with_key(|name| {
            let (agent, waker) = (name.clone(), self.waker.clone());
            let desk = Desk { hands_on: Default::default(), gauge: Mutex::default(), agent, waker };
            AgentJobs { desk: Arc::new(desk), step: None, tasks: Vec::new() }
        });
        let desk = jobs.desk.clone();
        jobs.step.take_if(|_| step_was_read);
        if let Some(step) = step {
            tracing::info!(agent = agent.name_any(), step = <&str>::from(&step), "starting a step");
            let (job, run) = self.job(agent, step.clone(), self.clone().run_step(agent.clone(), desk.clone(), step));
            jobs.step = Some(job);
            self.steps.spawn(run);
        }
        jobs.tasks.retain(|(job, _)| {
            let job = job.lock();
            tasks.contains(&job.work) && !job.lost_the_engine()
        });
        if jobs.tasks.iter().all(|(job, _)| matches!(job.lock().work, Task::Retire(_))) {
            desk.clear();
        }
        for task in tasks {
            if jobs.tasks.iter().all(|(job, _)| job.lock().work != task) {
                let (job, run) =
                    self.job(agent, task.clone(), self.clone().run_task(agent.clone(), desk.clone(), task));
                jobs.tasks.push((job, AbortOnDropHandle::new(tokio::spawn(run))));
            }
        }
    }

    fn job<T, F>(&self, agent: &Agent, work: T, run: F) -> (Shared<T>, impl Future<Output = ()> + use<T, F>)
    where
        F: Future<Output = Outcome>,
    {
        let job = Arc::new(Mutex::new(Job { work, outcome: None }));
        let (finished, waker, name) = (job.clone(), self.waker.clone(), agent.name_any());
        let run = async move {
            let outcome = run.await;
            if let Err(problem) = &outcome {
                tracing::warn!(agent = name, reason = %problem.reason, "{problem}");
                if problem.reason == Reason::EngineUnreachable {
                    tokio::time::sleep(PAUSE_AFTER_LOST_ENGINE).await;
                }
            }
            finished.lock().outcome = Some(outcome);
            waker.wake(&name);
        };
        (job, run)
    }
}
