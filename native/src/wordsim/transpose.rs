//! Turns samples gathered step by step into rows of traces.

use super::TILE;

/// Writes `steps[s][t]` to `rows[t * stride + start + s]`, for every row there is.
#[inline(always)]
pub fn write_rows(steps: &[[i16; TILE]], rows: &mut [i16], stride: usize, start: usize) {
    for (group, rows) in rows.chunks_mut(8 * stride).enumerate() {
        let blocks = if rows.len() == 8 * stride { steps.as_chunks::<8>().0 } else { &[] };
        for (index, block) in blocks.iter().enumerate() {
            // `from_fn` and `copy_from_slice` would stay calls without link-time optimisation.
            let mut square = [[0; 8]; 8];
            for step in 0..8 {
                square[step] = block[step].as_chunks::<8>().0[group];
            }
            for (trace, samples) in transposed(square).iter().enumerate() {
                rows[trace * stride + start + 8 * index..].as_chunks_mut::<8>().0[0] = *samples;
            }
        }
        for (trace, row) in rows.chunks_exact_mut(stride).enumerate() {
            for step in 8 * blocks.len()..steps.len() {
                row[start + step] = steps[step][8 * group + trace];
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transposed(square: [[i16; 8]; 8]) -> [[i16; 8]; 8] {
    use std::arch::x86_64::{__m128i, _mm_unpackhi_epi16 as high, _mm_unpacklo_epi16 as low};
    use std::mem::transmute;

    // SAFETY: every x86-64 has SSE2, and both types are 128 plain bytes.
    unsafe {
        let mut rows = transmute::<[[i16; 8]; 8], [__m128i; 8]>(square);
        // Each perfect shuffle moves one bit of the row number into the column number.
        for _ in 0..3 {
            let before = rows;
            for half in 0..4 {
                rows[2 * half] = low(before[half], before[half + 4]);
                rows[2 * half + 1] = high(before[half], before[half + 4]);
            }
        }
        transmute::<[__m128i; 8], [[i16; 8]; 8]>(rows)
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn transposed(square: [[i16; 8]; 8]) -> [[i16; 8]; 8] {
    std::array::from_fn(|row| std::array::from_fn(|column| square[column][row]))
}

/// Bit k of word b becomes bit b of byte k.
#[inline(always)]
pub fn unslice(words: &[u32]) -> [u8; 32] {
    /// Bit k of a byte, moved to the bottom of byte k.
    const SPREAD: [u64; 256] = {
        let (mut table, mut byte) = ([0; 256], 1);
        while byte < 256 {
            table[byte] = table[byte >> 1] << 8 | byte as u64 & 1;
            byte += 1;
        }
        table
    };
    let mut values = [0; 32];
    for part in 0..4 {
        let mut eight = 0;
        for bit in 0..words.len() {
            eight |= SPREAD[(words[bit] >> (8 * part)) as usize % 256] << bit;
        }
        values.as_chunks_mut().0[part] = u64::to_le_bytes(eight);
    }
    values
}
