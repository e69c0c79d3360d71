//! The file system, as far as storage needs one. All platform code is below this module, and
//! the crash harness replaces it with a simulated disk.

mod mapped;
mod os;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::Path;

pub(crate) use os::OsFs;
pub(crate) use platform::release_free_memory;

/// A whole file's bytes.
pub(crate) type Contents = Box<dyn AsRef<[u8]>>;

/// Holds a directory's lock until it is dropped.
pub(crate) type DirLock = Box<dyn Send + Sync>;

/// What a file is opened for, or a directory locked for. Only readers share a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Nothing done through this trait survives a power cut before the matching sync: `File::sync`
/// for a file's bytes and length, `sync_dir` for the names in a directory. Both track their
/// caller, so that the crash harness can drop each sync in the source in turn.
pub(crate) trait Fs: Send + Sync {
    /// Makes one directory, private to its owner.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn remove_dir(&self, path: &Path) -> io::Result<()>;
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    #[track_caller]
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// Fails with `WouldBlock` if the lock is taken.
    fn try_lock(&self, dir: &Path, access: Access) -> io::Result<DirLock>;
    /// Makes an empty file, private to its owner, or empties the one that is there.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;
    /// Atomically replaces `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub(crate) trait File: Send + Sync {
    fn len(&self) -> io::Result<u64>;
    fn set_len(&self, len: u64) -> io::Result<()>;
    /// May read less than was asked for; reads nothing at the end of the file.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
    /// A failure may leave the start of `bytes` written, but never all of them.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    #[track_caller]
    fn sync(&self) -> io::Result<()>;
    /// Grows the file to `len` with zeros that have their room on the disk. Fails with
    /// `Unsupported` where that cannot be done cheaply.
    fn reserve(&self, len: u64) -> io::Result<()>;
    /// The file must not change while the result lives.
    fn map_for_reading(&self) -> io::Result<Contents>;
    /// Maps the first `len` bytes, which must be reserved and stay so. `None` unless this file
    /// system is known to accept every write to reserved space.
    fn map_for_writing(&self, len: u64) -> Option<Box<dyn Mapping>>;
    /// A hint that this part of the file's mapping is about to be written.
    fn prefault(&self, _range: Range<u64>) {}
}

/// Writes to a file without a system call. `File::sync` covers them.
pub(crate) trait Mapping: Send + Sync {
    /// Writes the three parts end to end. They must fit.
    fn write(&mut self, offset: u64, head: &[u8], body: &[u8], tail: [u8; 4]);
}
