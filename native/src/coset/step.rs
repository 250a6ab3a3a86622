//! Gates that take one state to the next, and the probes on them.

use std::ops::Range;
use std::sync::OnceLock;

use super::Fault;
use super::exact::Exact;
use super::expand::expand;
use super::observe::Observer;
use super::peel::prove_uniform;
use super::state::{Renaming, State};
use super::terms::{Class, FIRST_PRODUCT, Products, Sum, index, is_unknown_mask, symbol};
use crate::probing::budget::Limit;
use crate::probing::net::{Lit, Net, Node, Role};
use crate::probing::poly::{Poly, add};

/// A net whose node 1 + i is cell i.
pub fn net_of_cells(cells: usize) -> Net {
    let mut net = Net::new();
    for _ in 0..cells {
        net.input(Role::Mask);
    }
    net
}

/// Each cell of the next state, as a polynomial in the cells of this one.
#[derive(PartialEq, Eq, Hash)]
pub struct Update {
    pub polys: Vec<Poly>,
    multiplied: Vec<bool>,
}

impl Update {
    pub fn new(cells: usize, polys: Vec<Poly>) -> Self {
        let mut multiplied = vec![false; cells];
        let products = polys.iter().flatten().filter(|monomial| monomial.is_nonlinear());
        products.flat_map(|monomial| monomial.variables()).for_each(|cell| multiplied[cell] = true);
        Self { polys, multiplied }
    }

    /// The state in the symbols that keep the products short.
    pub fn prepare(&self, state: &State) -> State {
        if self.multiplied.contains(&true) {
            state.favouring(&self.multiplied)
        } else {
            state.clone()
        }
    }

    /// The state of some of the next cells.
    pub fn apply(
        &self,
        state: &State,
        cells: Range<usize>,
        exact: &mut Exact,
    ) -> Result<State, Fault> {
        let mut products = Products::new(state.symbol_classes());
        let (mut renaming, mut next) = (Renaming::default(), State::default());
        let (mut new_masks, mut room): (Vec<Sum>, _) = (Vec::new(), exact.max_terms());
        for (cell, poly) in self.polys[cells].iter().enumerate() {
            exact.budget.check_time()?;
            let value = products.sum(&state.substitute(poly, room)?);
            room = room.checked_sub(value.len()).ok_or(Limit::Memory)?;
            let form = renaming.form(cell, value.clone());
            if form == [symbol(Class::Mask, cell)] {
                new_masks.push(add(&form, &value));
            }
            next.push(&form);
        }
        // Independent sums of masks are uniform as they are.
        let is_hard = |&term: &u32| is_unknown_mask(term) && index(term) >= FIRST_PRODUCT;
        if new_masks.iter().flatten().any(is_hard) {
            prove_uniform(new_masks, &products, exact)?;
        }
        Ok(next)
    }
}

pub struct Step {
    pub cells: usize,
    net: Net,
    outputs: Vec<Lit>,
    probes: Vec<Vec<Lit>>,
    update: OnceLock<Update>,
}

impl Step {
    pub fn new(cells: usize, net: Net, outputs: Vec<Lit>, probes: Vec<Vec<Lit>>) -> Self {
        Self { cells, net, outputs, probes, update: OnceLock::new() }
    }

    pub fn advance(&self, state: &State, exact: &mut Exact) -> Result<State, Fault> {
        if self.update.get().is_none() {
            let polys = expand(&self.net, &self.outputs, exact.budget)?;
            self.update.get_or_init(|| Update::new(self.cells, polys));
        }
        let update = self.update.get().expect("it has just been set");
        let state = update.prepare(state);
        self.check_probes(&state, exact)?;
        update.apply(&state, 0..self.outputs.len(), exact)
    }

    fn check_probes(&self, state: &State, exact: &mut Exact) -> Result<(), Fault> {
        let mut observer = Observer::new(state);
        let mut visits = vec![usize::MAX; self.net.nodes.len()];
        let mut undecided = None;
        for (probe, seen) in self.probes.iter().enumerate() {
            exact.budget.check_time()?;
            if observer.hides(&self.support(probe, &mut visits)) {
                continue;
            }
            let result = expand(&self.net, seen, exact.budget)
                .map_err(|limit| Fault::Undecided {
                    limit,
                    probe: Some(probe),
                    members: Vec::new(),
                })
                .and_then(|polys| observer.decide(probe, &polys, exact));
            match result {
                // A later probe may yet show a leak.
                Err(fault @ Fault::Undecided { .. }) => undecided = undecided.or(Some(fault)),
                other => other?,
            }
        }
        undecided.map_or(Ok(()), Err)
    }

    /// The cells that a probe's gates read.
    fn support(&self, probe: usize, visits: &mut [usize]) -> Vec<usize> {
        let mut stack: Vec<usize> = self.probes[probe].iter().map(|lit| lit.node()).collect();
        let mut cells = Vec::new();
        while let Some(node) = stack.pop() {
            if std::mem::replace(&mut visits[node], probe) != probe {
                match self.net.nodes[node] {
                    Node::Input(_) => cells.push(node - 1),
                    gate => stack.extend(gate.operands()),
                }
            }
        }
        cells
    }
}
