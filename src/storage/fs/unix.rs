//! What differs on Unix. Only Linux reserves space and writes through mappings.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use memmap2::MmapRaw;
use rustix::process::{Resource, getrlimit};

pub fn private_dir() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn open_dir_to_sync(dir: &Path) -> io::Result<File> {
    File::open(dir)
}

/// The directory itself is locked, so there is no lock file to create or to delete by mistake.
pub fn open_lock(dir: &Path) -> io::Result<File> {
    File::open(dir)
}

pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

/// Going past `ulimit -f` raises SIGXFSZ, which would kill the host program.
pub fn check_size_limit(len: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if len > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}

/// The allocator of glibc keeps freed pages unless they are at the very end of its heap.
#[allow(unsafe_code)]
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    // SAFETY: it has no preconditions, and is safe to call from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

cfg_select! {
    target_os = "linux" => {
        pub fn reserve(file: &File, len: u64) -> io::Result<()> {
            Ok(rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, len)?)
        }

        /// Elsewhere a write to reserved space can still fail, which a mapping reports by SIGBUS.
        pub fn overwrites_in_place(file: &File) -> bool {
            const EXT4: rustix::fs::FsWord = 0xef53;
            const TMPFS: rustix::fs::FsWord = 0x0102_1994;
            rustix::fs::fstatfs(file).is_ok_and(|fs| matches!(fs.f_type, EXT4 | TMPFS))
        }

        /// Reading ahead would make folios of up to 2 MiB. After each sync the writer faults once
        /// on the one that it is in, which then takes a millisecond. The price is that the log
        /// tops out at some 700 MB a second.
        pub fn keep_pages_small(mapping: &MmapRaw) {
            let _ = mapping.advise(memmap2::Advice::Random);
        }

        pub fn prefault(mapping: &MmapRaw, range: Range<usize>) {
            // Linux before 5.14 refuses, and the writer takes the faults itself.
            let _ = mapping.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
        }
    }
    _ => {
        pub fn reserve(_: &File, _len: u64) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn overwrites_in_place(_: &File) -> bool {
            false
        }

        pub fn keep_pages_small(_: &MmapRaw) {}

        pub fn prefault(_: &MmapRaw, _: Range<usize>) {}
    }
}
