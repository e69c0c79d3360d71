//! Changes to whole keys. Each is made in memory, logged, and noted for undo.
//!
//! An error can leave a change half made; the transaction then rolls the call back.

use super::journal::{Journal, Undo};
use super::view::{Moment, View};
use crate::clock::Timestamp;
use crate::effect::Effect;
use crate::error::Result;
use crate::keyspace::{FrozenEntry, Keyspace, Slot, Sweep, Text, Value};
use crate::limits::{self, MAX_ELEMENTS, MAX_KEY_BYTES, MAX_VALUE_BYTES};

pub(crate) struct Editor<'a> {
    pub(super) keyspace: &'a mut Keyspace,
    pub(super) journal: &'a mut Journal,
    pub(super) moment: &'a Moment<'a>,
}

impl Editor<'_> {
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View { keyspace: self.keyspace, moment: self.moment }
    }

    /// Deletes the key if it has expired, because replay will not know the time.
    #[inline(always)]
    pub(super) fn find(&mut self, key: &[u8]) -> Result<Option<Slot>> {
        let Some(slot) = self.keyspace.find(key) else { return Ok(None) };
        if self.view().is_live(self.keyspace.entry(slot)) {
            return Ok(Some(slot));
        }
        self.delete_slot(slot).map(|()| None)
    }

    /// Returns whether the key existed.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        let Some(slot) = self.find(key)? else { return Ok(false) };
        self.delete_slot(slot).map(|()| true)
    }

    /// Replaces a value of any type. It keeps its deadline, which is returned.
    pub fn set_string(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Timestamp>> {
        limits::check("a value length", value.len(), MAX_VALUE_BYTES)?;
        let text = Value::String(Text::new(value));
        let slot = match self.find(key)? {
            None => self.create(key, text)?,
            Some(slot) => {
                let old = self.keyspace.replace(slot, text);
                self.journal.on_undo(Undo::Value { slot, old });
                slot
            }
        };
        self.journal.log(slot, key, Effect::SetString { value })?;
        Ok(self.keyspace.entry(slot).deadline())
    }

    /// Returns whether the key exists and `allows` its present deadline to change. A deadline that
    /// has come deletes the key.
    pub fn set_deadline_if(
        &mut self,
        key: &[u8],
        deadline: Option<Timestamp>,
        allows: impl FnOnce(Option<Timestamp>) -> bool,
    ) -> Result<bool> {
        let Some(slot) = self.find(key)? else { return Ok(false) };
        let old = self.keyspace.entry(slot).deadline();
        if !allows(old) {
            return Ok(false);
        } else if deadline.is_some_and(|deadline| deadline <= self.moment.now()) {
            self.delete_slot(slot)?;
        } else if deadline != old {
            self.keyspace.set_deadline(slot, deadline);
            self.journal.on_undo(Undo::Deadline { slot, old });
            self.journal.log(slot, key, Effect::SetDeadline(deadline))?;
        }
        Ok(true)
    }

    /// Replaces whatever the key held, and its deadline. An empty value just deletes.
    pub fn store(&mut self, key: &[u8], value: Value) -> Result<usize> {
        self.delete(key)?;
        let len = value.len();
        if len > 0 {
            limits::check("an element count", len, MAX_ELEMENTS)?;
            let slot = self.create(key, value)?;
            let entry = FrozenEntry::new(self.keyspace.entry(slot), self.keyspace.hasher());
            entry.describe(|effect| self.journal.log_as_is(effect))?;
        }
        Ok(len)
    }

    /// Replaces `to`, which is another key, unless `from` is missing.
    pub fn rename(&mut self, from: &[u8], to: &[u8]) -> Result<()> {
        let Some(slot) = self.make_way(from, to)? else { return Ok(()) };
        self.journal.log(slot, from, Effect::Rename { to })?;
        self.keyspace.rename(slot, to);
        self.journal.on_undo(Undo::Renamed { slot, old: from.into() });
        Ok(())
    }

    /// Replaces `to`, which is another key, unless `from` is missing.
    pub fn copy(&mut self, from: &[u8], to: &[u8]) -> Result<()> {
        let Some(slot) = self.make_way(from, to)? else { return Ok(()) };
        self.check_room_for(to)?;
        self.journal.log(slot, from, Effect::Copy { to })?;
        let slot = self.keyspace.copy(slot, to);
        self.journal.on_undo(Undo::Created { slot });
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.journal.on_undo(Undo::Flushed(self.keyspace.flush()));
        self.journal.log_as_is(Effect::Flush)
    }

    /// Deletes a bounded number of expired keys. Returns whether the sweep has more to do.
    pub fn sweep_step(&mut self, sweep: &mut Sweep) -> Result<bool> {
        const GROUPS_A_STEP: usize = 2;
        for _ in 0..GROUPS_A_STEP {
            let Some(slots) = self.keyspace.next_expired(sweep, self.moment.now()) else {
                return Ok(false);
            };
            slots.into_iter().try_for_each(|slot| self.delete_slot(slot))?;
            self.keyspace.tighten_horizon(sweep);
        }
        Ok(true)
    }

    /// The caller logs what fills the key.
    pub(super) fn create(&mut self, key: &[u8], value: Value) -> Result<Slot> {
        self.check_room_for(key)?;
        let slot = self.keyspace.insert(key, value);
        self.journal.on_undo(Undo::Created { slot });
        Ok(slot)
    }

    /// The caller has logged what emptied or deleted the key.
    pub(super) fn remove(&mut self, slot: Slot) {
        let entry = self.keyspace.remove(slot);
        self.journal.on_undo(Undo::Removed { slot, entry });
    }

    pub(super) fn delete_slot(&mut self, slot: Slot) -> Result<()> {
        self.journal.log(slot, self.keyspace.entry(slot).key(), Effect::Delete)?;
        self.remove(slot);
        Ok(())
    }

    fn make_way(&mut self, from: &[u8], to: &[u8]) -> Result<Option<Slot>> {
        limits::check("a key length", to.len(), MAX_KEY_BYTES)?;
        if self.find(from)?.is_some() {
            self.delete(to)?;
        }
        self.find(from)
    }

    fn check_room_for(&self, key: &[u8]) -> Result<()> {
        limits::check("a key length", key.len(), MAX_KEY_BYTES)?;
        limits::check("a key count", self.keyspace.len() + 1, MAX_ELEMENTS)
    }
}
