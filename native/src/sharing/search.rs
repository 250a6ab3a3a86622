//! Finds small uniform sharings of a permutation of up to five bits.
//!
//! Many decompositions get a little annealing, and ever fewer get ever more.

use std::sync::atomic::{AtomicBool, Ordering};

use rand::SeedableRng;

use super::Random;
use super::chains::Step::{Quadratic as Q, Toffoli as T};
use super::chains::{self, Chain, Shape};
use super::layout::Layout;
use super::shared::Sharing;
use super::space::Basis;

/// The shapes to try, from the fewest stages up. Only 4-bit permutations have steps to walk.
const SHORT: &[&[Shape]] = &[&[(&[], 1, &[])], &[(&[], 2, &[])]];
const EVEN: &[&[Shape]] = &[SHORT[0], SHORT[1], &[(&[Q], 2, &[])], &[(&[Q], 2, &[Q])]];
const ODD: &[&[Shape]] = &[
    &[(&[T], 0, &[])],
    &[(&[T], 1, &[]), (&[], 1, &[T])],
    &[(&[T], 2, &[]), (&[], 2, &[T]), (&[Q, T], 1, &[])],
    &[(&[Q, T], 2, &[]), (&[Q], 2, &[T])],
];

/// For each round: how many layouts enter, their steps for each stage, and the temperatures.
const ROUNDS: [(usize, usize, (f64, f64)); 3] =
    [(240, 120, (110.0, 40.0)), (48, 700, (110.0, 40.0)), (12, 3000, (100.0, 40.0))];
/// How many layouts are shared, and with how many steps for each stage.
const FINALISTS: usize = 4;
const SHARING_STEPS: usize = 1500;

/// Returns a few sharings with the fewest stages that can be found, or none.
pub fn search(table: &[usize], shares: usize, seed: u64, stop: &AtomicBool) -> Vec<Sharing> {
    let bits = table.len().ilog2() as usize;
    let ends = [Basis::of(bits, |x| x), Basis::of(bits, |x| table[x])];
    let inversions = (0..table.len()).flat_map(|x| (0..x).filter(move |&y| table[y] > table[x]));
    let is_odd = bits == 4 && inversions.count() % 2 == 1;
    let mut lengths = if bits != 4 {
        SHORT
    } else if is_odd {
        ODD
    } else {
        EVEN
    }
    .iter();
    let needs_ancilla = is_odd && shares == 3;
    let random = &mut Random::seed_from_u64(seed);
    while let Some(shapes) = lengths.next() {
        let mut layouts = layouts(ends, shapes, shares, needs_ancilla, random, stop);
        // An ancilla may have cost a stage, and the next length may do as well without.
        let stages = shapes[0].0.len() + shapes[0].1 + shapes[0].2.len();
        if layouts.iter().map(Layout::stages).min() > Some(stages)
            && let Some(longer) = lengths.next()
        {
            layouts.extend(self::layouts(ends, longer, shares, needs_ancilla, random, stop));
        }
        let found = refine(layouts, table[0] as u32, random, stop);
        if !found.is_empty() {
            return found;
        }
    }
    Vec::new()
}

/// Lays out the chains with the fewest products.
fn layouts(
    ends: [Basis; 2],
    shapes: &[Shape],
    shares: usize,
    needs_ancilla: bool,
    random: &mut Random,
    stop: &AtomicBool,
) -> Vec<Layout> {
    let mut found: Vec<Chain> = Vec::new();
    for &shape in shapes {
        found.extend(chains::find(ends, shape, random, stop));
    }
    let products = |chain: &Chain| chain.windows(2).map(|p| p[0].distance(&p[1])).sum::<usize>();
    found.sort_by_cached_key(products);
    let lay_out = |chain: Chain| {
        Layout::new(if needs_ancilla { chains::with_ancilla(&chain)? } else { chain }, shares)
    };
    found.into_iter().filter_map(lay_out).take(ROUNDS[0].0).collect()
}

fn refine(
    mut layouts: Vec<Layout>,
    constant: u32,
    random: &mut Random,
    stop: &AtomicBool,
) -> Vec<Sharing> {
    // Where there are few chains, each gets several tries.
    let entrants = layouts.len().max(ROUNDS[2].0);
    layouts = layouts.into_iter().cycle().take(entrants).collect();
    let mut reserve = Vec::new();
    for (count, steps, temperatures) in ROUNDS {
        reserve.splice(..0, layouts.split_off(count.min(layouts.len())));
        for layout in layouts.iter_mut().take_while(|_| !stop.load(Ordering::Relaxed)) {
            layout.anneal(steps * layout.stages(), temperatures, random);
        }
        layouts.sort_by_key(Layout::area);
    }
    let ranked = layouts.into_iter().chain(reserve).take_while(|_| !stop.load(Ordering::Relaxed));
    let shared = ranked.filter_map(|layout| Sharing::find(layout, constant, SHARING_STEPS, random));
    shared.take(FINALISTS).collect()
}
