//! Drops the terms that a sum of masks hides, without expanding any product.
//!
//! The rows and the operands of the ANDs are sums of inputs and ANDs. A node's column says which
//! of these sums it flips. If it equals the column of some masks together, adding the node to each
//! of those masks is a change of variables, after which nothing reads the node.

use super::net::{Images, Lit, Node};
use super::problem::Problem;

/// Larger tables cost more than they tend to save.
const MAX_WORDS: usize = 1 << 21;

/// Returns an equivalent problem with those nodes set to 0, if there are any. `work` is in words.
pub fn without_hidden_terms(problem: &Problem, work: usize, memory: usize) -> Option<Problem> {
    let net = &problem.net;
    let products = net.nodes.iter().filter(|node| matches!(node, Node::And(..))).count();
    let width = (problem.rows.len() + 2 * products).div_ceil(64);
    if net.nodes.len() * width > MAX_WORDS.min(memory / size_of::<u64>()) {
        return None;
    }
    let (table, read) = columns(problem, width);
    let mut span = Span { table, width, pivots: vec![None; 64 * width], work };
    let (masks, mut terms): (Vec<usize>, _) = read.into_iter().partition(|&at| net.is_mask(at));
    // A sum that reads a mask is no term: the mask's column was counted through it.
    terms.retain(|&at| matches!(net.nodes[at], Node::And(..)) || !net.reads_mask(at));
    let mut hidden = Images::default();
    for node in masks.into_iter().chain(terms) {
        match span.reduce(node)? {
            None => _ = hidden.insert(node, Lit::ZERO),
            Some(place) if net.is_mask(node) => span.pivots[place] = Some(node),
            Some(_) => {}
        }
    }
    (!hidden.is_empty()).then(|| {
        let smaller = Problem::replacing(problem.question, net, &problem.rows, |_| hidden);
        smaller.part(&smaller.rows)
    })
}

/// Each node's column in `width` words, and the nodes that the rows read, latest first.
fn columns(problem: &Problem, width: usize) -> (Vec<u64>, Vec<usize>) {
    let nodes = &problem.net.nodes;
    let (mut table, mut is_read) = (vec![0; nodes.len() * width], vec![false; nodes.len()]);
    let mut sums = 0;
    let mut add_sum = |table: &mut [u64], node: usize| {
        table[node * width + sums / 64] ^= 1 << (sums % 64);
        sums += 1;
    };
    for row in &problem.rows {
        add_sum(&mut table, row.lit.node());
        is_read[row.lit.node()] = true;
    }
    let mut read = Vec::new();
    for (index, &node) in nodes.iter().enumerate().skip(1).rev() {
        if !is_read[index] {
            continue;
        }
        read.push(index);
        for operand in node.operands() {
            is_read[operand] = true;
            match node {
                Node::And(..) => add_sum(&mut table, operand),
                _ => add_column(&mut table, width, operand, index),
            }
        }
    }
    (table, read)
}

fn add_column(table: &mut [u64], width: usize, to: usize, from: usize) {
    let ranges = [to, from].map(|node| node * width..(node + 1) * width);
    let [to, from] = table.get_disjoint_mut(ranges).expect("the nodes differ");
    to.iter_mut().zip(from).for_each(|(word, other)| *word ^= *other);
}

/// The masks' columns in echelon form.
struct Span {
    table: Vec<u64>,
    width: usize,
    /// For each sum, the mask whose column starts there.
    pivots: Vec<Option<usize>>,
    work: usize,
}

impl Span {
    /// Cancels a column from its start, and gives the first sum that is left, if any is.
    ///
    /// The outer `None` means that the work ran out.
    fn reduce(&mut self, node: usize) -> Option<Option<usize>> {
        for word in 0..self.width {
            while let bits @ 1.. = self.table[node * self.width + word] {
                let place = 64 * word + bits.trailing_zeros() as usize;
                let Some(mask) = self.pivots[place] else { return Some(Some(place)) };
                self.work = self.work.checked_sub(self.width)?;
                add_column(&mut self.table, self.width, node, mask);
            }
        }
        Some(None)
    }
}
