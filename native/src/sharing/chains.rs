//! Decomposes a permutation: chains of spaces, each of low degree in the one before.
//!
//! A quadratic 4-bit permutation has a quadratic inverse. So the spaces halfway between two
//! others lie in the intersection of their quadratic spans, and linear algebra finds them all.
//! Longer chains walk in from the ends, and are closed in that way.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rand::Rng;
use rand::seq::SliceRandom;
use rustc_hash::FxHashSet;

use super::Random;
use super::product::{Products, all_products};
use super::space::{Basis, Span, Table, bijections};

/// The most spaces to list between two others.
const MAX_MIDDLES: usize = 2000;
/// How many walks are tried for a shape that is closed by one stage, and by two.
const WALKS: [usize; 2] = [400_000, 12_000];

#[derive(Clone, Copy)]
pub enum Step {
    Quadratic,
    /// A cubic Toffoli gate, perhaps beside a quadratic one on its controls. It is odd.
    Toffoli,
}

/// Steps from the input, how many quadratic stages close the gap, and steps back from the output.
pub type Shape = (&'static [Step], usize, &'static [Step]);

/// The spaces from the S-box's input to its output.
pub type Chain = Vec<Basis>;

/// 4-bit maps in algebraic normal form, up to an affine map of the output.
struct Steps {
    /// By the number of products.
    quadratic: [Vec<Basis>; 3],
    toffoli: [Vec<Basis>; 2],
}

static STEPS: LazyLock<Steps> = LazyLock::new(|| {
    let inputs = Basis::of(4, |x| x);
    let monomials = Span::of(monomials(&inputs));
    let normal_form = |space: &Basis| space.iter().map(|&t| monomials.reduce(t).1).collect();
    let mut steps = Steps { quadratic: Default::default(), toffoli: Default::default() };
    for space in bijections(inputs.quadratics().collect(), 4, usize::MAX) {
        if let Some(index) = inputs.distance(&space).checked_sub(1) {
            steps.quadratic[index].push(normal_form(&space));
        }
    }
    for gate in all_products(&inputs, 3, 8) {
        let outside = |space: &Basis, among: &Basis| {
            let span = Span::of(space.iter().copied());
            *among.iter().find(|&&table| !span.contains(table)).expect("it is a larger space")
        };
        let target = outside(&gate.operands, &inputs) ^ gate.table();
        steps.toffoli[0].push(normal_form(&gate.operands.with(target)));
        for inner in all_products(&gate.operands, 2, 1) {
            let inner_target = outside(&inner.operands, &gate.operands) ^ inner.table();
            steps.toffoli[1].push(normal_form(&inner.operands.with(inner_target).with(target)));
        }
    }
    steps
});

fn monomials(space: &Basis) -> [Table; 16] {
    let mut products = [!0; 16];
    for mask in 1..16usize {
        products[mask] = products[mask & (mask - 1)] & space[mask.trailing_zeros() as usize];
    }
    products
}

fn apply(normal_form: &Basis, space: &Basis) -> Basis {
    let products = monomials(space);
    let evaluate = |&terms: &u32| {
        (1..16).fold(0, |sum, mask| sum ^ products[mask] & (terms >> mask & 1).wrapping_neg())
    };
    normal_form.iter().map(evaluate).collect()
}

fn groups(step: Step) -> &'static [Vec<Basis>] {
    match step {
        Step::Quadratic => &STEPS.quadratic,
        Step::Toffoli => &STEPS.toffoli,
    }
}

/// Lists chains of one shape: all of them if it has at most one step, and else a sample.
pub fn find(ends: [Basis; 2], shape: Shape, random: &mut Random, stop: &AtomicBool) -> Vec<Chain> {
    let (forward, closing, backward) = shape;
    let mut chains = Vec::new();
    let walk = |maps: &[&Basis], chains: &mut Vec<Chain>| {
        let (first, last) = maps.split_at(forward.len());
        let reach = |end: Basis, maps: &[&Basis]| maps.iter().fold(end, |at, map| apply(map, &at));
        for middle in close(&reach(ends[0], first), &reach(ends[1], last), closing) {
            let head = (0..=first.len()).map(|taken| reach(ends[0], &first[..taken]));
            let tail = (0..=last.len()).rev().map(|taken| reach(ends[1], &last[..taken]));
            let mut chain: Chain = head.chain(middle).collect();
            chain.truncate(chain.len() - usize::from(closing == 0));
            chain.extend(tail);
            chains.push(chain);
        }
    };
    match [forward, backward].concat()[..] {
        [] => walk(&[], &mut chains),
        [step] => groups(step).iter().flatten().for_each(|map| walk(&[map], &mut chains)),
        ref steps => {
            let mut maps = Vec::new();
            for _ in (0..WALKS[closing - 1]).take_while(|_| !stop.load(Ordering::Relaxed)) {
                // Drawing the group first favours the few maps with few products.
                maps.clear();
                maps.extend(steps.iter().map(|&step| {
                    let group = &groups(step)[random.random_range(0..groups(step).len())];
                    &group[random.random_range(0..group.len())]
                }));
                walk(&maps, &mut chains);
            }
            let mut seen = FxHashSet::default();
            chains.retain(|chain| seen.insert(chain.clone()));
        }
    }
    chains.shuffle(random);
    chains
}

/// Lists the ways to join two spaces by quadratic stages, as the space between them if any.
fn close(from: &Basis, to: &Basis, stages: usize) -> Vec<Option<Basis>> {
    let direct = |joins: bool| if joins { vec![None] } else { Vec::new() };
    if stages == 0 {
        return direct(from.distance(to) == 0);
    }
    let near_end = Span::of(to.quadratics());
    if stages == 1 && from.len() <= 4 {
        return direct(near_end.contains_all(from));
    }
    let leads_on = |space: &Basis| Span::of(space.quadratics()).contains_all(to);
    if stages == 1 {
        return direct(leads_on(from));
    }
    let mut residues = Span::default();
    let common = from.quadratics().filter_map(|t| residues.insert(near_end.reduce(t).0, t));
    let middles = bijections(common.collect(), from.len(), MAX_MIDDLES);
    middles.into_iter().filter(leads_on).map(Some).collect()
}

pub fn is_cubic(from: &Basis, to: &Basis) -> bool {
    !Span::of(from.quadratics()).contains_all(to)
}

/// Makes a chain quadratic: an extra bit holds the product of two controls of its Toffoli gate.
///
/// The stage before computes that bit if it can. If not, a stage is added for it.
pub fn with_ancilla(chain: &Chain) -> Option<Chain> {
    let gate = chain.windows(2).position(|pair| is_cubic(&pair[0], &pair[1]))?;
    let (from, to) = (chain[gate], chain[gate + 1]);
    let earlier = gate.checked_sub(1).map(|before| Span::of(chain[before].quadratics()));
    let is_early = |table: Table| earlier.as_ref().is_some_and(|span| span.contains(table));
    let mut ancillas: Vec<_> = all_products(&from, 2, 4).iter().map(|p| p.table()).collect();
    ancillas.retain(|&table| !is_cubic(&from.with(table), &to));
    ancillas.sort_by_key(|&table| !is_early(table));
    ancillas.into_iter().find_map(|ancilla| {
        let mut longer = chain.clone();
        if !is_early(ancilla) {
            longer.insert(gate, from);
        }
        let holder = gate + usize::from(!is_early(ancilla));
        longer[holder] = from.with(ancilla);
        Products::find(&longer[holder], &to, false).map(|_| longer)
    })
}
