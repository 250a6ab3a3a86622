//! The products that one stage multiplies out.

use super::space::{Basis, Span, Table, subspaces, sums};

/// The AND of two or three linear functions of a stage's input, each perhaps inverted.
#[derive(Clone, Copy)]
pub struct Product {
    pub operands: Basis,
    pub inverted: u32,
}

impl Product {
    pub fn is_cubic(&self) -> bool {
        self.operands.len() == 3
    }

    pub fn table(&self) -> Table {
        let factors = self.operands.iter().enumerate();
        let value =
            factors.fold(!0, |all, (i, t)| all & (t ^ (self.inverted >> i & 1).wrapping_neg()));
        value ^ (value & 1).wrapping_neg()
    }

    /// Adds one operand to another, and keeps the function.
    pub fn mix(&mut self, target: usize, source: usize) {
        self.operands[target] ^= self.operands[source];
        self.inverted ^= (!self.inverted >> source & 1) << target;
    }
}

/// Every product of `degree` operands, with the given number of ways to invert them.
pub fn all_products(inputs: &Basis, degree: usize, polarities: u32) -> Vec<Product> {
    let forms = sums(inputs.iter().copied()).split_off(1);
    let each = |operands| (0..polarities).map(move |inverted| Product { operands, inverted });
    subspaces(forms, degree, usize::MAX).into_iter().flat_map(each).collect()
}

/// The products that a stage can use, and a smallest set of them that gives its outputs.
#[derive(Clone)]
pub struct Products {
    pub options: Vec<Product>,
    pub chosen: Vec<Product>,
}

impl Products {
    pub fn find(inputs: &Basis, outputs: &Basis, cubic: bool) -> Option<Self> {
        let mut reached = Span::of(inputs.iter().copied());
        let wanted = Span::of(inputs.iter().chain(outputs.iter()).copied());
        let mut options = all_products(inputs, 2, 1);
        if cubic {
            options.extend(all_products(inputs, 3, 8));
        }
        options.retain(|p| wanted.contains(p.table()) && !reached.contains(p.table()));
        let mut chosen = options.clone();
        chosen.retain(|product| reached.insert(product.table(), 0).is_none());
        (reached.rank() == wanted.rank()).then_some(Self { options, chosen })
    }

    /// Whether this is a stage like chi, which no choice among our sharings makes uniform.
    pub fn is_like_chi(&self, outputs: &Basis) -> bool {
        let kept = Span::of(outputs.iter().copied());
        let has_kept_operand = |product: &Product| {
            let (a, b) = (product.operands[0], product.operands[1]);
            [a, b, a ^ b].iter().any(|&form| kept.contains(form))
        };
        !self.options.is_empty() && !self.options.iter().any(has_kept_operand)
    }
}
