//! The slow work that the appender hands off: making the next segment, faulting in the pages
//! ahead of it, and unmapping the segment it has left.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Segment, SegmentPolicy, Syncer};
use crate::error::Result;
use crate::storage::catalog::Catalog;
use crate::storage::data_file::HEADER_BYTES;
use crate::storage::directory::NamedFile;
use crate::storage::manifest::SegmentEntry;

/// Keeps a stream of refused writes from becoming a stream of attempts to make a file.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub(in crate::storage) struct Supply {
    pub policy: SegmentPolicy,
    /// Never held across I/O.
    state: Mutex<State>,
    work_arrived: Condvar,
}

#[derive(Default)]
struct State {
    spare: Spare,
    prefault: Option<(Arc<NamedFile>, Range<u64>)>,
    /// Segments that the appender has left, with their ends.
    retired: Vec<(Segment, u64)>,
    stopped: bool,
}

#[derive(Default)]
enum Spare {
    #[default]
    None,
    Wanted,
    Preparing,
    /// The manifest names it, so a commit written to it survives a kill.
    Ready(Segment),
}

impl Supply {
    pub fn new(policy: SegmentPolicy) -> Self {
        Self { policy, state: Mutex::default(), work_arrived: Condvar::new() }
    }

    /// Asks for a spare segment, and for a range of the present one to be faulted in.
    pub fn request(&self, prefault: Option<(Arc<NamedFile>, Range<u64>)>) {
        let mut state = self.state.lock();
        if matches!(state.spare, Spare::None) {
            state.spare = Spare::Wanted;
        }
        state.prefault = prefault;
        if state.has_work() {
            self.work_arrived.notify_one();
        }
    }

    pub fn take_spare(&self) -> Option<Segment> {
        let spare = &mut self.state.lock().spare;
        match std::mem::take(spare) {
            Spare::Ready(segment) => Some(segment),
            other => {
                *spare = other;
                None
            }
        }
    }

    pub fn retire(&self, segment: Segment, end: u64) {
        self.state.lock().retired.push((segment, end));
        self.work_arrived.notify_one();
    }

    /// Does one piece of work, and returns whether there was any.
    pub fn step(&self, catalog: &Catalog, syncer: &Syncer) -> Result<bool> {
        let mut state = self.state.lock();
        if let Some((file, range)) = state.prefault.take() {
            drop(state);
            file.file.prefault(range);
        } else if let Some((segment, end)) = state.retired.pop() {
            drop(state);
            segment.trim(end);
        } else if matches!(state.spare, Spare::Wanted) {
            state.spare = Spare::Preparing;
            drop(state);
            let prepared = self.prepare(catalog, syncer);
            let spare = &mut self.state.lock().spare;
            *spare = Spare::None;
            *spare = Spare::Ready(prepared?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn prepare(&self, catalog: &Catalog, syncer: &Syncer) -> Result<Segment> {
        let room = self.policy.room_after(syncer.logged_bytes());
        let segment = Segment::create(catalog, room, self.policy.append_path)?;
        let named = catalog.update(Some(segment.id), |manifest| {
            syncer.record_progress(manifest);
            manifest.segments.push(SegmentEntry::new(segment.id));
        });
        if let Err(failure) = named {
            // The file may have to stay until a later manifest succeeds, but its room need not.
            segment.trim(HEADER_BYTES);
            return Err(failure);
        }
        Ok(segment)
    }

    /// Blocks until there is work. Returns false once stopped.
    pub fn wait_for_work(&self) -> bool {
        let mut state = self.state.lock();
        self.work_arrived.wait_while(&mut state, |state| !state.stopped && !state.has_work());
        !state.stopped
    }

    pub fn pause_after_failure(&self) {
        let until = Instant::now() + PAUSE_AFTER_FAILURE;
        self.work_arrived.wait_while_until(&mut self.state.lock(), |state| !state.stopped, until);
    }

    pub fn stop(&self) {
        self.state.lock().stopped = true;
        self.work_arrived.notify_all();
    }

    /// Lets go of every segment, and of the room that they do not use.
    pub fn release(&self) {
        let state =
            std::mem::replace(&mut *self.state.lock(), State { stopped: true, ..State::default() });
        state.retired.into_iter().for_each(|(segment, end)| segment.trim(end));
        if let Spare::Ready(segment) = state.spare {
            segment.trim(HEADER_BYTES);
        }
    }
}

impl State {
    fn has_work(&self) -> bool {
        self.prefault.is_some() || !self.retired.is_empty() || matches!(self.spare, Spare::Wanted)
    }
}
