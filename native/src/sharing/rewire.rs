//! Shrinks a graph by annealing: each step builds one node anew from signals that exist already.

use std::sync::atomic::{AtomicBool, Ordering};

use rand::Rng;
use rand::seq::IndexedRandom;

use super::graph::{Graph, Kind, Literal, Node, ZERO, literal_of, node_of};
use super::mapping::{Area, MUX, Mapping, XOR};
use super::signature::{Goal, Matcher, Signatures};
use super::{Random, tolerance};

/// An AND between its best case, a NAND, and what the inverters around it add on average.
const AND_ESTIMATE: Area = 115;
/// An AND of an AND often joins it in one cell.
const NESTED_AND_ESTIMATE: Area = 75;
const HOT: f64 = 55.0;
const COLD: f64 = 20.0;
/// How often the graph is mapped, to keep the best one seen.
const CHECKPOINTS: usize = 40;

/// A gate and whether its output is inverted.
type Definition = (Node, u32);

/// A new way to compute a node. Its gate may read the spare node, which `helper` then defines.
#[derive(Clone, Copy)]
struct Proposal {
    gate: Definition,
    helper: Option<Definition>,
}

struct Network {
    inputs: usize,
    definitions: Vec<Definition>,
    outputs: Vec<Literal>,
    readers: Vec<u32>,
    /// The inputs and the gates in use, each after those that it reads.
    order: Vec<usize>,
    unused: Vec<usize>,
    signatures: Signatures,
    matcher: Matcher,
    /// The nodes that do not depend on the one in hand, and those that do.
    pool: Vec<usize>,
    dependents: Vec<usize>,
    is_dependent: Vec<bool>,
}

/// Returns a graph of the same function and no more area, after `steps` tries.
pub fn rewire(graph: &Graph, steps: usize, random: &mut Random, stop: &AtomicBool) -> Graph {
    let mut network = Network::new(graph, random);
    let mut best = (Mapping::new(graph).area(), graph.clone());
    for checkpoint in 0..CHECKPOINTS {
        let temperature = HOT + (COLD - HOT) * checkpoint as f64 / CHECKPOINTS as f64;
        for _ in 0..steps.div_ceil(CHECKPOINTS) {
            if network.order.len() == graph.inputs || stop.load(Ordering::Relaxed) {
                break;
            }
            network.step(temperature, random);
        }
        let present = network.graph();
        let area = Mapping::new(&present).area();
        if area < best.0 {
            best = (area, present);
        }
    }
    best.1
}

impl Network {
    fn new(graph: &Graph, random: &mut Random) -> Self {
        let readers = graph.readers();
        let count = graph.nodes.len();
        let (order, unused) = (1..count).partition(|&n| n <= graph.inputs || readers[n] > 0);
        Self {
            inputs: graph.inputs,
            definitions: graph.nodes.iter().map(|&node| (node, 0)).collect(),
            outputs: graph.outputs.clone(),
            readers,
            order,
            unused,
            signatures: Signatures::new(graph, random),
            matcher: Matcher::default(),
            pool: Vec::new(),
            dependents: Vec::new(),
            is_dependent: vec![false; count],
        }
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::new(self.inputs);
        let mut literals: Vec<Literal> = (0..self.definitions.len()).map(literal_of).collect();
        let moved = |literals: &[Literal], edge: Literal| literals[node_of(edge)] ^ edge & 1;
        for &node in &self.order[self.inputs..] {
            let (gate, inverted) = self.definitions[node];
            let edges = gate.edges.map(|edge| moved(&literals, edge));
            literals[node] = graph.add(gate.kind, edges) ^ inverted;
        }
        graph.outputs = self.outputs.iter().map(|&output| moved(&literals, output)).collect();
        graph
    }

    fn step(&mut self, temperature: f64, random: &mut Random) {
        let position = random.random_range(self.inputs..self.order.len());
        let node = self.order[position];
        self.split_at(position);
        let goal = Goal { node, offset: ZERO, care: ZERO ^ 1 };
        if let Some(twin) = self.signatures.find(goal, &self.pool) {
            return self.merge(node, twin);
        }
        let spare = self.spare();
        let proposals = self.propose(goal, spare, random);
        let present = self.definitions[node];
        let mut limit = self.release(present.0) + tolerance(temperature, random);
        let mut chosen = None;
        for proposal in proposals {
            if let Some(helper) = proposal.helper {
                self.definitions[spare] = helper;
            }
            let area = self.retain(proposal.gate.0);
            self.release(proposal.gate.0);
            if area <= limit && proposal.gate != present && self.is_sound(node, proposal, spare) {
                (limit, chosen) = (area, Some(proposal));
            }
        }
        let Some(Proposal { gate, helper }) = chosen else {
            self.retain(present.0);
            return;
        };
        if let Some(helper) = helper {
            self.unused.pop();
            self.definitions[spare] = helper;
            self.signatures.compute(spare, helper);
            self.pool.push(spare);
        }
        self.definitions[node] = gate;
        self.retain(gate.0);
        self.reorder();
    }

    fn split_at(&mut self, position: usize) {
        self.dependents.drain(..).for_each(|node| self.is_dependent[node] = false);
        self.pool.clear();
        self.pool.extend_from_slice(&self.order[..position]);
        for &node in &self.order[position..] {
            let edges = self.definitions[node].0.edges;
            let depends = self.dependents.is_empty()
                || edges.iter().any(|&edge| self.is_dependent[node_of(edge)]);
            self.is_dependent[node] = depends;
            if depends { &mut self.dependents } else { &mut self.pool }.push(node);
        }
    }

    fn reorder(&mut self) {
        self.order.clear();
        for &node in self.pool.iter().chain(&self.dependents) {
            let in_use = node <= self.inputs || self.readers[node] > 0;
            if in_use { &mut self.order } else { &mut self.unused }.push(node);
        }
    }

    fn spare(&mut self) -> usize {
        if self.unused.is_empty() {
            self.unused.push(self.definitions.len());
            self.definitions.push(self.definitions[0]);
            self.readers.push(0);
            self.is_dependent.push(false);
            self.signatures.grow();
        }
        self.unused[self.unused.len() - 1]
    }

    /// Hands the readers of a node to a literal of the same function.
    fn merge(&mut self, node: usize, twin: Literal) {
        let redirect = |edge: &mut Literal| {
            if node_of(*edge) == node {
                *edge = twin ^ *edge & 1;
            }
        };
        for &dependent in &self.dependents {
            self.definitions[dependent].0.edges.iter_mut().for_each(redirect);
        }
        self.outputs.iter_mut().for_each(redirect);
        self.readers[node_of(twin)] += std::mem::take(&mut self.readers[node]);
        self.release(self.definitions[node].0);
        self.reorder();
    }

    fn gate_area(&self, gate: &Node) -> Area {
        let is_and = |&edge: &Literal| self.definitions[node_of(edge)].0.kind == Kind::And;
        match gate.kind {
            Kind::Source => 0,
            Kind::And if gate.edges.iter().any(is_and) => NESTED_AND_ESTIMATE,
            Kind::And => AND_ESTIMATE,
            Kind::Xor => XOR,
            Kind::Mux => MUX,
        }
    }

    /// Returns the area of a gate and of all that only it reads, and takes their reads away.
    fn release(&mut self, gate: Node) -> Area {
        let mut area = self.gate_area(&gate);
        for operand in gate.operands().iter().map(|&edge| node_of(edge)) {
            self.readers[operand] -= 1;
            if self.readers[operand] == 0 {
                area += self.release(self.definitions[operand].0);
            }
        }
        area
    }

    /// Undoes `release`.
    fn retain(&mut self, gate: Node) -> Area {
        let mut area = self.gate_area(&gate);
        for operand in gate.operands().iter().map(|&edge| node_of(edge)) {
            self.readers[operand] += 1;
            if self.readers[operand] == 1 {
                area += self.retain(self.definitions[operand].0);
            }
        }
        area
    }

    fn is_sound(&mut self, node: usize, proposal: Proposal, spare: usize) -> bool {
        if let Some(helper) = proposal.helper {
            self.signatures.compute(spare, helper);
        }
        self.signatures.agrees(node, proposal.gate)
    }

    /// Picks a node to build around: mostly one a few gates below the node in hand.
    fn pivot(&self, mut node: usize, random: &mut Random) -> Literal {
        let depth = random.random_range(0..8usize).div_ceil(2);
        if depth == 0 {
            return literal_of(self.pool[random.random_range(0..self.pool.len())]);
        }
        for _ in 0..depth {
            node = self.definitions[node].0.operands().choose(random).map_or(node, |&e| node_of(e));
        }
        literal_of(node)
    }

    /// Lists ways to build the goal from one or two gates. They fit a sample of the patterns.
    fn propose(&mut self, goal: Goal, spare: usize, random: &mut Random) -> Vec<Proposal> {
        let pivot = self.pivot(goal.node, random);
        let (signatures, pool) = (&self.signatures, &self.pool[..]);
        let (inner, kind, edge, inverted) = match random.random_range(0..8) {
            0 => {
                let mut gates = self.matcher.gates(signatures, goal, pool);
                gates.extend(signatures.mux(goal, pivot, pool));
                return gates.into_iter().map(|gate| Proposal { gate, helper: None }).collect();
            }
            1 | 2 => {
                let covers = signatures.covers(goal, pool);
                let Some(&(cover, inverted)) = covers.choose(random) else { return Vec::new() };
                (Goal { offset: inverted, care: cover, ..goal }, Kind::And, cover, inverted)
            }
            _ => (Goal { offset: pivot, ..goal }, Kind::Xor, pivot, 0),
        };
        let outer = |other: Literal| (Node::pair(kind, edge, other), inverted);
        if let Some(other) = signatures.find(inner, pool) {
            return vec![Proposal { gate: outer(other), helper: None }];
        }
        let mut helpers = self.matcher.gates(signatures, inner, pool);
        helpers.extend(signatures.mux(inner, self.pivot(goal.node, random), pool));
        let gate = outer(literal_of(spare));
        helpers.into_iter().map(|helper| Proposal { gate, helper: Some(helper) }).collect()
    }
}
