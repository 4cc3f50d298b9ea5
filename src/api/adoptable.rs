//! The agents that Rev4a made on this engine, and what adopting each would do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Api, ApiError,
    wire::{Query, Reply},
};
use crate::resources::Reason;

/// Where Rev4a keeps its archives.
const REV4A_BACKUPS: &str = "rev4a-backups";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptableFilter {
    /// The id of one agent. Absent: all.
    agent: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AdoptableList {
    pub items: Vec<Adoptable>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Adoptable {
    pub id: String,
    /// The Agent that adopts it once applied. It holds no secret.
    pub manifest: Option<Value>,
    pub model: Option<String>,
    /// What will differ afterwards.
    pub notes: Vec<String>,
    /// Why there is no manifest.
    pub refusal: Option<String>,
}

pub async fn list(api: Api, Query(filter): Query<AdoptableFilter>) -> Result<Reply<AdoptableList>, ApiError> {
    let mut ids = api.fleet.engine.rev4a_containers().await?;
    if let Some(wanted) = filter.agent {
        ids.retain(|id| *id == wanted || id.replace('_', "-") == wanted);
        if ids.is_empty() {
            return Err(ApiError::not_found(format!("Rev4a has no agent {wanted} on this engine")));
        }
    }
    let is_elsewhere =
        api.fleet.settings.backups_volume() != REV4A_BACKUPS && api.world()?.volumes.contains_key(REV4A_BACKUPS);
    let archives = is_elsewhere.then(|| format!("Its archives show only if backupsVolume is {REV4A_BACKUPS}."));
    let mut items = Vec::new();
    for id in ids {
        items.push(match api.fleet.candidate(&id).await {
            Ok(found) => {
                let notes = found.notes.into_iter().chain(archives.clone()).collect();
                Adoptable { id, manifest: Some(json!(found.agent)), model: found.model, notes, refusal: None }
            }
            Err(problem) if problem.reason == Reason::EngineUnreachable => return Err(problem.into()),
            Err(problem) => Adoptable { id, refusal: Some(problem.message), ..Adoptable::default() },
        });
    }
    Ok(Reply(AdoptableList { items }))
}
