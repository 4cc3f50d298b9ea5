//! The HTTP API.

pub mod locator;
