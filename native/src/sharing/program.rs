//! The XORs of one unshared stage: those that make its operands, then those that make its outputs.

use super::product::Product;
use super::space::{Basis, MAX_BITS, Span};

/// A sum of a stage's inputs, in the low bits, and of its products, above them.
pub type Vector = u16;

const VECTORS: usize = 1 << (2 * MAX_BITS);
const ABSENT: u8 = u8::MAX;

/// The signals are the inputs, the front's sums, the products, and the sums that follow them.
#[derive(Clone)]
pub struct Program {
    pub signals: Vec<Vector>,
    /// For each signal, the two that add up to it. Inputs and products have none.
    pub parents: Vec<Option<(u8, u8)>>,
    /// How many signals come before the products.
    pub front: usize,
    /// The operands of all the products, one product after another.
    pub operands: Vec<Vector>,
    pub outputs: Vec<Vector>,
    places: [u8; VECTORS],
}

impl Program {
    /// Gives nothing if the products do not reach the outputs.
    pub fn new(inputs: &Basis, products: &[Product], outputs: &Basis) -> Option<Self> {
        let span = Span::of(inputs.iter().copied().chain(products.iter().map(Product::table)));
        let vector = |&table: &u32| span.coordinates(table).map(|sum| sum as Vector);
        let outputs: Vec<_> = outputs.iter().map(vector).collect::<Option<_>>()?;
        let operands = products.iter().flat_map(|product| product.operands.iter());
        let mut program = Self {
            signals: Vec::with_capacity(32),
            parents: Vec::with_capacity(32),
            front: 0,
            operands: operands.filter_map(vector).collect(),
            outputs,
            places: [ABSENT; VECTORS],
        };
        (0..inputs.len()).for_each(|bit| program.push(1 << bit, None));
        program.reach(program.operands.clone());
        program.front = program.signals.len();
        (0..products.len()).for_each(|index| program.push(1 << (inputs.len() + index), None));
        program.reach(program.outputs.clone());
        Some(program)
    }

    pub fn place(&self, vector: Vector) -> usize {
        self.places[vector as usize] as usize
    }

    pub fn xors(&self) -> usize {
        self.parents.iter().flatten().count()
    }

    fn has(&self, vector: Vector) -> bool {
        self.places[vector as usize] != ABSENT
    }

    fn push(&mut self, vector: Vector, parents: Option<(u8, u8)>) {
        self.places[vector as usize] = self.signals.len() as u8;
        self.signals.push(vector);
        self.parents.push(parents);
    }

    /// Adds a vector if one XOR gives it, and says whether it is now there.
    fn try_add(&mut self, vector: Vector) -> bool {
        if !self.has(vector)
            && let Some(first) = self.signals.iter().position(|&other| self.has(other ^ vector))
        {
            let second = self.places[(self.signals[first] ^ vector) as usize];
            self.push(vector, Some((first as u8, second)));
        }
        self.has(vector)
    }

    fn reach(&mut self, mut targets: Vec<Vector>) {
        while !targets.is_empty() {
            let before = targets.len();
            targets.retain(|&target| !self.try_add(target));
            if targets.len() == before {
                self.try_add(self.helper(&targets));
            }
        }
    }

    /// Picks the sum that brings most targets within one XOR, or else one nearer to the first.
    fn helper(&self, targets: &[Vector]) -> Vector {
        let mut best = (0, 0);
        for (index, &a) in self.signals.iter().enumerate() {
            for &b in &self.signals[..index] {
                let served = targets.iter().filter(|&&target| self.has(target ^ a ^ b)).count();
                if served > best.0 {
                    best = (served, a ^ b);
                }
            }
        }
        if best.0 > 0 {
            return best.1;
        }
        let gap = |signal: &&Vector| (**signal ^ targets[0]).count_ones();
        let nearest = *self.signals.iter().min_by_key(gap).expect("there are inputs");
        nearest ^ 1 << (nearest ^ targets[0]).trailing_zeros()
    }
}
