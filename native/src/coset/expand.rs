//! The polynomials of a net's signals, in the cells that are its inputs.

use rustc_hash::FxHashMap;

use super::exact::renamed;
use crate::probing::budget::{Budget, Limit, Limited};
use crate::probing::net::{Lit, Net, Node};
use crate::probing::normalise::normalise;
use crate::probing::poly::{Monomial, Poly, Ring, add, cancel_pairs, set_bits};

/// In monomials handled: about a minute.
pub const MAX_WORK: usize = 1 << 34;
const MAX_PRODUCT: usize = 1 << 22;

pub fn expand(net: &Net, signals: &[Lit], budget: &Budget) -> Limited<Vec<Poly>> {
    within(net, signals, MAX_WORK, budget)
}

/// The same for mapped gates, whose XORs are recovered first.
pub fn expand_mapped(
    net: &Net,
    signals: &[Lit],
    work: usize,
    budget: &Budget,
) -> Limited<Vec<Poly>> {
    let (net, images) = normalise(net, signals, budget)?;
    let image = |signal: &Lit| images[signal.node()].flipped_if(signal.negated());
    within(&net, &signals.iter().map(image).collect::<Vec<_>>(), work, budget)
}

fn within(net: &Net, signals: &[Lit], work: usize, budget: &Budget) -> Limited<Vec<Poly>> {
    let mut ring = Ring::new(net, budget, work, budget.memory);
    match (ring.expand(signals, |_| false), signals) {
        (Ok(polys), _) => {
            let cell = |variable: usize| ring.nodes[variable] - 1;
            polys.iter().map(|poly| renamed(poly.iter(), cell)).collect()
        }
        (Err(Limit::Size), &[signal]) => Ok(vec![through_any_degree(net, signal, budget)?]),
        (Err(Limit::Size), [_, _, ..]) => {
            let (first, second) = signals.split_at(signals.len() / 2);
            let mut polys = within(net, first, work, budget)?;
            polys.extend(within(net, second, work, budget)?);
            Ok(polys)
        }
        (Err(limit), _) => Err(limit),
    }
}

/// A mapped gate can have a far higher degree than the signal that it is a part of. Here a term is
/// a set of up to 128 cells, and only those of the result must fit a `Monomial`.
fn through_any_degree(net: &Net, signal: Lit, budget: &Budget) -> Limited<Poly> {
    let mut values: FxHashMap<usize, Vec<u128>> = FxHashMap::default();
    let read = |values: &FxHashMap<usize, Vec<u128>>, lit: Lit| {
        add(&values[&lit.node()], if lit.negated() { &[0] } else { &[] })
    };
    let (mut cells, mut held) = (Vec::new(), 0);
    for node in net.cone(&[signal], |_| false) {
        let terms = match net.nodes[node] {
            Node::Zero => Vec::new(),
            Node::Input(_) if cells.len() == 128 => return Err(Limit::Size),
            Node::Input(_) => {
                cells.push(node - 1);
                vec![1 << (cells.len() - 1)]
            }
            Node::Cut(a) => read(&values, a),
            Node::Xor(a, b) => add(&read(&values, a), &read(&values, b)),
            Node::And(a, b) => product(&read(&values, a), &read(&values, b))?,
        };
        held += terms.len();
        budget.check_time()?;
        budget.check_memory(held * size_of::<u128>())?;
        values.insert(node, terms);
    }
    let monomial = |term: u128| {
        set_bits(term).try_fold(Monomial::ONE, |all, bit| all.times(Monomial::of(cells[bit])))
    };
    Ok(cancel_pairs(read(&values, signal).into_iter().map(monomial).collect::<Limited<_>>()?))
}

fn product(a: &[u128], b: &[u128]) -> Limited<Vec<u128>> {
    if a.len() * b.len() > MAX_PRODUCT {
        return Err(Limit::Size);
    }
    Ok(cancel_pairs(a.iter().flat_map(|x| b.iter().map(move |y| x | y)).collect()))
}
