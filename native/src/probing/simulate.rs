//! Bit-parallel evaluation of a net.

use rand::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::net::{Lit, Net, Node};

pub const WORDS: usize = 16;
/// A block holds 2^BLOCK_BITS cases of one signal.
pub const BLOCK_BITS: usize = 10;
pub type Block = [u64; WORDS];

const LOW_COUNTERS: [u64; 6] = [
    0xAAAA_AAAA_AAAA_AAAA,
    0xCCCC_CCCC_CCCC_CCCC,
    0xF0F0_F0F0_F0F0_F0F0,
    0xFF00_FF00_FF00_FF00,
    0xFFFF_0000_FFFF_0000,
    0xFFFF_FFFF_0000_0000,
];

pub fn spread(bit: bool) -> u64 {
    0u64.wrapping_sub(u64::from(bit))
}

/// One bit of the case number, over the cases of the given block.
pub fn counter(bit: usize, block: u64) -> Block {
    std::array::from_fn(|word| match LOW_COUNTERS.get(bit) {
        Some(&pattern) => pattern,
        None => spread((block * WORDS as u64 + word as u64) >> (bit - 6) & 1 == 1),
    })
}

/// Always the same stream: samples only steer a proof or find an example, and runs must repeat.
pub fn generator() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(0)
}

pub fn ones(block: &Block) -> u32 {
    block.iter().map(|word| word.count_ones()).sum()
}

/// Its literals name slots.
#[derive(Clone)]
struct Step {
    is_and: bool,
    a: Lit,
    b: Lit,
    target: u32,
}

/// A straight-line program that reuses the slots of dead values, so that it stays in the cache.
#[derive(Clone)]
pub struct Simulator {
    steps: Vec<Step>,
    roots: Vec<Lit>,
    slots: Vec<Block>,
}

impl Simulator {
    /// `inputs` are nodes, and must include every input that the roots read.
    pub fn new(net: &Net, inputs: &[usize], roots: &[Lit]) -> Self {
        let through_cuts = |mut lit: Lit| {
            while let Node::Cut(inner) = net.nodes[lit.node()] {
                lit = inner.flipped_if(lit.negated());
            }
            lit
        };
        let gates: Vec<_> = (net.cone(roots, |_| false).into_iter())
            .filter_map(|node| match net.nodes[node] {
                Node::And(a, b) => Some((node, true, through_cuts(a), through_cuts(b))),
                Node::Xor(a, b) => Some((node, false, through_cuts(a), through_cuts(b))),
                _ => None,
            })
            .collect();
        let roots: Vec<Lit> = roots.iter().map(|&root| through_cuts(root)).collect();
        let mut readers = vec![0u32; net.nodes.len()];
        let mut slot = vec![0; net.nodes.len()];
        for (index, &input) in inputs.iter().enumerate() {
            slot[input] = index + 1;
            readers[input] += 1;
        }
        for lit in gates.iter().flat_map(|gate| [gate.2, gate.3]).chain(roots.iter().copied()) {
            readers[lit.node()] += 1;
        }
        let placed = |slot: &[usize], lit: Lit| Lit::of(slot[lit.node()]).flipped_if(lit.negated());
        let (mut count, mut spare, mut steps) = (inputs.len() + 1, Vec::new(), Vec::new());
        for (node, is_and, a, b) in gates {
            for operand in [a.node(), b.node()] {
                readers[operand] -= 1;
                if readers[operand] == 0 {
                    spare.push(slot[operand]);
                }
            }
            slot[node] = spare.pop().unwrap_or_else(|| {
                count += 1;
                count - 1
            });
            let (a, b) = (placed(&slot, a), placed(&slot, b));
            steps.push(Step { is_and, a, b, target: slot[node] as u32 });
        }
        let roots = roots.into_iter().map(|root| placed(&slot, root)).collect();
        Self { steps, roots, slots: vec![[0; WORDS]; count] }
    }

    /// Evaluates the roots on a block of random cases.
    pub fn sample(net: &Net, roots: &[Lit]) -> Vec<Block> {
        let inputs: Vec<usize> = net.inputs().map(|(node, _)| node).collect();
        let mut generator = generator();
        let values = inputs.iter().map(|_| std::array::from_fn(|_| generator.next_u64()));
        Self::new(net, &inputs, roots).run(values)
    }

    pub fn run(&mut self, inputs: impl Iterator<Item = Block>) -> Vec<Block> {
        for (index, block) in inputs.enumerate() {
            self.slots[index + 1] = block;
        }
        self.dispatch();
        let value = |root: &Lit| self.slots[root.node()].map(|word| word ^ spread(root.negated()));
        self.roots.iter().map(value).collect()
    }

    fn dispatch(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.execute_avx2() };
        }
        self.execute();
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn execute_avx2(&mut self) {
        self.execute();
    }

    #[inline(always)]
    fn execute(&mut self) {
        for step in &self.steps {
            let (a, b) = (&self.slots[step.a.node()], &self.slots[step.b.node()]);
            let (flip_a, flip_b) = (spread(step.a.negated()), spread(step.b.negated()));
            let mut value = [0; WORDS];
            if step.is_and {
                for word in 0..WORDS {
                    value[word] = (a[word] ^ flip_a) & (b[word] ^ flip_b);
                }
            } else {
                for word in 0..WORDS {
                    value[word] = a[word] ^ b[word] ^ flip_a ^ flip_b;
                }
            }
            self.slots[step.target as usize] = value;
        }
    }
}

/// The algebraic degree of a block, read as a function of the bits of the case number.
pub fn degree(mut block: Block) -> u32 {
    for word in &mut block {
        for (bit, pattern) in LOW_COUNTERS.iter().enumerate() {
            *word ^= (*word << (1 << bit)) & pattern;
        }
    }
    for bit in 0..BLOCK_BITS - 6 {
        for word in (0..WORDS).filter(|word| word >> bit & 1 == 1) {
            block[word] ^= block[word ^ 1 << bit];
        }
    }
    const BY_WEIGHT: [u64; 7] = {
        let mut masks = [0; 7];
        let mut bit = 0u32;
        while bit < 64 {
            masks[bit.count_ones() as usize] |= 1 << bit;
            bit += 1;
        }
        masks
    };
    let degrees = block.iter().enumerate().filter_map(|(index, word)| {
        let weight = BY_WEIGHT.iter().rposition(|mask| word & mask != 0)?;
        Some(weight as u32 + index.count_ones())
    });
    degrees.max().unwrap_or(0)
}
