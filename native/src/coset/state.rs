//! The joint distribution of many cells: each is a sum of symbols, and perhaps of 1.
//!
//! Masks are uniform and independent; secret and public symbols may have any values. A symbol has
//! the number of the first cell that holds it, so equal states are written equally.

use super::terms::{
    Class, FIRST_PRODUCT, ONE, Pivots, Sum, Term, class, index, is_unknown, symbol, unknown,
};
use crate::probing::budget::{Limit, Limited};
use crate::probing::poly::{Monomial, Poly, add, cancel_pairs};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct State {
    terms: Vec<Term>,
    ends: Vec<u32>,
}

/// Gaussian elimination, which rewrites cells one by one in symbols of their own.
#[derive(Default)]
pub struct Renaming(Pivots);

impl Renaming {
    /// The form of a cell that equals a sum of unknown terms.
    ///
    /// It takes different terms to be independent. For masks, the caller must know that.
    pub fn form(&mut self, cell: usize, value: Sum) -> Sum {
        let mut row = self.0.reduce(value);
        let Some(&last) = row.last().filter(|&&last| is_unknown(last)) else { return row };
        // The new symbol absorbs everything but the symbols of higher classes.
        let name = symbol(class(last), cell);
        let higher = |term: &Term| !is_unknown(*term) && class(*term) > class(name);
        let form: Sum = [name].into_iter().chain(row.iter().copied().filter(higher)).collect();
        row = add(&row, &form);
        self.0.insert(row);
        form
    }
}

impl<F: AsRef<[Term]>> FromIterator<F> for State {
    fn from_iter<I: IntoIterator<Item = F>>(forms: I) -> Self {
        let mut state = State::default();
        forms.into_iter().for_each(|form| state.push(form.as_ref()));
        state
    }
}

impl State {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Term>() * (self.terms.len() + self.ends.len())
    }

    pub fn form(&self, cell: usize) -> &[Term] {
        let start = cell.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.terms[start as usize..self.ends[cell] as usize]
    }

    pub fn push(&mut self, form: &[Term]) {
        self.terms.extend_from_slice(form);
        self.ends.push(self.terms.len() as u32);
    }

    /// Appends independent sharings, share by share. A single share is a bare secret.
    pub fn push_sharings(&mut self, bits: usize, shares: usize) {
        let first = self.len();
        for cell in first..first + bits * (shares - 1) {
            self.push(&[symbol(Class::Mask, cell)]);
        }
        for bit in 0..bits {
            let masks = (0..shares - 1).map(|k| symbol(Class::Mask, first + k * bits + bit));
            let secret = symbol(Class::Secret, self.len());
            self.push(&[secret].into_iter().chain(masks).collect::<Sum>());
        }
    }

    /// The highest class in a cell.
    pub fn class(&self, cell: usize) -> Class {
        self.form(cell).last().map_or(Class::Constant, |&last| class(last))
    }

    pub fn masks(&self, cell: usize) -> &[Term] {
        let form = self.form(cell);
        &form[form.partition_point(|&term| class(term) < Class::Mask)..]
    }

    /// The class of each symbol, by its number.
    pub fn symbol_classes(&self) -> Vec<Class> {
        let mut classes = vec![Class::Constant; self.len()];
        for &term in self.terms.iter().filter(|&&term| term != ONE) {
            classes[index(term)] = class(term);
        }
        classes
    }

    fn value(&self, cell: usize) -> Sum {
        self.form(cell).iter().map(|&term| unknown(term)).collect()
    }

    pub fn select(&self, cells: &[usize]) -> State {
        let mut renaming = Renaming::default();
        cells.iter().enumerate().map(|(new, &old)| renaming.form(new, self.value(old))).collect()
    }

    /// The same distribution, in symbols that make the marked cells as simple as can be.
    pub fn favouring(&self, marked: &[bool]) -> State {
        let (mut renaming, mut forms) = (Renaming::default(), vec![Sum::new(); self.len()]);
        for turn in [true, false] {
            for cell in (0..self.len()).filter(|&cell| marked[cell] == turn) {
                forms[cell] = renaming.form(cell, self.value(cell));
            }
        }
        forms.into_iter().collect()
    }

    /// A state that allows all that either does. They must hold the same masks.
    pub fn join(&self, other: &State) -> Option<State> {
        let cells = 0..self.len();
        if self.len() != other.len() || cells.clone().any(|c| self.masks(c) != other.masks(c)) {
            return None;
        }
        let which = unknown(symbol(Class::Public, 2 * FIRST_PRODUCT));
        let mut renaming = Renaming::default();
        let joined = cells.map(|cell| {
            let (mut value, theirs) = (self.value(cell), other.form(cell));
            if value.contains(&ONE) != theirs.contains(&ONE) {
                value.push(which);
            }
            let free =
                theirs.iter().filter(|&&t| matches!(class(t), Class::Public | Class::Secret));
            value.extend(free.map(|&term| unknown(term + FIRST_PRODUCT as Term)));
            renaming.form(cell, cancel_pairs(value))
        });
        Some(joined.collect())
    }

    /// Two independent states in one. Each cell must be zero in one of them.
    pub fn overlay(&self, other: &State) -> Option<State> {
        let form = |cell| match (self.form(cell), other.form(cell)) {
            ([], form) | (form, []) => Some(form),
            _ => None,
        };
        (self.len() == other.len()).then(|| (0..self.len()).map(form).collect())?
    }

    /// How many independent masks some cells hold.
    pub fn rank(&self, cells: &[usize]) -> usize {
        let mut pivots = Pivots::default();
        for &cell in cells {
            pivots.insert(pivots.reduce(self.masks(cell).to_vec()));
        }
        pivots.len()
    }

    /// Turns a polynomial in the cells into one in the symbols.
    pub fn substitute(&self, poly: &Poly, max_terms: usize) -> Limited<Poly> {
        let factor =
            |term: Term| if term == ONE { Monomial::ONE } else { Monomial::of(index(term)) };
        let (mut terms, mut product, mut longer) = (Vec::new(), Vec::new(), Vec::new());
        for monomial in poly {
            product.clear();
            product.push(Monomial::ONE);
            for form in monomial.variables().map(|cell| self.form(cell)) {
                if terms.len() + product.len() * form.len() > max_terms {
                    return Err(Limit::Memory);
                }
                longer.clear();
                for so_far in &product {
                    for &term in form {
                        longer.push(so_far.times(factor(term))?);
                    }
                }
                std::mem::swap(&mut product, &mut longer);
            }
            terms.extend_from_slice(&product);
        }
        Ok(cancel_pairs(terms))
    }
}
