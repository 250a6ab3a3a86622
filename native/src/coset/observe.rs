//! Whether what a probe sees has the same distribution for all secrets.

use super::Fault;
use super::exact::Exact;
use super::state::State;
use super::terms::{Class, Pivots, Sum, class, index};
use crate::probing::budget::{Limit, Limited, attempt};
use crate::probing::poly::Poly;
use crate::probing::solve::Effort;

pub struct Observer<'a> {
    pub state: &'a State,
    classes: Vec<Class>,
    /// For each mask, how many of the cells in question hold it. All zero between questions.
    holders: Vec<u32>,
}

impl<'a> Observer<'a> {
    pub fn new(state: &'a State) -> Self {
        Self { state, classes: state.symbol_classes(), holders: vec![0; state.len()] }
    }

    /// Decides it for cells, by their rank. A cell may be listed twice.
    pub fn hides(&mut self, cells: &[usize]) -> bool {
        let state = self.state;
        let masks = |&cell: &usize| state.masks(cell).iter().map(|&mask| index(mask));
        cells.iter().flat_map(masks).for_each(|mask| self.holders[mask] += 1);
        // Nearly always, each cell with a secret in it has a mask that no other holds.
        let evident = cells.iter().all(|cell| {
            state.form(*cell).iter().all(|&term| class(term) != Class::Secret)
                || masks(cell).any(|mask| self.holders[mask] == 1)
        });
        cells.iter().flat_map(masks).for_each(|mask| self.holders[mask] = 0);
        evident || self.revealing_prefix(cells).is_none()
    }

    /// The position of the first cell that gives a secret away, with those before it.
    fn revealing_prefix(&self, cells: &[usize]) -> Option<usize> {
        let mut pivots = Pivots::default();
        cells.iter().position(|&cell| {
            let row: Sum = pivots.reduce(self.state.form(cell).to_vec());
            let highest = row.last().map(|&last| class(last));
            if highest == Some(Class::Mask) {
                pivots.insert(row);
            }
            highest == Some(Class::Secret)
        })
    }

    /// The positions of a least set of the cells whose sum is a secret. There must be one.
    pub fn revealing(&self, cells: &[usize]) -> Vec<usize> {
        let mut order: Vec<usize> = (0..cells.len()).collect();
        let mut needed = 0;
        // The cell that completes a leak is needed, so it moves to the front.
        loop {
            let listed: Vec<usize> = order.iter().map(|&at| cells[at]).collect();
            let last = self.revealing_prefix(&listed).expect("the cells leak");
            order.truncate(last + 1);
            if last < needed {
                order.sort_unstable();
                return order;
            }
            order.rotate_right(1);
            needed += 1;
        }
    }

    /// Whether two sets of cells hold no mask in common.
    pub fn are_apart(&mut self, some: &[usize], others: &[usize]) -> bool {
        let state = self.state;
        let masks = |&cell: &usize| state.masks(cell).iter().map(|&mask| index(mask));
        some.iter().flat_map(masks).for_each(|mask| self.holders[mask] = 1);
        let apart = others.iter().flat_map(masks).all(|mask| self.holders[mask] == 0);
        some.iter().flat_map(masks).for_each(|mask| self.holders[mask] = 0);
        apart
    }

    /// Decides it for polynomials in the cells.
    pub fn decide(&self, probe: usize, seen: &[Poly], exact: &mut Exact) -> Result<(), Fault> {
        let undecided = |limit| Fault::Undecided { limit, probe: Some(probe), members: Vec::new() };
        let rows = seen.iter().map(|poly| self.state.substitute(poly, exact.max_terms()));
        let rows: Vec<Poly> = rows.collect::<Limited<_>>().map_err(undecided)?;
        match exact.independent(&rows, &self.classes, Effort::Full) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Fault::Leak { probe, members: self.leaking_part(&rows, exact)? }),
            Err(Limit::Time) => Err(Limit::Time.into()),
            Err(limit) => Err(undecided(limit)),
        }
    }

    /// Drops ever smaller runs of rows, as long as the rest still leaks.
    fn leaking_part(&self, rows: &[Poly], exact: &mut Exact) -> Limited<Vec<usize>> {
        let mut kept: Vec<usize> = (0..rows.len()).filter(|&at| !rows[at].is_empty()).collect();
        let mut run = kept.len();
        while run > 1 {
            run = run.div_ceil(2);
            let mut start = 0;
            while start < kept.len() {
                let rest = [&kept[..start], &kept[(start + run).min(kept.len())..]].concat();
                let part: Vec<Poly> = rest.iter().map(|&at| rows[at].clone()).collect();
                match attempt(exact.independent(&part, &self.classes, Effort::Light))? {
                    Some(false) => kept = rest,
                    _ => start += run,
                }
            }
        }
        Ok(kept)
    }
}
