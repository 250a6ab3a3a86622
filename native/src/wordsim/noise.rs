//! Noise for a tile of traces. Each trace has its own generator, and all of them step together.

use rand::RngCore;

use super::TILE;

const TABLE_BITS: u32 = 13;

/// Equally likely values of the noise. Few enough to stay in the first-level cache.
pub type NoiseTable = [i16; 1 << TABLE_BITS];

/// Indices into the table for two steps, and then the values there.
#[repr(align(64))]
pub struct Draws([i16; 2 * TILE]);

#[inline(always)]
pub fn look_up(table: &NoiseTable, draws: &mut Draws) {
    // Read back from memory, an index costs less than one taken out of a vector.
    for draw in &mut std::hint::black_box(draws).0 {
        *draw = table[*draw as usize % table.len()];
    }
}

/// A table with few stretches of equal values, as weak noise has: it fits four registers.
#[cfg(target_arch = "x86_64")]
pub struct Levels {
    starts: [i16; 64],
    values: [i16; 64],
}

#[cfg(target_arch = "x86_64")]
impl Levels {
    pub fn of(table: &NoiseTable) -> Option<Self> {
        let (mut levels, mut start) = (Self { starts: [i16::MAX; 64], values: [0; 64] }, 0);
        for (level, equal) in table.chunk_by(|a, b| a == b).enumerate() {
            *levels.starts.get_mut(level)? = start;
            levels.values[level] = equal[0];
            start += equal.len() as i16;
        }
        Some(levels)
    }

    /// Does what `look_up` does, by 32 binary searches at a time.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw")]
    pub fn look_up(&self, draws: &mut Draws) {
        use std::arch::x86_64::*;
        use std::mem::transmute;

        // SAFETY: these types are all plain bytes, and `Draws` is aligned as a vector is.
        let (starts, values, draws) = unsafe {
            (
                transmute::<[i16; 64], [__m512i; 2]>(self.starts),
                transmute::<[i16; 64], [__m512i; 2]>(self.values),
                transmute::<&mut Draws, &mut [__m512i; TILE / 16]>(draws),
            )
        };
        for draw in draws {
            let mut level = _mm512_setzero_si512();
            for halving in 0..6 {
                let higher = _mm512_or_si512(level, _mm512_set1_epi16(32 >> halving));
                let start = _mm512_permutex2var_epi16(starts[0], higher, starts[1]);
                level = _mm512_mask_mov_epi16(level, _mm512_cmple_epi16_mask(start, *draw), higher);
            }
            *draw = _mm512_permutex2var_epi16(values[0], level, values[1]);
        }
    }
}

/// xoshiro128++ (Blackman and Vigna), with the state laid out by lane so that it vectorises.
pub struct Noise {
    state: [[u32; TILE]; 4],
}

impl Noise {
    pub fn new(seeds: &mut impl RngCore) -> Self {
        let mut state = [[0; TILE]; 4];
        for word in state.as_flattened_mut() {
            *word = seeds.next_u32();
        }
        Self { state }
    }

    /// Adds noise to an even number of steps. `look_up` replaces indices by the table's values.
    #[inline(always)]
    pub fn add(&mut self, steps: &mut [[i16; TILE]], look_up: &impl Fn(&mut Draws)) {
        const MASKS: u32 = ((1 << TABLE_BITS) - 1) * 0x1_0001;
        for pair in steps.as_chunks_mut::<2>().0 {
            let (bits, mut draws) = (self.next(), Draws([0; 2 * TILE]));
            for lane in 0..TILE {
                let halves = bits[lane] & MASKS;
                (draws.0[2 * lane], draws.0[2 * lane + 1]) = (halves as i16, (halves >> 16) as i16);
            }
            look_up(&mut draws);
            for half in 0..2 {
                let mut samples = pair[half];
                for lane in 0..TILE {
                    samples[lane] = samples[lane].wrapping_add(draws.0[half * TILE + lane]);
                }
                pair[half] = samples;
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
