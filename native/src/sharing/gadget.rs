//! The gates that one component spends on one shared product.
//!
//! Of three shares, component i sees shares i and i + 1. It always computes their two cross
//! terms. What depends on one share alone can go to either of the two components that see it.

use std::sync::LazyLock;

use super::graph::{Graph, Kind, Literal, node_of};

/// How the terms of a quadratic product are spread over three components.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Spread {
    /// Bit i: the product of the two operands' shares i goes to component i - 1, not i.
    pub moved: u8,
    /// Two bits for each share: its operands that both its components add, as a correction.
    pub corrections: u8,
}

impl Spread {
    /// The terms of a component beside its cross terms, with a, b its own shares of the operands
    /// and c, d the next ones. From the lowest bit they are a, b, c, d, ab and cd.
    pub fn terms(self, component: usize, inverted: u32) -> usize {
        let (own, next) = (component, (component + 1) % 3);
        let (moved, corrections) = (self.moved as usize, self.corrections as usize);
        // Inverting one operand adds the other.
        let linear = (inverted >> 1 | inverted << 1) as usize;
        (linear ^ corrections >> (2 * own)) & 3
            | (corrections >> (2 * next) & 3) << 2
            | (!moved >> own & 1) << 4
            | (moved >> next & 1) << 5
    }
}

#[derive(Clone, Copy)]
pub struct Gadget {
    shape: u8,
    /// Whether to swap the operands, and whether to swap the shares.
    swaps: u8,
    polarities: u32,
    /// Makes the output zero when the inputs are.
    offset: u32,
}

const SHAPES: u8 = 5;

static GADGETS: LazyLock<Vec<Vec<Gadget>>> = LazyLock::new(|| {
    let mut by_terms = vec![Vec::new(); 64];
    for code in 0..u32::from(SHAPES) << 7 {
        let (shape, swaps) = ((code >> 7) as u8, (code >> 5 & 3) as u8);
        let gadget = Gadget { shape, swaps, polarities: code & 31, offset: 0 };
        let mut graph = Graph::new(4);
        let output = gadget.build(&mut graph, [0, 1, 2, 3].map(Graph::input));
        let mut words = vec![0, 0xaaaa, 0xcccc, 0xf0f0, 0xff00];
        for node in graph.nodes.iter().filter(|node| node.kind != Kind::Source) {
            words.push(node.evaluate(|index| words[index]));
        }
        let at = |x: usize| (words[node_of(output)] >> x & 1) as usize ^ output as usize & 1;
        let linear: usize = (0..4).map(|bit| (at(1 << bit) ^ at(0)) << bit).sum();
        let pair = |a: usize, b: usize| at(a | b) ^ at(a) ^ at(b) ^ at(0);
        let terms = linear | pair(1, 2) << 4 | pair(4, 8) << 5;
        by_terms[terms].push(Gadget { offset: at(0) as u32, ..gadget });
    }
    by_terms
});

impl Gadget {
    /// Lists the gadgets that compute the cross terms and the given ones. Some sets have none.
    pub fn all_for(terms: usize) -> &'static [Self] {
        &GADGETS[terms]
    }

    pub fn build(self, graph: &mut Graph, inputs: [Literal; 4]) -> Literal {
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| inputs[index ^ self.swaps as usize]);
        let [p, q, r, s, t] = [0, 1, 2, 3, 4].map(|bit| self.polarities >> bit & 1);
        let main = match self.shape {
            0 => {
                let (left, right) = (graph.xor(a, c), graph.xor(b, d));
                return graph.and(left ^ p, right ^ q) ^ self.offset;
            }
            1 => {
                let select = graph.xor(a, c);
                return graph.mux(select ^ p, b ^ q, d ^ r) ^ self.offset;
            }
            2 => graph.and(a ^ p, d ^ q),
            3 => {
                let right = graph.xor(b, d);
                graph.and(a ^ p, right ^ q)
            }
            _ => graph.mux(a ^ p, b ^ q, d ^ r),
        };
        let cross = graph.and(c ^ s, b ^ t);
        graph.xor(main, cross) ^ self.offset
    }
}

/// One component's part of a cubic product of four shares. Component i misses share i - 1.
///
/// A cubic function of a sum of four is the sum of its values on all the smaller partial sums.
pub fn cubic_part(
    graph: &mut Graph,
    component: usize,
    inverted: u32,
    operand: impl Fn(usize, usize) -> Literal,
) -> Literal {
    let partial_sums: &[&[usize]] = match component {
        0 => &[&[0, 1, 2]],
        1 => &[&[1, 2], &[1, 2, 3]],
        2 => &[&[2], &[2, 3], &[2, 0], &[2, 3, 0]],
        _ => &[],
    };
    let mut terms = Vec::new();
    for shares in partial_sums {
        let product = (0..3).fold(1, |product, index| {
            let sum = shares.iter().fold(0, |sum, &share| graph.xor(sum, operand(share, index)));
            graph.and(product, sum ^ inverted >> index & 1)
        });
        terms.push(product ^ u32::from(inverted == 7));
    }
    if component == 3 {
        // The seven sums that are left come to the terms with one factor from each of three shares.
        for [first, second, third] in [[3, 0, 1], [0, 1, 3], [1, 3, 0]] {
            let one_way = graph.and(operand(second, 1), operand(third, 2));
            let other_way = graph.and(operand(third, 1), operand(second, 2));
            let both = graph.xor(one_way, other_way);
            terms.push(graph.and(operand(first, 0), both));
        }
    }
    graph.sum(&terms)
}
