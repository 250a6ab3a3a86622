//! One net's value in each run of a group, and the count of toggles in each run.

pub const WORDS: usize = 8;
pub const RUNS_PER_GROUP: usize = 64 * WORDS;
/// Changes that are gathered before they are counted: two levels of sixteen.
const BATCH: usize = 256;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes(pub [u64; WORDS]);

impl Lanes {
    #[inline(always)]
    pub fn all(bit: bool) -> Self {
        Self([u64::from(bit).wrapping_neg(); WORDS])
    }

    #[inline(always)]
    pub fn from_words(mut word: impl FnMut(usize) -> u64) -> Self {
        let mut lanes = Self::all(false);
        for index in 0..WORDS {
            lanes.0[index] = word(index);
        }
        lanes
    }

    #[inline(always)]
    pub fn xor(mut self, other: Self) -> Self {
        for word in 0..WORDS {
            self.0[word] ^= other.0[word];
        }
        self
    }

    #[inline(always)]
    pub fn and(mut self, other: Self) -> Self {
        for word in 0..WORDS {
            self.0[word] &= other.0[word];
        }
        self
    }
}

/// Counts the ones in each lane with carry-save adders (Harley and Seal), one for each addition.
pub struct LaneCounter {
    batch: [Lanes; BATCH],
    filled: usize,
    added: usize,
    /// Plane k holds bit k of each lane's count.
    planes: [Lanes; 32],
}

impl LaneCounter {
    pub fn new() -> Self {
        let zero = Lanes::all(false);
        Self { batch: [zero; BATCH], filled: 0, added: 0, planes: [zero; 32] }
    }

    /// Gives room for at least one and at most `wanted` changes. The caller must fill it.
    #[inline(always)]
    pub fn room(&mut self, wanted: usize) -> &mut [Lanes] {
        if self.filled == BATCH {
            self.count_batch();
        }
        let start = self.filled;
        self.filled = BATCH.min(start + wanted);
        &mut self.batch[start..self.filled]
    }

    /// Returns each lane's count, and starts again from zero.
    #[inline(always)]
    pub fn take(&mut self) -> [u32; RUNS_PER_GROUP] {
        self.batch[self.filled..].fill(Lanes::all(false));
        self.count_batch();
        let mut totals = [0; RUNS_PER_GROUP];
        let used = self.planes_in_use();
        for (level, plane) in self.planes[..used].iter_mut().enumerate() {
            for (half, totals) in totals.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                let bits = (plane.0[half / 2] >> (half % 2 * 32)) as u32;
                for (run, total) in totals.iter_mut().enumerate() {
                    *total |= (bits >> run & 1) << level;
                }
            }
            *plane = Lanes::all(false);
        }
        self.added = 0;
        totals
    }

    #[inline(always)]
    fn planes_in_use(&self) -> usize {
        (usize::BITS - self.added.leading_zeros()).max(8) as usize
    }

    #[inline(always)]
    fn count_batch(&mut self) {
        self.added += std::mem::take(&mut self.filled);
        let used = self.planes_in_use();
        let [low, high, ..] = self.planes.as_chunks_mut::<4>().0 else { unreachable!() };
        let mut sixteens = [Lanes::all(false); 16];
        for part in 0..16 {
            sixteens[part] = add_sixteen(low, &self.batch.as_chunks().0[part]);
        }
        let mut carry = add_sixteen(high, &sixteens);
        for plane in &mut self.planes[8..used] {
            (*plane, carry) = (plane.xor(carry), plane.and(carry));
        }
    }
}

/// Adds to a counter of four planes, and returns its carry.
#[inline(always)]
fn add_sixteen(planes: &mut [Lanes; 4], terms: &[Lanes; 16]) -> Lanes {
    let [ones, twos, fours, eights] = planes;
    let mut of_eight = [terms[0]; 2];
    for half in 0..2 {
        let terms = &terms[8 * half..];
        let (a, b) = (add_two(ones, terms[0], terms[1]), add_two(ones, terms[2], terms[3]));
        let (c, d) = (add_two(ones, terms[4], terms[5]), add_two(ones, terms[6], terms[7]));
        of_eight[half] = add_two(fours, add_two(twos, a, b), add_two(twos, c, d));
    }
    add_two(eights, of_eight[0], of_eight[1])
}

#[inline(always)]
fn add_two(sum: &mut Lanes, a: Lanes, b: Lanes) -> Lanes {
    let carry = a.and(b).xor(a.xor(b).and(*sum));
    *sum = sum.xor(a.xor(b));
    carry
}
