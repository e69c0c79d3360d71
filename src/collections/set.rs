//! The set: integers while it is small and all its members spell one, and otherwise a [`Map`]
//! with empty values.

use std::borrow::Cow;

use super::int_set::{self, IntSet};
use super::{Hasher, Map, MapBuilder};
use crate::bytes::{ByteStr, canonical_integer};

#[derive(Clone)]
pub(crate) enum Set {
    Integers(IntSet),
    Names(Map),
}

fn spell(value: i64) -> Cow<'static, ByteStr> {
    Cow::Owned(itoa::Buffer::new().format(value).into())
}

fn spell_into(values: impl Iterator<Item = i64>, hasher: &Hasher) -> MapBuilder {
    let mut builder = MapBuilder::new(hasher);
    values.for_each(|value| builder.push(itoa::Buffer::new().format(value).as_bytes(), &[]));
    builder
}

impl Set {
    pub const fn new() -> Self {
        Self::Names(Map::new())
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.len(),
            Self::Names(map) => map.len(),
        }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.heap_bytes(),
            Self::Names(map) => map.heap_bytes(),
        }
    }

    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        match self {
            Self::Integers(set) => canonical_integer(member).is_some_and(|v| set.search(v).is_ok()),
            Self::Names(map) => map.get(member).is_some(),
        }
    }

    #[inline]
    pub fn prefetch<'a>(&self, members: impl Iterator<Item = &'a [u8]>) {
        if let Self::Names(map) = self {
            map.prefetch(members);
        }
    }

    /// The member at `index` in the order of [`Self::iter`].
    pub fn nth(&self, index: usize) -> Cow<'_, ByteStr> {
        match self {
            Self::Integers(integers) => spell(integers.nth(index)),
            Self::Names(map) => Cow::Borrowed(ByteStr::new(map.nth(index).0)),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Cow<'_, ByteStr>> {
        let mut names = match self {
            Self::Integers(_) => None,
            Self::Names(map) => Some(map.iter()),
        };
        (0..self.len()).map(move |index| match names.as_mut().and_then(Iterator::next) {
            Some((name, _)) => Cow::Borrowed(ByteStr::new(name)),
            None => self.nth(index),
        })
    }

    /// The members that all of `others` have too.
    pub fn within<'a>(&'a self, others: &'a [&Self]) -> impl Iterator<Item = Cow<'a, ByteStr>> {
        self.iter().filter(|member| others.iter().all(|other| other.contains(member)))
    }

    /// The members that none of `others` has.
    pub fn without<'a>(&'a self, others: &'a [&Self]) -> impl Iterator<Item = Cow<'a, ByteStr>> {
        self.iter().filter(|member| !others.iter().any(|other| other.contains(member)))
    }

    /// See [`Map::scan`].
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8])) -> u64 {
        match self {
            Self::Integers(_) => self.iter().for_each(|member| visit(&member)),
            Self::Names(map) => return map.scan(cursor, count, |name, _| visit(name)),
        }
        0
    }

    /// The members as bytes that can be borrowed.
    pub fn as_map(&self, hasher: &Hasher) -> Cow<'_, Map> {
        match self {
            Self::Integers(integers) => Cow::Owned(spell_into(integers.iter(), hasher).finish()),
            Self::Names(map) => Cow::Borrowed(map),
        }
    }

    /// Returns whether the member is new.
    #[inline]
    pub fn insert(&mut self, member: &[u8], hasher: &Hasher) -> bool {
        if self.len() == 0 && canonical_integer(member).is_some() {
            *self = Self::Integers(IntSet::default());
        }
        match self {
            Self::Names(map) => {
                let (lookup, None) = map.look_up(member) else { return false };
                map.put(lookup, member, &[], hasher);
            }
            Self::Integers(set) => match canonical_integer(member).map(|v| (v, set.search(v))) {
                Some((_, Ok(_))) => return false,
                Some((value, Err(index))) if set.len() < int_set::MAX_LEN => {
                    set.insert(index, value)
                }
                _ => {
                    let mut builder = spell_into(set.iter(), hasher);
                    builder.push(member, &[]);
                    *self = Self::Names(builder.finish());
                }
            },
        }
        true
    }

    /// Returns whether the member was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match self {
            Self::Integers(set) => {
                let index = canonical_integer(member).and_then(|value| set.search(value).ok());
                index.inspect(|&index| set.remove(index)).is_some()
            }
            Self::Names(map) => {
                let (lookup, Some(_)) = map.look_up(member) else { return false };
                map.remove(lookup);
                true
            }
        }
    }
}

/// Builds a set from many members at once. Repeats are dropped.
pub(crate) struct SetBuilder {
    hasher: Hasher,
    integers: Vec<i64>,
    names: Option<MapBuilder>,
}

impl SetBuilder {
    pub fn new(hasher: &Hasher) -> Self {
        Self { hasher: hasher.clone(), integers: Vec::new(), names: None }
    }

    pub fn push(&mut self, member: &[u8]) {
        if self.names.is_none()
            && self.integers.len() < int_set::MAX_LEN
            && let Some(value) = canonical_integer(member)
        {
            return self.integers.push(value);
        }
        let names =
            self.names.get_or_insert_with(|| spell_into(self.integers.drain(..), &self.hasher));
        names.push(member, &[]);
    }

    pub fn finish(mut self) -> Set {
        if let Some(names) = self.names {
            return Set::Names(names.finish());
        }
        self.integers.sort_unstable();
        self.integers.dedup();
        Set::Integers(IntSet::from_sorted(&self.integers))
    }
}
