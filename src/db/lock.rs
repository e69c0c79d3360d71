//! The data lock: a reader-writer lock whose callers keep trying for a moment before they sleep.
//!
//! A call holds it for less than a microsecond, and waking a sleeper costs the holder several. So
//! only a caller that has waited long joins the lock's fair queue.

use std::time::{Duration, Instant};
use std::{hint, iter, thread};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

/// A caller tries for some rounds, which take about 100 µs. On a busy machine the offer of the
/// core between two rounds can take milliseconds, so there is a limit in time too.
const PATIENCE: Duration = Duration::from_millis(4);

const READER_ROUNDS: u32 = 64;
const READER_TRIES_A_ROUND: u32 = 8;
const READER_SPINS: u32 = 4;
/// A writer's spins double each round, so that the holder gets a run with a warm cache.
const FIRST_WRITER_SPINS: u32 = 32;
const WRITER_ROUNDS: u32 = 7;

pub(super) struct Lock<T>(RwLock<T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(RwLock::new(value))
    }

    #[inline(always)]
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.try_read().unwrap_or_else(|| self.wait_to_read())
    }

    #[inline(always)]
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.try_write().unwrap_or_else(|| self.wait_to_write())
    }

    #[cold]
    fn wait_to_read(&self) -> RwLockReadGuard<'_, T> {
        let mut tries = rounds(READER_ROUNDS).flat_map(|_| 0..READER_TRIES_A_ROUND);
        let guard = tries.find_map(|_| after_spins(READER_SPINS, || self.0.try_read()));
        guard.unwrap_or_else(|| self.0.read())
    }

    #[cold]
    fn wait_to_write(&self) -> RwLockWriteGuard<'_, T> {
        // Against readers it must queue at once, since that is what keeps new ones out.
        let guard = rounds(WRITER_ROUNDS)
            .take_while(|_| self.0.is_locked_exclusive())
            .find_map(|round| after_spins(FIRST_WRITER_SPINS << round, || self.0.try_write()));
        guard.unwrap_or_else(|| self.0.write())
    }
}

/// Counts until patience runs out. Between rounds it offers the core, which the holder may need.
fn rounds(count: u32) -> impl Iterator<Item = u32> {
    let started = Instant::now();
    iter::once(0).chain((1..count).take_while(move |_| {
        thread::yield_now();
        started.elapsed() < PATIENCE
    }))
}

fn after_spins<T>(spins: u32, attempt: impl FnOnce() -> T) -> T {
    (0..spins).for_each(|_| hint::spin_loop());
    attempt()
}
