//! Reading a database back: the snapshot, then the log as far as it is whole. Nothing here
//! changes a file.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::Seq;
use super::data_file::{DataFile, HEADER_BYTES, Kind};
use super::directory::Directory;
use super::frame::Cursor;
use super::fs::{Access, Contents};
use super::log::marker;
use super::manifest::{self, Manifest, SegmentEntry, SnapshotEntry};
use super::snapshot::{self, FOOTER_BYTES};
use crate::error::{Error, Result};

/// How many commits go to a [`Replay`] at once.
const REPLAY_BATCH: usize = 128;

/// Receives what a database holds, in order. An error means that a payload makes no sense, and
/// is reported as damage at its place.
pub(crate) trait Replay {
    fn snapshot_chunk(&mut self, chunk: &[u8]) -> Result<()>;
    /// Follows the last chunk, if there is a snapshot.
    fn snapshot_end(&mut self) -> Result<()>;
    /// Takes several at once, so that it can look ahead. An error comes with its commit's index.
    fn commits(&mut self, payloads: &[&[u8]]) -> Result<(), (usize, Error)>;
}

/// What opening a database found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// Whether there was no database, so that an empty one was made.
    pub created: bool,
    /// Whether the last process to use the database ended without closing it.
    pub crashed: bool,
    /// The size of the snapshot that was loaded, or 0 if there was none.
    pub snapshot_bytes: u64,
    /// How many commits were replayed from the log, on top of the snapshot.
    pub log_commits: u64,
    /// The size of those commits.
    pub log_bytes: u64,
    /// The unfinished writes that were dropped from the end of the log, if any.
    pub torn_tail: Option<TornTail>,
    /// How long opening took.
    pub elapsed: Duration,
}

/// Bytes after the last whole commit, which a crash left and no sync is known to have covered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TornTail {
    /// The log file in which they start.
    pub file: PathBuf,
    /// Where in that file they start.
    pub offset: u64,
    /// How many there are, in that file and later ones.
    pub bytes: u64,
}

impl fmt::Display for TornTail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes from offset {} of {}", self.bytes, self.offset, self.file.display())
    }
}

/// How files are read. A bad sector under a mapping is a signal, not an error.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Mapped,
    Plain,
}

/// The whole commits found in one segment.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub entry: SegmentEntry,
    /// The place of the first.
    pub first: Cursor,
    /// The place after those that are recorded as synced.
    pub unsynced: Cursor,
    pub end: u64,
}

/// Reads a file again up to `end`, and passes on the payloads from `cursor` to there, which a
/// scan has found good. Returns the file's bytes.
pub(super) fn reread(
    dir: &Directory,
    id: &DataFile,
    mut cursor: Cursor,
    end: u64,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Vec<u8>> {
    let file = dir.open_file(&id.name(), Access::Read)?;
    let bytes = file.read(0, end)?;
    while cursor.offset < end {
        let changed =
            || file.error("read", std::io::Error::other("it reads differently each time"));
        each(cursor.read(&bytes).ok_or_else(changed)?)?;
    }
    Ok(bytes)
}

/// One pass over a database. After a failure, its fields describe the good prefix.
pub(super) struct Scan<'a> {
    dir: &'a Directory,
    manifest: &'a Manifest,
    reading: Reading,
    /// The last commit that is recorded as synced.
    pub synced: Seq,
    pub snapshot_is_whole: bool,
    /// The last commit read.
    pub last: Seq,
    pub extents: Vec<Extent>,
    pub torn_tail: Option<TornTail>,
}

impl<'a> Scan<'a> {
    pub fn new(dir: &'a Directory, manifest: &'a Manifest, reading: Reading) -> Self {
        let (synced, last, extents) = (manifest.synced, manifest.base, Vec::new());
        Self {
            dir,
            manifest,
            reading,
            synced,
            snapshot_is_whole: false,
            last,
            extents,
            torn_tail: None,
        }
    }

    /// `names` is the directory's listing.
    pub fn run(&mut self, names: &[String], replay: &mut impl Replay) -> Result<()> {
        let marked = marker::read(self.dir, names, self.manifest.database_id);
        self.synced = self.synced.max(*marked.as_ref().unwrap_or(&0));
        if let Some(entry) = &self.manifest.snapshot {
            self.load_snapshot(entry, replay)?;
        }
        self.snapshot_is_whole = true;
        for entry in &self.manifest.segments {
            self.replay_segment(entry, replay)?;
        }
        marked?;
        if self.last < self.synced {
            return Err(self.ends_early());
        }
        self.strays(names).try_for_each(|(name, kind)| self.check_stray(name, kind))
    }

    pub fn report(&self) -> Recovery {
        Recovery {
            crashed: !self.manifest.is_closed(),
            snapshot_bytes: self.manifest.snapshot.map_or(0, |snapshot| snapshot.bytes),
            log_commits: self.last - self.manifest.base,
            log_bytes: self.extents.iter().map(|extent| extent.end - extent.entry.start).sum(),
            torn_tail: self.torn_tail.clone(),
            ..Recovery::default()
        }
    }

    /// The segments and snapshots among `names` that the manifest does not name.
    pub fn strays<'n>(
        &self,
        names: &'n [String],
    ) -> impl Iterator<Item = (&'n String, Kind)> + use<'n> {
        let named: std::collections::HashSet<_> =
            self.manifest.files().map(|id| id.name()).collect();
        let strays = names.iter().filter(move |name| !named.contains(*name));
        strays.filter_map(|name| Some((name, Kind::of_name(name)?)))
    }

    /// A file's bytes, and the error that cut them short, if one did.
    fn contents(&self, id: &DataFile) -> Result<(Contents, Option<Error>)> {
        let file = self.dir.open_file(&id.name(), Access::Read)?;
        let (contents, failure): (Contents, _) = match self.reading {
            Reading::Mapped => {
                (file.file.map_for_reading().map_err(|cause| file.error("read", cause))?, None)
            }
            Reading::Plain => {
                let mut bytes = Vec::new();
                let failure = file.read_into(&mut bytes, 0, u64::MAX).err();
                (Box::new(bytes), failure)
            }
        };
        let why = match DataFile::from_header(id.kind, (*contents).as_ref()) {
            Some(found) if found == *id => return Ok((contents, failure)),
            Some(_) => "it is not the file that the MANIFEST names",
            None => "its header is not valid",
        };
        Err(failure.unwrap_or_else(|| self.dir.damaged(&id.name(), 0, why)))
    }

    fn load_snapshot(&self, entry: &SnapshotEntry, replay: &mut impl Replay) -> Result<()> {
        let (contents, failure) = self.contents(&entry.id)?;
        failure.map_or(Ok(()), Err)?;
        let bytes = (*contents).as_ref();
        let damaged =
            |offset, why: &dyn fmt::Display| self.dir.damaged(&entry.id.name(), offset, why);
        let len = bytes.len() as u64;
        if len != entry.bytes {
            let why = format_args!("it has {len} bytes instead of {}", entry.bytes);
            return Err(damaged(len.min(entry.bytes), &why));
        }
        let mut cursor = entry.id.first_frame(0);
        while cursor.offset + FOOTER_BYTES < len {
            let offset = cursor.offset;
            let chunk =
                cursor.read(bytes).ok_or_else(|| damaged(offset, &"a chunk fails its checksum"))?;
            replay.snapshot_chunk(chunk).map_err(|cause| damaged(offset, &cause))?;
        }
        if snapshot::read_footer(cursor, bytes)
            .is_none_or(|footer| footer.seq != self.manifest.base)
        {
            return Err(damaged(cursor.offset, &"its footer is not valid"));
        }
        replay.snapshot_end().map_err(|cause| damaged(cursor.offset, &cause))
    }

    fn replay_segment(&mut self, entry: &SegmentEntry, replay: &mut impl Replay) -> Result<()> {
        let (contents, failure) = self.contents(&entry.id)?;
        let (bytes, dir) = ((*contents).as_ref(), self.dir);
        let damaged = |offset, why: &dyn fmt::Display| dir.damaged(&entry.id.name(), offset, why);
        let mut cursor = Cursor { salt: entry.id.salt, offset: entry.start, count: self.last };
        let mut extent =
            Extent { entry: *entry, first: cursor, unsynced: cursor, end: entry.start };
        let mut replayed = Ok(());
        // After a hole no frame is valid, in this segment or a later one: each checksum
        // depends on the number of commits before it.
        let mut frames = std::iter::from_fn(|| {
            let is_within = entry.end.is_none_or(|end| cursor.offset < end);
            Some((is_within.then(|| cursor.read(bytes))??, cursor))
        })
        .fuse();
        let mut batch: (Vec<&[u8]>, Vec<Cursor>) = Default::default();
        while replayed.is_ok() {
            batch.extend(frames.by_ref().take(REPLAY_BATCH));
            let (payloads, ends) = &mut batch;
            if payloads.is_empty() {
                break;
            }
            let refused = replay.commits(payloads).err();
            ends.truncate(refused.as_ref().map_or(REPLAY_BATCH, |(index, _)| *index));
            for end in ends.drain(..) {
                (extent.end, self.last) = (end.offset, end.count);
                if self.last <= self.synced {
                    extent.unsynced = end;
                }
            }
            replayed = refused.map_or(Ok(()), |(_, cause)| Err(damaged(extent.end, &cause)));
            payloads.clear();
        }
        self.extents.push(extent);
        replayed?;
        failure.map_or(Ok(()), Err)?;

        let len = bytes.len() as u64;
        let Some(rest) = bytes.get(extent.end.try_into().unwrap_or(usize::MAX)..) else {
            return Err(damaged(len, &"the file is cut short"));
        };
        if extent.end > entry.start {
            // Whatever followed the commits of earlier segments was only unused room.
            self.torn_tail = None;
        }
        match entry.end {
            Some(end) if end != extent.end && len < end => {
                Err(damaged(extent.end, &"the file is cut short"))
            }
            Some(end) if end != extent.end => {
                Err(damaged(extent.end, &"a commit fails its checksum"))
            }
            Some(_) if cursor.read(bytes).is_some() => Err(self.stale_manifest(&entry.id.name())),
            Some(_) => Ok(()),
            None => {
                let bytes = len_without_trailing_zeros(rest) as u64;
                if bytes > 0 {
                    let (file, offset) = (dir.path_of(&entry.id.name()), extent.end);
                    self.torn_tail.get_or_insert(TornTail { file, offset, bytes: 0 }).bytes +=
                        bytes;
                }
                Ok(())
            }
        }
    }

    fn ends_early(&self) -> Error {
        let why = format!(
            "the log was synced through commit {}, but is whole only through commit {}",
            self.synced, self.last
        );
        // The last segment that gave a commit was cut short, unless the next starts with damage.
        let unsealed = || self.extents.iter().filter(|extent| extent.entry.end.is_none());
        let last_used = unsealed().rfind(|extent| extent.end > extent.entry.start);
        let is_torn = |extent: &&Extent| {
            self.torn_tail.as_ref().is_some_and(|tail| tail.file.ends_with(extent.entry.id.name()))
        };
        match unsealed().find(is_torn).or(last_used).or(unsealed().next()) {
            Some(extent) => self.dir.damaged(&extent.entry.id.name(), extent.end, why),
            None => self.dir.damaged(manifest::NAME, 0, why),
        }
    }

    /// Strays are left by crashes, and opening deletes them. But one that no crash could have
    /// left shows that the manifest is another database's, or an old copy.
    fn check_stray(&self, name: &str, kind: Kind) -> Result<()> {
        let file = self.dir.open_file(name, Access::Read)?;
        let Some(id) = DataFile::from_header(kind, &file.read(0, HEADER_BYTES)?) else {
            return Ok(());
        };
        if id.database_id != self.manifest.database_id {
            let why = format_args!("it and the {} belong to different databases", manifest::NAME);
            return Err(self.dir.damaged(name, 0, why));
        }
        if id.number < self.manifest.next_file_number {
            return Ok(());
        }
        let is_newer = match kind {
            Kind::Snapshot => self.manifest.is_closed(),
            Kind::Segment => id.first_frame(self.last).read(&file.read(0, u64::MAX)?).is_some(),
        };
        if is_newer { Err(self.stale_manifest(name)) } else { Ok(()) }
    }

    fn stale_manifest(&self, newer: &str) -> Error {
        self.dir.damaged(manifest::NAME, 0, format_args!("it is older than {newer}"))
    }
}

fn len_without_trailing_zeros(bytes: &[u8]) -> usize {
    const ZEROS: [u8; 4096] = [0; 4096];
    let blocks = bytes.rchunks(ZEROS.len()).take_while(|block| **block == ZEROS[..block.len()]);
    let rest = &bytes[..bytes.len() - blocks.map(<[u8]>::len).sum::<usize>()];
    rest.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)
}
