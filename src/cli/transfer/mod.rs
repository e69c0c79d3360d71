//! Moving keys from and to Redis and Valkey.

mod export;
mod import;
mod link;
mod remote;
mod sink;
mod source;
mod summary;

pub use export::run as export;
pub use import::run as import;

/// The most members or fields that travel in one piece of a large key.
const PIECE_ELEMENTS: usize = 2000;
/// About the most bytes that do, unless one element is larger.
const PIECE_BYTES: usize = 1 << 20;
/// How many keys one step of a scan looks at.
const PAGE_KEYS: usize = 1000;

/// The types that zsetdb and Redis have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    ZSet,
    Set,
    Hash,
    String,
}

impl Kind {
    /// From the answer of TYPE.
    fn named(name: &str) -> Option<Self> {
        match name {
            "zset" => Some(Self::ZSet),
            "set" => Some(Self::Set),
            "hash" => Some(Self::Hash),
            "string" => Some(Self::String),
            _ => None,
        }
    }
}
