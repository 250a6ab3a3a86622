//! From a graph to gates and back. Polarities are chosen so that few inverters are left.

use super::graph::{Graph, Kind, Literal, ONE, ZERO, node_of};

/// Hundredths of a gate equivalent.
pub type Area = i32;

pub const INVERTER: Area = 67;
pub const NAND: Area = 100;
pub const AND: Area = 133;
/// What a NAND3, NOR3, AOI21 or OAI21 costs more than a NAND.
pub const THIRD_INPUT: Area = 33;
pub const XOR: Area = 200;
pub const MUX: Area = 233;

/// The gates and the outputs of a `Logic`, as Python holds them.
pub type Gates = (Vec<(String, Vec<usize>)>, Vec<usize>);

pub struct Mapping<'a> {
    graph: &'a Graph,
    readers: Vec<u32>,
    /// 1 where a node reads its operands inverted: an AND made of a NOR, for one.
    dual: Vec<u32>,
    /// How many readers need each literal as a wire. XORs and selects take either polarity.
    demand: Vec<i32>,
    /// ANDs that only one other AND reads. Synthesis joins the two in a cell of three inputs.
    joined: Vec<bool>,
}

impl<'a> Mapping<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let count = graph.nodes.len();
        let (readers, dual, demand) = (graph.readers(), vec![0; count], vec![0; 2 * count]);
        let joined = joined_nodes(graph, &readers);
        let mut mapping = Self { graph, readers, dual, demand, joined };
        graph.outputs.iter().for_each(|&output| mapping.demand[output as usize] += 1);
        let choices: Vec<usize> = (0..count)
            .filter(|&node| mapping.readers[node] > 0 && !mapping.polar_edges(node).is_empty())
            .collect();
        for &node in &choices {
            mapping.dual[node] = mapping.polar_edges(node)[0] & 1;
            mapping.change_demand(node, 1);
        }
        while choices.iter().filter(|&&node| mapping.try_dual(node)).count() > 0 {}
        mapping
    }

    pub fn area(&self) -> Area {
        (1..self.graph.nodes.len()).map(|node| self.node_area(node)).sum()
    }

    pub fn gates(&self) -> Gates {
        let inputs = self.graph.inputs;
        let mut gates = Vec::new();
        let mut emit = |op: &str, operands: Vec<usize>| {
            gates.push((op.to_owned(), operands));
            Some(inputs + gates.len() - 1)
        };
        let mut wires: Vec<Option<usize>> = vec![None; self.demand.len()];
        for (literal, op) in [(ZERO, "zero"), (ONE, "one")] {
            if self.demand[literal as usize] > 0 {
                wires[literal as usize] = emit(op, vec![]);
            }
        }
        for (index, node) in self.graph.nodes.iter().enumerate().skip(1) {
            if self.readers[index] == 0 {
                continue;
            }
            let (made, dual) = (self.polarity(index), self.dual[index]);
            let wire = |literal: Literal| wires[literal as usize].expect("it was demanded");
            let either = |literal: Literal| {
                let inverted = self.polarity(node_of(literal)) ^ literal & 1;
                (wire(literal ^ inverted), inverted)
            };
            let [a, b, c] = node.edges;
            let signal = match node.kind {
                Kind::Source => Some(index - 1),
                Kind::And => {
                    let op = [["and", "nand"], ["nor", "or"]][dual as usize][made as usize];
                    emit(op, vec![wire(a ^ dual), wire(b ^ dual)])
                }
                Kind::Xor => {
                    let ((a, a_inverted), (b, b_inverted)) = (either(a), either(b));
                    emit(["xor", "xnor"][(made ^ a_inverted ^ b_inverted) as usize], vec![a, b])
                }
                Kind::Mux => {
                    let (select, swapped) = either(a);
                    let (b, c) = if swapped == 1 { (c, b) } else { (b, c) };
                    emit("mux", vec![select, wire(b ^ dual), wire(c ^ dual)])
                }
            };
            let literal = 2 * index + made as usize;
            wires[literal] = signal;
            if self.demand[literal ^ 1] > 0 {
                wires[literal ^ 1] = emit("not", signal.into_iter().collect());
            }
        }
        let outputs = self.graph.outputs.iter().filter_map(|&output| wires[output as usize]);
        (gates, outputs.collect())
    }

    /// The edges whose polarity matters to a node.
    fn polar_edges(&self, node: usize) -> &'a [Literal] {
        let node = &self.graph.nodes[node];
        match node.kind {
            Kind::And => &node.edges[..2],
            Kind::Mux => &node.edges[1..],
            Kind::Source | Kind::Xor => &[],
        }
    }

    fn change_demand(&mut self, node: usize, change: i32) {
        for edge in self.polar_edges(node) {
            self.demand[(edge ^ self.dual[node]) as usize] += change;
        }
    }

    /// Turns a node into its dual if that saves area.
    fn try_dual(&mut self, node: usize) -> bool {
        let edges = self.polar_edges(node);
        let touched = [node, node_of(edges[0]), node_of(edges[1])];
        let toggle = |this: &mut Self| {
            this.change_demand(node, -1);
            this.dual[node] ^= 1;
            this.change_demand(node, 1);
            touched.map(|node| this.node_area(node)).iter().sum::<Area>()
        };
        let before: Area = touched.map(|node| self.node_area(node)).iter().sum();
        let saves = toggle(self) < before;
        if !saves {
            toggle(self);
        }
        saves
    }

    /// 1 if the node's own gate gives its complement.
    fn polarity(&self, node: usize) -> u32 {
        let wanted = |polarity: u32| self.demand[2 * node + polarity as usize] > 0;
        let natural = self.dual[node] ^ u32::from(self.graph.nodes[node].kind == Kind::And);
        match self.graph.nodes[node].kind {
            Kind::And | Kind::Xor if wanted(natural ^ 1) && !wanted(natural) => natural ^ 1,
            _ => natural,
        }
    }

    fn node_area(&self, node: usize) -> Area {
        if self.readers[node] == 0 {
            return 0;
        }
        let made = self.polarity(node);
        let gate = match self.graph.nodes[node].kind {
            Kind::Source => 0,
            Kind::And if made == self.dual[node] && self.joined[node] => THIRD_INPUT,
            Kind::And if made == self.dual[node] => AND,
            Kind::And => NAND,
            Kind::Xor => XOR,
            Kind::Mux => MUX,
        };
        gate + INVERTER * Area::from(self.demand[2 * node + (made ^ 1) as usize] > 0)
    }
}

fn joined_nodes(graph: &Graph, readers: &[u32]) -> Vec<bool> {
    let mut joined = vec![false; graph.nodes.len()];
    let is_and = |node: usize| graph.nodes[node].kind == Kind::And;
    for outer in (0..graph.nodes.len()).rev().filter(|&node| is_and(node) && readers[node] > 0) {
        let mut operands = graph.nodes[outer].operands().iter().map(|&edge| node_of(edge));
        if !joined[outer]
            && let Some(inner) = operands.find(|&node| is_and(node) && readers[node] == 1)
        {
            joined[inner] = true;
        }
    }
    joined
}

/// Reads gates into a graph. Gives nothing if a gate is unknown or reads a later signal.
pub fn graph_of(inputs: usize, (gates, outputs): &Gates) -> Option<Graph> {
    let mut graph = Graph::new(inputs);
    let mut signals: Vec<Literal> = (0..inputs).map(Graph::input).collect();
    let read = |signals: &[Literal], indices: &[usize]| -> Option<Vec<Literal>> {
        indices.iter().map(|&index| signals.get(index).copied()).collect()
    };
    for (op, operands) in gates {
        signals.push(match (op.as_str(), &read(&signals, operands)?[..]) {
            ("zero", []) => ZERO,
            ("one", []) => ONE,
            ("not", &[a]) => a ^ 1,
            ("and", &[a, b]) => graph.and(a, b),
            ("nand", &[a, b]) => graph.and(a, b) ^ 1,
            ("or", &[a, b]) => graph.and(a ^ 1, b ^ 1) ^ 1,
            ("nor", &[a, b]) => graph.and(a ^ 1, b ^ 1),
            ("xor", &[a, b]) => graph.xor(a, b),
            ("xnor", &[a, b]) => graph.xor(a, b) ^ 1,
            ("mux", &[select, if_zero, if_one]) => graph.mux(select, if_zero, if_one),
            _ => return None,
        });
    }
    graph.outputs = read(&signals, outputs)?;
    Some(graph)
}
