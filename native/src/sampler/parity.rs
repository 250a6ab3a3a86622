//! The test for a set whose table is too sparse: the XOR of some of its signals against the class.
//!
//! The first runs of a batch choose the signals and the others test them, so the choice is free.

use super::batch::{Batch, CLASS, GROUPS, ones};
use super::plan::Outcome;
use super::table::Statistic;
use crate::gatesim::lanes::{Lanes, RUNS_PER_GROUP, WORDS};

pub const TRAINING_GROUPS: usize = 64;
/// The search may read so many groups for each one of the batch. A table costs about as much.
const EFFORT: usize = 1024;
/// Below this statistic, nobody asks which signals were chosen.
const NOTABLE: f64 = 10.0;

#[derive(Default)]
struct Best {
    score: f64,
    positions: Vec<usize>,
}

impl Best {
    /// `agreeing` of the runs in these groups have the parity equal to their class.
    #[inline(always)]
    fn offer(&mut self, agreeing: u64, groups: usize, positions: &[usize]) {
        let runs = (groups * RUNS_PER_GROUP) as f64;
        let excess = 2.0 * agreeing as f64 - runs;
        if excess * excess > self.score * runs {
            *self = Self { score: excess * excess / runs, positions: positions.to_vec() };
        }
    }
}

#[inline(always)]
pub fn search(batch: Batch, slots: &[u32]) -> Outcome {
    let (width, groups) = (slots.len(), batch.tiles() * GROUPS);
    let training = TRAINING_GROUPS.min(groups / 4);
    let gather = |slot| (0..training).map(|group| batch.group(group, slot)).collect::<Vec<_>>();
    let (class, rows) = (gather(CLASS), slots.iter().map(|&s| gather(s)).collect::<Vec<_>>());
    let affordable = |choices: usize| training.min(EFFORT * groups / choices.max(1));
    let for_pairs = affordable(width * width / 2).max(1);
    let for_triples = affordable(width * width * width / 6);

    let (mut best, mut sum) = (Best::default(), class.clone());
    for i in 0..width {
        let first = &rows[i][..training];
        best.offer(ones(training, |g| class[g].xor(first[g])), training, &[i]);
        for j in 0..i {
            let (sum, second) = (&mut sum[..for_pairs], &rows[j][..for_pairs]);
            for g in 0..for_pairs {
                sum[g] = class[g].xor(first[g]).xor(second[g]);
            }
            best.offer(ones(for_pairs, |g| sum[g]), for_pairs, &[j, i]);
            for k in 0..if for_triples > 0 { j } else { 0 } {
                let (sum, third) = (&sum[..for_triples], &rows[k][..for_triples]);
                best.offer(ones(for_triples, |g| sum[g].xor(third[g])), for_triples, &[k, j, i]);
            }
        }
    }
    // Half of the runs are of one class, and those must outnumber the signals.
    let equations = training.min((3 * width + 256).div_ceil(RUNS_PER_GROUP));
    for is_first in [false, true] {
        let members: Vec<_> =
            class[..equations].iter().map(|c| c.xor(Lanes::all(is_first))).collect();
        for positions in dependencies(&rows, &members) {
            let sum = |g: usize| positions.iter().fold(class[g], |sum, &k| sum.xor(rows[k][g]));
            best.offer(ones(training, sum), training, &positions);
        }
    }

    let (mut set, mut second, mut both) = (0, 0, 0);
    for group in training..groups {
        let (class, mut sum) = (batch.group(group, CLASS), Lanes::all(false));
        for &position in &best.positions {
            sum = sum.xor(batch.group(group, slots[position]));
        }
        set += ones(1, |_| sum) as u32;
        second += ones(1, |_| class) as u32;
        both += ones(1, |_| sum.and(class)) as u32;
    }
    let (runs, mut statistic) =
        (((groups - training) * RUNS_PER_GROUP) as u32, Statistic::default());
    statistic.add(set - both, both);
    statistic.add(runs + both - set - second, second - both);
    (statistic, if statistic.chi_square > NOTABLE { best.positions } else { Vec::new() })
}

/// A basis of the XORs of rows that are constant in the runs of `members`, by elimination.
#[inline(always)]
fn dependencies(rows: &[Vec<Lanes>], members: &[Lanes]) -> Vec<Vec<usize>> {
    // Each vector has its values in those runs, and then a bit for each row that it is the sum of.
    let values = members.len() * WORDS;
    let length = values + rows.len().div_ceil(64);
    let (mut basis, mut found) = (Vec::<(usize, u64, Vec<u64>)>::new(), Vec::new());
    for position in [None].into_iter().chain((0..rows.len()).map(Some)) {
        let mut vector = vec![0; length];
        for group in 0..members.len() {
            let lanes = position.map_or(members[group], |k| members[group].and(rows[k][group]));
            vector[group * WORDS..][..WORDS].copy_from_slice(&lanes.0);
        }
        if let Some(k) = position {
            vector[values + k / 64] = 1 << (k % 64);
        }
        for (word, pivot, other) in &basis {
            let mask = u64::from(vector[*word] & pivot != 0).wrapping_neg();
            for word in 0..length {
                vector[word] ^= other[word] & mask;
            }
        }
        let has = |k: &usize| vector[values + k / 64] >> (k % 64) & 1 == 1;
        match vector[..values].iter().position(|&word| word != 0) {
            Some(word) => basis.push((word, 1 << vector[word].trailing_zeros(), vector)),
            None => found.push((0..rows.len()).filter(has).collect()),
        }
    }
    found
}
