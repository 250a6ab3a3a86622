//! Recovers the XORs that technology mapping has spelled with NAND, AOI and multiplexer cells.
//!
//! Such a gate has a lower algebraic degree than its operands suggest. It is rewritten as a
//! polynomial in earlier nodes, by substituting gates until the excess terms cancel. Degrees are
//! estimated on a random affine subspace, but they only choose among rewritings that are all exact.

use rand::RngCore;

use super::budget::{Budget, Limited};
use super::net::{Lit, Net, Node};
use super::poly::cancel_pairs;
use super::simulate::{BLOCK_BITS, Block, WORDS, counter, degree, generator, spread};

const MAX_DEGREE: u32 = 6;
const MAX_STEPS: usize = 28;
const MAX_TERMS: usize = 256;
const MAX_TERMS_KEPT: usize = 40;

/// Returns an equivalent net, and what each node has become in it.
pub fn normalise(raw: &Net, budget: &Budget) -> Limited<(Net, Vec<Lit>)> {
    let mut net = Net::new();
    let mut estimates = Estimates { values: Vec::new(), degrees: Vec::new() };
    let mut generator = generator();
    let mut images: Vec<Lit> = Vec::with_capacity(raw.nodes.len());
    for (index, &node) in raw.nodes.iter().enumerate() {
        if index % 256 == 0 {
            budget.check_time()?;
            budget.check_memory(net.nodes.len() * (Net::BYTES_PER_NODE + size_of::<Block>()))?;
        }
        let mut image = net.like(node, |operand| images[operand]);
        estimates.catch_up(&net, &mut generator);
        if let Some(form) = tighter_form(&net, &estimates.degrees, image.node()) {
            image = form.build(&mut net).flipped_if(image.negated());
        }
        images.push(image);
    }
    Ok((net, images))
}

struct Estimates {
    values: Vec<Block>,
    degrees: Vec<u32>,
}

impl Estimates {
    fn catch_up(&mut self, net: &Net, generator: &mut impl RngCore) {
        for &node in &net.nodes[self.values.len()..] {
            let read =
                |lit: Lit, word: usize| self.values[lit.node()][word] ^ spread(lit.negated());
            let value: Block = match node {
                Node::Zero => [0; WORDS],
                Node::And(a, b) => std::array::from_fn(|word| read(a, word) & read(b, word)),
                Node::Xor(a, b) => std::array::from_fn(|word| read(a, word) ^ read(b, word)),
                Node::Input(_) | Node::Cut(_) => {
                    let slope = 1 + generator.next_u64() % ((1 << BLOCK_BITS) - 1);
                    let offset = [spread(generator.next_u64() & 1 == 1); WORDS];
                    (0..BLOCK_BITS).filter(|bit| slope >> bit & 1 == 1).fold(offset, |sum, bit| {
                        let term = counter(bit, 0);
                        std::array::from_fn(|word| sum[word] ^ term[word])
                    })
                }
            };
            self.values.push(value);
            self.degrees.push(degree(value));
        }
    }
}

/// A polynomial in a few nodes. Bit i of a term stands for `atoms[i]`.
#[derive(Clone)]
struct Form {
    atoms: Vec<usize>,
    terms: Vec<u64>,
}

impl Form {
    fn factors(&self, term: u64) -> impl Iterator<Item = usize> {
        set_bits(u128::from(term)).map(|bit| self.atoms[bit])
    }

    fn weight(&self, term: u64, degrees: &[u32]) -> u32 {
        self.factors(term).map(|node| degrees[node]).sum()
    }

    fn bound(&self, degrees: &[u32]) -> u32 {
        self.terms.iter().map(|&term| self.weight(term, degrees)).max().unwrap_or(0)
    }

    fn atom(&mut self, node: usize) -> u64 {
        let place = self.atoms.iter().position(|&atom| atom == node).unwrap_or_else(|| {
            self.atoms.push(node);
            self.atoms.len() - 1
        });
        1 << place
    }

    /// Replaces a gate by its definition.
    fn expand(&mut self, net: &Net, node: usize) {
        let (Node::And(a, b) | Node::Xor(a, b)) = net.nodes[node] else { return };
        let (gate, x, y) = (self.atom(node), self.atom(a.node()), self.atom(b.node()));
        let (not_a, not_b) = (a.negated(), b.negated());
        let definition = match net.nodes[node] {
            Node::And(..) => [(x | y, true), (x, not_b), (y, not_a), (0, not_a && not_b)],
            _ => [(x, true), (y, true), (0, not_a), (0, not_b)],
        };
        let mut terms = Vec::with_capacity(2 * self.terms.len());
        for &term in &self.terms {
            if term & gate == 0 {
                terms.push(term);
            } else {
                let parts = definition.iter().filter(|part| part.1);
                terms.extend(parts.map(|part| term & !gate | part.0));
            }
        }
        self.terms = cancel_pairs(terms);
    }

    fn build(&self, net: &mut Net) -> Lit {
        let products: Vec<Lit> =
            self.terms.iter().map(|&term| net.product(self.factors(term).map(Lit::of))).collect();
        net.sum(products)
    }
}

pub fn set_bits(mut mask: u128) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

fn tighter_form(net: &Net, degrees: &[u32], root: usize) -> Option<Form> {
    let mut bound = match net.nodes[root] {
        Node::And(a, b) => degrees[a.node()] + degrees[b.node()],
        Node::Xor(a, b) => degrees[a.node()].max(degrees[b.node()]),
        _ => return None,
    };
    let target = degrees[root];
    let mut best = None;
    for highest_degree_first in [true, false] {
        let mut form = Form { atoms: vec![root], terms: vec![1] };
        let mut next = Some(root);
        for _ in 0..MAX_STEPS {
            if bound <= target || target > MAX_DEGREE {
                return best;
            }
            let Some(node) = next.filter(|_| form.terms.len() <= MAX_TERMS) else { break };
            form.expand(net, node);
            if form.terms.len() <= MAX_TERMS_KEPT && form.bound(degrees) < bound {
                bound = form.bound(degrees);
                best = Some(form.clone());
            }
            let excess = form.terms.iter().filter(|&&term| form.weight(term, degrees) > target);
            next = (form.factors(excess.fold(0, |all, term| all | term)))
                .filter(|&node| !net.nodes[node].is_leaf())
                .max_by_key(|&node| (if highest_degree_first { degrees[node] } else { 0 }, node));
        }
    }
    best
}
