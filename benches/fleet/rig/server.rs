//! A fleet server, creel or a peer, as its HTTP API shows it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::Request;

use super::Docker;

pub struct Server {
    pub url: String,
    pub token: String,
    pub pid: u32,
    pub docker: Docker,
}

impl Server {
    pub fn new(url: &str, token: String, pid: u32, docker: Docker) -> Self {
        Self { url: url.trim_end_matches('/').into(), token, pid, docker }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, None)
    }

    pub fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json")
            .body(body.map(|body| body.to_string()).unwrap_or_default())?;
        let mut reply = client(Duration::from_secs(600)).run(request).with_context(|| format!("{method} {path}"))?;
        let text = reply.body_mut().read_to_string()?;
        ensure!(reply.status().is_success(), "{method} {path}: {} {text:.300}", reply.status());
        serde_json::from_str(&text).with_context(|| format!("{method} {path} gave no JSON"))
    }
}

/// A new client for each request, so that no connection outlives a restart or a change of namespace.
pub fn client(timeout: Duration) -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    config.timeout_global(Some(timeout)).build().new_agent()
}

pub fn number(object: &Value, key: &str) -> Result<f64> {
    object[key].as_f64().with_context(|| format!("the reply has no number `{key}`"))
}
