//! Logic minimisation: factor the polynomials, then anneal the graph.

use std::sync::atomic::AtomicBool;

use rand::SeedableRng;

use super::Random;
use super::factor::{Polynomial, factor};
use super::graph::Graph;
use super::mapping::{Area, Mapping};
use super::rewire::rewire;

/// What an AND is taken to cost in each try at factoring.
const AND_AREAS: [Area; 6] = [60, 100, 30, 80, 10, 45];
/// By effort: the tries at factoring, and the annealing steps for each gate.
const FACTORINGS: [usize; 4] = [1, 2, 4, 6];
const STEPS_PER_GATE: [usize; 4] = [0, 30, 300, 2000];
/// A step takes time in proportion to the graph, so larger graphs get fewer for each gate.
const FULL_EFFORT_GATES: usize = 200;

pub const MAX_EFFORT: usize = STEPS_PER_GATE.len() - 1;

pub fn minimise(
    polynomials: &[Polynomial],
    inputs: usize,
    effort: usize,
    stop: &AtomicBool,
) -> Graph {
    let mut random = Random::seed_from_u64(0);
    let factored = AND_AREAS[..FACTORINGS[effort]]
        .iter()
        .map(|&and_area| factor(polynomials, inputs, and_area, &mut random, stop))
        .min_by_key(|graph| Mapping::new(graph).area());
    improve(&factored.expect("there is always one try"), effort, stop)
}

pub fn improve(graph: &Graph, effort: usize, stop: &AtomicBool) -> Graph {
    let gates = graph.nodes.len() - graph.inputs - 1;
    let steps = STEPS_PER_GATE[effort] * gates.min(FULL_EFFORT_GATES);
    if steps == 0 {
        return graph.clone();
    }
    rewire(graph, steps, &mut Random::seed_from_u64(0), stop)
}
