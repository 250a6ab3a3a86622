//! What is noted of every single trace, at a cost that does not grow with its length.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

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

/// For each trace, a hash of its values at some columns. It is a sum, which tiles add to.
#[derive(Clone, Copy)]
pub struct Fingerprints<'a> {
    /// In rising order.
    pub columns: &'a [usize],
    pub sums: &'a [AtomicU64],
}

impl Fingerprints<'_> {
    pub fn within(self, tile: Range<usize>) -> Self {
        let before = |end: usize| self.columns.partition_point(|&column| column < end);
        Self { columns: &self.columns[before(tile.start)..before(tile.end)], ..self }
    }

    pub fn add<T: Sample>(self, index: usize, trace: &[T]) {
        let terms = self.columns.iter().map(|&column| {
            let key = (2 * column as u64 + 1).wrapping_mul(GOLDEN_RATIO);
            let product = u128::from(trace[column].into().to_bits() ^ key) * u128::from(key);
            (product >> 64) as u64 ^ product as u64
        });
        if !self.columns.is_empty() {
            self.sums[index].fetch_add(terms.fold(0, u64::wrapping_add), Ordering::Relaxed);
        }
    }
}

/// Whether a trace has several samples, all the same.
pub fn is_flat<T: Sample>(trace: &[T]) -> bool {
    trace.len() > 1 && trace.iter().all(|&value| value == trace[0])
}

/// Sorts fingerprints, and adds up the counts of equal ones.
pub fn tally(entries: &mut Vec<(u64, [u32; 2])>) {
    entries.sort_unstable_by_key(|entry| entry.0);
    entries.dedup_by(|later, kept| {
        if later.0 == kept.0 {
            kept.1 = [0, 1].map(|class| kept.1[class].saturating_add(later.1[class]));
        }
        later.0 == kept.0
    });
}
