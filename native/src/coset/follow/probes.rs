//! Decides every probe of a cycle. One that cannot be cleared stays open, and stops nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use super::states::States;
use crate::coset::Fault;
use crate::coset::exact::Exact;
use crate::coset::netlist::Netlist;
use crate::coset::observe::Observer;
use crate::coset::step::Update;
use crate::probing::budget::{Budget, Limit, Limited};
use crate::probing::solve::Effort;

/// Once a probe is open there can be no proof, and only this many more light questions are put.
const LAST_QUESTIONS: usize = 256;
const MAX_SUSPECTS: usize = 16;

/// A probed net, and the nets and cycles of some values that leak if all symbols are free.
pub type Suspect = (usize, Vec<(usize, usize)>);

pub struct Probes {
    /// The nets whose values a probe may see.
    pub watched: Vec<usize>,
    /// Sets of positions in `watched`. The first is empty.
    views: Vec<Vec<usize>>,
    view_of: Vec<usize>,
    /// Each probed net, after those that feed it, of which it sees all that they see.
    order: Vec<(usize, Vec<usize>)>,
    is_excluded: Vec<bool>,
    transitions: bool,
    /// How many may yet go to the exact methods, if that is limited.
    questions: Option<usize>,
}

impl Probes {
    pub fn new(
        netlist: &Netlist,
        [glitches, transitions]: [bool; 2],
        excluded: &[usize],
        budget: &Budget,
    ) -> Limited<Self> {
        let (mut watched, mut views) = (netlist.cells.clone(), vec![Vec::new()]);
        let (mut view_of, mut order) = (vec![0; netlist.nets], Vec::new());
        for (at, &net) in watched.iter().enumerate() {
            view_of[net] = views.len();
            views.push(vec![at]);
            order.push((net, Vec::new()));
        }
        let mut numbers: FxHashMap<Vec<usize>, usize> = views.iter().cloned().zip(0..).collect();
        let mut bytes = 0;
        for gate in &netlist.gates {
            let mut feeders = gate.inputs.clone();
            feeders.retain(|&net| view_of[net] != 0);
            if feeders.is_empty() {
                continue;
            }
            if !glitches {
                feeders.clear();
                watched.push(gate.output);
            }
            let seen = feeders.iter().flat_map(|&net| &views[view_of[net]]).copied();
            let mut view = if glitches { seen.collect() } else { vec![watched.len() - 1] };
            view.sort_unstable();
            view.dedup();
            view_of[gate.output] = *numbers.entry(view).or_insert_with_key(|view| {
                bytes += 2 * size_of_val(&view[..]);
                views.push(view.clone());
                views.len() - 1
            });
            order.push((gate.output, feeders));
            budget.check_memory(bytes)?;
        }
        let mut is_excluded = vec![false; netlist.nets];
        excluded.iter().for_each(|&net| is_excluded[net] = true);
        Ok(Self { watched, views, view_of, order, is_excluded, transitions, questions: None })
    }

    pub fn view(&self, net: usize) -> &[usize] {
        &self.views[self.view_of[net]]
    }

    /// For each net, whether its probe is cleared in the latest cycle.
    pub fn check(
        &mut self,
        states: &States,
        exact: &mut Exact,
    ) -> Limited<(Vec<bool>, Vec<Suspect>)> {
        let mut cleared: Vec<bool> = self.view_of.iter().map(|&view| view == 0).collect();
        let (mut verdicts, mut suspects) = (vec![None; self.views.len()], Vec::new());
        let (order, mut is_covered) = (std::mem::take(&mut self.order), cleared.clone());
        let mut decide = |probes: &mut Self, net: usize| -> Limited<bool> {
            let view = probes.view_of[net];
            if verdicts[view].is_none() {
                verdicts[view] = Some(probes.decide(net, states, &mut suspects, exact)?);
            }
            Ok(verdicts[view] == Some(true))
        };
        let mut sweep = || -> Limited<()> {
            // The widest probes come first, since each clears all that feed it.
            for (net, feeders) in order.iter().rev() {
                let is_probed = !self.is_excluded[*net];
                cleared[*net] |= is_probed && !is_covered[*net] && decide(self, *net)?;
                for &feeder in feeders {
                    cleared[feeder] |= cleared[*net];
                    is_covered[feeder] |= is_probed || is_covered[*net];
                }
            }
            // Behind an open probe, the narrowest come first, since each leaves open all it feeds.
            let mut is_open = vec![false; cleared.len()];
            for (net, feeders) in &order {
                is_open[*net] = feeders.iter().any(|&feeder| is_open[feeder]);
                if !(cleared[*net] || is_open[*net] || self.is_excluded[*net]) {
                    cleared[*net] = decide(self, *net)?;
                    is_open[*net] = !cleared[*net];
                }
            }
            Ok(())
        };
        let result = sweep();
        self.order = order;
        result.map(|()| (cleared, suspects))
    }

    fn decide(
        &mut self,
        net: usize,
        states: &States,
        suspects: &mut Vec<Suspect>,
        exact: &mut Exact,
    ) -> Limited<bool> {
        exact.budget.check_time()?;
        let (history, now) = (&states.history, states.cycles() - 1);
        let (mut listed, mut values, mut places) = (FxHashSet::default(), Vec::new(), Vec::new());
        for cycle in (now.saturating_sub(usize::from(self.transitions))..=now).rev() {
            for &at in self.view(net) {
                let value = history.watched[cycle][at];
                if history.is_data(value) && listed.insert(value) {
                    values.push(value);
                    places.push((self.watched[at], cycle));
                }
            }
        }
        let answer = self.ask(&values, states, exact);
        if answer.is_err() {
            self.questions.get_or_insert(LAST_QUESTIONS);
        }
        let members = match answer {
            Ok(()) => return Ok(true),
            Err(Fault::Undecided { limit: Limit::Time, .. }) => return Err(Limit::Time),
            Err(Fault::Leak { members, .. }) => members,
            Err(_) => return Ok(false),
        };
        let seen: Vec<(usize, usize)> = members.into_iter().map(|at| places[at]).collect();
        if suspects.len() < MAX_SUSPECTS && suspects.iter().all(|other| other.1 != seen) {
            suspects.push((net, seen));
        }
        Ok(false)
    }

    fn ask(&mut self, values: &[usize], states: &States, exact: &mut Exact) -> Result<(), Fault> {
        // The part that is in this cycle's state may leak alone, whatever else the probe sees.
        let held: Vec<usize> = (0..values.len()).filter(|&at| states.holds(values[at])).collect();
        let part: Vec<usize> = held.iter().map(|&at| values[at]).collect();
        let state = states.leaves(&states.cover(&part).ok_or(Limit::Size)?);
        let (mut observer, cells) = (Observer::new(&state), Vec::from_iter(0..state.len()));
        if !observer.hides(&cells) {
            let members = observer.revealing(&cells).into_iter().map(|at| held[at]).collect();
            return Err(Fault::Leak { probe: 0, members });
        } else if held.len() == values.len() {
            return Ok(());
        }
        let cover = states.cover(values).ok_or(Limit::Size)?;
        let state = states.leaves(&cover);
        if Observer::new(&state).hides(&Vec::from_iter(0..state.len())) {
            return Ok(());
        } else if self.questions == Some(0) {
            return Err(Limit::Size.into());
        }
        self.questions = self.questions.map(|left| left - 1);
        let polys: Option<Vec<_>> =
            states.polys(&cover, values, true, exact)?.into_iter().collect();
        let mut answer = Err(Limit::Size.into());
        if let Some(seen) = polys.map(|polys| Update::new(state.len(), polys)) {
            let state = seen.prepare(&state);
            let mut put = |effort| {
                exact.most = effort;
                Observer::new(&state).decide(0, &seen.polys, exact)
            };
            answer = put(Effort::Light);
            if self.questions.is_none() && matches!(answer, Err(Fault::Undecided { .. })) {
                answer = put(Effort::Medium);
            }
        }
        answer
    }
}
