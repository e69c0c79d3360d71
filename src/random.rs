//! The one source of hash seeds, salts and draws, so that a seed replays a whole run.

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use fastrand::Rng;

use crate::error::{Error, ErrorKind, Result};

/// Hands out independent generators to any thread, without a lock.
pub(crate) struct Random(AtomicU64);

impl Random {
    pub fn from_seed(seed: u64) -> Self {
        // Scrambled, so that neighbouring seeds do not share generators.
        Self(AtomicU64::new(Rng::with_seed(seed).u64(..)))
    }

    pub fn from_os() -> Result<Self> {
        let failed =
            |cause| Error::new(ErrorKind::Io, format!("cannot get a random seed: {cause}"));
        getrandom::u64().map(Self::from_seed).map_err(failed)
    }

    pub fn u64(&self) -> u64 {
        // An odd step with no pattern in its bits visits every state and mixes well.
        const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
        Rng::with_seed(self.0.fetch_add(STEP, Ordering::Relaxed)).u64(..)
    }

    pub fn generator(&self) -> Rng {
        Rng::with_seed(self.u64())
    }
}
