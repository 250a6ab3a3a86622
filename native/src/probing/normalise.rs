//! Recovers the XORs that technology mapping has spelled with NAND, AOI and multiplexer cells.
//!
//! Such a gate has a lower algebraic degree than its operands suggest. It is rewritten as a
//! polynomial in earlier nodes, by substituting gates until the excess terms cancel. Degrees are
//! estimated on a random affine subspace, but they only choose among rewritings that are all exact.

use rand::RngCore;
use rustc_hash::FxHashMap;

use super::budget::{Budget, Limited};
use super::net::{Lit, Net, Node};
use super::poly::{cancel_pairs, set_bits};
use super::simulate::{BLOCK_BITS, Block, WORDS, counter, degree, generator, spread};

const MAX_DEGREE: u32 = 6;
const HARMLESS_DEGREE: u32 = 3;
/// Each step adds up to two atoms, and a term has 128 bits.
const MAX_STEPS: usize = 60;
const FEW_TERMS: usize = 200;
const MANY_TERMS: usize = 2048;
/// In terms handled: about a second.
const SPARE_WORK: usize = 1 << 24;

/// Returns an equivalent net, and what each node has become in it.
pub fn normalise(raw: &Net, outputs: &[Lit], budget: &Budget) -> Limited<(Net, Vec<Lit>)> {
    budget.check_memory(raw.nodes.len() * (2 * Net::BYTES_PER_NODE + size_of::<Block>()))?;
    let degrees = estimated_degrees(raw, budget)?;
    // From the outputs backwards, so that the gates inside a rewritten one are left as they are.
    let mut needed = vec![true; raw.nodes.len()];
    raw.nodes.iter().flat_map(|node| node.operands()).for_each(|operand| needed[operand] = false);
    outputs.iter().for_each(|output| needed[output.node()] = true);
    let mut spare_work = SPARE_WORK;
    let mut forms = FxHashMap::default();
    for (index, node) in raw.nodes.iter().enumerate().rev() {
        if !needed[index] && !node.is_leaf() {
            continue;
        }
        budget.check_time()?;
        if let Some(form) = tighter_form(raw, &degrees, index, &mut spare_work) {
            form.terms.iter().flat_map(|&term| form.factors(term)).for_each(|at| needed[at] = true);
            forms.insert(index, form);
        } else {
            node.operands().for_each(|operand| needed[operand] = true);
        }
    }
    let mut net = Net::new();
    let mut images: Vec<Lit> = Vec::with_capacity(raw.nodes.len());
    for (index, &node) in raw.nodes.iter().enumerate() {
        images.push(match forms.get(&index) {
            Some(form) => form.build(&mut net, &images),
            None => net.like(node, |operand| images[operand]),
        });
    }
    Ok((net, images))
}

/// The degree of each node in the inputs and cuts before it. It is rarely too low.
fn estimated_degrees(net: &Net, budget: &Budget) -> Limited<Vec<u32>> {
    let mut generator = generator();
    let mut values: Vec<Block> = Vec::with_capacity(net.nodes.len());
    let mut degrees = Vec::with_capacity(net.nodes.len());
    for &node in &net.nodes {
        budget.check_time()?;
        let read = |lit: Lit, word: usize| values[lit.node()][word] ^ spread(lit.negated());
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
        values.push(value);
        degrees.push(degree(value).max(1));
    }
    Ok(degrees)
}

/// A polynomial in a few nodes. Bit i of a term stands for `atoms[i]`.
#[derive(Clone)]
struct Form {
    atoms: Vec<usize>,
    terms: Vec<u128>,
}

impl Form {
    fn factors(&self, term: u128) -> impl Iterator<Item = usize> {
        set_bits(term).map(|bit| self.atoms[bit])
    }

    fn weight(&self, term: u128, degrees: &[u32]) -> u32 {
        self.factors(term).map(|node| degrees[node]).sum()
    }

    fn bound(&self, degrees: &[u32]) -> u32 {
        self.terms.iter().map(|&term| self.weight(term, degrees)).max().unwrap_or(0)
    }

    fn atom(&mut self, node: usize) -> u128 {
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

    fn build(&self, net: &mut Net, images: &[Lit]) -> Lit {
        let products: Vec<Lit> = self
            .terms
            .iter()
            .map(|&term| net.product(self.factors(term).map(|node| images[node])))
            .collect();
        net.sum(products)
    }
}

/// Which gate of the terms that are too high to substitute next. None is best for every netlist.
#[derive(Clone, Copy)]
enum Preference {
    HighestDegree,
    Latest,
    /// XOR cells are likely to be the designer's own, and so the terms to stop at.
    NotXor,
}

/// `spare_work` pays for the attempts with many terms, which few gates need.
fn tighter_form(net: &Net, degrees: &[u32], root: usize, spare_work: &mut usize) -> Option<Form> {
    use Preference::*;
    let mut bound = match net.nodes[root] {
        Node::And(a, b) => degrees[a.node()] + degrees[b.node()],
        Node::Xor(a, b) => degrees[a.node()].max(degrees[b.node()]),
        _ => return None,
    };
    let target = Some(degrees[root]).filter(|&target| target <= MAX_DEGREE)?;
    let mut best = None;
    let attempts =
        [FEW_TERMS, MANY_TERMS].map(|terms| [HighestDegree, Latest, NotXor].map(|p| (terms, p)));
    for (max_terms, preference) in attempts.into_iter().flatten() {
        if max_terms == MANY_TERMS && (bound <= HARMLESS_DEGREE || *spare_work == 0) {
            break;
        }
        let rank = |node: usize| match preference {
            HighestDegree => degrees[node],
            Latest => 0,
            NotXor => {
                u32::from(degrees[node] > target || !matches!(net.nodes[node], Node::Xor(..)))
            }
        };
        let mut form = Form { atoms: vec![root], terms: vec![1] };
        let mut next = Some(root);
        for _ in 0..MAX_STEPS {
            if bound <= target {
                return best;
            }
            let Some(node) = next.filter(|_| form.terms.len() <= max_terms) else { break };
            form.expand(net, node);
            *spare_work = spare_work.saturating_sub(form.terms.len());
            if form.terms.len() <= max_terms / 5 && form.bound(degrees) < bound {
                bound = form.bound(degrees);
                best = Some(form.clone());
            }
            let excess = form.terms.iter().filter(|&&term| form.weight(term, degrees) > target);
            next = (form.factors(excess.fold(0, |all, term| all | term)))
                .filter(|&node| !net.nodes[node].is_leaf())
                .max_by_key(|&node| (rank(node), node));
        }
    }
    best
}
