//! The off-site check of `creel doctor`.

use std::time::Duration;

use kube::ResourceExt;

use crate::{
    controller::Fleet,
    offsite::Listing,
    resources::{Agent, ConditionType, Truth},
};

/// Shorter than the CLI waits for the whole diagnosis.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn check(fleet: &Fleet) -> Result<String, String> {
    let Some(settings) = &fleet.settings.offsite else {
        let unmet = fleet.store.list::<Agent>().into_iter().find_map(|agent| {
            let copied = agent.condition(ConditionType::CopiedOffsite).filter(|it| it.status == Truth::False)?;
            Some(format!("{}: {}", agent.name_any(), copied.message))
        });
        return unmet.map_or(Ok("no target is configured, so every backup is on this machine".into()), Err);
    };
    let checked = tokio::time::timeout(PATIENCE, fleet.check_offsite()).await;
    let Listing { own, others } = checked
        .map_err(|_| format!("the target gave no answer in {PATIENCE:?}"))?
        .map_err(|problem| problem.message)?;
    let ignored = if others > 0 { format!(", and {others} objects that creel ignores") } else { String::new() };
    let (target, copy) = (&settings.target, settings.identity_copy.as_deref().unwrap_or_default());
    Ok(format!("{target} holds {} archives{ignored}\na recovery needs your copy of the identity: {copy}", own.len()))
}
