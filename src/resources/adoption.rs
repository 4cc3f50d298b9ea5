//! Taking over an agent that Rev4a made: the record of how far it has come, and the names that it uses.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Problem, Revision, words::words};

/// Rev4a's variable for the gateway token, and that token's key in the adopted agent's Secret.
pub const TOKEN_VARIABLE: &str = "OPENCLAW_GATEWAY_TOKEN";

/// An adoption that is under way, or that failed.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    pub stage: AdoptionStage,
    /// The generation of the spec that asked for it. One that failed is tried again only for another.
    pub generation: Option<i64>,
    /// The id of Rev4a's container.
    pub container: String,
    /// When that container last started. A later start means that the archive is behind.
    pub started_at: String,
    pub was_running: bool,
    /// The archive of Rev4a's volume.
    pub file: String,
    pub target: Revision,
    pub problem: Option<Problem>,
}

words!(AdoptionStage {
    BackingUp = "BackingUp",
    Drilling = "Drilling",
    Unpacking = "Unpacking",
    Starting = "Starting",
    Finishing = "Finishing",
    Undoing = "Undoing",
    Failed = "Failed",
});

impl Adoption {
    pub fn is_under_way(&self) -> bool {
        self.stage != AdoptionStage::Failed
    }
}

/// What Rev4a's container is called while creel's needs its name.
pub fn parked_name(agent_id: &str) -> String {
    format!("{agent_id}.rev4a")
}

/// The Secret that holds an adopted agent's environment and token.
pub fn secret_name(agent_name: &str) -> String {
    format!("{agent_name}-rev4a")
}
