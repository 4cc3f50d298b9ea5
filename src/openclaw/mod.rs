//! What creel knows about OpenClaw: its gateway, its config and how it boots.

pub mod client;
pub mod commands;
pub mod config;
pub mod layout;
pub mod link;
#[cfg(test)]
mod link_tests;
mod protocol;
pub mod read_back;
pub mod templates;
