//! The changes of state that can be logged. A commit is a sequence of them, and so is a snapshot.
//!
//! Conditions, arithmetic, randomness and time are resolved before an effect is made, so applying
//! one needs none of them.

mod codec;

pub(crate) use codec::decode;

use crate::clock::Timestamp;
use crate::score::SortKey;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect<'a> {
    /// Names the key that the following effects change.
    Select {
        key: &'a [u8],
    },
    /// Creates the collection if the key is missing, and deletes the key if it empties.
    Element(Change<'a>),
    /// Replaces a value of any type, and keeps the deadline.
    SetString {
        value: &'a [u8],
    },
    SetDeadline(Option<Timestamp>),
    Delete,
    /// The new key does not exist.
    Rename {
        to: &'a [u8],
    },
    /// The new key does not exist. It gets the deadline too.
    Copy {
        to: &'a [u8],
    },
    /// Deletes every key.
    Flush,
}

/// A change within one collection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change<'a> {
    SetScore { member: &'a [u8], key: SortKey },
    RemoveScore { member: &'a [u8] },
    RemoveRanks { start: u32, count: u32 },
    AddMember { member: &'a [u8] },
    RemoveMember { member: &'a [u8] },
    SetField { name: &'a [u8], value: &'a [u8] },
    RemoveField { name: &'a [u8] },
}
