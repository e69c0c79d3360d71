//! A small set of integers, sorted and stored in as few bytes each as the widest one needs.

use triomphe::ThinArc;

pub(super) const MAX_LEN: usize = 512;

/// The width in bytes, and the values in little-endian two's complement. The pointer is thin,
/// since every key has room for the widest kind of value.
#[derive(Clone)]
pub(crate) struct IntSet(ThinArc<u8, u8>);

fn width_of(value: i64) -> usize {
    match value {
        _ if i16::try_from(value).is_ok() => 2,
        _ if i32::try_from(value).is_ok() => 4,
        _ => 8,
    }
}

impl IntSet {
    pub fn from_sorted(values: &[i64]) -> Self {
        let ends = [values.first(), values.last()].into_iter().flatten();
        let width = ends.map(|&value| width_of(value)).fold(2, usize::max);
        let mut bytes = Vec::with_capacity(width * values.len());
        values.iter().for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..width]));
        Self::of_bytes(width, &bytes)
    }

    fn of_bytes(width: usize, bytes: &[u8]) -> Self {
        Self(ThinArc::from_header_and_slice(width as u8, bytes))
    }

    #[inline]
    fn width(&self) -> usize {
        self.0.header.header.into()
    }

    #[inline]
    fn values<const WIDTH: usize>(&self) -> &[[u8; WIDTH]] {
        self.0.slice.as_chunks().0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.slice.len() >> self.width().trailing_zeros()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.0.slice.len()
    }

    #[inline]
    pub fn nth(&self, index: usize) -> i64 {
        match self.width() {
            2 => i16::from_le_bytes(self.values()[index]).into(),
            4 => i32::from_le_bytes(self.values()[index]).into(),
            _ => i64::from_le_bytes(self.values()[index]),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = i64> {
        (0..self.len()).map(|index| self.nth(index))
    }

    /// As on slices.
    pub fn search(&self, value: i64) -> Result<usize, usize> {
        match self.width() {
            2 => self.values().binary_search_by_key(&value, |v| i16::from_le_bytes(*v).into()),
            4 => self.values().binary_search_by_key(&value, |v| i32::from_le_bytes(*v).into()),
            _ => self.values().binary_search_by_key(&value, |v| i64::from_le_bytes(*v)),
        }
    }

    /// `index` is where [`Self::search`] says that `value` belongs.
    pub fn insert(&mut self, index: usize, value: i64) {
        let width = self.width();
        if width_of(value) > width {
            let mut values: Vec<i64> = self.iter().collect();
            values.insert(index, value);
            *self = Self::from_sorted(&values);
        } else {
            let (before, after) = self.0.slice.split_at(index * width);
            *self = Self::of_bytes(width, &[before, &value.to_le_bytes()[..width], after].concat());
        }
    }

    pub fn remove(&mut self, index: usize) {
        let (before, rest) = self.0.slice.split_at(index * self.width());
        *self = Self::of_bytes(self.width(), &[before, &rest[self.width()..]].concat());
    }
}
