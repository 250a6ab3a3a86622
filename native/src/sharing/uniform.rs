//! Tests whether a quadratic stage is uniform at three shares, by counting its output sharings.

use rustc_hash::FxHashMap;

use super::gadget::Spread;
use super::layout::Layout;
use super::program::{Program, Vector};
use super::space::MAX_BITS;

pub struct Uniformity {
    /// The words that the stage's input can hold. An ancilla rules some out.
    secrets: Vec<usize>,
    /// For each value of a share: every product's first operand, and its second.
    operands: Vec<[usize; 2]>,
    /// What the outputs get from each value of a share, and from each value of the products.
    from_share: Vec<usize>,
    from_products: Vec<usize>,
    inverted: Vec<u32>,
    /// How often each output sharing must come up for one secret.
    repeats: u8,
    known: FxHashMap<Vec<Spread>, bool>,
}

/// Evaluates sums of the bits of a word, one sum for each bit of the result.
fn evaluate<'a>(sums: impl Iterator<Item = &'a Vector>, word: usize) -> usize {
    sums.enumerate()
        .map(|(bit, &sum)| ((sum as usize & word).count_ones() as usize & 1) << bit)
        .sum()
}

impl Uniformity {
    /// An ancilla among the outputs is left out, as fresh bits mask it.
    pub fn new(layout: &Layout, stage: usize, program: &Program) -> Self {
        let (inputs, products) = (&layout.bases[stage], &layout.products[stage].chosen);
        let outputs = || program.outputs[..layout.bits()].iter();
        let side = |first: usize, x| evaluate(program.operands.iter().skip(first).step_by(2), x);
        let (width, values) = (inputs.len(), 0..1 << inputs.len());
        Self {
            secrets: (0..1 << layout.bits()).map(|x| inputs.word_at(x)).collect(),
            operands: values.clone().map(|x| [side(0, x), side(1, x)]).collect(),
            from_share: values.map(|x| evaluate(outputs(), x)).collect(),
            from_products: (0..1 << products.len())
                .map(|p| evaluate(outputs(), p << width))
                .collect(),
            inverted: products.iter().map(|product| product.inverted).collect(),
            repeats: 1 << (2 * (width - layout.bits())),
            known: FxHashMap::default(),
        }
    }

    pub fn holds(&mut self, spreads: &[Spread]) -> bool {
        if let Some(&holds) = self.known.get(spreads) {
            return holds;
        }
        let holds = self.count(spreads);
        self.known.insert(spreads.to_vec(), holds);
        holds
    }

    fn count(&self, spreads: &[Spread]) -> bool {
        // For each of a component's six optional terms, the products that have it.
        let masks = [0, 1].map(|component| {
            [0, 1, 2, 3, 4, 5].map(|term| {
                let products = spreads.iter().zip(&self.inverted).enumerate();
                products.map(|(k, (s, &i))| (s.terms(component, i) >> term & 1) << k).sum::<usize>()
            })
        });
        let output = |component: usize, own: usize, next: usize| {
            let ([a, b], [c, d], has) = (self.operands[own], self.operands[next], masks[component]);
            let linear = a & has[0] ^ b & has[1] ^ c & has[2] ^ d & has[3];
            let products = a & d ^ c & b ^ a & b & has[4] ^ c & d & has[5] ^ linear;
            self.from_share[own] ^ self.from_products[products]
        };
        let values = self.operands.len();
        self.secrets.iter().all(|secret| {
            let mut counts = [0u8; 1 << (2 * MAX_BITS)];
            (0..values).all(|first| {
                (0..values).all(|second| {
                    let third = secret ^ first ^ second;
                    let sharing = output(0, first, second) << MAX_BITS | output(1, second, third);
                    counts[sharing] += 1;
                    counts[sharing] <= self.repeats
                })
            })
        })
    }
}
