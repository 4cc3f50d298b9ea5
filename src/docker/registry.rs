//! The OpenClaw versions that an image registry publishes.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::resources::Version;

const PAGE_SIZE: usize = 1000;
const MAX_PAGES: usize = 50;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);
const KEEP_ANSWER: Duration = Duration::from_secs(600);
const KEEP_FAILURE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    #[error("no image registry is configured")]
    NotConfigured,
    #[error("cannot read the tags of {repository}: {cause}")]
    Unreadable { repository: String, cause: String },
}

type Lookup = Result<Vec<Version>, RegistryError>;

pub struct Registry {
    repository: String,
    /// The last lookup and when it expires. Held during a lookup, so that callers share one.
    cache: Mutex<Option<(Lookup, Instant)>>,
}

impl Registry {
    pub fn new(repository: String) -> Self {
        Self { repository, cache: Mutex::default() }
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The supported stable versions among the tags, newest first.
    pub async fn published(&self) -> Lookup {
        let mut cache = self.cache.lock().await;
        if let Some((lookup, expiry)) = &*cache
            && Instant::now() < *expiry
        {
            return lookup.clone();
        }
        let lookup = self.look_up().await.map_err(|cause| RegistryError::Unreadable {
            repository: self.repository.clone(),
            cause: format!("{cause:#}"),
        });
        let keep = if lookup.is_ok() { KEEP_ANSWER } else { KEEP_FAILURE };
        *cache = Some((lookup.clone(), Instant::now() + keep));
        lookup
    }

    async fn look_up(&self) -> anyhow::Result<Vec<Version>> {
        let tags = timeout(LOOKUP_TIMEOUT, self.tags()).await.context("the registry took too long")??;
        let versions: BTreeSet<Version> = tags.iter().filter_map(|tag| tag.parse().ok()).collect();
        Ok(versions.into_iter().rev().filter(Version::is_supported).collect())
    }

    async fn tags(&self) -> anyhow::Result<BTreeSet<String>> {
        let reference: Reference = self.repository.parse()?;
        let protocol = if is_loopback(reference.registry()) { ClientProtocol::Http } else { ClientProtocol::Https };
        let client = Client::try_from(ClientConfig { protocol, ..Default::default() })?;
        let mut tags = BTreeSet::new();
        let mut last = None;
        for _ in 0..MAX_PAGES {
            let page = client.list_tags(&reference, &RegistryAuth::Anonymous, Some(PAGE_SIZE), last.as_deref()).await?;
            let known = tags.len();
            last = page.tags.last().cloned();
            tags.extend(page.tags);
            ensure!(tags.len() <= PAGE_SIZE * MAX_PAGES, "it has more than {} tags", PAGE_SIZE * MAX_PAGES);
            // Some registries cap the page size and some ignore paging, so only a page with nothing new is the end.
            if tags.len() == known {
                return Ok(tags);
            }
        }
        bail!("its tags go on for more than {MAX_PAGES} pages")
    }
}

/// Docker itself pulls from these without TLS.
fn is_loopback(authority: &str) -> bool {
    let host = authority.rsplit_once(':').map_or(authority, |(host, _port)| host);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
