//! The probes of a model, and what each notion allows a set of them.

use rustc_hash::FxHashMap;

use super::budget::{Budget, Limited};
use super::net::Lit;
use super::wires::{Circuit, Kind, Values, Wire};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notion {
    Probing,
    Ni,
    Sni,
    Pini,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Model {
    Standard,
    Glitch,
    Transition,
}

pub struct Probe {
    /// One wire; or for PINI, every output with one share index.
    pub wires: Vec<u32>,
    /// The share index, for an output probe.
    pub output: Option<usize>,
    /// The wires whose values it learns.
    pub view: Vec<u32>,
}

/// The probes that matter: one that sees no more than another adds nothing to any set.
pub fn probes(
    circuit: &Circuit,
    values: &Values,
    notion: Notion,
    model: Model,
    budget: &Budget,
) -> Limited<Vec<Probe>> {
    let probe = |wires: Vec<u32>, output| {
        let view = match model {
            Model::Standard => wires.clone(),
            Model::Glitch => values.stable(&wires),
            Model::Transition => {
                let earlier = wires.iter().filter_map(|&wire| circuit.wires[wire as usize].before);
                values.stable(&wires.iter().copied().chain(earlier).collect::<Vec<_>>())
            }
        };
        Probe { wires, output, view }
    };
    let mut candidates = Vec::new();
    let mut bytes = 0;
    for wire in uncovered(circuit, model) {
        candidates.push(probe(vec![wire], None));
        bytes += 12 * candidates[candidates.len() - 1].view.len() + 160;
        budget.check_memory(bytes)?;
    }
    let mut probes = maximal(candidates, &carried_values(circuit, values), budget)?;
    let widest = circuit.outputs.iter().map(Vec::len).max().unwrap_or(0);
    for index in 0..widest {
        let wires = circuit.outputs.iter().filter_map(|shares| shares.get(index).copied());
        match notion {
            Notion::Sni => probes.extend(wires.map(|wire| probe(vec![wire], Some(index)))),
            Notion::Pini => probes.push(probe(wires.collect(), Some(index))),
            Notion::Probing | Notion::Ni => {}
        }
    }
    Ok(probes)
}

/// The probed wires, less each that feeds a probed gate which sees all that it sees.
fn uncovered(circuit: &Circuit, model: Model) -> impl Iterator<Item = u32> {
    let wires = &circuit.wires;
    let mut covered: Vec<bool> = wires.iter().map(|wire| !wire.is_probed).collect();
    let is_gate = |wire: &&Wire| matches!(wire.kind, Kind::Gate(_));
    for gate in wires.iter().filter(is_gate).filter(|g| g.is_probed && model != Model::Standard) {
        let earlier = gate.before.map(|before| &wires[before as usize]).filter(is_gate);
        for &operand in &gate.operands {
            let follows =
                |before| earlier.is_some_and(|earlier| earlier.operands.contains(&before));
            covered[operand as usize] |=
                model == Model::Glitch || wires[operand as usize].before.is_none_or(follows);
        }
    }
    (0..wires.len() as u32).filter(move |&wire| !covered[wire as usize])
}

/// The same signal for wires that carry one value, through registers and inverters.
fn carried_values(circuit: &Circuit, values: &Values) -> Vec<Lit> {
    let mut carried: Vec<Lit> = Vec::with_capacity(circuit.wires.len());
    for (wire, lit) in circuit.wires.iter().zip(&values.lits) {
        let copied = wire.kind == Kind::Register;
        carried.push(if copied { carried[wire.operands[0] as usize] } else { lit.plain() });
    }
    carried
}

fn maximal(candidates: Vec<Probe>, carried: &[Lit], budget: &Budget) -> Limited<Vec<Probe>> {
    let signals = |probe: &Probe| {
        let mut lits: Vec<Lit> = probe.view.iter().map(|&wire| carried[wire as usize]).collect();
        lits.retain(|&lit| lit != Lit::ZERO);
        lits.sort_unstable();
        lits.dedup();
        lits
    };
    let sets: Vec<Vec<Lit>> = candidates.iter().map(signals).collect();
    let mut order: Vec<usize> = (0..sets.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(sets[index].len()));
    let mut holders: FxHashMap<Lit, Vec<usize>> = FxHashMap::default();
    let mut kept = vec![false; sets.len()];
    for index in order {
        budget.check_time()?;
        let set = &sets[index];
        let lists = set.iter().map(|lit| holders.get(lit).map_or(&[][..], Vec::as_slice));
        let Some(rivals) = lists.min_by_key(|list| list.len()) else { continue };
        let within = |&rival: &usize| set.iter().all(|lit| sets[rival].binary_search(lit).is_ok());
        if !rivals.iter().any(within) {
            kept[index] = true;
            set.iter().for_each(|&lit| holders.entry(lit).or_default().push(index));
        }
    }
    Ok(candidates.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(probe, _)| probe).collect())
}

/// What a simulator may ask for, for one set of probes.
pub struct Allowance<'a> {
    circuit: &'a Circuit,
    notion: Notion,
    internal: usize,
    output_indices: u64,
}

impl<'a> Allowance<'a> {
    pub fn new(
        circuit: &'a Circuit,
        notion: Notion,
        set: impl ExactSizeIterator<Item = &'a Probe> + Clone,
    ) -> Self {
        let outputs = set.clone().filter_map(|probe| probe.output);
        let internal = set.len() - outputs.clone().count();
        let output_indices = outputs.fold(0, |all, index| all | 1 << index);
        Self { circuit, notion, internal, output_indices }
    }

    /// Takes distinct (secret, share index) pairs, in order. For probing it asks that a share of
    /// each secret be missing, which is enough but not needed.
    pub fn covers(&self, mut shares: impl Iterator<Item = (usize, usize)>) -> bool {
        if self.notion == Notion::Pini {
            let indices = shares.fold(0u64, |all, (_, index)| all | 1 << index);
            return (indices & !self.output_indices).count_ones() as usize <= self.internal;
        }
        let (mut current, mut count) = (usize::MAX, 0);
        shares.all(|(secret, _)| {
            count = if secret == current { count + 1 } else { 1 };
            current = secret;
            match self.notion {
                Notion::Probing => count < self.circuit.shares[secret].len(),
                _ => count <= self.internal,
            }
        })
    }
}
