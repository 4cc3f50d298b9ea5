//! Reads the folder, and remembers for how long each file has been as it is.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use sha2::{Digest, Sha256};

use super::decide::{Content, File};
use crate::manifest::{self, ManifestError, files};

pub(super) struct Scanner {
    dir: PathBuf,
    seen: BTreeMap<String, Seen>,
}

struct Seen {
    state: State,
    content: Arc<Content>,
    first_seen: Instant,
    /// How old the file already was then.
    age: Duration,
}

#[derive(PartialEq)]
enum State {
    Read { digest: [u8; 32], modified: SystemTime },
    Unreadable(String),
    Gone,
}

impl Scanner {
    pub(super) fn new(dir: PathBuf) -> Self {
        Self { dir, seen: BTreeMap::new() }
    }

    /// `owners` are the files that the store knows. One that is surely gone is listed as a file that declares nothing.
    pub(super) fn scan(&mut self, owners: &BTreeSet<String>) -> Vec<File> {
        let mut earlier = std::mem::take(&mut self.seen);
        let mut note = |name: String, state: State, bytes: &[u8]| {
            let unchanged = earlier.remove(&name).filter(|seen| seen.state == state);
            let seen = unchanged.unwrap_or_else(|| Seen::new(&name, state, bytes));
            (name, seen)
        };
        match files::list(&self.dir) {
            Err(error) => self.seen.extend([note(self.dir.display().to_string(), unreadable(&error), &[])]),
            Ok(entries) => {
                for (path, listed) in entries {
                    let name = path.strip_prefix(&self.dir).unwrap_or(&path).display().to_string();
                    let (state, bytes) =
                        listed.and_then(|()| read(&path)).unwrap_or_else(|error| (unreadable(&error), Vec::new()));
                    self.seen.extend([note(name, state, &bytes)]);
                }
                for owner in owners {
                    // An entry for a folder above it is one that could not be looked into.
                    if !Path::new(owner).ancestors().any(|path| self.seen.contains_key(&*path.to_string_lossy())) {
                        self.seen.extend([note(owner.clone(), State::Gone, &[])]);
                    }
                }
            }
        }
        let file = |(name, seen): (&String, &Seen)| File {
            name: name.clone(),
            content: seen.content.clone(),
            still_for: seen.age + seen.first_seen.elapsed(),
        };
        self.seen.iter().map(file).collect()
    }
}

impl Seen {
    fn new(name: &str, state: State, bytes: &[u8]) -> Self {
        let (content, age) = match &state {
            State::Read { modified, .. } => (manifest::parse(name, bytes), modified.elapsed().unwrap_or_default()),
            State::Unreadable(why) => (Err(ManifestError::of_file(name, why)), Duration::ZERO),
            State::Gone => (Ok(Vec::new()), Duration::ZERO),
        };
        Self { state, content: Arc::new(content), first_seen: Instant::now(), age }
    }
}

fn read(path: &Path) -> io::Result<(State, Vec<u8>)> {
    let file = fs::File::open(path)?;
    let bytes = files::read_from(&file)?;
    // Asked after the read, so a write that cut the read short shows in the time.
    let modified = file.metadata()?.modified()?;
    Ok((State::Read { digest: Sha256::digest(&bytes).into(), modified }, bytes))
}

fn unreadable(error: &io::Error) -> State {
    State::Unreadable(format!("cannot be read: {error}"))
}
