//! Where a ready-made job runs: by itself, in a caller's transaction, or on a caller's view.

use crate::{Db, Result, Tx, View};

/// Marks a job whose calls each lock the database and commit by themselves.
#[derive(Clone, Copy, Debug)]
pub struct Standalone;

/// Where a job can read: [`Standalone`], `&Tx` or [`View`].
pub trait JobReads: Copy {
    /// Lends a view of `db`. Fails if `self` belongs to another database.
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T>;
}

/// Where a job can write: [`Standalone`] or `&Tx`.
pub trait JobWrites: JobReads {
    /// Lends a transaction that meets the fsync policy of `db`, and undoes `write` if that fails.
    /// Fails if `self` belongs to another database.
    fn write_on<T>(self, db: &Db, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T>;
}

impl JobReads for Standalone {
    #[inline]
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        db.read(read)
    }
}

impl JobWrites for Standalone {
    #[inline]
    fn write_on<T>(self, db: &Db, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        db.write(write)
    }
}

impl JobReads for View<'_> {
    #[inline]
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        db.check_owns(self)?;
        read(self)
    }
}

impl JobReads for &Tx<'_> {
    #[inline]
    fn read_on<T>(self, db: &Db, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        self.read(|view| view.read_on(db, read))
    }
}

impl JobWrites for &Tx<'_> {
    #[inline]
    fn write_on<T>(self, db: &Db, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.join(db)?;
        self.write(write)
    }
}
