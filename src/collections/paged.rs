//! A vector that grows and shrinks a page at a time, so that no push copies all of it.

use std::ops::{Index, IndexMut};

const PAGE_LEN: usize = 256;

pub(crate) struct Paged<T> {
    /// All full, up to the one that the next push goes to. At most one empty page is kept.
    pages: Vec<Vec<T>>,
    len: usize,
}

impl<T> Paged<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, value: T) {
        let page = self.len / PAGE_LEN;
        if page == self.pages.len() {
            self.pages.push(Vec::with_capacity(if page == 0 { 0 } else { PAGE_LEN }));
        }
        self.pages[page].push(value);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let page = self.len / PAGE_LEN;
        self.pages.truncate(page + 1);
        self.pages[page].pop()
    }

    /// `index` must not be the last.
    pub fn swap_with_last(&mut self, index: usize) {
        let mut last = self.pop().expect("there are two elements");
        std::mem::swap(&mut last, &mut self[index]);
        self.push(last);
    }
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), len: 0 }
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE_LEN][index % PAGE_LEN]
    }
}

impl<T> IndexMut<usize> for Paged<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[index / PAGE_LEN][index % PAGE_LEN]
    }
}
