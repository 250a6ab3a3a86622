//! The caller's circuit: its wires as they are laid, and their values in a net.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::budget::{Budget, Limited};
use super::net::{DisjointSets, Lit, Net, Role};
use super::normalise::normalise;

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    Share { secret: usize, index: usize },
    Random,
    Public,
    Gate(Vec<bool>),
    Register,
}

pub struct Wire {
    pub kind: Kind,
    pub operands: Vec<u32>,
    pub before: Option<u32>,
    pub is_probed: bool,
}

pub struct Circuit {
    pub wires: Vec<Wire>,
    /// By bit, then by share.
    pub outputs: Vec<Vec<u32>>,
    /// The wires of each secret, by share.
    pub shares: Vec<Vec<u32>>,
}

impl Circuit {
    pub fn new(wires: Vec<Wire>, outputs: Vec<Vec<u32>>, secrets: usize) -> Self {
        let mut shares = vec![Vec::new(); secrets];
        for (wire, Wire { kind, .. }) in wires.iter().enumerate() {
            if let Kind::Share { secret, index } = *kind {
                let count = shares[secret].len().max(index + 1);
                shares[secret].resize(count, 0);
                shares[secret][index] = wire as u32;
            }
        }
        Self { wires, outputs, shares }
    }

    /// The secret and the share index of a wire that is an input share.
    pub fn share(&self, wire: u32) -> Option<(usize, usize)> {
        match self.wires[wire as usize].kind {
            Kind::Share { secret, index } => Some((secret, index)),
            _ => None,
        }
    }
}

/// What each wire computes. Shares are secrets and publics are publics, labelled by their wires.
pub struct Values {
    pub net: Net,
    pub lits: Vec<Lit>,
    /// Wires in different parts share no secret and no random bit.
    pub parts: Vec<u32>,
    stable: Vec<Arc<[u32]>>,
}

impl Values {
    pub fn new(circuit: &Circuit, rewrite: bool, budget: &Budget) -> Limited<Self> {
        let mut net = Net::new();
        let mut lits: Vec<Lit> = Vec::with_capacity(circuit.wires.len());
        let mut parts = DisjointSets::new(circuit.wires.len());
        let mut varies: Vec<bool> = Vec::with_capacity(circuit.wires.len());
        for (index, wire) in circuit.wires.iter().enumerate() {
            budget.check_time()?;
            let operands: Vec<Lit> = wire.operands.iter().map(|&at| lits[at as usize]).collect();
            lits.push(match &wire.kind {
                Kind::Share { secret, .. } => {
                    parts.join(index, circuit.shares[*secret][0] as usize);
                    net.input(Role::Secret(index as u32))
                }
                Kind::Random => net.input(Role::Mask),
                Kind::Public => net.input(Role::Public(index as u32)),
                Kind::Gate(truth) => net.table(truth, &operands),
                Kind::Register => net.cut(operands[0]),
            });
            budget.check_memory(net.nodes.len() * Net::BYTES_PER_NODE)?;
            varies.push(matches!(wire.kind, Kind::Share { .. } | Kind::Random));
            for &operand in &wire.operands {
                if varies[operand as usize] {
                    varies[index] = true;
                    parts.join(index, operand as usize);
                }
            }
        }
        if rewrite {
            let outputs: Vec<Lit> =
                circuit.outputs.iter().flatten().map(|&at| lits[at as usize]).collect();
            let (rewritten, images) = normalise(&net, &outputs, budget)?;
            net = rewritten;
            for lit in &mut lits {
                *lit = images[lit.node()].flipped_if(lit.negated());
            }
        }
        let parts = (0..lits.len()).map(|wire| parts.find(wire) as u32).collect();
        Ok(Self { net, lits, parts, stable: stable_sets(circuit, budget)? })
    }

    pub fn of(&self, wires: &[u32]) -> Vec<Lit> {
        wires.iter().map(|&wire| self.lits[wire as usize]).collect()
    }

    /// The inputs and registers that reach some wires through gates alone, sorted.
    pub fn stable(&self, wires: &[u32]) -> Vec<u32> {
        union(wires.iter().map(|&wire| &self.stable[wire as usize][..]))
    }
}

pub fn union<'a>(sets: impl Iterator<Item = &'a [u32]>) -> Vec<u32> {
    let mut all: Vec<u32> = sets.flatten().copied().collect();
    all.sort();
    all.dedup();
    all
}

fn stable_sets(circuit: &Circuit, budget: &Budget) -> Limited<Vec<Arc<[u32]>>> {
    let mut sets: Vec<Arc<[u32]>> = Vec::with_capacity(circuit.wires.len());
    let mut known: FxHashMap<Arc<[u32]>, ()> = FxHashMap::default();
    let mut bytes = 0;
    for (index, wire) in circuit.wires.iter().enumerate() {
        budget.check_time()?;
        let set = match wire.kind {
            Kind::Gate(_) => union(wire.operands.iter().map(|&at| &sets[at as usize][..])),
            _ => vec![index as u32],
        };
        let entry = known.entry(set.into());
        sets.push(entry.key().clone());
        entry.or_insert_with_key(|set| bytes += 4 * set.len() + 48);
        budget.check_memory(bytes)?;
    }
    Ok(sets)
}
