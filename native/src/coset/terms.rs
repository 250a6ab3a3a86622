//! Sums of symbols and of their products, as sorted lists of numbers.
//!
//! The order is what elimination needs: the terms to remove come last, and among those, and among
//! the symbols that name the results, masks come after secrets and secrets after public values.

use rustc_hash::FxHashMap;

use crate::probing::poly::{Monomial, Poly, add, cancel_pairs};

pub type Term = u32;
pub type Sum = Vec<Term>;

pub const ONE: Term = 0;
const UNKNOWN: Term = 1 << 31;
const CLASS_SHIFT: u32 = 29;
/// Lower indices are single variables.
pub const FIRST_PRODUCT: usize = 1 << 16;

/// A product has the highest class of its factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Constant,
    Public,
    Secret,
    Mask,
}

pub fn symbol(class: Class, index: usize) -> Term {
    (class as Term) << CLASS_SHIFT | index as Term
}

pub fn class(term: Term) -> Class {
    [Class::Constant, Class::Public, Class::Secret, Class::Mask][(term >> CLASS_SHIFT & 3) as usize]
}

pub fn index(term: Term) -> usize {
    (term & ((1 << CLASS_SHIFT) - 1)) as usize
}

/// Marks a term as one to eliminate.
pub fn unknown(term: Term) -> Term {
    if term == ONE { ONE } else { term | UNKNOWN }
}

pub fn is_unknown(term: Term) -> bool {
    term & UNKNOWN != 0
}

pub fn is_unknown_mask(term: Term) -> bool {
    term >= unknown(symbol(Class::Mask, 0))
}

/// Numbers the products of the symbols of one state.
pub struct Products {
    pub classes: Vec<Class>,
    monomials: Vec<Monomial>,
    terms: FxHashMap<Monomial, Term>,
}

impl Products {
    pub fn new(classes: Vec<Class>) -> Self {
        Self { classes, monomials: Vec::new(), terms: FxHashMap::default() }
    }

    pub fn sum(&mut self, poly: &Poly) -> Sum {
        cancel_pairs(poly.iter().map(|&monomial| self.term(monomial)).collect())
    }

    fn term(&mut self, monomial: Monomial) -> Term {
        let classes = &self.classes;
        if !monomial.is_nonlinear() {
            return monomial.variables().next().map_or(ONE, |v| unknown(symbol(classes[v], v)));
        }
        *self.terms.entry(monomial).or_insert_with(|| {
            let class = monomial.variables().map(|v| classes[v]).max().unwrap_or(Class::Constant);
            self.monomials.push(monomial);
            unknown(symbol(class, FIRST_PRODUCT + self.monomials.len() - 1))
        })
    }

    pub fn monomial(&self, term: Term) -> Monomial {
        match index(term).checked_sub(FIRST_PRODUCT) {
            Some(product) => self.monomials[product],
            None if term == ONE => Monomial::ONE,
            None => Monomial::of(index(term)),
        }
    }

    pub fn masks(&self, term: Term) -> impl Iterator<Item = usize> {
        self.monomial(term).variables().filter(|&variable| self.classes[variable] == Class::Mask)
    }
}

/// Rows with different last terms.
#[derive(Default)]
pub struct Pivots(FxHashMap<Term, Sum>);

impl Pivots {
    /// Adds rows to a sum until its last term leads none of them.
    pub fn reduce(&self, mut sum: Sum) -> Sum {
        while let Some(row) = sum.last().and_then(|last| self.0.get(last)) {
            sum = add(&sum, row);
        }
        sum
    }

    pub fn insert(&mut self, reduced: Sum) {
        if let Some(&last) = reduced.last() {
            self.0.insert(last, reduced);
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}
