//! Running a backup. The hold is decided here and not by the planner, so that no store write can lengthen it.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tokio::time::{Instant, timeout};

use super::{Fleet, jobs::Desk};
use crate::{
    docker::{Access, Errand, mount},
    helper::{Message, Pack, Packed},
    openclaw::layout::HOME,
    plan::{Backup, Findings, Hold, Outcome},
    resources::{Agent, Archive, BackupReport, Problem, Reason, RunState, observed::Gateway},
};

const USUAL_BOOT: Duration = Duration::from_secs(15);
/// Longer than a helper that is no longer wanted takes to go.
const SWEEP_AFTER: Duration = Duration::from_secs(2);

/// Clears the store after a backup that has failed or been cancelled, in case its helper was killed before it could.
struct Sweep(Option<Fleet>);

impl Drop for Sweep {
    fn drop(&mut self) {
        if let Some(fleet) = self.0.take() {
            fleet.clone().spawn(async move {
                tokio::time::sleep(SWEEP_AFTER).await;
                // The next backup tries again.
                let _ = fleet.remove_archives(Vec::new()).await;
            });
        }
    }
}

impl Fleet {
    pub(super) async fn back_up(&self, agent: &Arc<Agent>, desk: &Arc<Desk>, backup: Backup) -> Outcome {
        let (slot, mut sweep) = (self.slots.acquire().await, Sweep(Some(self.clone())));
        let (Packed { file, bytes, content_bytes, damage }, held) = self.pack(agent, desk, &backup).await?;
        sweep.0 = None;
        drop(slot);
        let archives = Archive::of_agent(agent.id(), &self.archives().await?);
        let outlived = backup.retention.iter().flat_map(|retention| retention.outlived(&archives));
        let outlived: Vec<_> = outlived.filter(|outlived| *outlived != file).map(String::from).collect();
        if !outlived.is_empty() {
            self.remove_archives(outlived).await?;
        }
        let fault =
            damage.map(|damage| Reason::DataDamaged.because(format!("In the agent's data, {damage}. It is in {file}")));
        let report = BackupReport { file, bytes, content_bytes, held_ms: held.as_millis() as u64 };
        Ok(Findings { backup: Some(report), fault, ..Findings::default() })
    }

    async fn pack(&self, agent: &Arc<Agent>, desk: &Arc<Desk>, backup: &Backup) -> Result<(Packed, Duration), Problem> {
        let mounts = vec![mount(&backup.volume, HOME, Access::Read), self.engine.mount_store(Access::Write).await?];
        let job = Pack {
            agent_id: agent.id().into(),
            version: backup.version,
            file: backup.file.clone(),
            reserve: self.settings.reserve_bytes(),
            precedes_migration: backup.hold == Hold::ForMigration,
        };
        let mut helper = self.engine.start_helper(&format!("{}-backup", agent.id()), mounts, job).await?;
        let mut held = Duration::ZERO;
        loop {
            match helper.next().await? {
                Message::Done(packed) => return Ok((packed?, held)),
                Message::Hold if backup.hold == Hold::Needless => helper.send(b"\n").await?,
                Message::Hold if backup.hold == Hold::Park => {
                    self.park(agent, desk).await?;
                    helper.send(b"\n").await?;
                }
                Message::Hold => {
                    if backup.hold != Hold::Pause {
                        let patience = SignedDuration::from_secs(self.settings.drain_seconds.into());
                        self.drain(agent, Timestamp::now() + patience).await;
                    }
                    // Apart from this task, so that a cancellation cannot leave the agent held.
                    let holding = self.steps.spawn(self.clone().hold(agent.clone(), desk.clone(), backup.hold, helper));
                    (helper, held) = holding.await.map_err(|panic| Reason::HoldFailed.because(panic.to_string()))??;
                    if matches!(backup.hold, Hold::StopAndStart | Hold::StopAndRemove) {
                        self.give_way_to_boot(agent).await;
                    }
                    helper.send(b"\n").await?;
                    if backup.hold == Hold::ForMigration {
                        let both =
                            async { tokio::try_join!(helper.reply(), self.take_inventory(agent.id(), &backup.volume)) };
                        return Ok((
                            within(self.settings.migration_seconds, "Completing the archive", both).await?.0,
                            held,
                        ));
                    }
                }
                Message::Release => helper.send(b"\n").await?,
                Message::Progress(progress) if backup.hold != Hold::Needless => desk.show(progress),
                _ => {}
            }
        }
    }

    /// What has been set aside can wait, and reading it back would take cores from an agent that is down.
    async fn give_way_to_boot(&self, agent: &Agent) {
        let name = agent.name_any();
        let is_down = || {
            let status = self.store.get::<Agent>(&name).and_then(|agent| agent.status.clone()).unwrap_or_default();
            status.state == RunState::Running && self.links.get(&name).is_none_or(|link| link.state() != Gateway::Ready)
        };
        let deadline = Instant::now() + USUAL_BOOT;
        while is_down() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn hold(
        self,
        agent: Arc<Agent>,
        desk: Arc<Desk>,
        how: Hold,
        mut helper: Errand,
    ) -> Result<(Errand, Duration), Problem> {
        let hands_on = desk.hands_on.lock().await;
        if self.closing.is_cancelled() {
            // Taken for a lost engine, so the next controller runs the backup again.
            return Err(Reason::EngineUnreachable.because("The controller is stopping"));
        }
        let began = Instant::now();
        desk.set_holding(true);
        let outcome = self.capture(&agent, how, &mut helper).await;
        self.engine.refresh_container_of(agent.id()).await;
        self.links.get(&agent.name_any()).inspect(|link| link.excuse_silence());
        drop(hands_on);
        // Only a plan that has seen this task end can let go of an agent that is about to be migrated.
        desk.set_holding(how == Hold::ForMigration && outcome.is_ok());
        outcome.map(|()| (helper, began.elapsed()))
    }

    async fn capture(&self, agent: &Agent, how: Hold, helper: &mut Errand) -> Result<(), Problem> {
        let held = self.engine.hold(agent.id(), how == Hold::Pause).await?;
        let capture = async {
            helper.send(b"\n").await?;
            match helper.next::<Packed>().await? {
                Message::Done(Err(problem)) => Err(problem),
                _ => self.engine.ensure_still(&held).await,
            }
        };
        let captured = within(self.settings.hold_seconds, "Copying what had changed", capture).await;
        // If this fails, the planner finds the agent down and brings it back.
        let _ = match (&captured, how) {
            (Ok(()), Hold::StopAndRemove | Hold::ForMigration) => self.engine.discard(&held).await,
            _ => self.engine.release(&held).await,
        };
        captured
    }
}

async fn within<T>(seconds: u32, what: &str, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    let late = |_| Err(Reason::HoldFailed.because(format!("{what} took over {seconds} seconds")));
    timeout(Duration::from_secs(seconds.into()), work).await.unwrap_or_else(late)
}
