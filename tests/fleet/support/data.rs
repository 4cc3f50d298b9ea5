//! Running operations on an agent's data, and looking at volumes from the engine's side.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::{Fleet, eventually, run};

/// Inside a volume.
pub const WORKSPACE: &str = ".openclaw/workspace";

/// Everything under `root`: mode, owner, time, number of names, and a hash of the contents or of a link's target.
pub fn listing(root: &Path) -> BTreeMap<PathBuf, String> {
    let describe = |entry: walkdir::DirEntry| {
        let (path, found) = (entry.path(), entry.metadata().unwrap());
        let contents = match found.file_type() {
            kind if kind.is_file() => fs::read(path).unwrap(),
            kind if kind.is_symlink() => fs::read_link(path).unwrap().as_os_str().as_bytes().into(),
            _ => Vec::new(),
        };
        let facts = (found.mode(), found.uid(), found.modified().unwrap(), found.nlink(), xxh3_64(&contents));
        (path.strip_prefix(root).unwrap().to_owned(), format!("{facts:?}"))
    };
    walkdir::WalkDir::new(root).into_iter().map(Result::unwrap).map(describe).collect()
}

impl Fleet {
    /// Waits for the operation's end, and returns its status.
    #[track_caller]
    pub fn outcome_of(&self, operation: &str) -> Value {
        eventually(&format!("{operation} to end"), || {
            let status = self.resource("operations", operation).unwrap()["status"].take();
            if status["finishedAt"].is_string() { Ok(status) } else { Err(format!("{status:#}")) }
        })
    }

    /// Runs an operation that must succeed.
    #[track_caller]
    pub fn succeed(&self, agent: &str, spec: Value) -> Value {
        let status = self.outcome_of(&self.operate(agent, spec));
        assert_eq!(status["phase"], "Succeeded", "{status:#}");
        status
    }

    /// Runs an operation that must fail for this reason, and returns the message.
    #[track_caller]
    pub fn fail(&self, agent: &str, spec: Value, reason: &str) -> String {
        let status = self.outcome_of(&self.operate(agent, spec));
        assert_eq!(status["problem"]["reason"], reason, "{status:#}");
        status["problem"]["message"].as_str().unwrap().into()
    }

    /// Returns the archive's name.
    #[track_caller]
    pub fn back_up(&self, agent: &str) -> String {
        self.succeed(agent, json!({"type": "backup"}))["backup"]["file"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn restore(&self, agent: &str, file: &str) -> Value {
        self.succeed(agent, json!({"type": "restore", "file": file}))
    }

    #[track_caller]
    pub fn volume_folder(&self, volume: &str) -> PathBuf {
        self.docker.run(&["volume", "inspect", "--format", "{{.Mountpoint}}", volume]).into()
    }

    /// The agent's live volume.
    #[track_caller]
    pub fn home_of(&self, agent: &str) -> PathBuf {
        self.volume_folder(self.agent(agent)["status"]["volume"].as_str().unwrap())
    }

    #[track_caller]
    pub fn store(&self) -> PathBuf {
        self.volume_folder(&format!("creel-{}-backups", self.name()))
    }

    /// All that is in the store, except the archives' indexes.
    #[track_caller]
    pub fn archives(&self) -> Vec<String> {
        let names = fs::read_dir(self.store()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| !name.ends_with(".index")).collect();
        names.sort();
        names
    }

    /// With plain `tar`.
    #[track_caller]
    pub fn extract(&self, file: &str) -> TempDir {
        let folder = TempDir::new().unwrap();
        run(Command::new("tar").arg("-xzf").arg(self.store().join(file)).arg("-C").arg(folder.path())).success();
        folder
    }

    /// Waits until the agent has only its live volume, and the fleet no helper.
    #[track_caller]
    pub fn wait_tidy(&self, agent: &str) {
        let (helpers, own) = ("label=dev.creel.role=helper", format!("label={}", self.label()));
        eventually("nothing to be left over", || {
            let volumes = self.docker.run(&["volume", "ls", "-q", "--filter", &format!("label=AGENT_ID={agent}")]);
            let left = volumes + &self.docker.run(&["ps", "-aq", "--filter", helpers, "--filter", &own]);
            let status = self.agent(agent)["status"].take();
            if status["volume"] == left && status["spareVolumes"].is_null() { Ok(()) } else { Err(left) }
        });
    }
}
