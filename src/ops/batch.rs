//! Cutting a bulk call into batches whose cache misses can overlap.

use arrayvec::ArrayVec;

use crate::bytes::Bytes;
use crate::collections::BATCH;
use crate::error::Result;
use crate::limits::{self, MAX_GATHERED_BYTES};

/// Keeps the order, and stops at the first error.
#[inline]
pub(super) fn in_batches<T>(
    items: impl IntoIterator<Item = T>,
    mut run: impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    let mut batch = ArrayVec::<T, BATCH>::new();
    for item in items {
        batch.push(item);
        if batch.is_full() {
            run(&batch)?;
            batch.clear();
        }
    }
    run(&batch)
}

/// One answer for each name, with `prefetch` called on each batch before its answers.
#[inline]
pub(super) fn answer_each<N: AsRef<[u8]>, T>(
    names: impl IntoIterator<Item = N>,
    prefetch: impl Fn(&[N]),
    answer: impl Fn(&[u8]) -> T,
) -> Result<Vec<T>> {
    let names = names.into_iter();
    let mut answers = Vec::with_capacity(names.size_hint().0);
    in_batches(names, |batch| {
        prefetch(batch);
        answers.extend(batch.iter().map(|name| answer(name.as_ref())));
        Ok(())
    })?;
    Ok(answers)
}

/// Copies of looked-up values. Naming a large one many times must not exhaust the memory.
#[inline]
pub(super) fn copy_values(values: &[Option<&[u8]>]) -> Result<Vec<Option<Bytes>>> {
    let total = values.iter().flatten().map(|value| value.len()).fold(0, usize::saturating_add);
    limits::check("a size of values", total, MAX_GATHERED_BYTES)?;
    Ok(values.iter().map(|value| value.map(Bytes::from)).collect())
}

#[inline]
pub(super) fn bytes_of<N: AsRef<[u8]>>(batch: &[N]) -> impl Iterator<Item = &[u8]> {
    batch.iter().map(N::as_ref)
}

/// Runs `change` on each name in order, and counts where it returned true.
#[inline]
pub(super) fn count_each<C, N: AsRef<[u8]>>(
    collection: &mut C,
    names: impl IntoIterator<Item = N>,
    prefetch: impl Fn(&C, &[N]),
    change: impl Fn(&mut C, &[u8]) -> Result<bool>,
) -> Result<usize> {
    let mut count = 0;
    in_batches(names, |batch| {
        prefetch(collection, batch);
        for name in batch {
            count += usize::from(change(collection, name.as_ref())?);
        }
        Ok(())
    })?;
    Ok(count)
}
