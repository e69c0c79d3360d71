//! Where a ready-made job runs: by itself, in a caller's transaction, or on a caller's view.

use crate::{Db, Result, Tx, View};

/// The scope that a leaderboard, queue, limiter or autocompleter starts with: each call locks the
/// database and commits by itself.
#[derive(Clone, Copy, Debug)]
pub struct Standalone;

pub trait Sealed {}

impl Sealed for Standalone {}
impl Sealed for View<'_> {}
impl Sealed for &Tx<'_> {}

/// Where a leaderboard, queue, limiter or autocompleter can read: [`Standalone`], or the `&Tx` or
/// [`View`] given to its `within`. Only these three implement it.
#[diagnostic::on_unimplemented(
    note = "`within` takes the `tx` of `Db::write` or the `view` of `Db::read`"
)]
pub trait ReadScope: Copy + Sealed {
    /// Lends a view of `db`. Fails if `self` belongs to another database.
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T>;
}

/// Where a leaderboard, queue, limiter or autocompleter can write: [`Standalone`] or `&Tx`.
pub trait WriteScope: ReadScope {
    /// Lends a transaction that meets the fsync policy of `db`, and undoes `write` if that fails.
    /// Fails if `self` belongs to another database.
    fn write_on<T>(self, db: &Db, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T>;
}

impl ReadScope for Standalone {
    #[inline]
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        db.read(read)
    }
}

impl WriteScope for Standalone {
    #[inline]
    fn write_on<T>(self, db: &Db, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        db.write(write)
    }
}

impl ReadScope for View<'_> {
    #[inline]
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        db.check_owns(self)?;
        read(self)
    }
}

impl ReadScope for &Tx<'_> {
    #[inline]
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        self.read(|view| view.read_on(db, read))
    }
}

impl WriteScope for &Tx<'_> {
    #[inline]
    fn write_on<T>(self, db: &Db, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.join(db)?;
        self.write(write)
    }
}
