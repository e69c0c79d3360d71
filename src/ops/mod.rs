//! The typed API: each command's logic, once.
//!
//! A handle is a key and the place where it runs, so one method serves a database, a transaction
//! and a view. Making a handle reads nothing.

mod batch;
mod draw;
mod glob;
mod hash;
mod key;
mod keys;
mod number;
#[cfg(feature = "server")]
mod prefetch;
mod scan;
mod set;
mod string;
mod when;
mod zset;

pub use draw::Draw;
pub(crate) use glob::glob_matches;
pub use hash::Hash;
pub use key::Key;
pub use keys::Keys;
pub use scan::{Cursor, Page, Scan};
pub use set::{Set, SetCombination, Sets};
pub use string::{Expiry, Str};
pub use when::When;
pub use zset::{
    Aggregate, End, Entry, Outcome, Place, Scores, Select, Subscores, Tally, ZSet, ZSetCombination,
    ZSets,
};

use smallvec::SmallVec;

use crate::bytes::Bytes;
use crate::db::Db;
use crate::tx::{Tx, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

/// The keys of a handle on several collections, of which there are seldom more than two.
type KeyList = SmallVec<[Bytes; 2]>;

#[inline]
fn owned(keys: impl IntoIterator<Item: AsRef<[u8]>>) -> KeyList {
    let mut list = KeyList::new();
    keys.into_iter().for_each(|key| list.push(Bytes::from(&key)));
    list
}

macro_rules! impl_handles {
    ($receiver:ty => $access:ty) => {
        /// The sorted set at `key`.
        #[inline]
        pub fn zset(self: $receiver, key: impl AsRef<[u8]>) -> ZSet<$access> {
            ZSet { access: self, key: Bytes::from(&key) }
        }

        /// The set at `key`.
        #[inline]
        pub fn set(self: $receiver, key: impl AsRef<[u8]>) -> Set<$access> {
            Set { access: self, key: Bytes::from(&key) }
        }

        /// The hash at `key`.
        #[inline]
        pub fn hash(self: $receiver, key: impl AsRef<[u8]>) -> Hash<$access> {
            Hash { access: self, key: Bytes::from(&key) }
        }

        /// The string or counter at `key`.
        #[inline]
        pub fn string(self: $receiver, key: impl AsRef<[u8]>) -> Str<$access> {
            Str { access: self, key: Bytes::from(&key) }
        }

        /// `key` itself, whatever it holds: to delete, rename, copy or expire it.
        #[inline]
        pub fn key(self: $receiver, key: impl AsRef<[u8]>) -> Key<$access> {
            Key { access: self, key: Bytes::from(&key) }
        }

        /// All keys: to count, list or clear them, or to work on many at once.
        #[inline]
        pub fn keys(self: $receiver) -> Keys<$access> {
            Keys { access: self }
        }

        /// Several sorted sets: to combine them, or to pop from the first that has members.
        pub fn zsets(
            self: $receiver,
            keys: impl IntoIterator<Item: AsRef<[u8]>>,
        ) -> ZSets<$access> {
            ZSets { access: self, keys: owned(keys) }
        }

        /// Several sets, to combine them.
        pub fn sets(self: $receiver, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Sets<$access> {
            Sets { access: self, keys: owned(keys) }
        }
    };
}

impl Db {
    impl_handles!(&Self => &Self);
}

impl Tx<'_> {
    impl_handles!(&Self => &Self);
}

impl View<'_> {
    impl_handles!(Self => Self);
}
