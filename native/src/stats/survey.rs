//! What is noted of every single trace, at a cost that does not grow with its length.

use super::kernel::Sample;

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output for a counter: a bijection whose bits look independent.
pub fn scramble(counter: u64) -> u64 {
    let mut word = counter.wrapping_add(1).wrapping_mul(GOLDEN_RATIO);
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// Which half a trace is in. Of each two neighbours one goes to either half, as if by a coin,
/// so the halves are equal in size and follow no pattern that labels could have.
pub fn half(position: u64) -> u8 {
    ((scramble(position >> 1) ^ position) & 1) as u8
}

/// A hash of a trace's values at some columns.
pub fn fingerprint<T: Sample>(trace: &[T], columns: &[usize]) -> u64 {
    // The terms do not wait for each other, so their loads overlap.
    let terms = columns.iter().map(|&column| {
        let key = (2 * column as u64 + 1).wrapping_mul(GOLDEN_RATIO);
        let product = u128::from(trace[column].into().to_bits() ^ key) * u128::from(key);
        (product >> 64) as u64 ^ product as u64
    });
    scramble(terms.fold(0, u64::wrapping_add))
}

/// Whether a trace has several samples, all the same.
pub fn is_flat<T: Sample>(trace: &[T]) -> bool {
    trace.len() > 1 && trace.iter().all(|&value| value == trace[0])
}
