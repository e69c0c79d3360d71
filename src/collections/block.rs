//! A short sequence of byte strings ("rows") in one copy-on-write allocation.
//!
//! ```text
//! owners: u32 | record ... | end: u16 ... | tag: u8 ...
//! ```
//!
//! Each row has a record, the offset at which that record ends, and a tag: one byte of a hash,
//! which lets a lookup skip nearly every other row. The record is the row itself, or for a long
//! row an `Arc<[u8]>` that the allocation owns. Two flags ride in the top bits of the end.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::{hint, slice};

use super::prefetch::{prefetch_line, prefetch_run};
use super::tags::Matches;
use crate::bytes::copy_short;

/// Longer rows live outside the block, so that changing their neighbours never moves them.
const MAX_INLINE_BYTES: usize = 280;
const OWNERS_BYTES: usize = size_of::<AtomicU32>();
/// An end and a tag.
const INDEX_BYTES: usize = 3;

const OUTSIDE: u16 = 1 << 15;
const MARKED: u16 = 1 << 14;
const OFFSET: u16 = MARKED - 1;

type OutsideRow = Arc<[u8]>;

/// Cloning shares the allocation; the first change to a shared block copies it.
pub(crate) struct Block {
    /// The first record. Dangling while `capacity` is zero.
    data: NonNull<u8>,
    capacity: u16,
    record_bytes: u16,
    len: u16,
    /// False only if no row is outside.
    may_have_outside_rows: bool,
}

// SAFETY: the allocation is changed only by its sole owner, and owners are counted atomically.
unsafe impl Send for Block {}
// SAFETY: as above; no method changes anything else through `&self`.
unsafe impl Sync for Block {}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub bytes: &'a [u8],
    /// One bit whose meaning is up to the collection.
    pub marked: bool,
}

/// What a collection reads its rows as.
pub(crate) trait FromRow<'a> {
    fn from_row(row: Row<'a>) -> Self;
}

/// A row to store, in parts that the block joins.
#[derive(Clone, Copy)]
pub(crate) struct NewRow<'a> {
    pub parts: [&'a [u8]; 3],
    pub marked: bool,
}

impl NewRow<'_> {
    #[inline]
    fn len(&self) -> usize {
        self.parts[0].len() + self.parts[1].len() + self.parts[2].len()
    }

    /// What the row takes among the records.
    #[inline]
    pub fn record_bytes(&self) -> usize {
        if self.len() <= MAX_INLINE_BYTES { self.len() } else { size_of::<OutsideRow>() }
    }

    #[inline(always)]
    fn write_to(&self, record: &mut [u8]) {
        let [first, second, third] = self.parts;
        let (front, rest) = record.split_at_mut(first.len());
        let (middle, back) = rest.split_at_mut(second.len());
        copy_short(front, first);
        copy_short(middle, second);
        copy_short(back, third);
    }

    fn to_outside(self) -> OutsideRow {
        self.parts.concat().into()
    }
}

impl<'a> From<Row<'a>> for NewRow<'a> {
    #[inline]
    fn from(row: Row<'a>) -> Self {
        Self { parts: [&[], &[], row.bytes], marked: row.marked }
    }
}

impl Block {
    /// Callers keep the records of one block within this.
    pub const MAX_RECORD_BYTES: usize = OFFSET as usize;

    pub const fn new() -> Self {
        let data = NonNull::dangling();
        Self { data, capacity: 0, record_bytes: 0, len: 0, may_have_outside_rows: false }
    }

    pub fn with_capacity(bytes: usize) -> Self {
        if bytes == 0 {
            return Self::new();
        }
        let capacity = u16::try_from(bytes).expect("callers bound their blocks");
        let layout = layout(capacity);
        // SAFETY: the layout is not empty, and starts with aligned room for the owner count.
        let data = unsafe {
            let start = NonNull::new(alloc::alloc(layout));
            let start = start.unwrap_or_else(|| alloc::handle_alloc_error(layout));
            start.cast().write(AtomicU32::new(1));
            start.add(OWNERS_BYTES)
        };
        Self { data, capacity, record_bytes: 0, len: 0, may_have_outside_rows: false }
    }

    /// A new block with the given rows of each source, in order.
    pub fn join<const N: usize>(sources: [(&Self, Range<usize>); N]) -> Self {
        let records = sources.each_ref().map(|(block, rows)| block.records_of(rows));
        let record_bytes: usize = records.iter().map(Range::len).sum();
        let len: usize = sources.iter().map(|(_, rows)| rows.len()).sum();
        assert!(record_bytes <= Self::MAX_RECORD_BYTES);
        let mut joined = Self::with_capacity(capacity_for(record_bytes + INDEX_BYTES * len));
        (joined.record_bytes, joined.len) = (record_bytes as u16, len as u16);
        let (mut at, mut row) = (0, 0);
        for ((block, rows), records) in sources.into_iter().zip(records) {
            let (from, to) = (block.data, joined.data);
            // SAFETY: `records_of` checked `rows`, and `joined` was sized for all the sources.
            unsafe {
                to.add(at).copy_from_nonoverlapping(from.add(records.start), records.len());
                (to.add(joined.end_at(row)))
                    .copy_from_nonoverlapping(from.add(block.end_at(rows.start)), 2 * rows.len());
                (to.add(joined.tag_at(row)))
                    .copy_from_nonoverlapping(from.add(block.tag_at(rows.start)), rows.len());
                joined.shift_ends(row..row + rows.len(), at.wrapping_sub(records.start));
            }
            joined.may_have_outside_rows |= block.may_have_outside_rows;
            at += records.len();
            row += rows.len();
        }
        joined.share_outside_rows();
        joined
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn record_bytes(&self) -> usize {
        self.record_bytes.into()
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        let outside = if self.may_have_outside_rows { self.outside_bytes() } else { 0 };
        usize::from(self.capacity) + outside
    }

    #[cold]
    fn outside_bytes(&self) -> usize {
        self.outside_rows(0..self.len()).map(|row| row.len()).sum()
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch_run::<20>(self.data.as_ptr(), self.size());
    }

    /// Starts loading the tags, and as many rows as cost no more time.
    #[inline]
    pub fn prefetch_end(&self) {
        let len = self.size().min(2560);
        let start = self.data.as_ptr().wrapping_add(self.size() - len);
        if len <= 192 { prefetch_run::<4>(start, len) } else { prefetch_run::<20>(start, len) }
    }

    /// Starts loading what cloning or dropping the block touches.
    pub fn prefetch_owners(&self) {
        prefetch_line(self.data.as_ptr().wrapping_sub(OWNERS_BYTES));
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        assert!(index < self.len());
        // SAFETY: the row exists, so its record lies between its predecessor's end and its own.
        // An outside row lives as long as the allocation that owns it.
        unsafe {
            let (start, end) = (self.start(index), self.end(index));
            let record = self.data.add(start);
            let bytes = if end & OUTSIDE == 0 {
                slice::from_raw_parts(record.as_ptr(), usize::from(end & OFFSET) - start)
            } else {
                hint::cold_path();
                &*Arc::as_ptr(&record.cast::<ManuallyDrop<OutsideRow>>().read_unaligned())
            };
            Row { bytes, marked: end & MARKED != 0 }
        }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    #[inline]
    pub fn tags(&self) -> &[u8] {
        // SAFETY: there is a tag for each row.
        unsafe { slice::from_raw_parts(self.data.add(self.tag_at(0)).as_ptr(), self.len()) }
    }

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

    #[inline]
    pub fn push(&mut self, tag: u8, row: NewRow<'_>) {
        self.insert(self.len(), tag, row);
    }

    #[inline(always)]
    pub fn insert(&mut self, index: usize, tag: u8, row: NewRow<'_>) {
        let added = row.record_bytes();
        let start = self.records_of(&(index..index)).start;
        assert!(self.record_bytes() + added <= Self::MAX_RECORD_BYTES);
        let outside = (row.len() > MAX_INLINE_BYTES).then(|| row.to_outside());
        self.own(self.size() + added + INDEX_BYTES);

        let (end_at, tag_at) = (self.end_at(index), self.tag_at(index));
        let mut end = (start + added) as u16 | if row.marked { MARKED } else { 0 };
        // SAFETY: we own room for one more record, end and tag. The three moves open those gaps,
        // last first, and the writes fill them.
        unsafe {
            self.slide(tag_at..self.size(), tag_at + added + INDEX_BYTES);
            self.slide(end_at..tag_at, end_at + added + 2);
            self.slide(start..end_at, start + added);
            let record = self.data.add(start);
            if let Some(outside) = outside {
                record.cast().write_unaligned(outside);
                self.may_have_outside_rows = true;
                end |= OUTSIDE;
            } else {
                row.write_to(slice::from_raw_parts_mut(record.as_ptr(), added));
            }
            self.data.add(end_at + added).cast().write_unaligned(end);
            self.data.add(tag_at + added + 2).write(tag);
            self.record_bytes += added as u16;
            self.len += 1;
            self.shift_ends(index + 1..self.len(), added);
        }
    }

    /// Changes a row and keeps its tag.
    #[inline]
    pub fn replace(&mut self, index: usize, row: NewRow<'_>) {
        let old = self.row(index);
        if old.marked == row.marked && old.bytes.len() == row.len() && row.len() <= MAX_INLINE_BYTES
        {
            self.own(self.size());
            // SAFETY: we own the allocation, and the old record is inline and just as long.
            row.write_to(unsafe {
                slice::from_raw_parts_mut(self.data.add(self.start(index)).as_ptr(), row.len())
            });
        } else {
            let tag = self.tags()[index];
            self.remove(index..index + 1);
            self.insert(index, tag, row);
        }
    }

    /// Keeps the capacity; see [`Self::trim`].
    #[inline]
    pub fn remove(&mut self, rows: Range<usize>) {
        let records = self.records_of(&rows);
        self.own(self.size());
        // SAFETY: we own the allocation and so its outside rows, whose records go next. The
        // three moves close the gaps, first first.
        unsafe {
            self.release_outside_rows(rows.clone());
            let (ends_after, tags_after) = (self.end_at(rows.end), self.tag_at(rows.end));
            let gap = records.len();
            self.slide(records.end..self.end_at(rows.start), records.start);
            self.slide(ends_after..self.tag_at(rows.start), ends_after - gap - 2 * rows.len());
            self.slide(tags_after..self.size(), tags_after - gap - INDEX_BYTES * rows.len());
            self.record_bytes -= gap as u16;
            self.len -= rows.len() as u16;
            self.shift_ends(rows.start..self.len(), gap.wrapping_neg());
        }
    }

    /// Gives back memory if much is unused. It leaves some, so that a block that wavers around
    /// one size stays where it is.
    #[inline]
    pub fn trim(&mut self) {
        let size = self.size();
        if usize::from(self.capacity) > size + size / 4 + 96 {
            self.reallocate(size);
        }
    }

    /// A copy with no room to spare.
    pub fn fitted(&self) -> Self {
        Self::join([(self, 0..self.len())])
    }

    #[inline]
    fn size(&self) -> usize {
        self.tag_at(self.len())
    }

    #[inline]
    fn end_at(&self, index: usize) -> usize {
        self.record_bytes() + 2 * index
    }

    #[inline]
    fn tag_at(&self, index: usize) -> usize {
        self.end_at(self.len()) + index
    }

    /// # Safety
    /// The row must exist.
    #[inline]
    unsafe fn end(&self, index: usize) -> u16 {
        // SAFETY: there is an end for each row.
        unsafe { self.data.add(self.end_at(index)).cast().read_unaligned() }
    }

    /// # Safety
    /// `index` must be at most `len`, and the block not empty.
    #[inline]
    unsafe fn start(&self, index: usize) -> usize {
        // SAFETY: row 0 exists, and so does any row before `index`.
        let previous_end = unsafe { self.end(index.saturating_sub(1)) };
        hint::select_unpredictable(index == 0, 0, usize::from(previous_end & OFFSET))
    }

    #[inline]
    fn records_of(&self, rows: &Range<usize>) -> Range<usize> {
        assert!(rows.start <= rows.end && rows.end <= self.len());
        // SAFETY: just checked.
        if self.len == 0 { 0..0 } else { unsafe { self.start(rows.start)..self.start(rows.end) } }
    }

    /// # Safety
    /// The allocation must be ours alone, and hold both places.
    #[inline]
    unsafe fn slide(&mut self, from: Range<usize>, to: usize) {
        if !from.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.data.add(to).copy_from(self.data.add(from.start), from.len()) }
        }
    }

    /// Adds `by`, which may be a wrapped negative, to the offsets of these rows.
    ///
    /// # Safety
    /// The allocation must be ours alone, and the new offsets right.
    #[inline]
    unsafe fn shift_ends(&mut self, rows: Range<usize>, by: usize) {
        // SAFETY: the rows' ends are written, and nobody else reads them.
        let ends: &mut [[u8; 2]] = unsafe {
            let first = self.data.add(self.end_at(rows.start));
            slice::from_raw_parts_mut(first.cast().as_ptr(), rows.len())
        };
        for end in ends {
            *end = u16::from_ne_bytes(*end).wrapping_add(by as u16).to_ne_bytes();
        }
    }

    #[inline]
    fn outside_rows(&self, rows: Range<usize>) -> impl Iterator<Item = ManuallyDrop<OutsideRow>> {
        let rows =
            if self.may_have_outside_rows { rows.start..rows.end.min(self.len()) } else { 0..0 };
        // SAFETY: the rows exist, and a flagged record holds an `OutsideRow`.
        rows.filter_map(|index| unsafe {
            (self.end(index) & OUTSIDE != 0)
                .then(|| self.data.add(self.start(index)).cast().read_unaligned())
        })
    }

    /// Makes a bytewise copy of records an owner of the rows that they point to.
    fn share_outside_rows(&self) {
        self.outside_rows(0..self.len()).for_each(|row| std::mem::forget(Arc::clone(&row)));
    }

    /// # Safety
    /// The allocation must be ours alone, and these records never read again.
    #[inline]
    unsafe fn release_outside_rows(&mut self, rows: Range<usize>) {
        self.outside_rows(rows).for_each(|row| drop(ManuallyDrop::into_inner(row)));
    }

    #[inline]
    fn owners(&self) -> Option<&AtomicU32> {
        // SAFETY: an allocation starts with its owner count.
        (self.capacity != 0).then(|| unsafe { self.data.sub(OWNERS_BYTES).cast().as_ref() })
    }

    /// Makes the allocation ours alone, with room for `size` bytes.
    #[inline]
    fn own(&mut self, size: usize) {
        let shared = self.owners().is_some_and(|owners| owners.load(Ordering::Acquire) != 1);
        if shared || size > usize::from(self.capacity) {
            self.reallocate(size);
        }
    }

    fn reallocate(&mut self, size: usize) {
        let mut moved = Self::with_capacity(capacity_for(size.max(self.size())));
        // SAFETY: the new allocation has room for all that is written in this one.
        unsafe { ptr::copy_nonoverlapping(self.data.as_ptr(), moved.data.as_ptr(), self.size()) };
        (moved.record_bytes, moved.len) = (self.record_bytes, self.len);
        moved.may_have_outside_rows = self.may_have_outside_rows;
        moved.share_outside_rows();
        *self = moved;
    }
}

fn layout(capacity: u16) -> Layout {
    Layout::from_size_align(OWNERS_BYTES + usize::from(capacity), OWNERS_BYTES)
        .expect("a small size and a power of two")
}

/// Rounds up in steps of about an eighth, to sizes that `malloc` serves without waste.
#[inline]
fn capacity_for(size: usize) -> usize {
    const OVERHEAD_BYTES: usize = OWNERS_BYTES + size_of::<usize>();
    if size == 0 {
        return 0;
    }
    let step = if size <= 256 { 16 } else { (1 << (size / 8).ilog2()).max(96) };
    (size + OVERHEAD_BYTES).next_multiple_of(step) - OVERHEAD_BYTES
}

impl Default for Block {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Block {
    fn clone(&self) -> Self {
        if let Some(owners) = self.owners() {
            // Each owner is a key or a snapshot, and `limits` keeps those below 2^32.
            owners.fetch_add(1, Ordering::Relaxed);
        }
        Self { ..*self }
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        let Some(owners) = self.owners() else { return };
        // A sole owner cannot race with anyone, and is spared the atomic write.
        if owners.load(Ordering::Acquire) != 1 {
            if owners.fetch_sub(1, Ordering::Release) != 1 {
                return;
            }
            fence(Ordering::Acquire);
        }
        // SAFETY: we were the last owner, and the layout is the one that was allocated.
        unsafe {
            self.release_outside_rows(0..self.len());
            alloc::dealloc(self.data.sub(OWNERS_BYTES).as_ptr(), layout(self.capacity));
        }
    }
}

#[cfg(test)]
mod tests;
