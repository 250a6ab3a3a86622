//! Exact sums of 8-bit and 16-bit samples and of their squares, in AVX2's integer arithmetic.
//!
//! It takes a third of the instructions that `f64` does, and gives the same bits.

use std::arch::x86_64::*;

use super::kernel::{STREAMS, Sample, Seen};
use super::moments::CHUNK;
use crate::simd::prefetch;

pub const LANES: usize = 16;

/// Per 32-bit lane: the sum of x, that of x^2 modulo 2^32, and that of the upper halves of its
/// terms, from which the carries follow. Each is two vectors, in the order of `unpack`.
type Sums = [[__m256i; 2]; 3];

/// Does the work of `Kernel::sum_powers` for two powers, on rows of at least `LANES` samples.
#[target_feature(enable = "avx2,fma")]
pub fn sum_squares<T: Sample>(rows: &[&[T]], table: &mut [f64], seen: Seen) {
    let width = table.len() / 3;
    assert!(size_of::<T>() <= 2 && width >= LANES && rows.len() <= CHUNK);
    assert!(rows.iter().all(|row| row.len() == width));
    // The last block overlaps the one before it, if the width is no multiple of the lanes.
    let start = |block: usize| (block * LANES).min(width - LANES);
    let mut blocks: Vec<Sums> = vec![[[_mm256_setzero_si256(); 2]; 3]; width.div_ceil(LANES)];
    for first in (0..rows.len()).step_by(STREAMS) {
        // A missing row is made up for by the first, which is the origin and so adds nothing.
        let streams: [*const T; STREAMS] =
            std::array::from_fn(|row| rows.get(first + row).unwrap_or(&rows[0]).as_ptr());
        let upcoming: [*const T; STREAMS] = std::array::from_fn(|row| {
            rows.get(first + STREAMS + row).map_or(streams[row], |next| next.as_ptr())
        });
        for block in 0..blocks.len() {
            let (column, mut sums) = (start(block), blocks[block]);
            if (block * LANES * size_of::<T>()).is_multiple_of(64) {
                for row in 0..STREAMS {
                    prefetch(upcoming[row].wrapping_add(column));
                }
            }
            for pair in 0..STREAMS / 2 {
                // SAFETY: every row has `LANES` samples from `column` on.
                let (a, b) = unsafe {
                    (load(streams[2 * pair].add(column)), load(streams[2 * pair + 1].add(column)))
                };
                add_pair(&mut sums, 0, _mm256_unpacklo_epi16(a, b));
                add_pair(&mut sums, 1, _mm256_unpackhi_epi16(a, b));
            }
            blocks[block] = sums;
        }
        seen(first..rows.len().min(first + STREAMS));
    }
    let count = rows.len().next_multiple_of(STREAMS) as f64;
    for block in 0..blocks.len() {
        let column = start(block);
        finish(&blocks[block], &rows[0][column..][..LANES], count, &mut table[column..], width);
    }
}

/// What `load` takes from each sample, so that it fits in an `i16`.
fn offset<T: Sample>() -> f64 {
    if size_of::<T>() == 2 && T::UNSIGNED { 32768.0 } else { 0.0 }
}

/// # Safety
/// `values` must point to `LANES` samples of one or two bytes.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn load<T: Sample>(values: *const T) -> __m256i {
    // SAFETY: each arm reads `LANES` samples.
    unsafe {
        match (size_of::<T>(), T::UNSIGNED) {
            (1, false) => _mm256_cvtepi8_epi16(_mm_loadu_si128(values.cast())),
            (1, true) => _mm256_cvtepu8_epi16(_mm_loadu_si128(values.cast())),
            (_, false) => _mm256_loadu_si256(values.cast()),
            (_, true) => {
                _mm256_xor_si256(_mm256_loadu_si256(values.cast()), _mm256_set1_epi16(i16::MIN))
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_pair(sums: &mut Sums, half: usize, pairs: __m256i) {
    // Two squares are at most 2^31, which is right when read as unsigned.
    let squares = _mm256_madd_epi16(pairs, pairs);
    sums[0][half] = _mm256_add_epi32(sums[0][half], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    sums[1][half] = _mm256_add_epi32(sums[1][half], squares);
    sums[2][half] = _mm256_add_epi32(sums[2][half], _mm256_srli_epi32::<16>(squares));
}

/// Writes the origin and the sums about it. All values are whole and below 2^53, so exact.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn finish<T: Sample>(sums: &Sums, origin: &[T], count: f64, table: &mut [f64], width: usize) {
    use super::vector::Vector;

    for quarter in 0..4 {
        let (half, column) = (quarter % 2, 4 * quarter);
        let floats = |lanes: __m256i| match quarter / 2 {
            0 => _mm256_cvtepi32_pd(_mm256_castsi256_si128(lanes)),
            _ => _mm256_cvtepi32_pd(_mm256_extracti128_si256::<1>(lanes)),
        };
        let lower = _mm256_sub_epi32(sums[1][half], _mm256_slli_epi32::<16>(sums[2][half]));
        let squares = floats(sums[2][half]).mul_add(__m256d::splat(65536.0), floats(lower));
        let origin = __m256d::load(&origin[column..]).sub(__m256d::splat(T::BIAS));
        let shift = origin.sub(__m256d::splat(offset::<T>()));
        let sum = floats(sums[0][half]);
        let moved = sum.sub(shift.mul(__m256d::splat(count)));
        origin.store(&mut table[column..]);
        moved.store(&mut table[width + column..]);
        squares.sub(shift.mul(sum.add(moved))).store(&mut table[2 * width + column..]);
    }
}
