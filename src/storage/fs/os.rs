//! The operating system's file system.

use std::ffi::OsString;
use std::fs::{self, TryLockError};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use memmap2::{MmapOptions, MmapRaw};

use super::{Access, Contents, DirLock, File, Fs, Mapping, mapped, platform};

pub(crate) struct OsFs;

impl Fs for OsFs {
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        platform::private_dir().create(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        platform::open_dir_to_sync(dir)?.sync_all()
    }

    fn try_lock(&self, dir: &Path, access: Access) -> io::Result<DirLock> {
        let file = platform::open_lock(dir)?;
        let attempt = match access {
            Access::Read => file.try_lock_shared(),
            Access::Write => file.try_lock(),
        };
        match attempt {
            Ok(()) => Ok(Box::new(Locked(file))),
            Err(TryLockError::WouldBlock) => Err(io::ErrorKind::WouldBlock.into()),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let mut options = platform::private_file();
        options.read(true).write(true).create(true).truncate(true).open(path).map(OsFile::boxed)
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        fs::File::options().read(true).write(access == Access::Write).open(path).map(OsFile::boxed)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

struct Locked(fs::File);

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough while a forked child has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

struct OsFile {
    file: fs::File,
    mapping: OnceLock<Weak<MmapRaw>>,
}

impl OsFile {
    fn boxed(file: fs::File) -> Box<dyn File> {
        Box::new(Self { file, mapping: OnceLock::new() })
    }
}

impl File for OsFile {
    fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        if len > self.len()? {
            platform::check_size_limit(len)?;
        }
        self.file.set_len(len)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        uninterrupted(|| platform::read_at(&self.file, offset, buffer))
    }

    fn write_at(&self, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        platform::check_size_limit(offset + bytes.len() as u64)?;
        while !bytes.is_empty() {
            let written = uninterrupted(|| platform::write_at(&self.file, offset, bytes))?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            offset += written as u64;
            bytes = &bytes[written..];
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        // On Apple's systems this is F_FULLFSYNC, and on Windows FlushFileBuffers.
        self.file.sync_data()
    }

    fn reserve(&self, len: u64) -> io::Result<()> {
        platform::check_size_limit(len)?;
        uninterrupted(|| platform::reserve(&self.file, len))
    }

    fn map_for_reading(&self) -> io::Result<Contents> {
        mapped::for_reading(&self.file)
    }

    fn map_for_writing(&self, len: u64) -> Option<Box<dyn Mapping>> {
        if !platform::overwrites_in_place(&self.file) {
            return None;
        }
        let mapping =
            Arc::new(MmapOptions::new().len(len.try_into().ok()?).map_raw(&self.file).ok()?);
        platform::keep_pages_small(&mapping);
        self.mapping.set(Arc::downgrade(&mapping)).ok()?;
        Some(Box::new(mapped::Writable(mapping)))
    }

    fn prefault(&self, range: Range<u64>) {
        if let Some(mapping) = self.mapping.get().and_then(Weak::upgrade) {
            let end = range.end.min(mapping.len() as u64);
            if range.start < end {
                platform::prefault(&mapping, range.start as usize..end as usize);
            }
        }
    }
}

fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
