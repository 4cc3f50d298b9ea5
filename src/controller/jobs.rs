//! The steps and tasks that are running for each agent, and the outcomes that no plan has taken in yet.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Fleet;
use crate::{
    plan::{Job, Step, Task},
    resources::{Agent, Problem, Reason},
};

/// The planner asks again at once for work that lost the engine, which may be before the cache knows.
const PAUSE_AFTER_LOST_ENGINE: Duration = Duration::from_secs(1);

type Shared<T> = Arc<Mutex<Job<T>>>;

#[derive(Default)]
pub(super) struct Jobs(Mutex<HashMap<String, AgentJobs>>);

#[derive(Default)]
struct AgentJobs {
    step: Option<Shared<Step>>,
    tasks: Vec<(Shared<Task>, AbortOnDropHandle<()>)>,
}

impl Jobs {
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
        let jobs = all.entry(agent.name_any()).or_default();
        jobs.step.take_if(|_| step_was_read);
        if let Some(step) = step {
            tracing::info!(agent = agent.name_any(), step = <&str>::from(&step), "starting a step");
            let (job, run) = self.job(agent, step.clone(), self.clone().run_step(agent.clone(), step));
            jobs.step = Some(job);
            self.steps.spawn(run);
        }
        jobs.tasks.retain(|(job, _)| {
            let job = job.lock();
            tasks.contains(&job.work) && !job.lost_the_engine()
        });
        for task in tasks {
            if jobs.tasks.iter().all(|(job, _)| job.lock().work != task) {
                let (job, run) = self.job(agent, task.clone(), self.clone().run_task(agent.clone(), task));
                jobs.tasks.push((job, AbortOnDropHandle::new(tokio::spawn(run))));
            }
        }
    }

    fn job<T, F>(&self, agent: &Agent, work: T, run: F) -> (Shared<T>, impl Future<Output = ()> + use<T, F>)
    where
        F: Future<Output = Result<(), Problem>>,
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
