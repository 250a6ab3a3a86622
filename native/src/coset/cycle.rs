//! What the data logic of a core does in one cycle, once its selects are fixed.

use std::ops::Range;

use rand::RngCore;

use super::Fault;
use super::exact::Exact;
use super::expand::{MAX_WORK, expand_mapped};
use super::netlist::{Cone, Parts};
use super::observe::Observer;
use super::state::State;
use super::step::{Update, net_of_cells};
use super::terms::{Class, symbol};
use crate::probing::budget::{Budget, Limited};
use crate::probing::net::{Images, Lit};
use crate::probing::poly::{Monomial, Poly};
use crate::probing::simulate::{Block, Simulator, WORDS, generator};

const LANES: usize = 64 * WORDS;
const TRIALS_PER_VARIABLE: usize = 32;

/// The boundary of the data logic: constants, and public variables that count as further cells.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Binding {
    pub values: Vec<Lit>,
    pub cells: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Cycle {
    cells: usize,
    /// The flip-flops, and then the inputs, which stay.
    update: Update,
    outputs: Update,
}

impl Binding {
    /// The variables that are seen to multiply a cell. Samples only steer the split into cases.
    pub fn sample_multipliers(&self, parts: &Parts) -> Vec<usize> {
        let (own, variables) = (parts.netlist.cells.len(), self.cells - parts.netlist.cells.len());
        if variables == 0 {
            return Vec::new();
        }
        let (net, roots) = parts.data_logic(&self.values, self.cells);
        let mut simulator = Simulator::new(&net, &(1..=self.cells).collect::<Vec<_>>(), &roots);
        let mut generator = generator();
        let mut random = |count| -> Vec<Block> {
            (0..count).map(|_| std::array::from_fn(|_| generator.next_u64())).collect()
        };
        let (data, publics) = ([random(own), random(own)], random(variables));
        // The lanes in which the effect of a change of the cells depends on the public values.
        let mut differences = |one: &[Block], other: &[Block]| -> Block {
            let mut sums = vec![[0; WORDS]; roots.len()];
            for (cells, publics) in data.iter().flat_map(|cells| [(cells, one), (cells, other)]) {
                let results = simulator.run(cells.iter().chain(publics).copied());
                let words = sums.as_flattened_mut().iter_mut().zip(results.as_flattened());
                words.for_each(|(sum, word)| *sum ^= word);
            }
            std::array::from_fn(|word| sums.iter().fold(0, |any, sum| any | sum[word]))
        };
        if differences(&publics, &random(variables)) == [0; WORDS] {
            return Vec::new();
        }
        let mut found = Vec::new();
        for first in (0..variables * TRIALS_PER_VARIABLE).step_by(LANES) {
            let (one, variable) = (random(variables), |lane| (first + lane) % variables);
            let mut other = one.clone();
            (0..LANES).for_each(|lane| other[variable(lane)][lane / 64] ^= 1 << (lane % 64));
            let lanes = differences(&one, &other);
            let hits = (0..LANES).filter(|lane| lanes[lane / 64] >> (lane % 64) & 1 == 1);
            found.extend(hits.map(|lane| own + variable(lane)));
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn compile(&self, parts: &Parts, budget: &Budget) -> Limited<Cycle> {
        let (whole, roots) = parts.data_logic(&self.values, self.cells);
        let mut live = net_of_cells(self.cells);
        let inputs: Images = (1..=self.cells).map(|node| (node, Lit::of(node))).collect();
        let roots = live.import(&whole, &roots, inputs);
        let mut polys = expand_mapped(&live, &roots, MAX_WORK, budget)?;
        let own = parts.netlist.cells.len();
        let read = polys.iter().flatten().flat_map(|monomial| monomial.variables());
        let cells = read.map(|cell| cell + 1).fold(own, usize::max);
        let outputs = Update::new(cells, polys.split_off(parts.netlist.next.len()));
        polys.extend((polys.len()..own).map(|cell| vec![Monomial::of(cell)]));
        Ok(Cycle { cells, update: Update::new(cells, polys), outputs })
    }
}

impl Cycle {
    /// The variables that multiply one of the first `own` cells.
    pub fn multipliers(&self, own: usize) -> Vec<usize> {
        let terms = self.update.polys.iter().chain(&self.outputs.polys).flatten();
        let mixed = terms.filter(|monomial| monomial.variables().next().is_some_and(|v| v < own));
        let mut found: Vec<usize> =
            mixed.flat_map(|m| m.variables()).filter(|&v| v >= own).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Whether no next value reads a cell on the other side, and whether those inside all stay.
    pub fn keeps_apart(&self, inside: &[bool]) -> (bool, bool) {
        let (mut apart, mut stay) = (true, true);
        for (cell, poly) in self.update.polys.iter().enumerate() {
            let mut read = poly.iter().flat_map(|monomial| monomial.variables());
            apart &= read.all(|other| inside.get(other).is_none_or(|&side| side == inside[cell]));
            stay &= !inside[cell] || *poly == [Monomial::of(cell)];
        }
        (apart, stay)
    }

    /// Its size, with a share for each list.
    pub fn terms(&self) -> usize {
        self.update.polys.iter().chain(&self.outputs.polys).map(|poly| poly.len() + 2).sum()
    }

    fn start(&self, state: &State, update: &Update) -> State {
        let mut state = state.clone();
        (state.len()..self.cells).for_each(|cell| state.push(&[symbol(Class::Public, cell)]));
        update.prepare(&state)
    }

    /// The first `kept` cells go on, and the others become fresh masks.
    pub fn advance(&self, state: &State, kept: usize, exact: &mut Exact) -> Result<State, Fault> {
        let mut next = self.update.apply(&self.start(state, &self.update), 0..kept, exact)?;
        (kept..state.len()).for_each(|cell| next.push(&[symbol(Class::Mask, cell)]));
        Ok(next)
    }

    pub fn outputs(
        &self,
        state: &State,
        some: Range<usize>,
        exact: &mut Exact,
    ) -> Result<State, Fault> {
        self.outputs.apply(&self.start(state, &self.outputs), some, exact)
    }

    /// Probes see their cones before and after. A member past the cone's size is a later value.
    ///
    /// An input that is renewed is independent of all this, so the next state's glitches cover it.
    pub fn check_transitions(
        &self,
        cones: &[Cone],
        [state, next]: [&State; 2],
        kept: usize,
        exact: &mut Exact,
    ) -> Result<(), Fault> {
        let (state, polys) = (self.start(state, &self.update), &self.update.polys[..kept]);
        let (mut before, mut after) = (Observer::new(&state), Observer::new(next));
        let sources: Vec<Vec<usize>> = polys.iter().map(variables).collect();
        let stays = |cell: usize| cell < kept && polys[cell] == [Monomial::of(cell)];
        let (mut union, mut undecided) = (Union::new(self.cells), None);
        for (probe, Cone { cells, .. }) in cones.iter().enumerate() {
            exact.budget.check_time()?;
            let later = &cells[..cells.partition_point(|&cell| cell < kept)];
            let origins = union.of(later.iter().flat_map(|&cell| &sources[cell]));
            if before.hides(&union.of(origins.iter().chain(cells))) {
                continue;
            }
            let gone: Vec<usize> = cells.iter().copied().filter(|&cell| !stays(cell)).collect();
            if before.are_apart(&gone, &origins) && before.hides(&gone) && after.hides(later) {
                continue;
            }
            let old = cells.iter().map(|&cell| vec![Monomial::of(cell)]);
            let seen: Vec<Poly> =
                old.chain(later.iter().map(|&cell| polys[cell].clone())).collect();
            match before.decide(probe, &seen, exact) {
                Err(fault @ Fault::Undecided { .. }) => undecided = undecided.or(Some(fault)),
                other => other?,
            }
        }
        undecided.map_or(Ok(()), Err)
    }
}

pub fn check_glitches(cones: &[Cone], state: &State) -> Result<(), Fault> {
    let mut observer = Observer::new(state);
    match cones.iter().position(|cone| !observer.hides(&cone.cells)) {
        Some(probe) => Err(Fault::Leak { probe, members: observer.revealing(&cones[probe].cells) }),
        None => Ok(()),
    }
}

fn variables(poly: &Poly) -> Vec<usize> {
    let mut all: Vec<usize> = poly.iter().flat_map(|monomial| monomial.variables()).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Removes repeats from lists of cells, without sorting.
struct Union {
    listed: Vec<bool>,
}

impl Union {
    fn new(cells: usize) -> Self {
        Self { listed: vec![false; cells] }
    }

    fn of<'a>(&mut self, cells: impl Iterator<Item = &'a usize>) -> Vec<usize> {
        let is_new = |&cell: &usize| !std::mem::replace(&mut self.listed[cell], true);
        let all: Vec<usize> = cells.copied().filter(is_new).collect();
        all.iter().for_each(|&cell| self.listed[cell] = false);
        all
    }
}
