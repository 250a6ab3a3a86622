//! The values of a graph's nodes on many patterns, and the gates that would give a wanted value.
//!
//! Up to `EXHAUSTIVE_INPUTS` the patterns are all the inputs. Beyond, they are random, and only
//! polynomials of degree `SAMPLED_DEGREE` or less are compared. Two of those differ on at least
//! 1/32 of the inputs, so they agree on the sample with probability below 2^-93.

use rand::Rng;

use super::Random;
use super::graph::{Graph, Kind, Literal, Node, ONE, literal_of, node_of};

const EXHAUSTIVE_INPUTS: usize = 12;
const SAMPLED_WORDS: usize = 32;
const SAMPLED_DEGREE: u8 = 5;
const MAX_MATCHES: usize = 24;
const MAX_COVERS: usize = 40;

/// The function `node ^ offset`, which matters only where `care` is 1.
#[derive(Clone, Copy)]
pub struct Goal {
    pub node: usize,
    pub offset: Literal,
    pub care: Literal,
}

pub struct Signatures {
    /// 64 random patterns for each node, which turn most wrong matches away at once.
    sample: Vec<u64>,
    words: Vec<u64>,
    stride: usize,
    /// A bound on the degree of each node; all zero when the patterns are exhaustive.
    degrees: Vec<u8>,
}

fn spread(bit: u32) -> u64 {
    u64::from(bit & 1).wrapping_neg()
}

impl Signatures {
    pub fn new(graph: &Graph, random: &mut Random) -> Self {
        let exhaustive = graph.inputs <= EXHAUSTIVE_INPUTS;
        let stride = if exhaustive { 1 << graph.inputs.saturating_sub(6) } else { SAMPLED_WORDS };
        let count = graph.nodes.len();
        let (sample, words) = (vec![0; count], vec![0; count * stride]);
        let mut this = Self { sample, words, stride, degrees: vec![0; count] };
        for input in 0..graph.inputs {
            let node = input + 1;
            this.sample[node] = random.random();
            this.degrees[node] = u8::from(!exhaustive);
            for (index, word) in this.words[node * stride..][..stride].iter_mut().enumerate() {
                *word = if exhaustive {
                    (0..64).map(|bit| ((64 * index as u64 + bit) >> input & 1) << bit).sum()
                } else {
                    random.random()
                };
            }
        }
        (graph.inputs + 1..count).for_each(|node| this.compute(node, (graph.nodes[node], 0)));
        this
    }

    pub fn grow(&mut self) {
        self.sample.push(0);
        self.degrees.push(0);
        self.words.resize(self.words.len() + self.stride, 0);
    }

    pub fn compute(&mut self, node: usize, (gate, inverted): (Node, u32)) {
        self.sample[node] = gate.evaluate(|other| self.sample[other]) ^ spread(inverted);
        self.degrees[node] = self.degree(&gate);
        for index in 0..self.stride {
            self.words[node * self.stride + index] = self.output(&gate, index) ^ spread(inverted);
        }
    }

    /// Whether a gate computes the function of a node.
    pub fn agrees(&self, node: usize, (gate, inverted): (Node, u32)) -> bool {
        self.degree(&gate).max(self.degrees[node]) <= SAMPLED_DEGREE
            && (0..self.stride).all(|index| {
                self.output(&gate, index) == self.word(literal_of(node) ^ inverted, index)
            })
    }

    /// Finds a literal that meets the goal on every pattern.
    pub fn find(&self, goal: Goal, pool: &[usize]) -> Option<Literal> {
        let (value, care) = self.wanted(goal);
        let meets = |&literal: &Literal| {
            self.degrees[goal.node].max(self.degrees[node_of(literal)]) <= SAMPLED_DEGREE
                && (0..self.stride).all(|index| {
                    let word = |literal| self.word(literal, index);
                    let wanted = word(literal_of(goal.node)) ^ word(goal.offset);
                    (word(literal) ^ wanted) & word(goal.care) == 0
                })
        };
        pool.iter().find_map(|&node| {
            let difference = (self.sample[node] ^ value) & care;
            let literal = literal_of(node) ^ u32::from(difference != 0);
            (difference == 0 || difference == care).then_some(literal).filter(meets)
        })
    }

    /// Finds a multiplexer on `select` for a goal that matters everywhere.
    pub fn mux(&self, goal: Goal, select: Literal, pool: &[usize]) -> Option<(Node, u32)> {
        if goal.care != ONE {
            return None;
        }
        let if_zero = self.find(Goal { care: select ^ 1, ..goal }, pool)?;
        let if_one = self.find(Goal { care: select, ..goal }, pool)?;
        Some((Node { kind: Kind::Mux, edges: [select, if_zero, if_one] }, 0))
    }

    /// Lists the literals that are 1 wherever the goal is, or with a 1, wherever it is not.
    pub fn covers(&self, goal: Goal, pool: &[usize]) -> Vec<(Literal, u32)> {
        let (value, care) = self.wanted(goal);
        let (ones, zeros) = (value & care, !value & care);
        let mut covers = Vec::new();
        for &node in pool {
            for (inverted, region) in [(0, ones), (1, zeros)] {
                let overlap = self.sample[node] & region;
                if overlap == region || overlap == 0 {
                    covers.push((literal_of(node) ^ u32::from(overlap == 0), inverted));
                }
            }
            if covers.len() >= MAX_COVERS {
                break;
            }
        }
        covers
    }

    fn wanted(&self, goal: Goal) -> (u64, u64) {
        (self.sample[goal.node] ^ self.sampled(goal.offset), self.sampled(goal.care))
    }

    fn sampled(&self, literal: Literal) -> u64 {
        self.sample[node_of(literal)] ^ spread(literal)
    }

    fn word(&self, literal: Literal, index: usize) -> u64 {
        self.words[node_of(literal) * self.stride + index] ^ spread(literal)
    }

    fn output(&self, gate: &Node, index: usize) -> u64 {
        gate.evaluate(|node| self.words[node * self.stride + index])
    }

    fn degree(&self, gate: &Node) -> u8 {
        let [a, b, c] = gate.edges.map(|edge| self.degrees[node_of(edge)]);
        if gate.kind == Kind::Xor { a.max(b) } else { a.saturating_add(b.max(c)) }
    }
}

/// Finds two-input gates for a goal. It keeps its hash table from one call to the next.
#[derive(Default)]
pub struct Matcher {
    slots: Vec<u32>,
}

impl Matcher {
    /// Lists ANDs and XORs of pool nodes that meet the goal on the sample.
    pub fn gates(&mut self, values: &Signatures, goal: Goal, pool: &[usize]) -> Vec<(Node, u32)> {
        let (value, care) = values.wanted(goal);
        let mut gates = Vec::new();
        let covers = values.covers(goal, pool);
        for (index, &(a, inverted)) in covers.iter().enumerate() {
            let missing = values.sampled(a) & (!value ^ spread(inverted)) & care;
            for &(b, _) in covers[..index].iter().filter(|cover| cover.1 == inverted) {
                if values.sampled(b) & missing == 0 && gates.len() < MAX_MATCHES {
                    gates.push((Node::pair(Kind::And, a, b), inverted));
                }
            }
        }
        // A function and its complement share a key. A clash only loses a match.
        let lowest = care & care.wrapping_neg();
        let key = |word: u64| (word ^ spread(u32::from(word & lowest != 0))) & care;
        let bits = (8 * pool.len()).next_power_of_two().ilog2();
        let slot = |key: u64| (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize;
        self.slots.clear();
        self.slots.resize(1 << bits, 0);
        for &node in pool {
            let rest = values.sample[node] ^ value;
            let other = self.slots[slot(key(rest))] as usize;
            if key(values.sample[other]) == key(rest) && other != 0 && gates.len() < MAX_MATCHES {
                let inverted = u32::from((values.sample[other] ^ rest) & lowest != 0);
                gates.push((Node::pair(Kind::Xor, literal_of(node), literal_of(other)), inverted));
            }
            self.slots[slot(key(values.sample[node]))] = node as u32;
        }
        gates
    }
}
