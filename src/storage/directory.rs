//! A locked database directory: file access by name, with errors that name the file.

use std::fmt::Display;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::data_file::DataFile;
use super::fs::{Access, DirLock, File, Fs};
use crate::error::{Error, ErrorKind, Result};

const LOCK_POLL: Duration = Duration::from_millis(2);

/// What to do when there is no database at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

pub(super) struct Directory {
    fs: Arc<dyn Fs>,
    path: PathBuf,
    /// Whether `create` had to make it.
    is_new: bool,
    lock: Mutex<Option<DirLock>>,
}

impl Directory {
    /// A directory that should be there already. It is not locked yet.
    pub fn existing(fs: Arc<dyn Fs>, path: &Path) -> Result<Self> {
        if path.as_os_str().is_empty() {
            return Err(Error::invalid("the path of the database is empty"));
        }
        // The program may change its working directory later.
        let path = std::path::absolute(path).map_err(|cause| Error::io("resolve", path, cause))?;
        Ok(Self { fs, path, is_new: false, lock: Mutex::new(None) })
    }

    /// Like `existing`, but makes the directory and its ancestors as needed.
    pub fn create(fs: Arc<dyn Fs>, path: &Path) -> Result<Self> {
        let mut dir = Self::existing(fs, path)?;
        let created = create_with_ancestors(&*dir.fs, &dir.path);
        dir.is_new = created.map_err(|cause| Error::io("create", &dir.path, cause))?;
        Ok(dir)
    }

    pub fn lock(&self, access: Access, wait: Duration) -> Result<()> {
        let started = Instant::now();
        let lock = loop {
            match self.fs.try_lock(&self.path, access) {
                Ok(lock) => break lock,
                Err(cause) if cause.kind() != IoKind::WouldBlock => {
                    return Err(self.unusable("lock", cause));
                }
                Err(_) if started.elapsed() < wait => std::thread::sleep(LOCK_POLL),
                Err(_) => {
                    let path = self.path.display();
                    let message =
                        format!("{path} is locked: another process or handle has it open");
                    return Err(Error::new(ErrorKind::Locked, message));
                }
            }
        };
        *self.lock.lock() = Some(lock);
        Ok(())
    }

    pub fn unlock(&self) {
        *self.lock.lock() = None;
    }

    pub fn fs(&self) -> &Arc<dyn Fs> {
        &self.fs
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The names in the directory, sorted, without those that the system puts there.
    pub fn names(&self) -> Result<Vec<String>> {
        let names = self.fs.list(&self.path).map_err(|cause| self.unusable("list", cause))?;
        let mut names: Vec<_> =
            names.iter().map(|name| name.to_string_lossy().into_owned()).collect();
        names.retain(|name| !matches!(name.as_str(), "LOCK" | "lost+found" | ".DS_Store"));
        names.sort_unstable();
        Ok(names)
    }

    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        self.fs.sync_dir(&self.path).map_err(|cause| Error::io("sync", &self.path, cause))
    }

    /// Makes the directory's own name durable.
    #[track_caller]
    pub fn sync_ancestors(&self) -> Result<()> {
        // Any of them may be new, if an earlier attempt was killed after making them.
        for ancestor in self.path.ancestors().skip(1) {
            match self.fs.sync_dir(ancestor) {
                Err(cause) if is_beyond_reach(&cause) => break,
                result => result.map_err(|cause| Error::io("sync", ancestor, cause))?,
            }
        }
        Ok(())
    }

    pub fn create_file(&self, name: &str) -> Result<NamedFile> {
        let path = self.path_of(name);
        let file = self.fs.create(&path).map_err(|cause| Error::io("create", &path, cause))?;
        Ok(NamedFile { file, path })
    }

    /// Makes a segment or snapshot that holds just its header.
    pub fn create_data_file(&self, id: &DataFile) -> Result<NamedFile> {
        let file = self.create_file(&id.name())?;
        file.write_at(0, &id.header()).inspect_err(|_| self.discard(&id.name()))?;
        Ok(file)
    }

    /// Opens a file that the database cannot do without.
    pub fn open_file(&self, name: &str, access: Access) -> Result<NamedFile> {
        let path = self.path_of(name);
        match self.fs.open(&path, access) {
            Ok(file) => Ok(NamedFile { file, path }),
            Err(cause) if cause.kind() == IoKind::NotFound => Err(self.missing(name)),
            Err(cause) => Err(Error::io("open", &path, cause)),
        }
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let to = self.path_of(to);
        self.fs.rename(&self.path_of(from), &to).map_err(|cause| Error::io("replace", &to, cause))
    }

    /// Deletes a file that nothing refers to. If that fails, the next open tries again.
    pub fn discard(&self, name: &str) {
        let _ = self.fs.remove(&self.path_of(name));
    }

    /// Deletes the directory, if `create` made it and it is empty.
    pub fn discard_if_new(&self) {
        if self.is_new {
            let _ = self.fs.remove_dir(&self.path);
        }
    }

    pub fn missing(&self, name: &str) -> Error {
        Error::new(ErrorKind::Corrupt, format!("{} is missing", self.path_of(name).display()))
    }

    pub fn damaged(&self, name: &str, offset: u64, why: impl Display) -> Error {
        let path = self.path_of(name);
        let message = format!("{} is damaged at offset {offset}: {why}", path.display());
        Error::new(ErrorKind::Corrupt, message)
    }

    pub fn no_database(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("there is no database at {}", self.path.display()))
    }

    pub fn not_a_database(&self, why: impl Display) -> Error {
        let message = format!("{} is not a zsetdb database: {why}", self.path.display());
        Error::new(ErrorKind::NotADatabase, message)
    }

    fn unusable(&self, action: &str, cause: io::Error) -> Error {
        match cause.kind() {
            IoKind::NotFound => self.no_database(),
            IoKind::NotADirectory => self.not_a_database("it is not a directory"),
            _ => Error::io(action, &self.path, cause),
        }
    }
}

/// Returns whether `path` had to be made.
fn create_with_ancestors(fs: &dyn Fs, path: &Path) -> io::Result<bool> {
    let mut attempt = fs.create_dir(path);
    if let (Err(cause), Some(parent)) = (&attempt, path.parent())
        && cause.kind() == IoKind::NotFound
    {
        create_with_ancestors(fs, parent)?;
        attempt = fs.create_dir(path);
    }
    match attempt {
        Err(cause) if cause.kind() == IoKind::AlreadyExists => Ok(false),
        result => result.map(|()| true),
    }
}

/// Whether an ancestor cannot be synced because it is not ours to write, so that neither it nor
/// those above it were made for the database.
fn is_beyond_reach(cause: &io::Error) -> bool {
    use IoKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | InvalidInput | Unsupported)
}

/// An open file whose errors name it.
pub(super) struct NamedFile {
    pub file: Box<dyn File>,
    pub path: PathBuf,
}

impl NamedFile {
    pub fn error(&self, action: &str, cause: io::Error) -> Error {
        Error::io(action, &self.path, cause)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes).map_err(|cause| self.error("write to", cause))
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        self.file.set_len(len).map_err(|cause| self.error("truncate", cause))
    }

    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        self.file.sync().map_err(|cause| self.error("sync", cause))
    }

    /// Reads from `offset` to the end of the file, but at most `limit` bytes.
    pub fn read(&self, offset: u64, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(&mut bytes, offset, limit).map(|()| bytes)
    }

    /// Like `read`, but a failure leaves in `bytes` what came before it.
    pub fn read_into(&self, bytes: &mut Vec<u8>, offset: u64, limit: u64) -> Result<()> {
        let failed = |cause| self.error("read", cause);
        let len = self.file.len().map_err(failed)?.saturating_sub(offset).min(limit);
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        bytes.clear();
        bytes.try_reserve_exact(len).map_err(|cause| failed(cause.into()))?;
        bytes.resize(len, 0);
        let mut filled = 0;
        let result = loop {
            match self.file.read_at(offset + filled as u64, &mut bytes[filled..]) {
                Ok(read) if read == 0 || filled + read == len => break Ok(read),
                Ok(read) => filled += read,
                Err(cause) => break Err(failed(cause)),
            }
        };
        bytes.truncate(filled + result.as_ref().unwrap_or(&0));
        result.map(drop)
    }
}
