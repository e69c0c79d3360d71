//! Floats, spelled as Redis spells them.

use std::fmt;

use super::grisu::Decimal;

/// A score as the text that Redis would send. It needs no allocation, and parses back to the
/// same float.
///
/// ```
/// use zsetdb::command::FloatText;
///
/// assert_eq!(FloatText::new(120.0).as_str(), "120");
/// assert_eq!(FloatText::new(0.25).as_str(), "0.25");
/// assert_eq!(FloatText::new(1e20).as_str(), "1e+20");
/// assert_eq!(FloatText::new(f64::NEG_INFINITY).as_str(), "-inf");
/// ```
#[derive(Clone, Copy)]
pub struct FloatText {
    bytes: [u8; 31],
    len: u8,
}

/// Whole numbers up to this size are written out in full.
const LARGEST_PLAIN_INTEGER: f64 = (1u64 << 62) as f64;

impl FloatText {
    /// Spells `value`.
    #[inline]
    pub fn new(value: f64) -> Self {
        let mut text = Self { bytes: [0; 31], len: 0 };
        let integer = value as i64;
        if integer as f64 == value && value.abs() <= LARGEST_PLAIN_INTEGER {
            text.push(itoa::Buffer::new().format(integer));
        } else {
            text.push_float(value);
        }
        text
    }

    /// The text, which is ASCII.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("only ASCII is pushed")
    }

    fn push_float(&mut self, value: f64) {
        if value.is_nan() {
            return self.push("nan");
        }
        if value < 0.0 {
            self.push("-");
        }
        if value.is_infinite() {
            return self.push("inf");
        }
        let Decimal { significand, exponent } = Decimal::new(value.abs());
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(significand);
        let digits_before_point = digits.len() as i32 + exponent;
        let magnitude = digits_before_point - 1;
        if (0..8).contains(&exponent) {
            self.push(digits);
            self.push_zeros(exponent);
        } else if exponent >= 0 || (exponent < -6 && magnitude.abs() > 3) {
            self.push_with_point(digits, 1);
            self.push(if magnitude < 0 { "e" } else { "e+" });
            self.push(itoa::Buffer::new().format(magnitude));
        } else if digits_before_point > 0 {
            self.push_with_point(digits, digits_before_point as usize);
        } else {
            self.push("0.");
            self.push_zeros(-digits_before_point);
            self.push(digits);
        }
    }

    fn push_with_point(&mut self, digits: &str, digits_before_point: usize) {
        let (whole, fraction) = digits.split_at(digits_before_point);
        self.push(whole);
        if !fraction.is_empty() {
            self.push(".");
            self.push(fraction);
        }
    }

    fn push_zeros(&mut self, count: i32) {
        (0..count).for_each(|_| self.push("0"));
    }

    #[inline]
    fn push(&mut self, text: &str) {
        self.bytes[usize::from(self.len)..][..text.len()].copy_from_slice(text.as_bytes());
        self.len += text.len() as u8;
    }
}

impl fmt::Display for FloatText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for FloatText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
