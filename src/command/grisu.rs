//! The decimal digits of a float, by Florian Loitsch's Grisu2.
//!
//! Grisu2's digits always parse back to the same float, but now and then they are not the
//! shortest that do: 3058.73415 comes out as 3058.7341500000002. Redis prints those digits. The
//! standard library and the crates for float text choose others, so they cannot give its replies.

/// The number `significand * 10^exponent`.
pub(super) struct Decimal {
    pub significand: u64,
    pub exponent: i32,
}

/// The number `significand * 2^exponent`.
#[derive(Clone, Copy)]
struct Binary {
    significand: u64,
    exponent: i32,
}

const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;

/// Every eighth power of ten from `FIRST_POWER` on, rounded to 64 bits.
static POWERS_OF_TEN: [Binary; 87] = {
    let mut powers = [Binary { significand: 0, exponent: 0 }; 87];
    let mut index = 0;
    while index < powers.len() {
        powers[index] = power_of_ten(FIRST_POWER + POWER_STEP * index as i32);
        index += 1;
    }
    powers
};

/// Works in 124 bits, so that the error of a few hundred steps stays far below the 64 it keeps.
const fn power_of_ten(mut power: i32) -> Binary {
    let (mut significand, mut exponent) = (1u128 << 123, -123);
    while power != 0 {
        significand = if power > 0 { significand * 10 } else { (significand << 4) / 10 };
        exponent -= if power > 0 { 0 } else { 4 };
        let excess_bits = 4 - significand.leading_zeros();
        significand >>= excess_bits;
        exponent += excess_bits as i32;
        power -= power.signum();
    }
    Binary { significand: ((significand + (1 << 59)) >> 60) as u64, exponent: exponent + 60 }
}

/// A power of ten, and its exponent, that leaves 32 to 60 bits of fraction when it multiplies a
/// number with the given binary exponent.
fn scale_for(binary_exponent: i32) -> (Binary, i32) {
    let estimate = (f64::from(-binary_exponent - 87) * std::f64::consts::LOG10_2) as i32;
    let mut index = (estimate - FIRST_POWER) / POWER_STEP;
    loop {
        let scale = POWERS_OF_TEN[index as usize];
        match -(binary_exponent + scale.exponent + 64) {
            61.. => index += 1,
            ..32 => index -= 1,
            _ => return (scale, FIRST_POWER + index * POWER_STEP),
        }
    }
}

impl Binary {
    fn exactly(value: f64) -> Self {
        let fraction = value.to_bits() & ((1 << 52) - 1);
        match (value.to_bits() >> 52) as i32 {
            0 => Self { significand: fraction, exponent: -1074 },
            biased => Self { significand: fraction | 1 << 52, exponent: biased - 1075 },
        }
    }
}

impl Decimal {
    /// `value` is finite and above zero.
    pub fn new(value: f64) -> Self {
        // In quarters of the last bit, the midpoints to both neighbouring floats are integers.
        let Binary { significand, exponent } = Binary::exactly(value);
        let exact = significand * 4;
        let (low, high) = (exact - if significand == 1 << 52 { 1 } else { 2 }, exact + 2);

        let shift = high.leading_zeros();
        let exponent = exponent - 2 - shift as i32;
        let (scale, power) = scale_for(exponent);
        let scaled = |quarters: u64| {
            let product = u128::from(quarters << shift) * u128::from(scale.significand);
            ((product + (1 << 63)) >> 64) as u64
        };
        // Scaling may be off by one, so the interval is narrowed by that much.
        let (low, exact, high) = (scaled(low) + 1, scaled(exact), scaled(high) - 1);
        let fraction_bits = -(exponent + scale.exponent + 64);

        let mut decimal = Self::within(high, high - low, high - exact, fraction_bits as u32);
        decimal.exponent -= power;
        decimal
    }

    /// The decimal of fewest digits that is at most `width` below the fixed-point number `high`,
    /// and of those the nearest to `high - target`.
    fn within(high: u64, mut width: u64, mut target: u64, fraction_bits: u32) -> Self {
        let mut decimal = Self { significand: high >> fraction_bits, exponent: 0 };
        // `decimal` is `gap` below `high`, and its last digit is worth `unit`.
        let mut unit = 1u64 << fraction_bits;
        let mut gap = high & (unit - 1);
        if gap <= width {
            while decimal.significand >= 10 && gap + decimal.significand % 10 * unit <= width {
                gap += decimal.significand % 10 * unit;
                unit *= 10;
                decimal.significand /= 10;
                decimal.exponent += 1;
            }
        } else {
            while gap >= width {
                (gap, width, target) = (gap * 10, width * 10, target * 10);
                decimal.significand = decimal.significand * 10 + (gap >> fraction_bits);
                decimal.exponent -= 1;
                gap &= unit - 1;
            }
        }
        while gap < target && width - gap >= unit && (gap + unit).abs_diff(target) < target - gap {
            decimal.significand -= 1;
            gap += unit;
        }
        decimal
    }
}
