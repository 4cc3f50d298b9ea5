//! Reading an agent's sessions through its gateway, as its users will.

use serde_json::json;

use super::{client::GatewayError, link::Link};
use crate::resources::{Problem, Reason};

const TRANSCRIPTS_READ: usize = 20;

pub struct Served {
    pub sessions: u64,
    has_messages: bool,
}

impl Link {
    /// Lists the sessions and reads the newest transcripts.
    pub async fn read_back(&self, expects_sessions: bool) -> Result<Served, Problem> {
        let unreadable =
            |error: GatewayError| Reason::GatewayUnreadable.because(format!("The data does not read back: {error}"));
        let all = json!({"limit": TRANSCRIPTS_READ, "includeGlobal": true, "includeUnknown": true});
        let listing = self.request("sessions.list", all).await.map_err(unreadable)?;
        let newest = listing["sessions"].as_array().map(Vec::as_slice).unwrap_or_default();
        if expects_sessions && newest.is_empty() {
            return Err(Reason::GatewayUnreadable.because("The data holds sessions, and the gateway lists none"));
        }
        let mut has_messages = false;
        for session in newest {
            let history = self.request("chat.history", json!({"sessionKey": session["key"], "limit": 5})).await;
            has_messages |= !history.map_err(unreadable)?["messages"][0].is_null();
        }
        Ok(Served { sessions: listing["totalCount"].as_u64().unwrap_or(newest.len() as u64), has_messages })
    }
}

impl Served {
    /// `counted` is the number of sessions in an inventory of the same data.
    pub fn ensure_counted(&self, counted: u64) -> Result<(), Problem> {
        let blind =
            "The gateway serves conversations that this release of creel cannot count, so it cannot verify them";
        if self.has_messages && counted == 0 { Err(Reason::MigrationFailed.because(blind)) } else { Ok(()) }
    }
}
