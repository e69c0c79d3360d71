//! Byte strings that print as text: what the database hands back.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::num::NonZeroU8;
use std::ops::Deref;

use crate::error::{Error, Result};

/// A borrowed key, member or value. It dereferences to `[u8]`, prints as text and compares
/// equal to strings and byte slices.
#[derive(PartialOrd, Ord, Eq)]
#[repr(transparent)]
pub struct ByteStr([u8]);

impl ByteStr {
    /// Views `bytes` as a byte string.
    #[inline]
    #[allow(unsafe_code)]
    pub fn new(bytes: &[u8]) -> &Self {
        // SAFETY: `ByteStr` is a transparent wrapper of `[u8]`.
        unsafe { &*(std::ptr::from_ref(bytes) as *const Self) }
    }

    /// The bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// As much of `bytes` as an error message should quote.
    pub(crate) fn excerpt(bytes: &[u8]) -> &Self {
        Self::new(&bytes[..bytes.len().min(100)])
    }

    /// The bytes as text, or an error if they are not UTF-8.
    pub fn to_str(&self) -> Result<&str> {
        str::from_utf8(&self.0).map_err(|cause| Error::invalid(format!("not text: {cause}")))
    }
}

/// An owned key, member or value. It dereferences to [`ByteStr`]. Up to 39 bytes, enough for a
/// UUID, need no allocation.
#[derive(Clone, Default)]
pub struct Bytes(SmallBytes<39>);

/// Bytes that are stored in place when there are at most `N`, which is at least 16.
#[derive(Clone)]
pub(crate) enum SmallBytes<const N: usize> {
    Inline(Inline<N>),
    Heap(Box<[u8]>),
}

/// The length comes last and is never zero, so that it can also serve as an enum's tag.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Inline<const N: usize> {
    bytes: [u8; N],
    len_plus_one: NonZeroU8,
}

impl<const N: usize> Inline<N> {
    /// `None` if there are more than `N` bytes.
    #[inline(always)]
    pub fn new(source: &[u8]) -> Option<Self> {
        let word = |at: usize| {
            let rest = source.get(at..).unwrap_or_default();
            rest.first_chunk().copied().unwrap_or_else(|| padded(rest).to_le_bytes())
        };
        if source.len() > N {
            return None;
        }
        let mut bytes = [0; N];
        if source.len() < 16 {
            bytes[..16].copy_from_slice(&padded(source).to_le_bytes());
        } else {
            for (index, chunk) in bytes.chunks_mut(16).enumerate() {
                chunk.copy_from_slice(&word(16 * index)[..chunk.len()]);
            }
        }
        Some(Self { bytes, len_plus_one: NonZeroU8::MIN.saturating_add(source.len() as u8) })
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len_plus_one.get() - 1)]
    }
}

impl<const N: usize> SmallBytes<N> {
    #[inline(always)]
    pub fn new(source: &[u8]) -> Self {
        Inline::new(source).map_or_else(|| Self::Heap(source.into()), Self::Inline)
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Inline(_) => 0,
            Self::Heap(bytes) => bytes.len(),
        }
    }
}

/// Up to 16 bytes and then zeros, gathered in registers. Gathering them in memory would stall
/// whatever reads them next.
#[inline(always)]
fn padded(bytes: &[u8]) -> u128 {
    let len = bytes.len();
    if let Some((first, last)) = ends(bytes) {
        let rest = u64::from_le_bytes(last).unbounded_shr(8 * (16 - len as u32));
        u128::from(u64::from_le_bytes(first)) | u128::from(rest) << 64
    } else if let Some((first, last)) = ends(bytes) {
        let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(half)));
        (first | last << (8 * (len - 4))).into()
    } else {
        bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)).into()
    }
}

/// The first and the last `N` bytes, which may overlap.
#[inline(always)]
fn ends<const N: usize>(bytes: &[u8]) -> Option<([u8; N], [u8; N])> {
    Some((*bytes.first_chunk()?, *bytes.last_chunk()?))
}

/// `==`, without the call to `memcmp` that would dominate at the usual lengths.
#[inline(always)]
pub(crate) fn equal_short(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            8..=16 => ends::<8>(a) == ends(b),
            4..=7 => ends::<4>(a) == ends(b),
            17..=32 => ends::<16>(a) == ends(b),
            _ => a == b,
        }
}

/// `copy_from_slice`, without the call to `memcpy` that would dominate at the usual lengths.
#[inline(always)]
pub(crate) fn copy_short(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let tail = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[tail..][..N].copy_from_slice(&from[tail..]);
    }
    match from.len() {
        8..=16 => both_ends::<8>(to, from),
        0 => {}
        4..=7 => both_ends::<4>(to, from),
        17..=32 => both_ends::<16>(to, from),
        _ => to.copy_from_slice(from),
    }
}

/// Reads an integer in the one spelling that printing it gives: not `+1`, `01` or `-0`.
#[inline]
pub(crate) fn canonical_integer(text: &[u8]) -> Option<i64> {
    // Nineteen digits cannot overflow a `u64`. `str::parse` would first need a pass for UTF-8.
    let magnitude = |digits: &[u8]| {
        digits.iter().try_fold(0u64, |sum, digit| {
            digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'))
        })
    };
    match text {
        b"0" => Some(0),
        [b'1'..=b'9', ..] if text.len() <= 19 => magnitude(text)?.try_into().ok(),
        [b'-', b'1'..=b'9', ..] if text.len() <= 20 => {
            0i64.checked_sub_unsigned(magnitude(&text[1..])?)
        }
        _ => None,
    }
}

impl<const N: usize> Default for SmallBytes<N> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<const N: usize> Deref for SmallBytes<N> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(it) => it.bytes(),
            Self::Heap(bytes) => bytes,
        }
    }
}

impl Deref for ByteStr {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Deref for Bytes {
    type Target = ByteStr;

    #[inline]
    fn deref(&self) -> &ByteStr {
        ByteStr::new(&self.0)
    }
}

impl Borrow<ByteStr> for Bytes {
    fn borrow(&self) -> &ByteStr {
        self
    }
}

impl ToOwned for ByteStr {
    type Owned = Bytes;

    #[inline]
    fn to_owned(&self) -> Bytes {
        self.into()
    }
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for Bytes {
    #[inline(always)]
    fn from(bytes: &T) -> Self {
        Self(SmallBytes::new(bytes.as_ref()))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(SmallBytes::Heap(bytes.into()))
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Self {
        match bytes.0 {
            SmallBytes::Heap(bytes) => bytes.into(),
            inline => inline.to_vec(),
        }
    }
}

impl Eq for Bytes {}

impl Ord for Bytes {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl PartialOrd for Bytes {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

macro_rules! impl_as_bytes {
    ($($type:ty),*) => {$(
        impl AsRef<[u8]> for $type {
            #[inline]
            fn as_ref(&self) -> &[u8] {
                self.as_bytes()
            }
        }

        impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for $type {
            #[inline]
            fn eq(&self, other: &T) -> bool {
                self.as_bytes() == other.as_ref()
            }
        }

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.as_bytes().hash(state);
            }
        }

        /// Bytes that are not UTF-8 print as U+FFFD.
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&String::from_utf8_lossy(self))
            }
        }

        /// Quoted, with control characters and bytes that are not UTF-8 escaped.
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_char('"')?;
                for chunk in self.utf8_chunks() {
                    let (text, rest) = (chunk.valid(), chunk.invalid());
                    write!(f, "{}{}", text.escape_debug(), rest.escape_ascii())?;
                }
                f.write_char('"')
            }
        }
    )*};
}

impl_as_bytes!(ByteStr, Bytes);
