//! Changes to the elements of one collection. Each is made in memory, logged, and noted for undo.

use std::ops::Range;

use super::editor::Editor;
use super::journal::Undo;
use crate::collections::{Direction, Hasher, Lookup, Map, Set, ZSet};
use crate::effect::{Change, Effect};
use crate::error::Result;
use crate::keyspace::{Collection, Slot};
use crate::limits::{self, MAX_ELEMENTS, MAX_VALUE_BYTES};
use crate::score::SortKey;

/// Fewer elements are quicker to insert one by one than to sort.
const MIN_BUILT_LEN: usize = 200;

/// A collection being changed. Its key is created by the first element and deleted with the last.
pub(crate) struct Edit<'e, 'a, C> {
    editor: &'e mut Editor<'a>,
    key: &'e [u8],
    slot: Option<Slot>,
    /// Undo already restores the whole value, so elements need no inverses.
    is_saved_whole: bool,
    collection: std::marker::PhantomData<C>,
}

impl<'a> Editor<'a> {
    #[inline(always)]
    pub fn edit<'e, C: Collection>(&'e mut self, key: &'e [u8]) -> Result<Edit<'e, 'a, C>> {
        let slot = self.find(key)?;
        if let Some(value) = slot.map(|slot| &self.keyspace.entry(slot).value)
            && C::of(value).is_none()
        {
            return Err(value.wrong_type(key, C::TYPE));
        }
        Ok(Edit { editor: self, key, slot, is_saved_whole: false, collection: Default::default() })
    }
}

impl<C: Collection + Clone> Edit<'_, '_, C> {
    #[inline(always)]
    pub fn get(&self) -> &C {
        let value = self.slot.map(|slot| &self.editor.keyspace.entry(slot).value);
        value.and_then(C::of).unwrap_or(C::empty())
    }

    /// Removes every element.
    pub fn clear(&mut self) -> Result<()> {
        self.slot.take().map_or(Ok(()), |slot| self.editor.delete_slot(slot))
    }

    /// Whether this many new elements go in quicker through [`Self::fill`].
    #[inline]
    pub fn is_worth_building(&self, count: usize) -> bool {
        self.slot.is_none() && count >= MIN_BUILT_LEN
    }

    /// Gives the key, which is missing, all its elements at once, and returns how many they are.
    pub fn fill(&mut self, build: impl FnOnce(&Hasher) -> Result<C>) -> Result<usize> {
        let collection = build(self.editor.keyspace.hasher())?;
        let len = self.editor.store(self.key, collection.into_value())?;
        self.slot = self.editor.keyspace.find(self.key);
        Ok(len)
    }

    /// The slot that a new element called `name` can go to.
    #[inline(always)]
    fn slot_with_room(&mut self, name: &[u8]) -> Result<Slot> {
        limits::check_member(name)?;
        let Some(slot) = self.slot else {
            self.is_saved_whole = true;
            let slot = self.editor.create(self.key, C::empty().clone().into_value())?;
            return Ok(*self.slot.insert(slot));
        };
        limits::check("an element count", self.get().len() + 1, MAX_ELEMENTS).map(|()| slot)
    }

    /// Notes a change that has been made, and deletes the key if that emptied it.
    #[inline(always)]
    fn record(
        &mut self,
        slot: Slot,
        change: Change<'_>,
        inverse: Option<Change<'_>>,
    ) -> Result<()> {
        if inverse.is_some() && !self.is_saved_whole {
            self.editor.journal.on_undo_apply(slot, inverse);
        }
        self.editor.journal.log(slot, self.key, Effect::Element(change))?;
        if self.get().len() == 0 {
            self.editor.remove(slot);
            self.slot = None;
        }
        Ok(())
    }
}

impl Edit<'_, '_, ZSet> {
    /// Gives `member` the sort key that `decide` makes of its present one, if any, and returns
    /// both. `likely` is a guess at the new one, which only affects speed.
    #[inline(always)]
    pub fn update(
        &mut self,
        member: &[u8],
        likely: Option<SortKey>,
        decide: impl FnOnce(Option<SortKey>) -> Result<Option<SortKey>>,
    ) -> Result<(Option<SortKey>, Option<SortKey>)> {
        let lookup = self.get().look_up(member, likely);
        let old = lookup.key();
        let new = decide(old)?;
        if let Some(key) = new.filter(|_| new != old) {
            self.put(&lookup, member, key)?;
        }
        Ok((old, new))
    }

    fn put(&mut self, lookup: &Lookup, member: &[u8], key: SortKey) -> Result<()> {
        let (slot, inverse) = match self.slot.zip(lookup.key()) {
            Some((slot, key)) => (slot, Change::SetScore { member, key }),
            None => (self.slot_with_room(member)?, Change::RemoveScore { member }),
        };
        self.editor
            .keyspace
            .edit(slot, |zset: &mut ZSet, hasher| zset.put(lookup, member, key, hasher));
        self.record(slot, Change::SetScore { member, key }, Some(inverse))
    }

    /// Returns whether the member was there.
    pub fn remove(&mut self, member: &[u8]) -> Result<bool> {
        let lookup = self.get().look_up(member, None);
        let Some((slot, key)) = self.slot.zip(lookup.key()) else { return Ok(false) };
        self.editor.keyspace.edit(slot, |zset: &mut ZSet, _| zset.remove(lookup));
        self.record(slot, Change::RemoveScore { member }, Some(Change::SetScore { member, key }))?;
        Ok(true)
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) -> Result<()> {
        let Some(slot) = self.slot.filter(|_| !ranks.is_empty()) else { return Ok(()) };
        if ranks.len() == self.get().len() {
            return self.clear();
        }
        let zset = ZSet::of(&self.editor.keyspace.entry(slot).value).unwrap_or(ZSet::empty());
        let removed = zset.range(ranks.clone(), Direction::Ascending);
        let inverses = removed.map(|(member, key)| Change::SetScore { member, key });
        self.editor.journal.on_undo_apply(slot, inverses);
        let change = Change::RemoveRanks { start: ranks.start as u32, count: ranks.len() as u32 };
        self.editor.keyspace.edit(slot, |zset: &mut ZSet, _| zset.remove_ranks(ranks));
        self.record(slot, change, None)
    }
}

impl Edit<'_, '_, Set> {
    /// Returns whether the member is new.
    pub fn insert(&mut self, member: &[u8]) -> Result<bool> {
        let slot = self.slot_with_room(member)?;
        let is_new =
            self.editor.keyspace.edit(slot, |set: &mut Set, hasher| set.insert(member, hasher));
        if is_new {
            self.record(slot, Change::AddMember { member }, Some(Change::RemoveMember { member }))?;
        }
        Ok(is_new)
    }

    /// Returns whether the member was there.
    pub fn remove(&mut self, member: &[u8]) -> Result<bool> {
        let Some(slot) = self.slot else { return Ok(false) };
        let was_there = self.editor.keyspace.edit(slot, |set: &mut Set, _| set.remove(member));
        if was_there {
            self.record(slot, Change::RemoveMember { member }, Some(Change::AddMember { member }))?;
        }
        Ok(was_there)
    }
}

impl Edit<'_, '_, Map> {
    /// Returns whether the field is new.
    pub fn insert(&mut self, name: &[u8], value: &[u8]) -> Result<bool> {
        limits::check("a value length", value.len(), MAX_VALUE_BYTES)?;
        let slot = self.slot_with_room(name)?;
        let map = Map::of(&self.editor.keyspace.entry(slot).value).unwrap_or(Map::empty());
        let (lookup, old) = map.look_up(name);
        let is_new = old.is_none();
        if map.would_outgrow_packed(lookup, name, value) {
            self.save_whole(slot);
        } else if !self.is_saved_whole {
            let inverse =
                old.map_or(Change::RemoveField { name }, |value| Change::SetField { name, value });
            self.editor.journal.on_undo_apply(slot, [inverse]);
        }
        self.editor
            .keyspace
            .edit(slot, |map: &mut Map, hasher| map.put(lookup, name, value, hasher));
        self.record(slot, Change::SetField { name, value }, None).map(|()| is_new)
    }

    /// Returns whether the field was there.
    pub fn remove(&mut self, name: &[u8]) -> Result<bool> {
        let Some(slot) = self.slot else { return Ok(false) };
        let map = Map::of(&self.editor.keyspace.entry(slot).value).unwrap_or(Map::empty());
        let (lookup, Some(value)) = map.look_up(name) else { return Ok(false) };
        if !self.is_saved_whole {
            if let Some(index) = map.place_in_order(lookup) {
                self.editor.journal.on_undo(Undo::FieldOrder { slot, index });
            }
            self.editor.journal.on_undo_apply(slot, [Change::SetField { name, value }]);
        }
        self.editor.keyspace.edit(slot, |map: &mut Map, _| map.remove(lookup));
        self.record(slot, Change::RemoveField { name }, None).map(|()| true)
    }

    /// Keeps a hash that is about to outgrow its packed form, since an inverse change would not
    /// restore its order.
    fn save_whole(&mut self, slot: Slot) {
        if !std::mem::replace(&mut self.is_saved_whole, true) {
            let old = self.editor.keyspace.entry(slot).value.clone();
            self.editor.journal.on_undo(Undo::Value { slot, old });
        }
    }
}
