//! creel keeps OpenClaw agents in the state that their YAML declares.
//!
//! Modules import only those below them in this list; `docs/architecture.md` has the map.

pub mod api;
pub mod cli;
pub mod controller;
pub mod docker;
mod durable;
pub mod helper;
pub mod manifest;
pub mod metrics;
pub mod openclaw;
pub mod plan;
pub mod resources;
pub mod settings;
pub mod store;
