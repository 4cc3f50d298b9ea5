//! Blocking HTTP to this namespace's loopback.

use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::PATIENCE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("not JSON ({error}): {self:?}"))
    }

    /// Asserts the status and returns the body as JSON.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.json()
    }
}

/// Any status is a `Response`; only a failure to get one is an error.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Response, ureq::Error> {
    request_within(PATIENCE, method, url, headers, body)
}

/// Whether the gateway published on `port` says that it is ready.
pub fn agent_answers(port: u16) -> bool {
    request_within(Duration::from_secs(5), "GET", &format!("http://127.0.0.1:{port}/readyz"), &[], "")
        .is_ok_and(|response| response.status == 200)
}

fn request_within(
    timeout: Duration,
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Response, ureq::Error> {
    let client = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(timeout))
        .build()
        .new_agent();
    let head = Request::builder().method(method).uri(url);
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    let response = if body.is_empty() { client.run(head.body(())?) } else { client.run(head.body(body)?) };
    let (head, mut body) = response?.into_parts();
    Ok(Response { status: head.status.as_u16(), headers: head.headers, body: body.read_to_string()? })
}
