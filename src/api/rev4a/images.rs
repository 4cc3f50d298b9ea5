//! The agent image: which versions are here, and getting another.

use axum::response::{
    Sse,
    sse::{Event, KeepAlive},
};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::{
        Api, ApiError, Server,
        wire::{Body, Custom, Events, Reply},
    },
    docker::download::{Download, Update},
    resources::{Version, observed::Image},
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageStatus {
    downloading: bool,
    downloading_version: Option<Version>,
    exists: bool,
    needs_update: bool,
    /// Newest first.
    local_versions: Vec<Version>,
    newest_local: Option<Version>,
    /// The registry's newest version, if it is newer than every local one.
    available: Option<Version>,
    registry_reachable: bool,
    downloads: Vec<DownloadProgress>,
}

#[derive(Serialize, JsonSchema)]
struct DownloadProgress {
    version: Version,
    step: String,
    /// Null until there is something to measure.
    percent: Option<u8>,
}

#[derive(Serialize, JsonSchema)]
pub struct ImagePresence {
    /// False also while the engine is unreachable.
    exists: bool,
    version: Option<Version>,
}

#[derive(Deserialize, JsonSchema)]
pub struct DownloadRequest {
    /// Absent: the registry's newest.
    version: Option<Version>,
}

#[derive(Serialize, JsonSchema)]
pub struct DownloadStarted {
    started: bool,
    version: Version,
}

pub async fn status(api: Api) -> Result<Reply<ImageStatus>, ApiError> {
    let published = api.fleet.downloads.published().await;
    let running = api.fleet.downloads.running().into_iter().map(|(version, progress)| DownloadProgress {
        version,
        step: if progress.step.is_empty() { progress.status } else { progress.step },
        percent: Some(progress.percent).filter(|percent| *percent > 0),
    });
    let downloads: Vec<_> = running.collect();
    let local_versions = Image::supported_versions(&api.world()?.images);
    let newest_local = local_versions.first().copied();
    let available = published.iter().flatten().next().copied().filter(|newest| Some(*newest) > newest_local);
    Ok(Reply(ImageStatus {
        downloading: !downloads.is_empty(),
        downloading_version: downloads.first().map(|download| download.version),
        exists: newest_local.is_some(),
        needs_update: newest_local.is_none() || available.is_some(),
        local_versions,
        newest_local,
        available,
        registry_reachable: published.is_ok(),
        downloads,
    }))
}

pub async fn presence(api: Api) -> Reply<ImagePresence> {
    let version = api.world().ok().and_then(|world| Image::supported_versions(&world.images).first().copied());
    Reply(ImagePresence { exists: version.is_some(), version })
}

pub async fn download(api: Api, Body(request): Body<DownloadRequest>) -> Result<Reply<DownloadStarted, 202>, ApiError> {
    let (version, _) = start(&api, request.version).await?;
    Ok(Reply(DownloadStarted { started: true, version }))
}

pub async fn stream(api: Api) -> Result<Custom<Events>, ApiError> {
    let (version, download) = start(&api, None).await?;
    let events = download.updates().map(move |update| {
        Event::default().json_data(match update {
            Update::Status(message) => json!({"type": "status", "message": message}),
            Update::Step(message) => json!({"type": "step", "message": message}),
            Update::Percent(percent) => {
                json!({"type": "progress", "message": format!("{percent}%"), "percent": percent})
            }
            Update::Log(message) => json!({"type": "log", "message": message}),
            Update::Complete => {
                json!({"type": "complete", "message": format!("OpenClaw {version} is here"), "version": version})
            }
            Update::Error(error) => json!({"type": "error", "message": error.to_string()}),
        })
    });
    let events = events.take_until(api.stopping.clone().cancelled_owned());
    Ok(Custom::new("text/event-stream", Sse::new(events).keep_alive(KeepAlive::default())))
}

pub fn supported(version: Version) -> Result<Version, ApiError> {
    let refusal = || ApiError::bad_request(format!("creel runs OpenClaw {} and later", Version::OLDEST_SUPPORTED));
    Some(version).filter(Version::is_supported).ok_or_else(refusal)
}

async fn start(server: &Server, version: Option<Version>) -> Result<(Version, Download), ApiError> {
    let downloads = &server.fleet.downloads;
    let version = match version {
        Some(version) => supported(version)?,
        None => downloads.published().await.into_iter().flatten().next().unwrap_or(Version::default_release()),
    };
    server.world()?;
    if !downloads.running().is_empty() {
        return Err(ApiError::conflict("A download is already in progress"));
    }
    Ok((version, downloads.start(version)))
}
