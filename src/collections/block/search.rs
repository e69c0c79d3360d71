//! Finding rows in a block: by tag, or by their order.

use std::{hint, slice};

use super::tags::Matches;
use super::{Block, INDEX_BYTES, Row};

impl Block {
    /// The indexes of the rows with this tag.
    #[inline(always)]
    pub fn tagged(&self, tag: u8) -> Matches<'_> {
        let index_bytes = INDEX_BYTES * self.len();
        // Outside records hold pointers, which must not be read as plain bytes.
        let readable = if self.may_have_outside_rows { index_bytes } else { self.size() };
        // SAFETY: the first `size` bytes are allocated and written.
        let bytes = unsafe {
            slice::from_raw_parts(self.data.add(self.size() - readable).as_ptr(), readable)
        };
        Matches::new(bytes, self.len(), tag)
    }

    /// The first row with this tag that `accept` turns into something.
    #[inline(always)]
    pub fn find<'a, T>(
        &'a self,
        tag: u8,
        mut accept: impl FnMut(Row<'a>) -> Option<T>,
    ) -> Option<(usize, T)> {
        for index in self.tagged(tag) {
            if let Some(found) = accept(self.row(index)) {
                return Some((index, found));
            }
        }
        None
    }

    /// How many rows start with a number below `bound`, if all start with one and are in its
    /// order. It makes a few rounds of independent comparisons, and never branches on one.
    #[inline(always)]
    pub fn count_below(&self, bound: u64) -> usize {
        const WAYS: usize = 4;
        let Some(last) = self.len().checked_sub(1) else { return 0 };
        if self.may_have_outside_rows || self.record_bytes() < 8 {
            return self.partition_point(0, |row| {
                row.bytes.first_chunk().is_some_and(|word| u64::from_ne_bytes(*word) < bound)
            });
        }
        let is_below = |index: usize| {
            // SAFETY: the row exists, and the read stays within the records.
            let word: u64 = unsafe {
                let start = self.start(index.min(last)).min(self.record_bytes() - 8);
                self.data.add(start).cast().read_unaligned()
            };
            usize::from(word < bound)
        };
        let (mut count, mut step) = (0, 1 << (self.len().ilog2() & !1));
        while step > 0 {
            count += step * (1..WAYS).map(|way| is_below(count + way * step - 1)).sum::<usize>();
            step /= WAYS;
        }
        count.min(self.len())
    }

    /// As on slices, among the rows from `from` on, and without a branch on the outcome.
    #[inline]
    pub fn partition_point(&self, from: usize, is_before: impl Fn(Row<'_>) -> bool) -> usize {
        let (mut base, mut size) = (from, self.len() - from);
        while size > 1 {
            let middle = base + size / 2;
            base = hint::select_unpredictable(is_before(self.row(middle)), middle, base);
            size -= size / 2;
        }
        base + usize::from(size == 1 && is_before(self.row(base)))
    }
}
