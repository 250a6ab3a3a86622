//! Proves many polynomials jointly uniform, a cluster of masks at a time.
//!
//! Row operations leave as few rows as possible that read the cluster. If those are uniform over
//! it, whatever the other variables are, they are independent of the other rows, and can go.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fault;
use super::exact::Exact;
use super::terms::{FIRST_PRODUCT, Products, Sum, Term, index, is_unknown, is_unknown_mask};
use crate::probing::budget::{Limit, Limited, attempt};
use crate::probing::net::{DisjointSets, grouped};
use crate::probing::poly::{Poly, add, cancel_pairs};
use crate::probing::solve::Effort;

/// What draws two masks into one cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    OneProduct,
    ProductsOfOneRow,
}

const PASSES: [(Link, Effort); 3] = [
    (Link::OneProduct, Effort::Light),
    (Link::OneProduct, Effort::Medium),
    (Link::ProductsOfOneRow, Effort::Medium),
];
/// In this many clusters, a bias is also looked for in sums of rows.
const SEARCHED_CLUSTERS: usize = 16;

type Cluster = FxHashSet<usize>;

#[derive(Default)]
struct Row {
    /// The terms with a mask in them, after symbols that name the outputs that it is the sum of.
    sum: Sum,
    masks: Vec<usize>,
    multiplied: Vec<usize>,
}

struct Rows<'a> {
    products: &'a Products,
    rows: Vec<Row>,
    readers: Vec<Vec<usize>>,
    /// For each mask, how many rows have it in a product.
    multipliers: Vec<u32>,
    /// Masks whose rows have changed since they were last tried as a pad, and in a cluster.
    pads: BTreeSet<usize>,
    seeds: BTreeSet<usize>,
}

/// Each row holds one symbol, whose number names it in a fault.
pub fn prove_uniform(sums: Vec<Sum>, products: &Products, exact: &mut Exact) -> Result<(), Fault> {
    let count = products.classes.len();
    let mut rows = Rows {
        products,
        rows: sums.iter().map(|_| Row::default()).collect(),
        readers: vec![Vec::new(); count],
        multipliers: vec![0; count],
        pads: BTreeSet::new(),
        seeds: BTreeSet::new(),
    };
    for (at, mut sum) in sums.into_iter().enumerate() {
        sum.retain(|&term| is_unknown_mask(term) || (term != 0 && !is_unknown(term)));
        rows.set(at, sum);
    }
    for (link, effort) in PASSES {
        rows.peel(link, effort, exact)?;
        if let Some(members) = rows.find_bias(link, effort, exact)? {
            return Err(Fault::Biased { members });
        }
    }
    rows.decide_rest(exact)
}

fn is_product(term: Term) -> bool {
    is_unknown(term) && index(term) >= FIRST_PRODUCT
}

fn names<'a>(sums: impl Iterator<Item = &'a Sum>) -> Vec<usize> {
    let names = sums.flatten().filter(|&&term| !is_unknown(term)).map(|&term| index(term));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

impl Rows<'_> {
    /// An empty sum removes the row.
    fn set(&mut self, at: usize, sum: Sum) {
        let masks_of = |keep: fn(Term) -> bool| {
            let terms = sum.iter().filter(|&&term| keep(term));
            let mut masks: Vec<usize> = terms.flat_map(|&term| self.products.masks(term)).collect();
            masks.sort_unstable();
            masks.dedup();
            masks
        };
        let new = Row { masks: masks_of(is_unknown), multiplied: masks_of(is_product), sum };
        let old = std::mem::replace(&mut self.rows[at], new);
        let new = &self.rows[at];
        for mask in add(&old.masks, &new.masks) {
            let readers = &mut self.readers[mask];
            match readers.binary_search(&at) {
                Ok(place) => _ = readers.remove(place),
                Err(place) => readers.insert(place, at),
            }
        }
        old.multiplied.iter().for_each(|&mask| self.multipliers[mask] -= 1);
        new.multiplied.iter().for_each(|&mask| self.multipliers[mask] += 1);
        for &mask in old.masks.iter().chain(&new.masks) {
            if self.multipliers[mask] == 0 { &mut self.pads } else { &mut self.seeds }.insert(mask);
        }
    }

    fn peel(&mut self, link: Link, effort: Effort, exact: &mut Exact) -> Limited<()> {
        self.seeds.extend((0..self.readers.len()).filter(|&mask| self.multipliers[mask] > 0));
        loop {
            exact.budget.check_time()?;
            if let Some(mask) = self.pads.pop_first() {
                self.remove_pad(mask);
            } else if let Some(seed) = self.seeds.pop_first() {
                let cluster = self.cluster(seed, link);
                for mask in &cluster {
                    self.seeds.remove(mask);
                }
                self.remove_cluster(&cluster, effort, exact)?;
            } else {
                return Ok(());
            }
        }
    }

    /// A mask that is in no product hides one row.
    fn remove_pad(&mut self, mask: usize) {
        let shortest = self.readers[mask].iter().min_by_key(|&&at| self.rows[at].sum.len());
        let Some(&pivot) = shortest.filter(|_| self.multipliers[mask] == 0) else { return };
        for at in self.readers[mask].clone().into_iter().filter(|&at| at != pivot) {
            self.set(at, add(&self.rows[at].sum, &self.rows[pivot].sum));
        }
        self.set(pivot, Sum::new());
    }

    fn cluster(&self, seed: usize, link: Link) -> Cluster {
        let mut cluster = Cluster::from_iter([seed]);
        let mut fresh = vec![seed];
        while !fresh.is_empty() {
            let rows: BTreeSet<usize> =
                fresh.drain(..).flat_map(|mask| self.readers[mask].iter().copied()).collect();
            for row in rows.into_iter().map(|at| &self.rows[at]) {
                if !row.multiplied.iter().any(|mask| cluster.contains(mask)) {
                    continue;
                }
                if link == Link::ProductsOfOneRow {
                    fresh.extend(row.multiplied.iter().filter(|&&mask| cluster.insert(mask)));
                    continue;
                }
                for &term in row.sum.iter().filter(|&&term| is_product(term)) {
                    if self.reads(term, &cluster) {
                        fresh.extend(self.products.masks(term).filter(|&m| cluster.insert(m)));
                    }
                }
            }
        }
        cluster
    }

    fn reads(&self, term: Term, cluster: &Cluster) -> bool {
        is_unknown(term) && self.products.masks(term).any(|mask| cluster.contains(&mask))
    }

    fn readers_of(&self, cluster: &Cluster) -> Vec<usize> {
        let all = cluster.iter().flat_map(|&mask| self.readers[mask].iter().copied());
        let mut rows: Vec<usize> = all.collect::<BTreeSet<_>>().into_iter().collect();
        rows.sort_by_key(|&at| self.rows[at].sum.len());
        rows
    }

    /// Eliminates the terms that count. Returns those parts of the pivot rows, and for each other
    /// row the rows that add up to it with those terms gone.
    fn eliminate(
        &self,
        rows: &[usize],
        counts: impl Fn(Term) -> bool,
    ) -> (Vec<Sum>, Vec<(usize, Vec<usize>)>) {
        let mut leaders: FxHashMap<Term, usize> = FxHashMap::default();
        let (mut pivots, mut combinations, mut others) =
            (Vec::<Sum>::new(), Vec::new(), Vec::new());
        for &at in rows {
            let mut part: Sum = self.rows[at].sum.iter().copied().filter(|&t| counts(t)).collect();
            let mut combination = vec![at];
            while let Some(&pivot) = part.last().and_then(|last| leaders.get(last)) {
                part = add(&part, &pivots[pivot]);
                combination = add(&combination, Vec::as_slice(&combinations[pivot]));
            }
            if let Some(&last) = part.last() {
                leaders.insert(last, pivots.len());
                pivots.push(part);
                combinations.push(combination);
            } else {
                others.push((at, combination));
            }
        }
        (pivots, others)
    }

    fn total(&self, combination: &[usize]) -> Sum {
        combination.iter().fold(Sum::new(), |sum, &at| add(&sum, &self.rows[at].sum))
    }

    fn polys(&self, sums: &[Sum]) -> Vec<Poly> {
        let poly = |sum: &Sum| {
            let terms = sum.iter().filter(|&&term| is_unknown(term));
            cancel_pairs(terms.map(|&term| self.products.monomial(term)).collect())
        };
        sums.iter().map(poly).collect()
    }

    fn uniform(
        &self,
        sums: &[Sum],
        over: &Cluster,
        effort: Effort,
        exact: &mut Exact,
    ) -> Limited<bool> {
        if sums.is_empty() || sums.len() > over.len() {
            return Ok(sums.is_empty());
        }
        exact.uniform(&self.polys(sums), |variable| over.contains(&variable), effort)
    }

    fn remove_cluster(
        &mut self,
        cluster: &Cluster,
        effort: Effort,
        exact: &mut Exact,
    ) -> Limited<()> {
        let rows = self.readers_of(cluster);
        let (pivots, others) = self.eliminate(&rows, |term| self.reads(term, cluster));
        if attempt(self.uniform(&pivots, cluster, effort, exact))? == Some(true) {
            let mut kept: FxHashMap<usize, Sum> = others
                .into_iter()
                .map(|(at, combination)| (at, self.total(&combination)))
                .collect();
            for at in rows {
                self.set(at, kept.remove(&at).unwrap_or_default());
            }
        }
        Ok(())
    }

    /// Looks for sums of rows that read the masks of one cluster alone, and are not uniform.
    fn find_bias(
        &self,
        link: Link,
        effort: Effort,
        exact: &mut Exact,
    ) -> Limited<Option<Vec<usize>>> {
        let (mut tried, mut searched) = (Cluster::default(), 0);
        for seed in (0..self.readers.len()).filter(|&mask| self.multipliers[mask] > 0) {
            if tried.contains(&seed) {
                continue;
            }
            exact.budget.check_time()?;
            let cluster = self.cluster(seed, link);
            tried.extend(&cluster);
            let mut rows = self.readers_of(&cluster);
            searched += 1;
            if searched <= SEARCHED_CLUSTERS {
                rows = self.live();
            }
            let outside = |term| {
                is_unknown(term) && self.products.masks(term).any(|mask| !cluster.contains(&mask))
            };
            let (_, inside) = self.eliminate(&rows, outside);
            let sums: Vec<Sum> =
                inside.iter().map(|(_, combination)| self.total(combination)).collect();
            if attempt(self.uniform(&sums, &cluster, effort, exact))? == Some(false) {
                return Ok(Some(names(sums.iter())));
            }
        }
        Ok(None)
    }

    fn live(&self) -> Vec<usize> {
        (0..self.rows.len()).filter(|&at| !self.rows[at].sum.is_empty()).collect()
    }

    /// Hands over each group of rows that shares no mask with the others.
    fn decide_rest(&self, exact: &mut Exact) -> Result<(), Fault> {
        let mut sets = DisjointSets::new(self.rows.len());
        for pair in self.readers.iter().flat_map(|readers| readers.windows(2)) {
            sets.join(pair[0], pair[1]);
        }
        for group in grouped(self.live().into_iter().map(|at| (sets.find(at), at))) {
            let masks = group.iter().flat_map(|&at| self.rows[at].masks.iter().copied()).collect();
            let sums: Vec<Sum> = group.iter().map(|&at| self.rows[at].sum.clone()).collect();
            let members = names(sums.iter());
            match self.uniform(&sums, &masks, Effort::Full, exact) {
                Ok(true) => {}
                Ok(false) => return Err(Fault::Biased { members }),
                Err(Limit::Time) => return Err(Limit::Time.into()),
                Err(limit) => return Err(Fault::Undecided { limit, probe: None, members }),
            }
        }
        Ok(())
    }
}
