//! Rebuilding a keyspace from a snapshot's effects and then the log's.
//!
//! Nothing here trusts its input: effects that this database could not have written are an error.

use super::{Keyspace, Slot, Text, Value};
use crate::collections::{Hasher, MapBuilder, SetBuilder, ZSetBuilder};
use crate::effect::{Change, Effect, decode};
use crate::error::{Error, Result};

pub(crate) struct Loader {
    keyspace: Keyspace,
    /// The snapshot's current key, which may go on in the next chunk.
    key: Vec<u8>,
    progress: Progress,
}

/// A snapshot lists each collection whole and in order, so it is built in bulk.
enum Progress {
    BetweenKeys,
    Selected,
    ZSet(ZSetBuilder),
    Set(SetBuilder),
    Hash(MapBuilder),
    String(Text),
}

fn misplaced() -> Error {
    Error::invalid("an effect is out of place")
}

impl Loader {
    pub fn new(hasher: Hasher) -> Self {
        Self { keyspace: Keyspace::new(hasher), key: Vec::new(), progress: Progress::BetweenKeys }
    }

    pub fn finish(self) -> Keyspace {
        self.keyspace
    }

    pub fn load_chunk(&mut self, chunk: &[u8]) -> Result<()> {
        for effect in decode(chunk) {
            match effect? {
                Effect::Element(change) => self.add_element(change)?,
                Effect::Select { key } => {
                    self.finish_key()?;
                    key.clone_into(&mut self.key);
                    self.progress = Progress::Selected;
                }
                Effect::SetString { value } if matches!(self.progress, Progress::Selected) => {
                    self.progress = Progress::String(Text::new(value));
                }
                Effect::SetDeadline(deadline) => {
                    let slot = self.finish_key()?.ok_or_else(misplaced)?;
                    self.keyspace.set_deadline(slot, deadline);
                }
                _ => return Err(misplaced()),
            }
        }
        Ok(())
    }

    pub fn end_snapshot(&mut self) -> Result<()> {
        self.finish_key().map(drop)
    }

    #[inline]
    fn add_element(&mut self, change: Change<'_>) -> Result<()> {
        if let Progress::Selected = self.progress {
            let hasher = self.keyspace.hasher();
            self.progress = match change {
                Change::AddMember { .. } => Progress::Set(SetBuilder::new(hasher)),
                Change::SetField { .. } => Progress::Hash(MapBuilder::new(hasher)),
                _ => Progress::ZSet(ZSetBuilder::new(hasher)),
            };
        }
        match (&mut self.progress, change) {
            (Progress::ZSet(zset), Change::SetScore { member, key }) => zset.push(member, key),
            (Progress::Set(set), Change::AddMember { member }) => set.push(member),
            (Progress::Hash(map), Change::SetField { name, value }) => map.push(name, value),
            _ => return Err(misplaced()),
        }
        Ok(())
    }

    fn finish_key(&mut self) -> Result<Option<Slot>> {
        let value = match std::mem::replace(&mut self.progress, Progress::BetweenKeys) {
            Progress::BetweenKeys => return Ok(None),
            Progress::Selected => return Err(Error::invalid("a key has no value")),
            Progress::ZSet(zset) => Value::ZSet(
                zset.finish().ok_or_else(|| Error::invalid("a sorted set is out of order"))?,
            ),
            Progress::Set(set) => Value::Set(set.finish()),
            Progress::Hash(map) => Value::Hash(map.finish()),
            Progress::String(text) => Value::String(text),
        };
        require_absent(&self.keyspace, &self.key)?;
        Ok(Some(self.keyspace.insert(&self.key, value)))
    }

    pub fn replay_commit(&mut self, commit: &[u8]) -> Result<()> {
        let keyspace = &mut self.keyspace;
        let mut selected: Option<(&[u8], Option<Slot>)> = None;
        for effect in decode(commit) {
            selected = match (effect?, selected) {
                (Effect::Select { key }, _) => Some((key, keyspace.find(key))),
                (Effect::Flush, _) => {
                    keyspace.flush();
                    None
                }
                (effect, Some((key, slot))) => Some((key, apply(keyspace, key, slot, effect)?)),
                (_, None) => return Err(misplaced()),
            };
        }
        Ok(())
    }
}

/// Returns where the key is afterwards.
#[inline]
fn apply(
    keyspace: &mut Keyspace,
    key: &[u8],
    slot: Option<Slot>,
    effect: Effect<'_>,
) -> Result<Option<Slot>> {
    match (effect, slot) {
        (Effect::Element(change), _) => {
            let slot = slot.unwrap_or_else(|| keyspace.insert(key, Value::empty_for(change)));
            let applied = keyspace.edit(slot, |value, hasher| value.apply(change, hasher));
            let is_emptied = keyspace.entry(slot).value.len() == 0;
            if is_emptied {
                keyspace.remove(slot);
            }
            return applied.map(|()| (!is_emptied).then_some(slot));
        }
        (Effect::SetString { value }, None) => {
            return Ok(Some(keyspace.insert(key, Value::String(Text::new(value)))));
        }
        (Effect::SetString { value }, Some(slot)) => {
            keyspace.replace(slot, Value::String(Text::new(value)));
        }
        (Effect::SetDeadline(deadline), Some(slot)) => keyspace.set_deadline(slot, deadline),
        (Effect::Copy { to }, Some(slot)) => {
            require_absent(keyspace, to)?;
            keyspace.copy(slot, to);
        }
        (Effect::Rename { to }, Some(slot)) => {
            require_absent(keyspace, to)?;
            keyspace.rename(slot, to);
            return Ok(None);
        }
        (Effect::Delete, Some(slot)) => {
            keyspace.remove(slot);
            return Ok(None);
        }
        _ => return Err(Error::invalid("an effect changes a key that does not exist")),
    }
    Ok(slot)
}

fn require_absent(keyspace: &Keyspace, key: &[u8]) -> Result<()> {
    keyspace.find(key).map_or(Ok(()), |_| Err(Error::invalid("a key is created twice")))
}
