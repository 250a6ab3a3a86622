//! Sparse polynomials over GF(2), whose variables are the leaves of a net.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::budget::{Budget, Limit, Limited};
use super::net::{Lit, Net, Node};

/// Up to eight variables, as sorted non-zero 16-bit fields with the smallest lowest. Sorting
/// monomials therefore sorts them by degree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monomial(u128);

impl Monomial {
    pub const ONE: Monomial = Monomial(0);

    pub fn of(variable: usize) -> Monomial {
        Monomial(variable as u128 + 1)
    }

    pub fn variables(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let variable = usize::from(rest as u16).checked_sub(1)?;
            rest >>= 16;
            Some(variable)
        })
    }

    pub fn is_nonlinear(self) -> bool {
        self.0 >> 16 != 0
    }

    pub fn degree(self) -> usize {
        (128 - self.0.leading_zeros() as usize).div_ceil(16)
    }

    pub fn without(self, variable: usize) -> Monomial {
        let others = self.variables().filter(|&other| other != variable).enumerate();
        Monomial(others.fold(0, |all, (place, other)| all | Monomial::of(other).0 << (16 * place)))
    }

    pub fn times(self, other: Monomial) -> Limited<Monomial> {
        let (mut a, mut b, mut product, mut shift) = (self.0, other.0, 0, 0);
        while a != 0 && b != 0 {
            if shift == 128 {
                return Err(Limit::Size);
            }
            let least = (a as u16).min(b as u16);
            product |= u128::from(least) << shift;
            shift += 16;
            a = if a as u16 == least { a >> 16 } else { a };
            b = if b as u16 == least { b >> 16 } else { b };
        }
        match a | b {
            0 => Ok(Monomial(product)),
            rest if rest.leading_zeros() >= shift => Ok(Monomial(product | rest << shift)),
            _ => Err(Limit::Size),
        }
    }
}

/// Sorted, without repeats.
pub type Poly = Vec<Monomial>;

/// Sorts terms and adds them up modulo 2.
pub fn cancel_pairs<T: Ord + Copy>(mut terms: Vec<T>) -> Vec<T> {
    terms.sort_unstable();
    terms.chunk_by(|a, b| a == b).filter(|run| run.len() % 2 == 1).map(|run| run[0]).collect()
}

/// The symmetric difference of two sorted lists.
pub fn add<T: Ord + Copy>(a: &[T], b: &[T]) -> Vec<T> {
    let mut sum = Vec::with_capacity(a.len() + b.len());
    let (mut i, mut j) = (0, 0);
    while i < a.len() && j < b.len() {
        let order = a[i].cmp(&b[j]);
        if order != Ordering::Equal {
            sum.push(a[i].min(b[j]));
        }
        i += usize::from(order != Ordering::Greater);
        j += usize::from(order != Ordering::Less);
    }
    sum.extend_from_slice(&a[i..]);
    sum.extend_from_slice(&b[j..]);
    sum
}

pub fn set_bits(mut mask: u128) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

pub fn contains(poly: &Poly, monomial: Monomial) -> bool {
    poly.binary_search(&monomial).is_ok()
}

/// Polynomial arithmetic with an allowance of work, counted in monomials.
pub struct Ring<'a> {
    pub net: &'a Net,
    /// The node behind each variable.
    pub nodes: Vec<usize>,
    variables: FxHashMap<usize, usize>,
    budget: &'a Budget<'a>,
    work_left: usize,
    max_terms: usize,
}

impl<'a> Ring<'a> {
    /// A product costs about this many times a step of a sum.
    const PRODUCT_COST: usize = 16;
    /// A larger product could not be interrupted soon enough.
    const MAX_PRODUCT: usize = 1 << 22;

    pub fn new(net: &'a Net, budget: &'a Budget<'a>, work: usize, memory: usize) -> Self {
        let max_terms = memory / (4 * size_of::<Monomial>());
        let variables = FxHashMap::default();
        Self { net, nodes: Vec::new(), variables, budget, work_left: work, max_terms }
    }

    pub fn spend(&mut self, work: usize) -> Limited<()> {
        let left = self.work_left.checked_sub(work).ok_or(Limit::Size)?;
        if left >> 16 != self.work_left >> 16 {
            self.budget.check_time()?;
        }
        self.work_left = left;
        Ok(())
    }

    pub fn check_terms(&self, terms: usize) -> Limited<()> {
        if terms > self.max_terms { Err(Limit::Memory) } else { Ok(()) }
    }

    pub fn add(&mut self, a: &Poly, b: &Poly) -> Limited<Poly> {
        self.spend(a.len() + b.len())?;
        Ok(add(a, b))
    }

    fn multiply(&mut self, a: &Poly, b: &Poly) -> Limited<Poly> {
        if a.len() * b.len() > Self::MAX_PRODUCT {
            return Err(Limit::Size);
        }
        self.check_terms(a.len() * b.len())?;
        self.spend(a.len() * b.len() * Self::PRODUCT_COST)?;
        let mut terms = Vec::with_capacity(a.len() * b.len());
        for x in a {
            for y in b {
                terms.push(x.times(*y)?);
            }
        }
        Ok(cancel_pairs(terms))
    }

    /// Replaces variables by polynomials, all at once.
    pub fn substitute(&mut self, poly: &Poly, images: &FxHashMap<usize, Poly>) -> Limited<Poly> {
        self.spend(poly.len() * 4)?;
        let (mut kept, mut terms) = (Vec::new(), Vec::new());
        for &monomial in poly {
            if !monomial.variables().any(|variable| images.contains_key(&variable)) {
                kept.push(monomial);
                continue;
            }
            let mut others = monomial.variables().filter(|variable| !images.contains_key(variable));
            let rest =
                others.try_fold(Monomial::ONE, |rest, other| rest.times(Monomial::of(other)));
            let mut product = vec![rest?];
            for image in monomial.variables().filter_map(|variable| images.get(&variable)) {
                product = self.multiply(&product, image)?;
            }
            terms.extend(product);
            self.check_terms(terms.len())?;
        }
        Ok(add(&kept, &cancel_pairs(terms)))
    }

    fn variable(&mut self, node: usize) -> Limited<Poly> {
        let variable = *self.variables.entry(node).or_insert(self.nodes.len());
        if variable == self.nodes.len() {
            self.nodes.push(node);
        }
        if variable < usize::from(u16::MAX) {
            Ok(vec![Monomial::of(variable)])
        } else {
            Err(Limit::Size)
        }
    }

    /// The polynomials of the roots, in the inputs and in the cuts at which `stop` holds.
    pub fn expand(&mut self, roots: &[Lit], stop: impl Fn(usize) -> bool) -> Limited<Vec<Poly>> {
        let net = self.net;
        let is_variable = |node: usize| match net.nodes[node] {
            Node::Cut(_) => stop(node),
            other => other.is_leaf(),
        };
        let cone = net.cone(roots, is_variable);
        let mut values = Values::default();
        let inner = cone.iter().filter(|&&node| !is_variable(node));
        let reads = inner.flat_map(|&node| net.nodes[node].operands());
        for node in reads.chain(roots.iter().map(|root| root.node())) {
            values.entries.entry(node).or_default().0 += 1;
        }
        for node in cone {
            let poly = match net.nodes[node] {
                _ if is_variable(node) => self.variable(node)?,
                Node::And(a, b) => self.multiply(&values.take(a), &values.take(b))?,
                Node::Xor(a, b) => self.add(&values.take(a), &values.take(b))?,
                Node::Cut(a) => values.take(a),
                Node::Zero | Node::Input(_) => Vec::new(),
            };
            values.held += poly.len();
            self.check_terms(values.held)?;
            values.entries.entry(node).or_default().1 = poly;
        }
        Ok(roots.iter().map(|&root| values.take(root)).collect())
    }
}

/// Gaussian elimination on sorted lists of terms, which remembers what each row is a sum of.
pub struct Echelon<T>(Vec<(T, Vec<T>, Vec<usize>)>);

impl<T> Default for Echelon<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Ord + Copy> Echelon<T> {
    /// Keeps a vector if it is independent on the terms that count. Otherwise returns the names of
    /// the kept vectors that cancel those terms, and what is left.
    pub fn insert(
        &mut self,
        ring: &mut Ring,
        name: usize,
        mut terms: Vec<T>,
        counts: impl Fn(&T) -> bool,
    ) -> Limited<Option<(Vec<usize>, Vec<T>)>> {
        let mut parts = Vec::new();
        ring.spend(self.0.len() + terms.len())?;
        for (pivot, earlier, names) in &self.0 {
            if terms.binary_search(pivot).is_ok() {
                ring.spend(terms.len() + earlier.len())?;
                terms = add(&terms, earlier);
                parts = add(&parts, names);
            }
        }
        let Some(&pivot) = terms.iter().rev().find(|term| counts(term)) else {
            return Ok(Some((parts, terms)));
        };
        self.0.push((pivot, terms, add(&parts, &[name])));
        Ok(None)
    }
}

/// The polynomials that still have readers, with how many each.
#[derive(Default)]
struct Values {
    entries: FxHashMap<usize, (u32, Poly)>,
    held: usize,
}

impl Values {
    fn take(&mut self, lit: Lit) -> Poly {
        let (readers, poly) = self.entries.get_mut(&lit.node()).expect("operands come first");
        *readers -= 1;
        let poly = if *readers == 0 {
            self.held -= poly.len();
            std::mem::take(poly)
        } else {
            poly.clone()
        };
        if lit.negated() { add(&poly, &[Monomial::ONE]) } else { poly }
    }
}

/// Adds a polynomial to a net, given the signal for each variable.
pub fn build(net: &mut Net, poly: &Poly, signal: impl Fn(usize) -> Lit) -> Lit {
    let products: Vec<Lit> =
        poly.iter().map(|monomial| net.product(monomial.variables().map(&signal))).collect();
    net.sum(products)
}
