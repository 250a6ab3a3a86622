//! The cheap test of a probe: the whole words that it is computed from tell nothing together.

use crate::cortex::words::INPUT;
use crate::coset::observe::Observer;
use crate::coset::state::State;

/// About one for each share. More would cost more tests than they save.
const MAX_SAFE_SETS: usize = 8;

/// Input words, a bit for each.
type Support = Vec<u64>;

/// Returns the positions of the probes that the test leaves open. `start` gives a word's first cell.
pub fn open_probes(
    state: &State,
    words: &[[u32; 3]],
    probes: &[[u32; 2]],
    start: impl Fn(u32, u32) -> usize,
) -> Vec<usize> {
    let blocks = words.iter().filter(|word| word[0] == INPUT).count().div_ceil(64);
    let (mut supports, mut starts) = (Vec::<Support>::new(), Vec::new());
    for &[op, first, second] in words {
        let mut support = vec![0; blocks];
        if op == INPUT {
            support[starts.len() / 64] = 1 << (starts.len() % 64);
            starts.push(start(first, second));
        } else if op > INPUT {
            support = union(&supports[first as usize], &supports[second as usize]);
        }
        supports.push(support);
    }

    let mut observer = Observer::new(state);
    let mut is_safe = |support: &Support| {
        let inputs = (0..starts.len()).filter(|input| support[input / 64] >> (input % 64) & 1 == 1);
        let cells = inputs.flat_map(|input| starts[input]..starts[input] + 32);
        observer.hides(&cells.collect::<Vec<_>>())
    };
    // Each set grows as far as it can, so that it soon covers most probes.
    let mut safe: Vec<Support> = Vec::new();
    let is_open = |&at: &usize| {
        let [first, second] = probes[at].map(|word| &supports[word as usize]);
        let seen = union(first, second);
        if safe.iter().any(|set| set.iter().zip(&seen).all(|(set, seen)| seen & !set == 0)) {
            return false;
        }
        if !is_safe(&seen) {
            return true;
        }
        let overlaps =
            |set: &&mut Support| set.iter().zip(&seen).any(|(set, seen)| set & seen != 0);
        match safe.iter_mut().filter(overlaps).find(|set| is_safe(&union(set, &seen))) {
            Some(set) => *set = union(set, &seen),
            None => {
                safe.insert(0, seen);
                safe.truncate(MAX_SAFE_SETS);
            }
        }
        false
    };
    (0..probes.len()).filter(is_open).collect()
}

fn union(first: &Support, second: &Support) -> Support {
    first.iter().zip(second).map(|(a, b)| a | b).collect()
}
