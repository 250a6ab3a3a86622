//! For each cycle, a coset state of as many live values as will fit one.
//!
//! Which values are kept decides only how much is proved: each state is proved as it stands.

use rustc_hash::{FxHashMap, FxHashSet};

use super::values::History;
use crate::coset::Fault;
use crate::coset::exact::Exact;
use crate::coset::state::State;
use crate::coset::step::Update;
use crate::coset::terms::{Class, index, symbol};
use crate::probing::budget::{Limit, Limited, attempt};
use crate::probing::net::Net;
use crate::probing::poly::{Monomial, Poly, Ring};
use crate::probing::solve::Effort;

/// Further from a state than this many layers of registers, a value is lost.
const MAX_LAYERS: usize = 8;
const MAX_CELLS: usize = 65_000;
/// In monomials handled: some tens of milliseconds for each value.
const WORK_PER_VALUE: usize = 1 << 23;
/// After this many steps that could not be decided, a step gets only light effort.
const MAX_HARD_STEPS: usize = 2;
const MAX_ATTEMPTS: usize = 6;

/// Some values as functions of one state, and of sources that are independent of it.
#[derive(Default)]
pub struct Cover {
    state: usize,
    pub leaves: Vec<usize>,
    /// Parents come first.
    inner: Vec<usize>,
    listed: FxHashSet<usize>,
}

enum Gap {
    /// A value is in this earlier state, and in no later one.
    Earlier(usize),
    Lost,
}

pub struct States {
    pub history: History,
    /// With the cell of each value.
    states: Vec<(State, FxHashMap<usize, usize>)>,
    /// For each value, the last state that held it, or 0.
    last: Vec<usize>,
    /// For each cycle and live value, the last cycle with a value that is yet to be made from it.
    reach: Vec<Vec<u32>>,
    hard_steps: usize,
}

impl States {
    /// `results` has values and their cycles. What they are made from is kept before all else.
    pub fn new(history: History, results: &[(usize, usize)]) -> Self {
        let (mut latest, mut reach) = (vec![0; history.values.len()], Vec::new());
        for (cycle, live) in history.live.iter().enumerate().rev() {
            results.iter().filter(|r| r.1 == cycle).for_each(|r| latest[r.0] = u32::MAX);
            reach.push(live.iter().map(|&value| latest[value]).collect());
            for value in history.made(cycle).into_iter().rev() {
                for &parent in &history.values[value].parents {
                    latest[parent] = latest[parent].max(latest[value]).max(cycle as u32);
                }
            }
        }
        reach.reverse();
        let last = vec![0; history.values.len()];
        Self { history, states: vec![Default::default()], last, reach, hard_steps: 0 }
    }

    /// The cycles that have a state.
    pub fn cycles(&self) -> usize {
        self.states.len() - 1
    }

    pub fn holds(&self, value: usize) -> bool {
        self.last[value] == self.cycles()
    }

    /// Takes the latest state that the values are functions of.
    pub fn cover(&self, values: &[usize]) -> Option<Cover> {
        let mut state = self.cycles();
        loop {
            let mut cover = Cover { state, ..Cover::default() };
            match values.iter().try_for_each(|&value| self.extend(&mut cover, value, 0)) {
                Ok(()) => return (cover.leaves.len() <= MAX_CELLS).then_some(cover),
                Err(Gap::Earlier(earlier)) => state = earlier,
                Err(Gap::Lost) => return None,
            }
        }
    }

    fn extend(&self, cover: &mut Cover, value: usize, layers: usize) -> Result<(), Gap> {
        if cover.listed.contains(&value) {
            return Ok(());
        }
        let own = &self.history.values[value];
        // A secret or public symbol may have any value, but a mask must be new to be independent.
        let is_free =
            own.parents.is_empty() && (own.class != Class::Mask || own.born > cover.state);
        if is_free || self.states[cover.state].1.contains_key(&value) {
            cover.leaves.push(value);
        } else if (1..cover.state).contains(&self.last[value]) {
            return Err(Gap::Earlier(self.last[value]));
        } else if own.parents.is_empty() {
            return Err(Gap::Earlier(own.born - 1));
        } else if layers == MAX_LAYERS {
            return Err(Gap::Lost);
        } else {
            own.parents.iter().try_for_each(|&parent| self.extend(cover, parent, layers + 1))?;
            cover.inner.push(value);
        }
        cover.listed.insert(value);
        Ok(())
    }

    /// The joint distribution of the leaves.
    pub fn leaves(&self, cover: &Cover) -> State {
        let (state, cells) = &self.states[cover.state];
        let held: Vec<usize> = cover.leaves.iter().filter_map(|v| cells.get(v).copied()).collect();
        let mut joint = state.select(&held);
        if held.len() == cover.leaves.len() {
            return joint;
        }
        let (mut order, mut count) = (Vec::new(), 0);
        for value in &cover.leaves {
            if cells.contains_key(value) {
                order.push(count);
                count += 1;
            } else {
                order.push(joint.len());
                joint.push(&[symbol(self.history.values[*value].class, joint.len())]);
            }
        }
        joint.select(&order)
    }

    /// The values as polynomials in the leaves, unless they are too large.
    ///
    /// If the caller `needs_all`, they share the work that each would get.
    pub fn polys(
        &self,
        cover: &Cover,
        values: &[usize],
        needs_all: bool,
        exact: &Exact,
    ) -> Limited<Vec<Option<Poly>>> {
        let leaves = cover.leaves.iter().enumerate();
        let mut polys: FxHashMap<usize, Poly> =
            leaves.map(|(at, &value)| (value, vec![Monomial::of(at)])).collect();
        let (no_gates, memory) = (Net::new(), exact.budget.light_memory());
        let new_ring = || Ring::new(&no_gates, exact.budget, WORK_PER_VALUE, memory);
        let mut ring = new_ring();
        for &value in &cover.inner {
            let own = &self.history.values[value];
            let parents = own.parents.iter().enumerate();
            let images = parents.map(|(at, parent)| Some((at, polys.get(parent)?.clone())));
            if let (Some(poly), Some(images)) = (&own.poly, images.collect()) {
                polys.extend(attempt(ring.substitute(poly, &images))?.map(|poly| (value, poly)));
            }
            if !needs_all {
                ring = new_ring();
            } else if !polys.contains_key(&value) {
                break;
            }
        }
        Ok(values.iter().map(|value| polys.get(value).cloned()).collect())
    }

    /// Adds the state of the next cycle.
    pub fn advance(&mut self, exact: &mut Exact) -> Limited<()> {
        let cycle = self.cycles();
        for value in self.history.made(cycle) {
            self.last[value] = 0;
        }
        let mut cover = Cover { state: cycle, ..Cover::default() };
        let mut wanted = Vec::new();
        for (&value, &reach) in self.history.live[cycle].iter().zip(&self.reach[cycle]) {
            let is_spent = reach == 0 && self.history.summands.contains(&value);
            if !is_spent && self.extend(&mut cover, value, 0).is_ok() {
                wanted.push(((reach, self.history.values[value].born), value));
            }
        }
        if cover.leaves.len().max(wanted.len()) > MAX_CELLS {
            return Err(Limit::Size);
        }
        wanted.sort_unstable_by(|a, b| b.cmp(a));
        let values: Vec<usize> = wanted.iter().map(|&(_, value)| value).collect();
        let polys = self.polys(&cover, &values, false, exact)?;
        let rows = wanted.into_iter().zip(polys);
        let rows = rows.filter_map(|((rank, value), poly)| Some(Row { rank, value, poly: poly? }));
        let mut rows: Vec<Row> = rows.collect();
        let state = self.largest_state(&self.leaves(&cover), &mut rows, exact)?;
        rows.iter().for_each(|row| self.last[row.value] = cycle + 1);
        self.history.bytes += state.bytes() + 4 * size_of::<usize>() * rows.len();
        self.states.push((state, rows.iter().enumerate().map(|(at, r)| (r.value, at)).collect()));
        exact.budget.check_memory(self.history.bytes)
    }

    /// Drops the rows that matter least, until the rest are proved a state.
    fn largest_state(
        &mut self,
        old: &State,
        rows: &mut Vec<Row>,
        exact: &mut Exact,
    ) -> Limited<State> {
        for attempt in 1.. {
            exact.most =
                if self.hard_steps < MAX_HARD_STEPS { Effort::Medium } else { Effort::Light };
            let update = Update::new(old.len(), rows.iter().map(|row| row.poly.clone()).collect());
            let old = update.prepare(old);
            let members = match update.apply(&old, 0..rows.len(), exact) {
                Ok(state) => return Ok(state),
                Err(Fault::Undecided { limit: Limit::Time, .. }) => return Err(Limit::Time),
                Err(Fault::Biased { members }) => members,
                Err(Fault::Undecided { members, .. } | Fault::Leak { members, .. }) => {
                    self.hard_steps += 1;
                    members
                }
            };
            let least = members.iter().map(|&at| rows[at].rank).min();
            let Some(least) = least.filter(|_| attempt < MAX_ATTEMPTS) else { break };
            // One stale value beside its image is seldom alone, so all like it go at once.
            let polys = update.polys.iter();
            let products = polys.clone().flatten().filter(|term| term.is_nonlinear());
            let mut is_dropped = holders(&old, rows, products, least);
            if !members.iter().any(|&at| is_dropped[at]) {
                let nonlinear = polys.filter(|poly| poly.iter().any(|term| term.is_nonlinear()));
                is_dropped = holders(&old, rows, nonlinear.flatten(), least);
                members.iter().for_each(|&at| is_dropped[at] |= rows[at].rank == least);
            }
            let mut is_dropped = is_dropped.into_iter();
            rows.retain(|_| is_dropped.next() == Some(false));
        }
        rows.retain(|row| !row.poly.iter().any(|term| term.is_nonlinear()));
        let update = Update::new(old.len(), rows.iter().map(|row| row.poly.clone()).collect());
        update.apply(old, 0..rows.len(), exact).map_err(|fault| match fault {
            Fault::Undecided { limit, .. } => limit,
            _ => Limit::Size,
        })
    }
}

struct Row {
    /// How far its future goes, and how young it is.
    rank: (u32, usize),
    value: usize,
    poly: Poly,
}

/// For each row, whether its rank is at most `most`, and it holds a mask of one of the terms.
fn holders<'a>(
    state: &State,
    rows: &[Row],
    terms: impl Iterator<Item = &'a Monomial>,
    most: (u32, usize),
) -> Vec<bool> {
    let mut is_read = vec![false; state.len()];
    let masks = |term: &Monomial| term.variables().flat_map(|cell| state.masks(cell));
    terms.flat_map(masks).for_each(|&mask| is_read[index(mask)] = true);
    let holds = |row: &Row| row.poly.iter().flat_map(masks).any(|&mask| is_read[index(mask)]);
    rows.iter().map(|row| row.rank <= most && holds(row)).collect()
}

impl History {
    /// The live values of a cycle that the one before did not have.
    fn made(&self, cycle: usize) -> Vec<usize> {
        let is_new =
            |value: &usize| cycle == 0 || self.live[cycle - 1].binary_search(value).is_err();
        self.live[cycle].iter().copied().filter(is_new).collect()
    }
}
