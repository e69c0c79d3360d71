//! A key as it was at one moment, and the effects that make it again.

use super::Entry;
use super::value::{Text, Value};
use crate::bytes::Bytes;
use crate::clock::Timestamp;
use crate::collections::{Frozen, Hasher, entry_of, field_of};
use crate::effect::{Change, Effect};
use crate::error::Result;

pub(crate) struct FrozenEntry {
    key: Bytes,
    deadline: Option<Timestamp>,
    value: FrozenValue,
}

enum FrozenValue {
    ZSet(Frozen),
    Set(Frozen),
    Hash(Frozen),
    String(Text),
}

impl FrozenEntry {
    pub fn new(entry: &Entry, hasher: &Hasher) -> Self {
        let value = match &entry.value {
            Value::ZSet(zset) => FrozenValue::ZSet(zset.freeze()),
            Value::Set(set) => FrozenValue::Set(set.as_map(hasher).freeze()),
            Value::Hash(map) => FrozenValue::Hash(map.freeze()),
            Value::String(text) => FrozenValue::String(text.clone()),
        };
        Self { key: entry.key().into(), deadline: entry.deadline(), value }
    }

    /// Emits the key, its elements in order, and its deadline if it has one.
    pub fn describe(self, mut emit: impl FnMut(Effect<'_>) -> Result<()>) -> Result<()> {
        emit(Effect::Select { key: &self.key })?;
        match self.value {
            FrozenValue::ZSet(rows) => rows.try_for_each(|row| {
                let (member, key) = entry_of(row);
                emit(Effect::Element(Change::SetScore { member, key }))
            }),
            FrozenValue::Set(rows) => rows
                .try_for_each(|row| emit(Effect::Element(Change::AddMember { member: row.bytes }))),
            FrozenValue::Hash(rows) => rows.try_for_each(|row| {
                let (name, value) = field_of(row);
                emit(Effect::Element(Change::SetField { name, value }))
            }),
            FrozenValue::String(text) => emit(Effect::SetString { value: text.bytes() }),
        }?;
        self.deadline.map_or(Ok(()), |at| emit(Effect::SetDeadline(Some(at))))
    }
}
