//! A clocked netlist, cut into its public logic and the logic that shares and masks reach.

use rustc_hash::FxHashSet;

use super::step::net_of_cells;
use crate::probing::net::{Lit, Net};
use crate::probing::simulate::Simulator;

pub struct Gate {
    pub table: usize,
    pub inputs: Vec<usize>,
    pub output: usize,
}

/// All lists hold nets. Net 0 is constant 0, net 1 constant 1, and gates come in order.
pub struct Netlist {
    pub nets: usize,
    pub tables: Vec<Vec<bool>>,
    pub gates: Vec<Gate>,
    /// The flip-flops that shares or masks reach, then the shared inputs, then the seed.
    pub cells: Vec<usize>,
    /// The inputs of those flip-flops.
    pub next: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The other inputs and flip-flops.
    pub publics: Vec<usize>,
}

/// Some cells that one wire sees through glitches.
pub struct Cone {
    pub wire: usize,
    pub cells: Vec<usize>,
}

pub struct Parts {
    pub netlist: Netlist,
    public_gates: Vec<usize>,
    data_gates: Vec<usize>,
    /// The public nets that the data logic reads.
    pub boundary: Vec<usize>,
    /// Every wire sees a part of one of these.
    pub cones: Vec<Cone>,
}

impl Parts {
    pub fn new(netlist: Netlist) -> Self {
        let mut is_data = vec![false; netlist.nets];
        netlist.cells.iter().for_each(|&net| is_data[net] = true);
        let (mut public_gates, mut data_gates) = (Vec::new(), Vec::new());
        for (at, gate) in netlist.gates.iter().enumerate() {
            is_data[gate.output] = gate.inputs.iter().any(|&net| is_data[net]);
            if is_data[gate.output] { &mut data_gates } else { &mut public_gates }.push(at);
        }
        let read = data_gates.iter().flat_map(|&at| &netlist.gates[at].inputs);
        let all = read.chain(&netlist.next).chain(&netlist.outputs);
        let mut boundary: Vec<usize> = all.copied().filter(|&n| n > 1 && !is_data[n]).collect();
        boundary.sort_unstable();
        boundary.dedup();
        let cones = cones(&netlist, &data_gates, &is_data);
        Self { netlist, public_gates, data_gates, boundary, cones }
    }

    /// The boundary and then `signals`, in a net whose node 1 + i is public value i.
    pub fn public_logic(&self, known: &[(usize, bool)], signals: &[usize]) -> (Net, Vec<Lit>) {
        let publics = &self.netlist.publics;
        let mut net = net_of_cells(publics.len());
        let mut values = self.leaves(publics.iter());
        for &(public, bit) in known {
            values[publics[public]] = Lit::ZERO.flipped_if(bit);
        }
        self.evaluate(&mut net, &self.public_gates, &mut values);
        (net, self.boundary.iter().chain(signals).map(|&wire| values[wire]).collect())
    }

    /// The next values and then the outputs, when the boundary is constants and further cells.
    pub fn data_logic(&self, boundary: &[Lit], cells: usize) -> (Net, Vec<Lit>) {
        let mut net = net_of_cells(cells);
        let mut values = self.leaves(self.netlist.cells.iter());
        self.boundary.iter().zip(boundary).for_each(|(&wire, &value)| values[wire] = value);
        self.evaluate(&mut net, &self.data_gates, &mut values);
        let roots = self.netlist.next.iter().chain(&self.netlist.outputs);
        (net, roots.map(|&wire| values[wire]).collect())
    }

    /// From the cells and then the public values, to the next values and then `signals`.
    pub fn simulator(&self, signals: &[usize]) -> Simulator {
        let Netlist { cells, publics, next, .. } = &self.netlist;
        let count = cells.len() + publics.len();
        let (mut net, mut values) = (net_of_cells(count), self.leaves(cells.iter().chain(publics)));
        self.evaluate(&mut net, &self.public_gates, &mut values);
        self.evaluate(&mut net, &self.data_gates, &mut values);
        let roots: Vec<Lit> = next.iter().chain(signals).map(|&wire| values[wire]).collect();
        Simulator::new(&net, &(1..=count).collect::<Vec<_>>(), &roots)
    }

    /// Every wire, when `leaf` makes the signals of the cells and public values.
    pub fn wires(&self, net: &mut Net, mut leaf: impl FnMut(&mut Net, usize) -> Lit) -> Vec<Lit> {
        let mut values = self.leaves([].iter());
        let leaves = self.netlist.cells.iter().chain(&self.netlist.publics);
        leaves.for_each(|&wire| values[wire] = leaf(net, wire));
        self.evaluate(net, &self.public_gates, &mut values);
        self.evaluate(net, &self.data_gates, &mut values);
        values
    }

    fn leaves<'a>(&self, wires: impl Iterator<Item = &'a usize>) -> Vec<Lit> {
        let mut values = vec![Lit::ZERO; self.netlist.nets];
        values[1] = !Lit::ZERO;
        wires.enumerate().for_each(|(at, &wire)| values[wire] = Lit::of(1 + at));
        values
    }

    /// Constants go into each table first, so that a multiplexer forgets what it does not select.
    fn evaluate(&self, net: &mut Net, gates: &[usize], values: &mut [Lit]) {
        let (mut operands, mut rows, mut truth) = (Vec::new(), Vec::new(), Vec::new());
        for gate in gates.iter().map(|&at| &self.netlist.gates[at]) {
            operands.clear();
            rows.clear();
            rows.push(0);
            for (pin, value) in gate.inputs.iter().map(|&wire| values[wire]).enumerate() {
                let count = rows.len();
                if value.node() != 0 {
                    operands.push(value);
                    rows.extend_from_within(..);
                    rows[count..].iter_mut().for_each(|row| *row |= 1 << pin);
                } else if value.negated() {
                    rows.iter_mut().for_each(|row| *row |= 1 << pin);
                }
            }
            truth.clear();
            truth.extend(rows.iter().map(|&row: &usize| self.netlist.tables[gate.table][row]));
            values[gate.output] = net.table(&truth, &operands);
        }
    }
}

/// The different cones of the wires that feed no gate. They follow the gates as they are.
fn cones(netlist: &Netlist, data_gates: &[usize], is_data: &[bool]) -> Vec<Cone> {
    let (mut feeders, mut is_read) = (vec![&[][..]; netlist.nets], vec![false; netlist.nets]);
    for gate in data_gates.iter().map(|&at| &netlist.gates[at]) {
        feeders[gate.output] = &gate.inputs;
        gate.inputs.iter().for_each(|&wire| is_read[wire] = true);
    }
    let mut cell_of = vec![None; netlist.nets];
    netlist.cells.iter().enumerate().for_each(|(cell, &wire)| cell_of[wire] = Some(cell));
    let (mut visits, mut known) = (vec![0; netlist.nets], FxHashSet::default());
    let mut cones = Vec::new();
    for wire in (0..netlist.nets).filter(|&wire| is_data[wire] && !is_read[wire]) {
        let (mut stack, mut cells) = (vec![wire], Vec::new());
        while let Some(at) = stack.pop() {
            if std::mem::replace(&mut visits[at], wire) != wire {
                cells.extend(cell_of[at]);
                stack.extend(feeders[at]);
            }
        }
        cells.sort_unstable();
        if known.insert(cells.clone()) {
            cones.push(Cone { wire, cells });
        }
    }
    cones
}
