//! A point-in-time copy of the keyspace, taken a few keys at a time while writers go on.
//!
//! A cursor walks the slots that existed at the start. A writer that is about to change a slot
//! ahead of the cursor freezes it first, so every key is frozen once, as it was at the start.

use super::{FrozenEntry, Keyspace, Slot};

/// Bounds the time that one step holds the lock.
const STEP_KEYS: usize = 128;
const STEP_ELEMENTS: usize = 2048;

pub(super) struct Capture {
    cursor: usize,
    end: usize,
    /// One bit a slot.
    taken: Vec<u64>,
    /// In batches, so that a backlog never has to be copied to grow.
    ready: Vec<Vec<FrozenEntry>>,
}

impl Keyspace {
    pub fn start_capture(&mut self) {
        let end = self.len();
        let taken = vec![0; end.div_ceil(64)];
        self.capture = Some(Box::new(Capture { cursor: 0, end, taken, ready: Vec::new() }));
    }

    /// The next few keys, or `None` when all have been handed out.
    pub fn next_captured(&mut self) -> Option<Vec<FrozenEntry>> {
        if let Some(flushed) = &mut self.flushed {
            return flushed.next_captured();
        }
        let capture = self.capture.as_mut()?;
        if let Some(batch) = capture.ready.pop() {
            return Some(batch);
        }
        let slots = capture.cursor..capture.end.min(capture.cursor + STEP_KEYS);
        if slots.is_empty() {
            return None;
        }
        let (mut batch, mut elements) = (Vec::with_capacity(slots.len()), 0);
        for slot in slots {
            capture.cursor += 1;
            if capture.take(slot) {
                batch.push(FrozenEntry::new(&self.entries[slot], &self.hasher));
                elements += self.entries[slot].value.len();
            }
            if elements > STEP_ELEMENTS {
                break;
            }
        }
        Some(batch)
    }

    /// Returns what was kept for the capture, to be dropped outside the lock.
    pub fn end_capture(&mut self) -> impl Send + use<> {
        (self.capture.take(), self.flushed.take())
    }

    /// Takes over the keyspace that a committed flush replaced, if it is being captured.
    pub fn keep_if_captured(&mut self, flushed: &mut Self) {
        if flushed.capture.is_some() {
            self.flushed = Some(flushed.flush());
        }
    }

    #[inline]
    pub(super) fn before_change(&mut self, slot: Slot) {
        if self.capture.is_some() {
            self.freeze_early(slot.index());
        }
    }

    fn freeze_early(&mut self, slot: usize) {
        let Some(capture) = &mut self.capture else { return };
        if slot < capture.end && capture.take(slot) {
            let entry = FrozenEntry::new(&self.entries[slot], &self.hasher);
            match capture.ready.last_mut().filter(|batch| batch.len() < STEP_KEYS) {
                Some(batch) => batch.push(entry),
                None => capture.ready.push(vec![entry]),
            }
        }
    }
}

impl Capture {
    /// Whether the slot had not been taken before.
    fn take(&mut self, slot: usize) -> bool {
        let (word, bit) = (&mut self.taken[slot / 64], 1 << (slot % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }
}
