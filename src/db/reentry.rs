//! Which databases this thread has locked, so that locking one twice is an error and no deadlock.

use std::cell::Cell;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, MAX_NESTED_DATABASES};

/// It needs no destructor, so it is cheap to reach and outlives other thread-local values.
struct Held {
    addresses: [Cell<usize>; MAX_NESTED_DATABASES],
    len: Cell<usize>,
}

thread_local! {
    static HELD: Held = const {
        Held { addresses: [const { Cell::new(0) }; MAX_NESTED_DATABASES], len: Cell::new(0) }
    };
}

/// The thread is inside a database until this is dropped.
pub(super) struct Inside {
    depth: usize,
}

impl Inside {
    #[inline(always)]
    pub fn enter<T>(database: &T) -> Result<Self> {
        let depth = HELD.with(|held| held.len.get());
        if depth > 0 {
            check_outside(database)?;
            limits::check("a nesting of databases", depth + 1, MAX_NESTED_DATABASES)?;
        }
        HELD.with(|held| {
            held.addresses[depth].set(std::ptr::from_ref(database).addr());
            held.len.set(depth + 1);
        });
        Ok(Self { depth })
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        HELD.with(|held| held.len.set(self.depth));
    }
}

#[inline(never)]
pub(super) fn check_outside<T>(database: &T) -> Result<()> {
    let address = Cell::new(std::ptr::from_ref(database).addr());
    if HELD.with(|held| held.addresses[..held.len.get()].contains(&address)) {
        let message = "the database was used inside its own closure; use the `tx` or `view` there, \
                       as in `tx.zset(key)` or `board.within(tx)`";
        return Err(Error::new(ErrorKind::Reentrant, message));
    }
    Ok(())
}
