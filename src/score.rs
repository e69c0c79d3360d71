//! Scores, in the form that sorted sets compare.

use crate::error::{Error, ErrorKind, Result};

const SIGN: u64 = 1 << 63;

/// A float other than NaN, as an integer with the same order. Both zeros are one score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score(u64);

impl Score {
    #[inline]
    pub fn new(value: f64) -> Result<Self> {
        if value.is_nan() {
            return Err(Error::new(ErrorKind::NotANumber, "a score cannot be NaN"));
        }
        Ok(Self::of_number(value))
    }

    /// `value` is not NaN.
    #[inline]
    pub fn of_number(value: f64) -> Self {
        // Adding zero turns -0 into 0.
        let bits = (value + 0.0).to_bits();
        Self(if bits & SIGN == 0 { bits | SIGN } else { !bits })
    }

    #[inline]
    pub fn get(self) -> f64 {
        f64::from_bits(if self.0 & SIGN == 0 { !self.0 } else { self.0 & !SIGN })
    }

    /// A search bound above this score and not above the next one.
    pub fn just_above(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline]
    pub fn from_ordinal(ordinal: u64) -> Self {
        Self(ordinal)
    }

    #[inline]
    pub fn ordinal(self) -> u64 {
        self.0
    }
}

/// What orders a sorted set's members before their bytes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SortKey {
    pub score: Score,
    pub subscore: u64,
}

impl From<Score> for SortKey {
    #[inline]
    fn from(score: Score) -> Self {
        Self { score, subscore: 0 }
    }
}
