//! What a key can hold, and how an element's change applies to it.

use std::fmt;
use std::sync::Arc;

use crate::bytes::{ByteStr, Inline};
use crate::collections::{Hasher, Map, Set, ZSet};
use crate::effect::Change;
use crate::error::{Error, ErrorKind, Result};
use crate::score::SortKey;

/// The type of a key's value. It prints as Redis's `TYPE` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyType {
    /// A sorted set.
    ZSet,
    /// A set.
    Set,
    /// A hash of fields and values.
    Hash,
    /// A string or counter.
    String,
}

impl KeyType {
    /// `zset`, `set`, `hash` or `string`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ZSet => "zset",
            Self::Set => "set",
            Self::Hash => "hash",
            Self::String => "string",
        }
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A string. A counter or flag needs no allocation, and a snapshot shares a longer one.
#[derive(Clone)]
pub(crate) enum Text {
    Short(Inline<22>),
    Long(Arc<[u8]>),
}

impl Text {
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Self {
        Inline::new(bytes).map_or_else(|| Self::Long(bytes.into()), Self::Short)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(short) => short.bytes(),
            Self::Long(long) => long,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Value {
    ZSet(ZSet),
    Set(Set),
    Hash(Map),
    String(Text),
}

/// A type of value that has elements. A missing key reads as an empty one.
pub(crate) trait Collection: Sized + 'static {
    const TYPE: KeyType;
    fn empty() -> &'static Self;
    fn len(&self) -> usize;
    fn heap_bytes(&self) -> usize;
    fn into_value(self) -> Value;
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
}

macro_rules! impl_collection {
    ($($type:ident in $variant:ident),*) => {$(
        impl Collection for $type {
            const TYPE: KeyType = KeyType::$variant;

            #[inline]
            fn empty() -> &'static Self {
                static EMPTY: $type = $type::new();
                &EMPTY
            }

            #[inline(always)]
            fn len(&self) -> usize {
                $type::len(self)
            }

            #[inline(always)]
            fn heap_bytes(&self) -> usize {
                $type::heap_bytes(self)
            }

            fn into_value(self) -> Value {
                Value::$variant(self)
            }

            #[inline]
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$variant(collection) = value { Some(collection) } else { None }
            }

            #[inline]
            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$variant(collection) = value { Some(collection) } else { None }
            }
        }
    )*};
}

impl_collection!(ZSet in ZSet, Set in Set, Map in Hash);

impl Value {
    /// The empty collection that `change` can apply to.
    pub fn empty_for(change: Change<'_>) -> Self {
        match change {
            Change::AddMember { .. } | Change::RemoveMember { .. } => Self::Set(Set::new()),
            Change::SetField { .. } | Change::RemoveField { .. } => Self::Hash(Map::new()),
            _ => Self::ZSet(ZSet::new()),
        }
    }

    pub fn key_type(&self) -> KeyType {
        match self {
            Self::ZSet(_) => KeyType::ZSet,
            Self::Set(_) => KeyType::Set,
            Self::Hash(_) => KeyType::Hash,
            Self::String(_) => KeyType::String,
        }
    }

    /// The number of elements; a string is one.
    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::ZSet(zset) => zset.len(),
            Self::Set(set) => set.len(),
            Self::Hash(map) => map.len(),
            Self::String(_) => 1,
        }
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::ZSet(zset) => zset.heap_bytes(),
            Self::Set(set) => set.heap_bytes(),
            Self::Hash(map) => map.heap_bytes(),
            Self::String(Text::Short(_)) => 0,
            Self::String(Text::Long(long)) => long.len(),
        }
    }

    /// Starts loading the part that any lookup reads first.
    pub fn prefetch_start(&self) {
        match self {
            Self::ZSet(ZSet::Packed(rows))
            | Self::Set(Set::Names(Map::Packed(rows)))
            | Self::Hash(Map::Packed(rows)) => rows.prefetch_end(),
            _ => {}
        }
    }

    /// Prepares for lookups of a [`BATCH`](crate::collections::BATCH) of members or fields, each
    /// with the sort key that it is about to get, if that is known.
    #[inline]
    pub fn prefetch<'a>(&self, elements: impl Iterator<Item = (&'a [u8], Option<SortKey>)>) {
        match self {
            Self::ZSet(zset) => zset.prefetch(elements),
            Self::Set(set) => set.prefetch(elements.map(|(name, _)| name)),
            Self::Hash(map) => map.prefetch(elements.map(|(name, _)| name)),
            Self::String(_) => {}
        }
    }

    pub(super) fn apply(&mut self, change: Change<'_>, hasher: &Hasher) -> Result<()> {
        match (self, change) {
            (Self::ZSet(zset), Change::SetScore { member, key }) => {
                zset.put(&zset.look_up(member, Some(key)), member, key, hasher);
            }
            (Self::ZSet(zset), Change::RemoveScore { member }) => {
                zset.remove(zset.look_up(member, None))
            }
            (Self::ZSet(zset), Change::RemoveRanks { start, count })
                if u64::from(start) + u64::from(count) <= zset.len() as u64 =>
            {
                zset.remove_ranks(start as usize..(start + count) as usize);
            }
            (Self::Set(set), Change::AddMember { member }) => _ = set.insert(member, hasher),
            (Self::Set(set), Change::RemoveMember { member }) => _ = set.remove(member),
            (Self::Hash(map), Change::SetField { name, value }) => {
                map.put(map.look_up(name).0, name, value, hasher);
            }
            (Self::Hash(map), Change::RemoveField { name }) => map.remove(map.look_up(name).0),
            _ => return Err(Error::invalid("an effect does not fit the value of its key")),
        }
        Ok(())
    }

    #[cold]
    pub fn wrong_type(&self, key: &[u8], wanted: KeyType) -> Error {
        let shown = ByteStr::excerpt(key);
        let message = format!("key {shown:?} holds a {}, not a {wanted}", self.key_type());
        Error::new(ErrorKind::WrongType, message)
    }
}
