//! Logic as a graph of AND, XOR and multiplexer nodes, in which any edge may invert.

/// Twice the index of a node, plus one if the edge inverts.
pub type Literal = u32;

pub const ZERO: Literal = 0;
pub const ONE: Literal = 1;

/// How far back a new node looks for a twin. Twins are made close together.
const TWIN_WINDOW: usize = 64;

pub fn node_of(literal: Literal) -> usize {
    (literal >> 1) as usize
}

pub fn literal_of(node: usize) -> Literal {
    (node as Literal) << 1
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The constant or an input.
    Source,
    And,
    Xor,
    /// Reads its select, then the values for 0 and 1.
    Mux,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    pub edges: [Literal; 3],
}

impl Node {
    pub fn pair(kind: Kind, a: Literal, b: Literal) -> Self {
        Self { kind, edges: [a.min(b), a.max(b), ZERO] }
    }

    pub fn operands(&self) -> &[Literal] {
        &self.edges[..match self.kind {
            Kind::Source => 0,
            Kind::And | Kind::Xor => 2,
            Kind::Mux => 3,
        }]
    }

    /// Evaluates the node on 64 patterns, given those of the nodes that it reads.
    pub fn evaluate(&self, word_of: impl Fn(usize) -> u64) -> u64 {
        let edge = |index: usize| {
            let literal = self.edges[index];
            word_of(node_of(literal)) ^ u64::from(literal & 1).wrapping_neg()
        };
        match self.kind {
            Kind::Source => 0,
            Kind::And => edge(0) & edge(1),
            Kind::Xor => edge(0) ^ edge(1),
            Kind::Mux => edge(0) & edge(2) | !edge(0) & edge(1),
        }
    }
}

/// Node 0 is the constant, the inputs follow, and every gate reads only earlier nodes.
#[derive(Clone)]
pub struct Graph {
    pub inputs: usize,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Literal>,
}

impl Graph {
    pub fn new(inputs: usize) -> Self {
        let mut nodes = Vec::with_capacity(inputs + 32);
        nodes.resize(inputs + 1, Node { kind: Kind::Source, edges: [ZERO; 3] });
        Self { inputs, nodes, outputs: Vec::new() }
    }

    pub fn input(index: usize) -> Literal {
        literal_of(index + 1)
    }

    pub fn and(&mut self, a: Literal, b: Literal) -> Literal {
        match (a.min(b), a.max(b)) {
            (ZERO, _) => ZERO,
            (ONE, other) => other,
            _ if a == b => a,
            _ if a == b ^ 1 => ZERO,
            _ => self.intern(Node::pair(Kind::And, a, b)),
        }
    }

    pub fn xor(&mut self, a: Literal, b: Literal) -> Literal {
        let (inverted, a, b) = ((a ^ b) & 1, a & !1, b & !1);
        if a == ZERO || b == ZERO || a == b {
            return a ^ b ^ inverted;
        }
        self.intern(Node::pair(Kind::Xor, a, b)) ^ inverted
    }

    pub fn mux(&mut self, select: Literal, if_zero: Literal, if_one: Literal) -> Literal {
        let nodes = [select, if_zero, if_one].map(node_of);
        if nodes.contains(&0) || nodes[1] == nodes[2] {
            let difference = self.xor(if_zero, if_one);
            let change = self.and(select, difference);
            return self.xor(if_zero, change);
        }
        self.intern(Node { kind: Kind::Mux, edges: [select, if_zero, if_one] })
    }

    /// Adds a node of any kind but `Source`.
    pub fn add(&mut self, kind: Kind, [a, b, c]: [Literal; 3]) -> Literal {
        match kind {
            Kind::And => self.and(a, b),
            Kind::Xor => self.xor(a, b),
            Kind::Mux => self.mux(a, b, c),
            Kind::Source => unreachable!("sources are made with the graph"),
        }
    }

    /// Joins terms in a balanced tree: synthesis maps for delay, and pays to shorten a chain.
    pub fn sum(&mut self, terms: &[Literal]) -> Literal {
        match terms {
            [] => ZERO,
            [only] => *only,
            _ => {
                let (left, right) = terms.split_at(terms.len() / 2);
                let (left, right) = (self.sum(left), self.sum(right));
                self.xor(left, right)
            }
        }
    }

    /// Counts the readers of each node, leaving out readers that no output needs.
    pub fn readers(&self) -> Vec<u32> {
        let mut readers = vec![0; self.nodes.len()];
        for &output in &self.outputs {
            readers[node_of(output)] += 1;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if readers[index] > 0 {
                node.operands().iter().for_each(|&edge| readers[node_of(edge)] += 1);
            }
        }
        readers
    }

    fn intern(&mut self, node: Node) -> Literal {
        let start = self.nodes.len().saturating_sub(TWIN_WINDOW);
        let twin = self.nodes[start..].iter().position(|&other| other == node);
        literal_of(twin.map(|offset| start + offset).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        }))
    }
}
