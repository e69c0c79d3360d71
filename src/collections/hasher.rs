//! Seeded hashing of keys and members.

use std::hash::Hasher as _;

use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;

/// A hash function that outsiders cannot predict. All tables of a database share one, so that
/// walking one set in order also walks another in order.
#[derive(Clone)]
pub(crate) struct Hasher {
    seed: u64,
    secrets: SharedSeed,
}

impl Hasher {
    pub fn new(seed: u64) -> Self {
        Self { seed, secrets: SharedSeed::from_u64(seed) }
    }

    #[inline]
    pub fn hash(&self, bytes: &[u8]) -> u64 {
        hash(self.seed, &self.secrets, bytes)
    }
}

/// The tag of a row in a packed collection. It needs no secret: forced collisions cost at most a
/// walk over one block.
#[inline]
pub(super) fn packed_tag(bytes: &[u8]) -> u8 {
    hash(0, SharedSeed::global_fixed(), bytes) as u8
}

#[inline(always)]
fn hash(seed: u64, secrets: &SharedSeed, bytes: &[u8]) -> u64 {
    let mut hasher = FoldHasher::with_seed(seed, secrets);
    hasher.write(bytes);
    hasher.finish()
}
