//! What a transaction has done so far: its effects for the log, and how to undo them.

use std::iter;
use std::mem::ManuallyDrop;

use crate::bytes::Bytes;
use crate::clock::Timestamp;
use crate::collections::Map;
use crate::effect::{Change, Effect, decode};
use crate::error::Result;
use crate::keyspace::{Entry, Keyspace, Slot, Value};
use crate::limits::{self, MAX_COMMIT_BYTES};

/// Anything larger is freed off the caller's thread.
const MAX_QUICK_FREE_BYTES: usize = 256 << 10;

/// Something that takes long to drop.
pub(crate) type Garbage = Box<dyn Send>;

/// Undoing goes newest first and puts every key back in its slot, so slots stay good.
pub(super) enum Undo {
    /// Apply the inverse changes from this offset on, which are independent of each other.
    Changes {
        slot: Slot,
        from: usize,
    },
    Value {
        slot: Slot,
        old: Value,
    },
    /// Move the field that has just been put back to its old place.
    FieldOrder {
        slot: Slot,
        index: usize,
    },
    Deadline {
        slot: Slot,
        old: Option<Timestamp>,
    },
    Created {
        slot: Slot,
    },
    Removed {
        slot: Slot,
        entry: Entry,
    },
    Renamed {
        slot: Slot,
        old: Bytes,
    },
    Flushed(Box<Keyspace>),
}

/// Kept between transactions, so that a small one allocates nothing.
#[derive(Default)]
pub(crate) struct Journal {
    effects: Vec<u8>,
    /// The key that the last effect was about.
    selected: Option<Slot>,
    undo: Vec<Undo>,
    inverse_changes: Vec<u8>,
}

/// A point to roll back to. The default is the start of the transaction.
#[derive(Clone, Copy, Default)]
pub(crate) struct Savepoint {
    effects: usize,
    undo: usize,
}

impl Journal {
    #[inline]
    pub fn effects(&self) -> &[u8] {
        &self.effects
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.undo.is_empty()
    }

    /// Whether a call that was undone has left large buffers behind.
    #[inline]
    pub fn is_bloated(&self) -> bool {
        self.buffer_bytes() > MAX_QUICK_FREE_BYTES
    }

    #[inline]
    fn buffer_bytes(&self) -> usize {
        self.effects.capacity() + self.inverse_changes.capacity()
    }

    #[inline]
    pub(super) fn savepoint(&self) -> Savepoint {
        Savepoint { effects: self.effects.len(), undo: self.undo.len() }
    }

    /// Logs an effect on the key in `slot`. After an error the caller rolls back.
    #[inline(always)]
    pub(super) fn log(&mut self, slot: Slot, key: &[u8], effect: Effect<'_>) -> Result<()> {
        if self.selected.replace(slot) != Some(slot) {
            Effect::Select { key }.encode(&mut self.effects);
        }
        self.log_as_is(effect)
    }

    #[inline(always)]
    pub(super) fn log_as_is(&mut self, effect: Effect<'_>) -> Result<()> {
        effect.encode(&mut self.effects);
        limits::check("a commit size", self.effects.len(), MAX_COMMIT_BYTES)
    }

    #[inline(always)]
    pub(super) fn on_undo(&mut self, undo: Undo) {
        if !matches!(undo, Undo::Value { .. } | Undo::FieldOrder { .. } | Undo::Deadline { .. }) {
            // Slots now mean other keys.
            self.selected = None;
        }
        self.push(undo);
    }

    #[inline(always)]
    pub(super) fn on_undo_apply<'a>(
        &mut self,
        slot: Slot,
        changes: impl IntoIterator<Item = Change<'a>>,
    ) {
        self.push(Undo::Changes { slot, from: self.inverse_changes.len() });
        changes.into_iter().for_each(|change| change.encode(&mut self.inverse_changes));
    }

    /// Makes room first, which lets the compiler build `undo` in its place instead of copying it.
    #[inline(always)]
    fn push(&mut self, undo: Undo) {
        let undo = ManuallyDrop::new(undo);
        self.undo.extend(iter::once(undo).map(ManuallyDrop::into_inner));
    }

    pub fn roll_back(&mut self, to: Savepoint, keyspace: &mut Keyspace) {
        self.effects.truncate(to.effects);
        self.selected = None;
        for undo in self.undo.drain(to.undo..).rev() {
            match undo {
                Undo::Changes { slot, from } => {
                    for effect in decode(&self.inverse_changes[from..]) {
                        let Ok(Effect::Element(change)) = effect else {
                            unreachable!("only changes are noted")
                        };
                        keyspace.apply(slot, change).expect("an inverse fits its value");
                    }
                    self.inverse_changes.truncate(from);
                }
                Undo::Value { slot, old } => drop(keyspace.replace(slot, old)),
                Undo::FieldOrder { slot, index } => {
                    keyspace.edit(slot, |map: &mut Map, _| map.move_last_to(index))
                }
                Undo::Deadline { slot, old } => keyspace.set_deadline(slot, old),
                Undo::Created { slot } => drop(keyspace.remove(slot)),
                Undo::Removed { slot, entry } => keyspace.restore(slot, entry),
                Undo::Renamed { slot, old } => keyspace.rename(slot, &old),
                Undo::Flushed(old) => keyspace.unflush(*old),
            }
        }
    }

    /// Makes the changes final, and the journal ready for the next transaction.
    #[inline(always)]
    pub fn forget(&mut self, keyspace: &mut Keyspace, mut discard: impl FnMut(Garbage)) {
        let mut freed_bytes = self.buffer_bytes();
        for undo in &mut self.undo {
            match undo {
                Undo::Value { old: value, .. }
                | Undo::Removed { entry: Entry { value, .. }, .. } => {
                    freed_bytes += value.heap_bytes();
                }
                Undo::Flushed(flushed) => {
                    keyspace.keep_if_captured(flushed);
                    freed_bytes += flushed.heap_bytes();
                }
                _ => {}
            }
        }
        if freed_bytes > MAX_QUICK_FREE_BYTES {
            return discard(Box::new(std::mem::take(self)));
        }
        self.effects.clear();
        self.selected = None;
        self.undo.clear();
        self.inverse_changes.clear();
    }
}
