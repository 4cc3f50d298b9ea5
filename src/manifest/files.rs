//! Which files in a folder are manifests, and reading one within the size limit.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::MOST_BYTES;

const MOST_ENTRIES: usize = 20_000;

/// Every `.yaml` and `.yml` file under `folder`, by name, and beside them whatever could not be looked into.
/// Hidden names are passed over, which covers editors' files and the inner folders of a mounted ConfigMap.
pub fn list(folder: &Path) -> io::Result<Vec<(PathBuf, io::Result<()>)>> {
    fs::read_dir(folder)?;
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let mut found = Vec::new();
    for (count, entry) in walk.into_iter().filter_entry(|entry| !is_hidden(entry.path())).enumerate() {
        if count == MOST_ENTRIES {
            return Err(io::Error::other(format!("holds more than {MOST_ENTRIES} files and folders")));
        }
        match entry {
            Ok(entry) if !is_manifest(&entry) => {}
            Ok(entry) if entry.file_type().is_file() => found.push((entry.into_path(), Ok(()))),
            Ok(entry) => found.push((entry.into_path(), Err(io::Error::other("is not a regular file")))),
            // Emacs locks a file with a hidden link to nowhere.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let cause = error.into_io_error().unwrap_or_else(|| io::Error::other("links to a folder above it"));
                found.push((path, Err(cause)));
            }
        }
    }
    Ok(found)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_from(File::open(path)?)
}

/// Stops one byte past the limit, which is enough for the parser to refuse the text.
pub fn read_from(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_manifest(entry: &DirEntry) -> bool {
    let ending = entry.path().extension().unwrap_or_default();
    !entry.file_type().is_dir() && (ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml"))
}
