//! Snapshots and backups: writing the keyspace as it was at one moment, while writers go on.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::Db;
use super::shared::{Shared, State};
use crate::clock::Timestamp;
use crate::error::{Error, Result};
use crate::storage::{Appender, Fs, Position, SnapshotWriter};

/// How long a failed snapshot puts off the next automatic one.
const RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub log_bytes: u64,
    pub period: Duration,
}

pub(super) struct Snapshots {
    schedule: Schedule,
    chunk_bytes: usize,
    fs: Arc<dyn Fs>,
    /// The keyspace allows one capture at a time. Whoever holds this lock drives it.
    running: Mutex<Option<Job>>,
    is_ended: AtomicBool,
    pub record: Mutex<Record>,
}

#[derive(Clone)]
pub(super) struct Record {
    /// Also set while a snapshot that was asked for has yet to begin.
    pub is_running: bool,
    pub last_success: Option<Timestamp>,
    pub failure: Option<Error>,
    /// The end of the last attempt, or else the opening.
    last_attempt: Timestamp,
}

struct Job {
    writer: SnapshotWriter,
    chunk: Vec<u8>,
}

impl Snapshots {
    pub fn new(schedule: Schedule, chunk_bytes: usize, fs: Arc<dyn Fs>, now: Timestamp) -> Self {
        let record =
            Record { is_running: false, last_success: None, failure: None, last_attempt: now };
        let (running, is_ended) = Default::default();
        Self { schedule, chunk_bytes, fs, running, is_ended, record: record.into() }
    }
}

impl Db {
    /// Writes a snapshot and deletes the log that it replaces, so that the next opening is quick.
    /// Other threads go on reading and writing. Snapshots are also taken automatically.
    #[doc(alias = "SAVE")]
    pub fn snapshot(&self) -> Result<()> {
        self.shared.alone(|| self.shared.snapshot())
    }

    /// Starts a snapshot in the background, unless one is running. [`stats`](Self::stats) shows
    /// how it ends.
    #[doc(alias = "BGSAVE", alias = "BGREWRITEAOF")]
    pub fn start_snapshot(&self) -> Result<()> {
        let shared = &*self.shared;
        shared.read(|_| Result::Ok(()))?;
        match shared.snapshots.running.try_lock() {
            Some(running) if running.is_some() => {}
            Some(mut running) => *running = shared.begin_snapshot()?,
            // Whoever holds the lock may keep it for long, so leave the start to the janitor.
            None => shared.snapshots.record.lock().is_running = shared.disk.is_some(),
        }
        shared.janitor.call();
        Ok(())
    }

    /// Writes a consistent copy to `dir`, which must be missing or empty, while other threads go
    /// on. The copy is a database of its own.
    pub fn backup(&self, dir: impl AsRef<Path>) -> Result<()> {
        let (shared, dir) = (&*self.shared, dir.as_ref());
        shared.alone(|| {
            let position = |appender: &mut Appender| appender.position();
            let job = shared.begin(position, |position| match &shared.disk {
                Some(disk) => disk.storage.backup_writer(position, dir),
                None => {
                    let fs = shared.snapshots.fs.clone();
                    SnapshotWriter::for_new_database(fs, dir, &shared.environment.random)
                }
            });
            shared.complete(job?)
        })
    }
}

impl Shared {
    /// Starts or continues a background snapshot, and returns whether it got anywhere.
    pub fn snapshot_step(&self) -> bool {
        let Some(mut running) = self.snapshots.running.try_lock() else { return false };
        match running.take() {
            Some(job) => match self.advance(job) {
                Ok(Some(job)) => *running = Some(job),
                ended => return self.note_end(ended.map(drop)).is_ok(),
            },
            None if self.is_snapshot_due() => *running = self.begin_snapshot().unwrap_or(None),
            None => {}
        }
        running.is_some()
    }

    /// Stops the running snapshot, if any, and lets no other begin.
    pub fn end_snapshots(&self) {
        // A program that never runs long enough for the background would grow its log for ever.
        if self.has_log_grown_by(2) && !self.snapshots.is_ended.load(Relaxed) {
            let mut running = self.snapshots.running.lock();
            // The log holds the data either way.
            let _ = running.take().map_or_else(|| self.snapshot(), |job| self.complete(job));
        }
        self.snapshots.is_ended.store(true, Relaxed);
        *self.snapshots.running.lock() = None;
    }

    fn is_snapshot_due(&self) -> bool {
        if self.snapshots.record.lock().is_running {
            return true;
        } else if self.disk.as_ref().is_none_or(|disk| disk.storage.log_bytes() == 0) {
            return false;
        }
        let (now, mut record) = (self.environment.clock.now(), self.snapshots.record.lock());
        // A clock that was set back must not put snapshots off.
        record.last_attempt = record.last_attempt.min(now);
        let waited = now.since(record.last_attempt);
        match record.failure {
            Some(_) => waited >= RETRY_AFTER,
            None => waited >= self.snapshots.schedule.period || self.has_log_grown_by(1),
        }
    }

    /// Waiting for the log to match the snapshot bounds the bytes written per byte logged.
    fn has_log_grown_by(&self, times: u64) -> bool {
        self.disk.as_ref().is_some_and(|disk| {
            let allowance = self.snapshots.schedule.log_bytes.max(disk.storage.snapshot_bytes());
            disk.storage.log_bytes() >= allowance.saturating_mul(times)
        })
    }

    /// Finishes the background snapshot, if any, and lets no other begin while `work` runs.
    fn alone(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.check_outside()?;
        let mut running = self.snapshots.running.lock();
        if let Some(job) = running.take() {
            // Its failure is the background's to report.
            let _ = self.note_end(self.complete(job));
        }
        work()
    }

    fn snapshot(&self) -> Result<()> {
        self.begin_snapshot()?.map_or(Ok(()), |job| self.note_end(self.complete(job)))
    }

    /// `None` for a database in memory.
    fn begin_snapshot(&self) -> Result<Option<Job>> {
        let Some(disk) = &self.disk else { return self.read(|_| Ok(None)) };
        self.snapshots.record.lock().is_running = true;
        let job = self.begin(Appender::begin_snapshot, |at| disk.storage.snapshot_writer(at));
        job.map(Some).or_else(|failure| self.note_end(Err(failure)).map(|()| None))
    }

    fn note_end(&self, outcome: Result<()>) -> Result<()> {
        let (now, mut record) = (self.environment.clock.now(), self.snapshots.record.lock());
        let last_success = outcome.is_ok().then_some(now).or(record.last_success);
        let failure = outcome.clone().err();
        *record = Record { is_running: false, last_success, failure, last_attempt: now };
        outcome
    }

    fn begin(
        &self,
        position: impl FnOnce(&mut Appender) -> Position,
        writer: impl FnOnce(Position) -> Result<SnapshotWriter>,
    ) -> Result<Job> {
        let position = self.capture_turn(|state| {
            state.keyspace.start_capture();
            state.appender.as_mut().map(position).unwrap_or_default()
        })?;
        let writer = writer(position).inspect_err(|_| self.end_capture())?;
        Ok(Job { writer, chunk: Vec::new() })
    }

    fn complete(&self, mut job: Job) -> Result<()> {
        while let Some(unfinished) = self.advance(job)? {
            job = unfinished;
        }
        Ok(())
    }

    /// Writes a few keys and hands the job back, or publishes it.
    fn advance(&self, mut job: Job) -> Result<Option<Job>> {
        let has_more = self.write_some(&mut job);
        if let Ok(true) = has_more {
            return Ok(Some(job));
        }
        self.end_capture();
        has_more?;
        job.writer.write_chunk(&job.chunk)?;
        job.writer.publish().map(|()| None)
    }

    fn write_some(&self, Job { writer, chunk }: &mut Job) -> Result<bool> {
        let Some(batch) = self.capture_turn(|state| state.keyspace.next_captured())? else {
            return Ok(false);
        };
        for entry in batch {
            entry.describe(|effect| {
                effect.encode(chunk);
                if chunk.len() >= self.snapshots.chunk_bytes {
                    self.check_not_ended()?;
                    writer.write_chunk(chunk)?;
                    chunk.clear();
                }
                Ok(())
            })?;
        }
        Ok(true)
    }

    fn end_capture(&self) {
        let leftovers = self.capture_turn(|state| state.keyspace.end_capture());
        drop(leftovers);
    }

    fn capture_turn<T>(&self, step: impl FnOnce(&mut State) -> T) -> Result<T> {
        self.check_not_ended()?;
        self.take_turn(|state| state.as_mut().map(step).ok_or_else(Error::closed))
    }

    fn check_not_ended(&self) -> Result<()> {
        if self.snapshots.is_ended.load(Relaxed) { Err(Error::closed()) } else { Ok(()) }
    }
}
