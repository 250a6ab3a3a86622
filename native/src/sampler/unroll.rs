//! Unrolls a run into distinct signals. A value that is only moved, held or inverted keeps its
//! number, and what the fixed control decides is a constant, so neither costs anything later.

use rustc_hash::FxHashMap;

pub type Signal = u32;
/// Twice a signal, plus 1 if it is inverted. Signal 0 is the constant 0.
pub type Literal = u32;
/// A cell's inputs, its output, and its value in each row of its truth table.
pub type Cell = (Vec<usize>, usize, Vec<u8>);
/// The nets d and q, and the initial value.
pub type FlipFlop = (usize, usize, bool);
/// An input net, a constant, the secret, masks and public bit to add to it, and if it is fresh.
pub type Change = (usize, bool, Option<u32>, Vec<u32>, Option<u32>, bool);

pub const SECRET: u8 = 1;
pub const RANDOM: u8 = 2;
const XOR: [u8; 4] = [0, 1, 1, 0];
const MUX: [u8; 8] = [0, 1, 0, 1, 0, 0, 1, 1];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Zero,
    Secret(u32),
    Public(u32),
    Mask(u32),
    Fresh,
    /// Operands, of which unused ones are 0, and a truth table.
    Gate([Signal; 3], u8),
}

pub struct Netlist {
    pub nets: usize,
    pub cells: Vec<Cell>,
    pub flip_flops: Vec<FlipFlop>,
}

/// Each node comes after its operands.
pub struct Unrolled {
    pub nodes: Vec<Node>,
    /// For each signal, whether a `SECRET` or anything `RANDOM` reaches it.
    pub reach: Vec<u8>,
    /// For each cycle, the number of signals at its end.
    pub ends: Vec<usize>,
    /// By cycle and net.
    pub literals: Vec<Vec<Literal>>,
    known: FxHashMap<Node, Signal>,
    is_fresh: Vec<bool>,
}

impl Unrolled {
    pub fn new(netlist: &Netlist) -> Self {
        Self {
            nodes: vec![Node::Zero],
            reach: vec![0],
            ends: Vec::new(),
            literals: Vec::new(),
            known: FxHashMap::default(),
            is_fresh: vec![false; netlist.nets],
        }
    }

    /// An upper bound, which leaves room for the vectors to grow and for a plan's notes.
    pub fn bytes(&self) -> usize {
        128 * self.nodes.len() + 4 * self.literals.len() * self.is_fresh.len()
    }

    pub fn cycle_of(&self, signal: Signal) -> usize {
        self.ends.partition_point(|&end| end <= signal as usize)
    }

    pub fn add_cycle(&mut self, netlist: &Netlist, changes: &[Change]) {
        let before = self.literals.last();
        let mut now = before.cloned().unwrap_or_else(|| vec![0; netlist.nets]);
        now[1] = 1;
        for &(d, q, initial) in &netlist.flip_flops {
            now[q] = before.map_or(initial.into(), |before| before[d]);
        }
        for (net, constant, secret, masks, public, is_fresh) in changes {
            self.is_fresh[*net] = *is_fresh;
            let terms = secret.map(Node::Secret).into_iter().chain(public.map(Node::Public));
            now[*net] = (*constant).into();
            for term in terms.chain(masks.iter().copied().map(Node::Mask)) {
                let term = self.named(term);
                now[*net] = self.gate(&XOR, &[now[*net], term]);
            }
        }
        for net in 0..netlist.nets {
            if self.is_fresh[net] {
                now[net] = 2 * self.add(Node::Fresh);
            }
        }
        let mut operands = Vec::new();
        for (inputs, output, truth) in &netlist.cells {
            operands.clear();
            operands.extend(inputs.iter().map(|&net| now[net]));
            now[*output] = self.gate(truth, &operands);
        }
        self.ends.push(self.nodes.len());
        self.literals.push(now);
    }

    /// Says for each signal whether one of `signals` is computed from it.
    pub fn behind(&self, signals: impl Iterator<Item = Signal>) -> Vec<bool> {
        let mut found = vec![false; self.nodes.len()];
        signals.for_each(|signal| found[signal as usize] = true);
        for signal in (0..found.len()).rev() {
            if let (true, Node::Gate(operands, _)) = (found[signal], self.nodes[signal]) {
                operands.iter().for_each(|&operand| found[operand as usize] = true);
            }
        }
        found
    }

    fn add(&mut self, node: Node) -> Signal {
        self.reach.push(match node {
            Node::Zero | Node::Public(_) => 0,
            Node::Secret(_) => SECRET,
            Node::Mask(_) | Node::Fresh => RANDOM,
            Node::Gate(operands, _) => operands.iter().fold(0, |r, &s| r | self.reach[s as usize]),
        });
        self.nodes.push(node);
        self.nodes.len() as Signal - 1
    }

    fn named(&mut self, node: Node) -> Literal {
        if let Some(signal) = self.known.get(&node) {
            return 2 * signal;
        }
        let signal = self.add(node);
        self.known.insert(node, signal);
        2 * signal
    }

    fn gate(&mut self, truth: &[u8], inputs: &[Literal]) -> Literal {
        if let [rest @ .., last] = inputs
            && rest.len() >= 3
        {
            let (low, high) = truth.split_at(truth.len() / 2);
            if *last < 2 {
                return self.gate(if *last == 0 { low } else { high }, rest);
            }
            let halves = [self.gate(low, rest), self.gate(high, rest), *last];
            return self.gate(&MUX, &halves);
        }
        let mut signals = [0; 3];
        inputs.iter().enumerate().for_each(|(k, literal)| signals[k] = literal / 2);
        // Each pass drops the operands that the table of the pass before does not depend on.
        loop {
            signals.sort_unstable_by(|a, b| b.cmp(a));
            let table = table_over(signals, truth, inputs);
            let flips = [(table ^ table >> 1) & 0x55, (table ^ table >> 2) & 0x33];
            let flips = [flips[0], flips[1], (table ^ table >> 4) & 0x0f];
            let needed = [0, 1, 2].map(|k| if flips[k] == 0 { 0 } else { signals[k] });
            if needed == signals {
                let inverted = table & 1;
                return Literal::from(inverted)
                    ^ match signals {
                        [only, 0, _] => 2 * only,
                        _ => self.named(Node::Gate(signals, table ^ inverted.wrapping_neg())),
                    };
            }
            signals = needed;
        }
    }
}

/// The truth table of a gate over these signals. Any other signal counts as 0.
fn table_over(signals: [Signal; 3], truth: &[u8], inputs: &[Literal]) -> u8 {
    let mut columns = [0u8; 3];
    for (column, &literal) in columns.iter_mut().zip(inputs) {
        let place = signals.iter().position(|&signal| signal != 0 && signal == literal / 2);
        *column = place.map_or(0, |k| [0xaa, 0xcc, 0xf0][k]) ^ (literal as u8 & 1).wrapping_neg();
    }
    let row = |row: usize| {
        (0..inputs.len())
            .fold(0xff, |all, k| all & (columns[k] ^ (row as u8 >> k & 1).wrapping_sub(1)))
    };
    (0..truth.len()).filter(|&k| truth[k] != 0).fold(0, |table, k| table | row(k))
}
