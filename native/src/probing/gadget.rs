//! A fast bound on the shares that a probe set needs, for circuits with few monomials.
//!
//! Each wire is a row of bits, one for each monomial in the inputs. Gaussian elimination removes
//! the rows that a random bit hides; the others can be simulated from the shares that they read.

use rustc_hash::FxHashMap;

use super::budget::{Budget, Limited, attempt};
use super::net::{Node, Role};

use super::poly::{Ring, set_bits};
use super::wires::{Circuit, Values};

const WORDS: usize = 8;
const MAX_WIRES: usize = 4096;
const MAX_WORK: usize = 1 << 20;

#[derive(Clone, Copy, Default)]
pub struct BitRow {
    /// Random bits that are terms by themselves.
    added: u128,
    /// Random bits that may occur in a product.
    multiplied: u128,
    monomials: [u64; WORDS],
}

pub struct Gadget {
    rows: Vec<BitRow>,
    /// For each monomial, its shares as a mask over `shares`.
    reads: Vec<u128>,
    /// Each secret's index and share index, in order.
    shares: Vec<(usize, usize)>,
}

impl Gadget {
    /// Returns `None` for a circuit that is too large.
    pub fn new(circuit: &Circuit, values: &Values, budget: &Budget) -> Limited<Option<Gadget>> {
        let net = &values.net;
        let wires = circuit.shares.concat();
        let masks = net.inputs().filter(|(_, role)| *role == Role::Mask);
        let randoms: Vec<usize> = masks.map(|(node, _)| node).collect();
        if circuit.wires.len() > MAX_WIRES || wires.len().max(randoms.len()) > 128 {
            return Ok(None);
        }
        let mut ring = Ring::new(net, budget, MAX_WORK, budget.memory);
        let Some(polys) = attempt(ring.expand(&values.lits, |_| false))? else { return Ok(None) };
        let bit = |place: Option<usize>| place.map_or(0, |place| 1u128 << place);
        let random_bit = |v: usize| bit(randoms.iter().position(|&node| node == ring.nodes[v]));
        let share_bit = |v: usize| {
            let node = net.nodes[ring.nodes[v]];
            bit(wires.iter().position(|&wire| node == Node::Input(Role::Secret(wire))))
        };
        let (mut rows, mut reads, mut columns) = (Vec::new(), Vec::new(), FxHashMap::default());
        for poly in polys {
            let mut row = BitRow::default();
            for monomial in poly {
                let random = monomial.variables().fold(0, |all, v| all | random_bit(v));
                if random != 0 && !monomial.is_nonlinear() {
                    row.added |= random;
                    continue;
                }
                let column = *columns.entry(monomial).or_insert_with(|| {
                    reads.push(monomial.variables().fold(0, |all, v| all | share_bit(v)));
                    reads.len() - 1
                });
                if column >= 64 * WORDS {
                    return Ok(None);
                }
                row.multiplied |= random;
                row.monomials[column / 64] |= 1 << (column % 64);
            }
            rows.push(row);
        }
        let shares = wires.iter().filter_map(|&wire| circuit.share(wire)).collect();
        Ok(Some(Gadget { rows, reads, shares }))
    }

    /// Shares that suffice to simulate the wires. `rows` is scratch space.
    pub fn enough(
        &self,
        wires: impl Iterator<Item = u32>,
        rows: &mut Vec<BitRow>,
    ) -> impl Iterator<Item = (usize, usize)> {
        rows.clear();
        rows.extend(wires.map(|wire| self.rows[wire as usize]));
        loop {
            let usable = !rows.iter().fold(0, |all, row| all | row.multiplied);
            let Some(index) = rows.iter().position(|row| row.added & usable != 0) else { break };
            let pivot = rows.swap_remove(index);
            let random = 1 << (pivot.added & usable).trailing_zeros();
            for row in rows.iter_mut().filter(|row| row.added & random != 0) {
                row.added ^= pivot.added;
                row.multiplied |= pivot.multiplied;
                row.monomials
                    .iter_mut()
                    .zip(pivot.monomials)
                    .for_each(|(word, other)| *word ^= other);
            }
        }
        let mut needed = 0;
        for (word, reads) in self.reads.chunks(64).enumerate() {
            let present = rows.iter().fold(0, |all, row| all | row.monomials[word]);
            needed = set_bits(u128::from(present)).fold(needed, |all, bit| all | reads[bit]);
        }
        set_bits(needed).map(|bit| self.shares[bit])
    }
}
