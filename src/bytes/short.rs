//! Copying and comparing short byte strings without a call.

/// Fewer than 16 bytes and then zeros, gathered in registers. Gathering them in memory would stall
/// whatever reads them next.
#[inline(always)]
pub(super) fn padded(bytes: &[u8]) -> u128 {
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
