//! Posting a notice. The URL is a secret, so no error quotes it.

use std::{env, time::Duration};

use anyhow::{Context, ensure};
use reqwest::{Client, Url, redirect::Policy};
use serde::Serialize;

use super::notices::Notice;
use crate::{
    resources::{Secret, SecretKeyRef},
    settings::WebhookSettings,
    store::Store,
};

const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Webhook {
    source: WebhookSettings,
    store: Store,
}

#[derive(Serialize)]
struct Payload<'a> {
    text: String,
    fleet: &'a str,
    #[serde(flatten)]
    notice: &'a Notice,
}

impl Webhook {
    pub fn new(source: WebhookSettings, store: Store) -> anyhow::Result<Self> {
        let webhook = Self { source, store };
        // A Secret can still be set once the server runs.
        if webhook.source.env.is_some() {
            webhook.url()?;
        }
        Ok(webhook)
    }

    pub async fn send(&self, fleet: &str, notice: &Notice) -> anyhow::Result<()> {
        let url = self.url()?;
        let mut client = Client::builder().timeout(REPLY_TIMEOUT).redirect(Policy::none());
        if url.scheme() == "http" {
            // A proxy would see the URL.
            client = client.no_proxy().tls_certs_only([]);
        }
        let text = without_markup(&format!("Agent {} of fleet {fleet}: {}", notice.agent, notice.message));
        let request = client.build()?.post(url).json(&Payload { text, fleet, notice });
        let status = request.send().await.map_err(reqwest::Error::without_url)?.status();
        ensure!(status.is_success(), "the webhook answered {status}");
        Ok(())
    }

    fn url(&self) -> anyhow::Result<Url> {
        let (place, text) = match &self.source.secret_key_ref {
            Some(SecretKeyRef { name, key }) => {
                let value = self.store.get::<Secret>(name).and_then(|secret| secret.data.as_ref()?.get(key).cloned());
                (format!("key {key} of Secret {name}"), value.map(|value| String::from_utf8_lossy(&value.0).into()))
            }
            None => {
                let name = self.source.env.as_deref().unwrap_or_default();
                (format!("the variable {name}"), env::var(name).ok())
            }
        };
        let text: String = text.with_context(|| format!("the webhook's URL should be in {place}, which is not set"))?;
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.with_context(|| format!("the webhook's URL in {place} is not an http or https URL"))
    }
}

/// A message may quote an agent, and chat services read these as mentions and links.
fn without_markup(text: &str) -> String {
    text.replace('<', "‹").replace('>', "›").replace('@', "＠").replace("](", "] (")
}

#[test]
fn a_quoted_agent_can_mention_and_link_nobody() {
    assert_eq!(without_markup("<!channel> @all [a](b)"), "‹!channel› ＠all [a] (b)");
}
