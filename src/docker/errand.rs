//! Short-lived containers that are talked to over stdin and stdout: the helper, and OpenClaw's own commands.

use std::{pin::Pin, time::Duration};

use bollard::{
    Docker,
    container::{AttachContainerResults, LogOutput},
    models::{ContainerCreateBody, HostConfigLogConfig, Mount},
    query_parameters::{AttachContainerOptions, ListContainersOptions},
};
use futures::StreamExt;
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::AsyncWriteExt;

use super::{
    Access, Engine,
    containers::{create_container, remove_container},
    engine::unreachable,
    mount,
    names::{FLEET, ROLE, Role},
    specs,
};
use crate::{
    helper::{Job, TryConfig},
    openclaw::{
        commands::{self, Validation},
        config,
        layout::HOME,
    },
    resources::{Problem, Reason, Revision, fields::Object},
};

/// What a container says is shaped by an agent's files, so it is bounded.
const LONGEST_ANSWER: usize = 16 << 20;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

/// A running container, removed when this is dropped.
struct Errand {
    attached: AttachContainerResults,
    unread: Vec<u8>,
    complaints: Vec<u8>,
    _removal: Removal,
}

struct Removal {
    docker: Docker,
    name: String,
}

impl Engine {
    /// Runs a job in the helper. `purpose` goes in the container's name.
    pub async fn run_helper<J: Job>(&self, purpose: &str, mounts: Vec<Mount>, job: J) -> Result<J::Reply, Problem> {
        let errand = self.send_on_errand(purpose, specs::helper(self.helper_image().await?, mounts)).await?;
        errand.ask::<Result<_, String>>(&job.into()).await?.map_err(|why| Reason::VolumeUnusable.because(why))
    }

    /// Has the revision's own OpenClaw judge the config that the revision would lead to.
    pub async fn validate_config(&self, agent_id: &str, revision: &Revision) -> Result<(), Problem> {
        let (workload, declared) = (&revision.workload, revision.config.clone());
        let purpose = format!("{agent_id}-validate");
        // The volume is there for the agent's plugins, whose keys are valid only where they are installed.
        let has_volume = self.world()?.volumes.contains_key(&workload.volume);
        let mounts = Vec::from_iter(has_volume.then(|| mount(&workload.volume, HOME, Access::Read)));
        let candidate = match has_volume {
            true => {
                self.run_helper(&purpose, mounts.clone(), TryConfig { declared, version: workload.version }).await?
            }
            false => config::merge(&Object::new(), &[], &declared, workload.version),
        };
        let command = specs::openclaw_command(workload, commands::validate_config(), mounts);
        match self.send_on_errand(&purpose, command).await?.ask::<Validation>(&candidate).await?.complaint() {
            Some(complaint) => Err(Reason::ConfigRejected.because(format!("OpenClaw rejects the config: {complaint}"))),
            None => Ok(()),
        }
    }

    async fn send_on_errand(&self, purpose: &str, mut body: ContainerCreateBody) -> Result<Errand, Problem> {
        let docker = self.docker()?;
        body.labels = Some(self.names().labels(Role::Helper, []));
        (body.open_stdin, body.stdin_once) = (Some(true), Some(true));
        let host = body.host_config.get_or_insert_default();
        host.auto_remove = Some(true);
        // Its answer may hold an agent's keys.
        host.log_config = Some(HostConfigLogConfig { typ: Some("none".into()), config: None });

        let name = self.names().of_fleet(&format!("{purpose}-{}", hex::encode(rand::random::<[u8; 3]>())));
        let removal = Removal { docker: docker.clone(), name };
        let id = create_container(&docker, &removal.name, body).await?;
        let streams =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let attached = docker.attach_container(&id, Some(streams)).await?;
        docker.start_container(&id, None).await?;
        Ok(Errand { attached, unread: Vec::new(), complaints: Vec::new(), _removal: removal })
    }

    /// Ends whatever an earlier controller left running. Its work is asked for again.
    pub(super) async fn remove_helpers(&self, docker: &Docker) -> Result<(), Problem> {
        let labels = vec![format!("{FLEET}={}", self.names().fleet), format!("{ROLE}={}", Role::Helper)];
        let options =
            ListContainersOptions { all: true, filters: Some([("label".into(), labels)].into()), ..Default::default() };
        for id in docker.list_containers(Some(options)).await?.into_iter().filter_map(|helper| helper.id) {
            remove_container(docker, &id).await?;
        }
        Ok(())
    }
}

impl Errand {
    async fn ask<T: DeserializeOwned>(mut self, question: &impl Serialize) -> Result<T, Problem> {
        let exchange = async {
            self.send(question).await?;
            self.receive().await
        };
        let silence = |_| Reason::VolumeUnusable.because("The helper did not answer in time");
        tokio::time::timeout(ANSWER_TIMEOUT, exchange).await.map_err(silence)?
    }

    async fn send(&mut self, message: &impl Serialize) -> Result<(), Problem> {
        let mut line =
            serde_json::to_vec(message).map_err(|error| Reason::VolumeUnusable.because(error.to_string()))?;
        line.push(b'\n');
        let input: &mut Pin<_> = &mut self.attached.input;
        input.write_all(&line).await.and(input.flush().await).map_err(unreachable)
    }

    /// The next JSON value on stdout, which may span lines.
    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(&self.unread).into_iter();
            match self.unread.ends_with(b"\n").then(|| values.next()).flatten() {
                Some(Ok(value)) => {
                    let read = values.byte_offset();
                    self.unread.drain(..read);
                    return Ok(value);
                }
                Some(Err(error)) if !error.is_eof() => {
                    return Err(self.failure("gave an answer that creel cannot read"));
                }
                _ if self.unread.len() + self.complaints.len() > LONGEST_ANSWER => {
                    return Err(self.failure("said too much"));
                }
                _ => {}
            }
            match self.attached.output.next().await.transpose()? {
                Some(LogOutput::StdErr { message }) => self.complaints.extend(message),
                Some(output) => self.unread.extend(output.into_bytes()),
                None => return Err(self.failure("ended without an answer")),
            }
        }
    }

    fn failure(&self, what: &str) -> Problem {
        Reason::VolumeUnusable.because(format!("The helper {what}. {}", String::from_utf8_lossy(&self.complaints)))
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        let (docker, name) = (self.docker.clone(), std::mem::take(&mut self.name));
        tokio::spawn(async move { remove_container(&docker, &name).await });
    }
}
