//! A folder whose contents are not trusted. The kernel refuses any path in it that crosses a link or leaves it.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd},
    path::Path,
};

use rustix::{
    fs::{Mode, OFlags, ResolveFlags, mkdirat, openat2},
    io::Errno,
};

pub(super) struct Tree(File);

impl Tree {
    pub fn at(root: &Path) -> io::Result<Self> {
        File::open(root).map(Self)
    }

    pub fn open(&self, path: &Path, flags: OFlags) -> Result<File, Errno> {
        self.open_with(path, flags, Mode::empty())
    }

    /// Makes a new file, and the folders above it.
    pub fn create(&self, path: &Path, mode: u32) -> Result<File, Errno> {
        let create = || self.open_with(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, Mode::from_raw_mode(mode));
        match create() {
            Err(Errno::NOENT) => self.beside(path).and_then(|_| create()),
            created => created,
        }
    }

    /// Opens a folder, which is made if need be.
    pub fn folder(&self, path: &Path) -> Result<File, Errno> {
        let open = || self.open(path, OFlags::DIRECTORY);
        match open() {
            Err(Errno::NOENT) => {
                let (parent, name) = self.beside(path)?;
                // Another thread may be first.
                mkdirat(parent, name, Mode::RWXU)
                    .or_else(|error| (error == Errno::EXIST).then_some(()).ok_or(error))?;
                open()
            }
            opened => opened,
        }
    }

    /// The folder that holds `path`, and its name there.
    pub fn beside<'a>(&self, path: &'a Path) -> Result<(File, &'a OsStr), Errno> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
        Ok((self.folder(parent)?, name))
    }

    fn open_with(&self, path: &Path, flags: OFlags, mode: Mode) -> Result<File, Errno> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        // Without NONBLOCK, a FIFO in a file's place would hang the open.
        let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        openat2(&self.0, path, flags, mode, ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS).map(File::from)
    }
}

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Takes a path that a running agent has removed, or replaced by another kind of thing, for `None`.
pub(super) fn unless_gone<T>(outcome: Result<T, Errno>) -> Result<Option<T>, Errno> {
    match outcome {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO | Errno::INVAL | Errno::AGAIN) => Ok(None),
        other => other.map(Some),
    }
}
