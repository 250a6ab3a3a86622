//! Boolean functions as a shared graph of two-input AND and XOR gates.

use std::ops::Not;

use rustc_hash::{FxHashMap, FxHashSet};

/// A node, or its complement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lit(u32);

impl Lit {
    pub const ZERO: Lit = Lit(0);

    pub fn of(node: usize) -> Lit {
        Lit((node as u32) << 1)
    }

    pub fn node(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub fn negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn plain(self) -> Lit {
        Lit(self.0 & !1)
    }

    pub fn flipped_if(self, flip: bool) -> Lit {
        Lit(self.0 ^ u32::from(flip))
    }
}

impl Not for Lit {
    type Output = Lit;

    fn not(self) -> Lit {
        self.flipped_if(true)
    }
}

/// Masks are uniform and independent. The others are parameters, with the caller's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Mask,
    Secret(u32),
    Public(u32),
}

/// The label of a parameter that a reduction made up.
pub const UNNAMED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Zero,
    Input(Role),
    And(Lit, Lit),
    Xor(Lit, Lit),
    /// The value of its operand, marked as a good place to cut the graph.
    Cut(Lit),
}

impl Node {
    pub fn operands(self) -> impl DoubleEndedIterator<Item = usize> {
        let (first, second) = match self {
            Node::Zero | Node::Input(_) => (None, None),
            Node::Cut(a) => (Some(a), None),
            Node::And(a, b) | Node::Xor(a, b) => (Some(a), Some(b)),
        };
        first.into_iter().chain(second).map(Lit::node)
    }

    pub fn is_leaf(self) -> bool {
        matches!(self, Node::Input(_) | Node::Cut(_))
    }
}

const MASKED: u8 = 1;
const SECRET: u8 = 2;

/// Operands come before their readers, and node 0 is the constant.
#[derive(Clone)]
pub struct Net {
    pub nodes: Vec<Node>,
    taints: Vec<u8>,
    known: FxHashMap<Node, Lit>,
}

impl Net {
    pub const BYTES_PER_NODE: usize = 64;

    pub fn new() -> Net {
        Net { nodes: vec![Node::Zero], taints: vec![0], known: FxHashMap::default() }
    }

    pub fn is_mask(&self, node: usize) -> bool {
        self.nodes[node] == Node::Input(Role::Mask)
    }

    pub fn reads_mask(&self, node: usize) -> bool {
        self.taints[node] & MASKED != 0
    }

    pub fn reads_secret(&self, node: usize) -> bool {
        self.taints[node] & SECRET != 0
    }

    pub fn inputs(&self) -> impl Iterator<Item = (usize, Role)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| match node {
            Node::Input(role) => Some((index, *role)),
            _ => None,
        })
    }

    pub fn input(&mut self, role: Role) -> Lit {
        self.nodes.push(Node::Input(role));
        self.taints.push(match role {
            Role::Mask => MASKED,
            Role::Secret(_) => SECRET,
            Role::Public(_) => 0,
        });
        Lit::of(self.nodes.len() - 1)
    }

    fn shared(&mut self, node: Node) -> Lit {
        *self.known.entry(node).or_insert_with(|| {
            let taint = node.operands().fold(0, |taint, operand| taint | self.taints[operand]);
            self.nodes.push(node);
            self.taints.push(taint);
            Lit::of(self.nodes.len() - 1)
        })
    }

    pub fn and(&mut self, a: Lit, b: Lit) -> Lit {
        let (a, b) = (a.min(b), a.max(b));
        if a == Lit::ZERO || a == !b {
            Lit::ZERO
        } else if a == !Lit::ZERO || a == b {
            b
        } else {
            self.shared(Node::And(a, b))
        }
    }

    pub fn xor(&mut self, a: Lit, b: Lit) -> Lit {
        let flip = a.negated() != b.negated();
        let (a, b) = (a.min(b).plain(), a.max(b).plain());
        let sum = if a == b {
            Lit::ZERO
        } else if a == Lit::ZERO {
            b
        } else {
            self.shared(Node::Xor(a, b))
        };
        sum.flipped_if(flip)
    }

    pub fn cut(&mut self, a: Lit) -> Lit {
        if a.node() == 0 { a } else { self.shared(Node::Cut(a.plain())).flipped_if(a.negated()) }
    }

    pub fn sum(&mut self, terms: impl IntoIterator<Item = Lit>) -> Lit {
        terms.into_iter().fold(Lit::ZERO, |sum, term| self.xor(sum, term))
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Lit>) -> Lit {
        factors.into_iter().fold(!Lit::ZERO, |product, factor| self.and(product, factor))
    }

    /// The function whose value is `truth[k]` when operand i is bit i of k.
    pub fn table(&mut self, truth: &[bool], operands: &[Lit]) -> Lit {
        let Some((&select, rest)) = operands.split_last() else {
            return Lit::ZERO.flipped_if(truth[0]);
        };
        let (low, high) = truth.split_at(truth.len() / 2);
        let (low, high) = (self.table(low, rest), self.table(high, rest));
        if low.node() == 0 && high.node() != 0 {
            self.and(select, high.flipped_if(low.negated())).flipped_if(low.negated())
        } else if high.node() == 0 && low.node() != 0 {
            self.and(!select, low.flipped_if(high.negated())).flipped_if(high.negated())
        } else {
            let difference = self.xor(low, high);
            let change = self.and(select, difference);
            self.xor(low, change)
        }
    }

    /// Adds a node like `node`, whose operands stand for what `image` gives.
    pub fn like(&mut self, node: Node, image: impl Fn(usize) -> Lit) -> Lit {
        let mapped = |lit: Lit| image(lit.node()).flipped_if(lit.negated());
        match node {
            Node::Zero => Lit::ZERO,
            Node::Input(role) => self.input(role),
            Node::And(a, b) => self.and(mapped(a), mapped(b)),
            Node::Xor(a, b) => self.xor(mapped(a), mapped(b)),
            Node::Cut(a) => self.cut(mapped(a)),
        }
    }

    /// The nodes that the roots read, depth first with operands first, not looking past `stop`.
    pub fn cone(&self, roots: &[Lit], stop: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = FxHashSet::default();
        let mut stack: Vec<_> = roots.iter().rev().map(|root| (root.node(), false)).collect();
        while let Some((node, finished)) = stack.pop() {
            if finished {
                order.push(node);
            } else if seen.insert(node) {
                stack.push((node, true));
                if !stop(node) {
                    stack.extend(self.nodes[node].operands().map(|operand| (operand, false)));
                }
            }
        }
        order
    }

    /// Copies the cone of the roots from another net. `images` gives nodes to replace.
    pub fn import(&mut self, from: &Net, roots: &[Lit], mut images: Images) -> Vec<Lit> {
        for node in from.cone(roots, |node| images.contains_key(&node)) {
            if !images.contains_key(&node) {
                let image = self.like(from.nodes[node], |operand| images[&operand]);
                images.insert(node, image);
            }
        }
        roots.iter().map(|root| images[&root.node()].flipped_if(root.negated())).collect()
    }

    /// Groups the roots, by their positions, so that no two groups read the same mask.
    pub fn independent_groups(&self, roots: &[Lit]) -> Vec<Vec<usize>> {
        let mut sets = DisjointSets::new(self.nodes.len());
        for node in self.cone(roots, |node| !self.reads_mask(node)) {
            for operand in self.nodes[node].operands().filter(|&operand| self.reads_mask(operand)) {
                sets.join(node, operand);
            }
        }
        grouped((0..roots.len()).map(|row| (sets.find(roots[row].node()), row)))
    }
}

pub type Images = FxHashMap<usize, Lit>;

/// Collects the items of each key, in order of first appearance.
pub fn grouped<T>(items: impl Iterator<Item = (usize, T)>) -> Vec<Vec<T>> {
    let mut places = FxHashMap::default();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for (key, item) in items {
        let place = *places.entry(key).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}

pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    pub fn new(size: usize) -> Self {
        Self((0..size as u32).collect())
    }

    pub fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] as usize != item {
            self.0[item] = self.0[self.0[item] as usize];
            item = self.0[item] as usize;
        }
        item
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }
}
