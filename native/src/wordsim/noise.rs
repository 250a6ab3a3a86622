//! Noise for a tile of traces. Each trace has its own generator, and all of them step together.

use std::array::from_fn;

use rand::RngCore;

use super::TILE;

const TABLE_BITS: u32 = 13;

/// Equally likely values of the noise. Few enough to stay in the first-level cache.
pub type NoiseTable = [i16; 1 << TABLE_BITS];

/// xoshiro128++ (Blackman and Vigna), with the state laid out by lane so that it vectorises.
pub struct Noise<'a> {
    table: &'a NoiseTable,
    state: [[u32; TILE]; 4],
}

impl<'a> Noise<'a> {
    pub fn new(table: &'a NoiseTable, seeds: &mut impl RngCore) -> Self {
        Self { table, state: from_fn(|_| from_fn(|_| seeds.next_u32())) }
    }

    /// Adds noise to an even number of steps.
    #[inline(always)]
    pub fn add(&mut self, steps: &mut [[i16; TILE]]) {
        const MASKS: u32 = ((1 << TABLE_BITS) - 1) * 0x1_0001;
        for pair in steps.as_chunks_mut::<2>().0 {
            let mut indices = self.next();
            for halves in &mut indices {
                *halves &= MASKS;
            }
            // Read back from memory, an index costs less than one taken out of a vector.
            let indices = std::hint::black_box(&indices);
            let samples = pair.as_flattened_mut().as_chunks_mut::<2>().0;
            for (samples, &halves) in samples.iter_mut().zip(indices) {
                for (sample, index) in samples.iter_mut().zip([halves & 0xffff, halves >> 16]) {
                    // SAFETY: the masks keep each index within the table.
                    *sample =
                        sample.wrapping_add(*unsafe { self.table.get_unchecked(index as usize) });
                }
            }
        }
    }

    #[inline(always)]
    fn next(&mut self) -> [u32; TILE] {
        let [a, b, c, d] = &mut self.state;
        let mut bits = [0; TILE];
        for lane in 0..TILE {
            bits[lane] = a[lane].wrapping_add(d[lane]).rotate_left(7).wrapping_add(a[lane]);
            let shifted = b[lane] << 9;
            c[lane] ^= a[lane];
            d[lane] ^= b[lane];
            b[lane] ^= c[lane];
            a[lane] ^= d[lane];
            c[lane] ^= shifted;
            d[lane] = d[lane].rotate_left(11);
        }
        bits
    }
}
