//! The `docker` command, aimed at one of the tests' engines.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::command::script;
use super::{CREEL, Output, STAND_IN, image, run};

/// Where the sealed engines keep their sockets. `DOCKER_HOST` is never read: it may be a user's engine.
pub fn engines_dir() -> PathBuf {
    std::env::var_os("CREEL_TEST_ENGINES").expect("these tests need the sealed engine: run `make test`").into()
}

#[derive(Clone)]
pub struct Docker {
    socket: PathBuf,
}

impl Docker {
    /// The engine that all tests share, with every test image.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Docker> = LazyLock::new(|| {
            let docker = Docker::of_engine("test");
            docker.provide_stand_in();
            docker
        });
        SHARED.clone()
    }

    pub(super) fn of_engine(name: &str) -> Self {
        Self::at(engines_dir().join(name).join("docker.sock"))
    }

    pub(super) fn at(socket: PathBuf) -> Self {
        Self { socket }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// The value for `DOCKER_HOST`.
    pub fn host(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("docker");
        command.env("DOCKER_HOST", self.host()).env("DOCKER_BUILDKIT", "0").args(args);
        command
    }

    pub fn attempt(&self, args: &[&str]) -> Output {
        run(&mut self.command(args))
    }

    /// Asserts success and returns the trimmed standard output.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        self.attempt(args).success()
    }

    /// `docker KIND inspect NAME`, or `None` if there is no such thing.
    pub fn inspect(&self, kind: &str, name: &str) -> Option<Value> {
        let output = self.attempt(&[kind, "inspect", "--format", "{{json .}}", name]);
        if !output.succeeded() {
            let error = output.stderr.to_lowercase();
            assert!(error.contains("no such") || error.contains("not found"), "{output:?}");
            return None;
        }
        Some(serde_json::from_str(&output.stdout).unwrap())
    }

    #[track_caller]
    pub fn container(&self, name: &str) -> Value {
        self.inspect("container", name).unwrap_or_else(|| panic!("there is no container {name}"))
    }

    /// Runs a bash script in a running container.
    pub fn shell(&self, container: &str, script: &str) -> Output {
        self.attempt(&["exec", container, "bash", "-c", script])
    }

    /// Removes the containers, volumes and networks that carry `label`, as far as it can.
    pub fn remove_labelled(&self, label: &str) {
        let filter = format!("label={label}");
        for (list, remove) in [
            (&["container", "ls", "--all"][..], &["container", "rm", "--force"][..]),
            (&["volume", "ls"], &["volume", "rm"]),
            (&["network", "ls"], &["network", "rm"]),
        ] {
            let found = run(self.command(list).args(["--quiet", "--filter", &filter])).stdout;
            if !found.is_empty() {
                run(self.command(remove).args(found.lines()));
            }
        }
    }

    pub(super) fn provide_stand_in(&self) {
        let binary = Path::new(CREEL).with_file_name("examples/stand_in");
        assert!(binary.exists(), "run `cargo build --example stand_in` first");
        run(script("stand-in-image").env("DOCKER_HOST", self.host()).arg(binary).arg(image(STAND_IN))).success();
    }
}
