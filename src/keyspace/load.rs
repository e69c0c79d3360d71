//! Rebuilding a keyspace from a snapshot's effects and then the log's.
//!
//! Nothing here trusts its input: effects that this database could not have written are an error.

use super::replay::{misplaced, require_absent};
use super::{Keyspace, Slot, Text, Value};
use crate::collections::{Hasher, MapBuilder, Member, SetBuilder, ZSetBuilder};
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
            (Progress::Set(set), Change::AddMember { member }) => set.push(Member::Name(member)),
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

    /// See [`Keyspace::replay`].
    pub fn replay(&mut self, commits: &[&[u8]]) -> Result<(), (usize, Error)> {
        self.keyspace.replay(commits)
    }
}
