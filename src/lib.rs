//! creel keeps OpenClaw agents in the state that their YAML declares.
//!
//! Modules import only those below them in this list; `docs/architecture.md` has the map.

pub mod api;
pub mod docker;
pub mod metrics;
pub mod manifest;
pub mod openclaw;
pub mod resources;
pub mod settings;
pub mod store;
