//! What differs on Windows. Files inherit their directory's permissions, and the log is
//! appended by plain writes.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use memmap2::MmapRaw;

pub fn private_dir() -> DirBuilder {
    DirBuilder::new()
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

/// `CreateFile` opens a directory only with this flag, and `FlushFileBuffers` needs write access.
pub fn open_dir_to_sync(dir: &Path) -> io::Result<File> {
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(dir)
}

/// `LockFileEx` does not take a directory.
pub fn open_lock(dir: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(dir.join("LOCK"))
}

pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

pub fn check_size_limit(_len: u64) -> io::Result<()> {
    Ok(())
}

pub fn reserve(_: &File, _len: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn overwrites_in_place(_: &File) -> bool {
    false
}

pub fn keep_pages_small(_: &MmapRaw) {}

pub fn prefault(_: &MmapRaw, _: Range<usize>) {}

pub fn release_free_memory() {}
