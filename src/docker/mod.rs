//! The Docker engine: what it holds, and the calls that change it.

pub mod download;
mod progress;
pub mod registry;
pub mod tunnel;
