//! Counts the ones in each lane, with carry-save adders: about one adder for each addition.

use super::{Lanes, WORDS, combine, lane};

/// Level k holds two bits of weight 2^k for each lane. The second waits for a third.
#[derive(Default)]
pub struct LaneCounter {
    levels: Vec<(Lanes, Option<Lanes>)>,
}

impl LaneCounter {
    pub fn add(&mut self, mut carry: Lanes) {
        for (sum, waiting) in &mut self.levels {
            let Some(second) = waiting.take() else {
                *waiting = Some(carry);
                return;
            };
            let odd = combine(second, carry, |a, b| a ^ b);
            let majority: [u64; WORDS] =
                std::array::from_fn(|word| second[word] & carry[word] | odd[word] & sum[word]);
            *sum = combine(*sum, odd, |a, b| a ^ b);
            carry = majority;
        }
        self.levels.push((carry, None));
    }

    pub fn total(&self, run: usize) -> u32 {
        let bit = |lanes: &Lanes| u32::from(lane(lanes, run));
        self.levels
            .iter()
            .enumerate()
            .map(|(level, (sum, waiting))| (bit(sum) + waiting.as_ref().map_or(0, bit)) << level)
            .sum()
    }
}
