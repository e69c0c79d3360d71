//! Where a handle runs: on a database, in a transaction or on a view.

use super::{Editor, Tx, View};
use crate::error::Result;

pub trait Sealed {}

/// Something that can be read: `&Db`, `&Tx` or [`View`].
pub trait Reads: Copy + Sealed {
    /// Lends a consistent view.
    fn read<T>(self, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T>;
}

/// Something that can be changed: `&Db` or `&Tx`. Code that takes `impl Writes` commits by itself
/// on the first, and joins the caller's transaction on the second.
pub trait Writes: Reads {
    /// Lends a transaction. If `write` fails or panics, what it did is undone.
    fn write<T>(self, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T>;
}

pub(crate) trait WritesExt: Writes {
    #[inline(always)]
    fn edit<T>(self, edit: impl FnOnce(&mut Editor<'_>) -> Result<T>) -> Result<T> {
        self.write(|tx| tx.with_editor(edit))
    }
}

impl<A: Writes> WritesExt for A {}

impl Sealed for View<'_> {}

impl Reads for View<'_> {
    #[inline]
    fn read<T>(self, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        read(self)
    }
}

impl Sealed for &Tx<'_> {}

impl Reads for &Tx<'_> {
    #[inline]
    fn read<T>(self, read: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        Tx::read(self, read)
    }
}

impl Writes for &Tx<'_> {
    #[inline]
    fn write<T>(self, write: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        Tx::write(self, write)
    }
}
