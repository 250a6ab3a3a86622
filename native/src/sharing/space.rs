//! Boolean functions of up to five bits as truth tables, and the linear spaces that they span.
//!
//! Constants do not matter to a decomposition, so every function is kept with f(0) = 0.

use std::ops::{Deref, DerefMut};

pub const MAX_BITS: usize = 5;

/// A truth table on five variables. A function of fewer repeats.
pub type Table = u32;

/// The functions that a register layer holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Basis {
    tables: [Table; MAX_BITS],
    len: usize,
}

impl Deref for Basis {
    type Target = [Table];

    fn deref(&self) -> &[Table] {
        &self.tables[..self.len]
    }
}

impl DerefMut for Basis {
    fn deref_mut(&mut self) -> &mut [Table] {
        &mut self.tables[..self.len]
    }
}

impl FromIterator<Table> for Basis {
    fn from_iter<I: IntoIterator<Item = Table>>(tables: I) -> Self {
        tables.into_iter().fold(Self::default(), Self::with)
    }
}

impl Basis {
    /// The output bits of a map on `bits` bits.
    pub fn of(bits: usize, map: impl Fn(usize) -> usize) -> Self {
        let entry = |x: usize| (map(x % (1 << bits)) ^ map(0)) as Table;
        (0..bits).map(|bit| (0..32).map(|x| (entry(x) >> bit & 1) << x).sum()).collect()
    }

    pub fn with(mut self, table: Table) -> Self {
        self.tables[self.len] = table;
        self.len += 1;
        self
    }

    /// The word that the layer holds for an input of the S-box.
    pub fn word_at(&self, x: usize) -> usize {
        self.iter().enumerate().map(|(bit, table)| (*table as usize >> x & 1) << bit).sum()
    }

    /// The functions and their products in pairs. They span all that is quadratic in them.
    pub fn quadratics(&self) -> impl Iterator<Item = Table> + '_ {
        self.iter().enumerate().flat_map(|(i, a)| self[..=i].iter().map(move |b| a & b))
    }

    /// How many products lead from this space to another: the dimensions that are new there.
    pub fn distance(&self, other: &Self) -> usize {
        Span::of(self.iter().chain(other.iter()).copied()).rank() - self.len
    }
}

/// Vectors in echelon form. Each row has a tag that says which given vectors add up to it.
#[derive(Clone, Default)]
pub struct Span {
    rows: [(Table, u32); 16],
    len: usize,
}

impl Span {
    /// Vector i gets bit i as its tag.
    pub fn of(vectors: impl IntoIterator<Item = Table>) -> Self {
        let mut span = Self::default();
        for (index, vector) in vectors.into_iter().enumerate() {
            span.insert(vector, 1 << index);
        }
        span
    }

    pub fn rank(&self) -> usize {
        self.len
    }

    /// Returns what is left of a vector outside the span, and the tag of what was taken away.
    pub fn reduce(&self, vector: Table) -> (Table, u32) {
        self.rows[..self.len].iter().fold((vector, 0), |(rest, tag), &(row, row_tag)| {
            let hit = u32::from(rest & row & row.wrapping_neg() != 0).wrapping_neg();
            (rest ^ row & hit, tag ^ row_tag & hit)
        })
    }

    pub fn coordinates(&self, vector: Table) -> Option<u32> {
        let (rest, tag) = self.reduce(vector);
        (rest == 0).then_some(tag)
    }

    pub fn contains(&self, vector: Table) -> bool {
        self.reduce(vector).0 == 0
    }

    pub fn contains_all(&self, vectors: &[Table]) -> bool {
        vectors.iter().all(|&vector| self.contains(vector))
    }

    /// Adds a vector. If it is there already, returns the tag of the sum that is zero.
    pub fn insert(&mut self, vector: Table, tag: u32) -> Option<u32> {
        let (rest, taken) = self.reduce(vector);
        if rest == 0 {
            return Some(tag ^ taken);
        }
        self.rows[self.len] = (rest, tag ^ taken);
        self.len += 1;
        None
    }
}

/// Every sum of the generators, at the index whose bits say which.
pub fn sums(generators: impl IntoIterator<Item = Table>) -> Vec<Table> {
    let mut sums = vec![0];
    for generator in generators {
        let half = sums.len();
        sums.extend_from_within(..);
        sums[half..].iter_mut().for_each(|sum| *sum ^= generator);
    }
    sums
}

/// Lists up to `limit` subspaces of a dimension whose nonzero elements are all among `allowed`.
pub fn subspaces(mut allowed: Vec<Table>, dimension: usize, limit: usize) -> Vec<Basis> {
    allowed.sort_unstable();
    let mut found = Vec::new();
    extend(Basis::default(), &allowed, dimension, limit, &mut found);
    found
}

/// Each subspace is met once, by its reduced echelon basis.
fn extend(basis: Basis, cosets: &[Table], missing: usize, limit: usize, found: &mut Vec<Basis>) {
    if missing == 0 {
        return found.push(basis);
    }
    let mut next = Vec::new();
    for (index, &vector) in cosets.iter().enumerate() {
        if found.len() >= limit || cosets.len() - index < (1 << missing) - 1 {
            return;
        }
        let later = &cosets[index + 1..];
        next.clear();
        next.extend(later.iter().filter(|&&other| {
            other < other ^ vector && later.binary_search(&(other ^ vector)).is_ok()
        }));
        extend(basis.with(vector), &next, missing - 1, limit, found);
    }
}

/// Lists the bijections, up to an affine map of the output, whose bits lie in a span.
pub fn bijections(generators: Vec<Table>, bits: usize, limit: usize) -> Vec<Basis> {
    let mut balanced = sums(generators);
    balanced.retain(|table| table.count_ones() == Table::BITS / 2);
    subspaces(balanced, bits, limit)
}
