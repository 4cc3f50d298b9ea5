//! What creel knows about OpenClaw: its gateway, its config and how it boots.

pub mod client;
pub mod link;
#[cfg(test)]
mod link_tests;
mod protocol;
