//! The values of the signals in a batch of runs, and the instruction set that works on them.

use crate::gatesim::lanes::{Lanes, RUNS_PER_GROUP, WORDS};
#[cfg(target_arch = "x86_64")]
use crate::simd::InstructionSet;
use crate::simd::{Kernel, prefetch};

pub const GROUPS: usize = 8;
pub const RUNS_PER_TILE: usize = GROUPS * RUNS_PER_GROUP;
/// The slot of each run's class, which is drawn by a fair coin of its own.
pub const CLASS: u32 = 0;

/// One signal in the runs of one tile.
pub type Row = [Lanes; GROUPS];
pub const BLANK: Row = [Lanes([0; WORDS]); GROUPS];

/// Rows by tile, then by slot.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub rows: &'a [Row],
    pub slots: usize,
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub fn tiles(self) -> usize {
        self.rows.len() / self.slots
    }

    /// Also asks for the next tile's row, which is too far away for the processor to guess.
    #[inline(always)]
    pub fn row(self, tile: usize, slot: u32) -> &'a Row {
        let at = tile * self.slots + slot as usize;
        if let Some(next) = self.rows.get(at + self.slots) {
            for lanes in next {
                prefetch(lanes);
            }
        }
        &self.rows[at]
    }

    #[inline(always)]
    pub fn group(self, group: usize, slot: u32) -> Lanes {
        self.rows[group / GROUPS * self.slots + slot as usize][group % GROUPS]
    }
}

/// Counts the ones of `lanes(0)` up to `lanes(count - 1)`.
#[inline(always)]
pub fn ones(count: usize, lanes: impl Fn(usize) -> Lanes) -> u64 {
    let mut sums = [0u64; WORDS];
    for index in 0..count {
        let lanes = lanes(index);
        for word in 0..WORDS {
            sums[word] += u64::from(lanes.0[word].count_ones());
        }
    }
    sums.iter().sum()
}

/// Runs `work`, which must be inlined, with the instructions of a kernel.
pub fn vectorised<T>(kernel: Kernel, work: impl FnOnce() -> T) -> T {
    match kernel.instruction_set() {
        // SAFETY: the processor has the features that the function was compiled for.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx512 if is_x86_feature_detected!("avx512vpopcntdq") => unsafe {
            avx512(work)
        },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx512 | InstructionSet::Avx2 => unsafe { avx2(work) },
        _ => work(),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512vpopcntdq")]
fn avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}
