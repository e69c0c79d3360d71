//! The data lock: a reader-writer lock whose callers keep trying for a moment before they sleep.
//!
//! A call holds it for less than a microsecond, and waking a sleeper costs the holder several. So
//! only a caller that has waited long joins the lock's fair queue.

use std::{hint, thread};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Each is a short spin and an offer of the core to another thread, which may be the holder.
const READER_ROUNDS: u32 = 64;
const READER_SPINS: u32 = 8;
/// A writer's spins double each round, so that the holder gets a run with a warm cache.
const WRITER_ROUNDS: u32 = 7;
const FIRST_WRITER_SPINS: u32 = 32;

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
        for _ in 0..READER_ROUNDS {
            for _ in 0..READER_SPINS {
                spin(4);
                if let Some(guard) = self.0.try_read() {
                    return guard;
                }
            }
            thread::yield_now();
        }
        self.0.read()
    }

    #[cold]
    fn wait_to_write(&self) -> RwLockWriteGuard<'_, T> {
        // Against readers it must queue at once, since that is what keeps new ones out.
        for round in (0..WRITER_ROUNDS).take_while(|_| self.0.is_locked_exclusive()) {
            spin(FIRST_WRITER_SPINS << round);
            if let Some(guard) = self.0.try_write() {
                return guard;
            }
            thread::yield_now();
        }
        self.0.write()
    }
}

fn spin(times: u32) {
    (0..times).for_each(|_| hint::spin_loop());
}
