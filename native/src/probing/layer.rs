//! Restates the signals of one register layer in new masks, keeping their joint distribution.

use super::budget::{Limited, attempt};
use super::net::{Lit, Net, Role};
use super::pads::{eliminate_pads, entangled_nodes};
use super::poly::{Echelon, Monomial, Poly, Ring, build};
use super::problem::{Answer, Problem, Question, Row};
use super::solve::Solver;

/// What to do about the premise that the layer is a uniform sharing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Uniformity {
    Prove,
    /// It is plainly false, so only the rows under a pad are renamed.
    Skip,
    /// The result then allows more values than can occur.
    Assume,
}

/// A row that is the sum of some basis rows and of a polynomial with no mask for a variable.
struct Relation {
    row: usize,
    others: Vec<usize>,
    rest: Poly,
}

pub struct Restated {
    pub signals: Vec<Lit>,
    /// Whether any mask was made.
    pub renamed: bool,
    /// Whether a proof ran out of effort.
    pub gave_up: bool,
}

/// Every cut that the rows read counts as a variable.
///
/// No live signal but `rows` may read their masks.
pub fn restate(
    world: &mut Net,
    rows: &[Lit],
    uniformity: Uniformity,
    solver: Solver,
) -> Limited<Restated> {
    let mut ring = solver.ring(world);
    let polys = ring.expand(rows, |_| true)?;
    let (basis, relations) = relations(&mut ring, &polys)?;
    let mut reduced: Vec<Poly> = basis.iter().map(|&row| polys[row].clone()).collect();
    let entangled = entangled_nodes(world, &ring.nodes);
    let pads: Vec<bool> = ring.nodes.iter().map(|&n| world.is_mask(n) && !entangled[n]).collect();
    let variables = ring.nodes.clone();
    let steps = eliminate_pads(&mut ring, &mut reduced, &pads)?;

    let built = |world: &mut Net, poly: &Poly| build(world, poly, |v| Lit::of(variables[v]));
    let mut rests = Vec::new();
    for Relation { rest, .. } in &relations {
        let value = built(world, rest);
        rests.push(sealed(world, value, rest));
    }
    let left: Vec<usize> = (0..basis.len()).filter(|&at| !steps[at].is_pivot).collect();
    let mut signals = vec![Lit::ZERO; basis.len()];
    for &at in left.iter().filter(|_| uniformity != Uniformity::Assume) {
        let untouched = steps[at].added.is_empty();
        let value = if untouched { rows[basis[at]] } else { built(world, &reduced[at]) };
        signals[at] = sealed(world, value, &reduced[at]);
    }
    let proof = match uniformity {
        Uniformity::Skip => Some(false),
        Uniformity::Assume => Some(true),
        Uniformity::Prove => {
            let free = left.iter().map(|&at| Row { lit: signals[at], free: true });
            let given = rests.iter().filter(|rest| world.reads_mask(rest.node()));
            let rows: Vec<Row> = free.chain(given.map(|&rest| Row::seen(rest))).collect();
            let problem = Problem::new(Question::Uniform, world, &rows);
            attempt(solver.solve(problem))?.map(|answer| answer == Answer::Holds)
        }
    };
    let uniform = proof == Some(true);
    let renamed = |&at: &usize| uniform || steps[at].is_pivot;
    for at in (0..basis.len()).filter(renamed) {
        signals[at] = world.input(Role::Mask);
    }
    let mut restated = vec![Lit::ZERO; rows.len()];
    for (at, &row) in basis.iter().enumerate() {
        let added = steps[at].added.iter().filter(|_| !uniform);
        restated[row] = world.sum(added.chain([&at]).map(|&part| signals[part]));
    }
    for (relation, rest) in relations.iter().zip(rests) {
        let others = relation.others.iter().map(|&other| restated[other]);
        restated[relation.row] = world.sum([rest].into_iter().chain(others));
    }
    let renamed = (0..basis.len()).any(|at| renamed(&at));
    Ok(Restated { signals: restated, renamed, gave_up: proof.is_none() })
}

/// Puts a cut on a value, so that later polynomials stay small. Sums of masks stay in view.
fn sealed(world: &mut Net, value: Lit, poly: &Poly) -> Lit {
    let affine = !poly.iter().any(|monomial| monomial.is_nonlinear());
    let in_view = world.nodes[value.node()].is_leaf() || affine && world.reads_mask(value.node());
    if in_view { value } else { world.cut(value) }
}

/// Splits the rows into a basis, and relations for the others.
fn relations(ring: &mut Ring, polys: &[Poly]) -> Limited<(Vec<usize>, Vec<Relation>)> {
    let is_mask: Vec<bool> = ring.nodes.iter().map(|&node| ring.net.is_mask(node)).collect();
    let has_mask = |monomial: &Monomial| monomial.variables().any(|variable| is_mask[variable]);
    let (mut echelon, mut basis, mut found) = (Echelon::default(), Vec::new(), Vec::new());
    for (row, poly) in polys.iter().enumerate() {
        match echelon.insert(ring, row, poly.clone(), has_mask)? {
            None => basis.push(row),
            Some((others, rest)) => found.push(Relation { row, others, rest }),
        }
    }
    Ok((basis, found))
}
