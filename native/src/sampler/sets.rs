//! Chooses the sets of signals to test.
//!
//! A set that another contains adds nothing to a proof, but a small leak drowns in a wide table.
//! So sets come in tiers of width, and only a set of the same tier replaces another.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::unroll::{Netlist, SECRET, Signal, Unrolled};

/// The most signals in a set of each tier but the last, at order 1.
const TIERS: [usize; 3] = [6, 14, 22];
/// A set with more signals is also searched for a parity that leaks.
const NARROW: usize = TIERS[1];
const NO_TIER: u8 = u8::MAX;

/// A net and a cycle.
pub type Probe = (u32, u32);

#[derive(Clone, Copy)]
pub struct Model {
    pub glitches: bool,
    pub transitions: bool,
    pub order: usize,
    /// The most cycles between two probes. With a limit, a set stands for its own cycle only.
    pub distance: Option<u32>,
}

/// All that a probe sees, or a part of it.
struct Set {
    signals: Vec<Signal>,
    probe: Probe,
    /// The lowest tier of a set that contains it.
    replaced_in: u8,
}

#[derive(Clone)]
pub struct Test {
    pub signals: Vec<Signal>,
    pub is_parity: bool,
    pub probes: [Probe; 2],
}

pub struct Sets {
    model: Model,
    sets: Vec<Set>,
    /// For each set, the number of choices that have it, or an earlier one, as their later set.
    ends: Vec<usize>,
    holding: FxHashMap<Signal, Vec<u32>>,
    /// The distinct lists of nets that a probe sees in one cycle, and the one of each net.
    cones: Vec<Vec<u32>>,
    cone_of: Vec<usize>,
    pub bytes: usize,
}

impl Sets {
    /// Gives up if the cones alone need more than `memory`.
    pub fn new(netlist: &Netlist, model: Model, memory: usize) -> Option<Self> {
        let mut cones: Vec<Vec<u32>> = (0..netlist.nets as u32).map(|net| vec![net]).collect();
        let mut cone_of: Vec<usize> = (0..netlist.nets).collect();
        let (mut known, mut bytes) = (FxHashMap::default(), 0);
        for (inputs, output, _) in netlist.cells.iter().filter(|_| model.glitches) {
            let cone = distinct(inputs.iter().flat_map(|&net| cones[cone_of[net]].iter().copied()));
            cone_of[*output] = *known.entry(cone).or_insert_with_key(|cone| {
                bytes += 8 * cone.len();
                cones.push(cone.clone());
                cones.len() - 1
            });
            if bytes > memory {
                return None;
            }
        }
        let (sets, ends, holding) = Default::default();
        Some(Self { model, sets, ends, holding, cones, cone_of, bytes })
    }

    /// Adds the probes of the last cycle of `run`. `probed` has a flag for each net.
    pub fn add_cycle(&mut self, run: &Unrolled, probed: &[u8]) {
        let cycle = run.literals.len() - 1;
        let both = &run.literals[cycle.saturating_sub(self.model.transitions.into())..];
        let seen = |nets: &[u32], cycles: &[Vec<u32>]| {
            let all = cycles.iter().flat_map(|now| nets.iter().map(|&net| now[net as usize] / 2));
            distinct(all.filter(|&signal| run.reach[signal as usize] != 0))
        };
        let (mut found, mut widths) = (Vec::new(), vec![None; self.cones.len()]);
        for net in (0..probed.len() as u32).filter(|&net| probed[net as usize] != 0) {
            let (cone, probe) = (self.cone_of[net as usize], (net, cycle as u32));
            let width = *widths[cone].get_or_insert_with(|| {
                let whole = seen(&self.cones[cone], both);
                let width = whole.len();
                if self.tier(width) > 1 {
                    found.extend(both.chunks(1).map(|one| (seen(&self.cones[cone], one), probe)));
                }
                found.push((whole, probe));
                width
            });
            // The settled value follows from the cone, and shows what its table is too wide for.
            if self.tier(width) > 1 {
                found.push((seen(&[net], both), probe));
            }
        }
        // A second probe may bring the secret that the first one lacks.
        found.retain(|(signals, _)| {
            !signals.is_empty() && (self.model.order > 1 || has_secret(run, signals))
        });
        if self.model.distance.is_some() {
            self.holding.clear();
        }
        self.offer(found);
    }

    /// Drops the sets that one of a later cycle replaces, and numbers the choices.
    pub fn finish(&mut self) {
        if self.model.distance.is_none() {
            self.holding.clear();
            let all = std::mem::take(&mut self.sets);
            self.offer(all.into_iter().map(|set| (set.signals, set.probe)).collect());
        }
        self.holding = FxHashMap::default();
        self.sets.sort_by(|a, b| (a.probe.1, &a.signals).cmp(&(b.probe.1, &b.signals)));
        for (index, set) in self.sets.iter().enumerate() {
            let earliest = set.probe.1.saturating_sub(self.model.distance.unwrap_or(u32::MAX));
            let partners = index - self.sets.partition_point(|other| other.probe.1 < earliest);
            self.ends.push(self.choices() + 1 + (self.model.order - 1) * partners);
        }
    }

    /// The number of sets, and at order 2 of their pairs too.
    pub fn choices(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The tests of one choice: none if another covers it, else its table, and maybe a parity.
    pub fn tests(&self, run: &Unrolled, choice: usize) -> Vec<Test> {
        let second = self.ends.partition_point(|&end| end <= choice);
        let first = second - (self.ends[second] - 1 - choice);
        let (first, second) = (&self.sets[first], &self.sets[second]);
        let replaced_in = first.replaced_in.min(second.replaced_in);
        if replaced_in <= self.tier(first.signals.len().max(second.signals.len())) {
            return Vec::new();
        }
        let signals = distinct(first.signals.iter().chain(&second.signals).copied());
        let is_searched = replaced_in == NO_TIER && signals.len() > NARROW;
        let count = if has_secret(run, &signals) { 1 + usize::from(is_searched) } else { 0 };
        let probes = [first.probe, second.probe];
        (0..count).map(|k| Test { signals: signals.clone(), is_parity: k == 1, probes }).collect()
    }

    fn tier(&self, width: usize) -> u8 {
        TIERS.partition_point(|&most| most < width * self.model.order) as u8
    }

    fn offer(&mut self, mut found: Vec<(Vec<Signal>, Probe)>) {
        found.sort_by_key(|(signals, _)| Reverse(signals.len()));
        for (signals, probe) in found {
            let holders =
                signals.iter().map(|s| self.holding.get(s).map_or(&[][..], Vec::as_slice));
            let holders = holders.min_by_key(|sets| sets.len()).unwrap_or_default();
            let (own, mut replaced_in) = (self.tier(signals.len()), NO_TIER);
            for other in holders.iter().rev().map(|&index| &self.sets[index as usize].signals) {
                let tier = self.tier(other.len());
                if tier < replaced_in && signals.iter().all(|s| other.binary_search(s).is_ok()) {
                    replaced_in = tier;
                    if tier == own {
                        break;
                    }
                }
            }
            if replaced_in != own {
                for &signal in &signals {
                    self.holding.entry(signal).or_default().push(self.sets.len() as u32);
                }
                self.bytes += 128 + 16 * signals.len();
                self.sets.push(Set { signals, probe, replaced_in });
            }
        }
    }
}

fn has_secret(run: &Unrolled, signals: &[Signal]) -> bool {
    signals.iter().any(|&signal| run.reach[signal as usize] & SECRET != 0)
}

fn distinct(items: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut items: Vec<u32> = items.collect();
    items.sort_unstable();
    items.dedup();
    items.shrink_to_fit();
    items
}
