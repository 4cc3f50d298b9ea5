//! What to copy and what to remove for one agent. Pure.

use crate::resources::{Archive, Retention};

#[derive(Debug, PartialEq)]
pub struct Work {
    /// Newest first.
    pub copy: Vec<Archive>,
    pub remove: Vec<Archive>,
}

impl Work {
    /// `local` and `offsite` are every agent's.
    pub fn of_agent(agent_id: &str, retention: &Retention, local: &[Archive], offsite: &[Archive]) -> Self {
        let (mut copy, mut remove) = (Archive::of_agent(agent_id, local), Archive::of_agent(agent_id, offsite));
        copy.retain(|archive| remove.iter().all(|copied| copied.file != archive.file));
        let everywhere = Archive::of_agent(agent_id, &[copy.as_slice(), &remove].concat());
        let not_worth_copying = retention.outlived(&everywhere);
        copy.retain(|archive| !not_worth_copying.contains(&archive.file.as_str()));
        // Judged by the target's own contents, so a copy goes only once those that replace it are there.
        let outlived: Vec<String> = retention.outlived(&remove).into_iter().map(Into::into).collect();
        remove.retain(|archive| outlived.contains(&archive.file));
        Self { copy, remove }
    }
}
