//! One-time pads: masks that occur in no product, and so hide one row each.

use super::budget::Limited;
use super::net::{Lit, Net, Node};
use super::poly::{Monomial, Poly, Ring, contains};

pub fn linear_variables(poly: &Poly) -> impl Iterator<Item = usize> {
    poly.iter().take_while(|monomial| !monomial.is_nonlinear()).flat_map(|m| m.variables())
}

/// Marks what the cuts among `variables` read. A mask there cannot be replaced.
pub fn entangled_nodes(net: &Net, variables: &[usize]) -> Vec<bool> {
    let cuts = variables.iter().filter(|&&node| matches!(net.nodes[node], Node::Cut(_)));
    let cuts: Vec<Lit> = cuts.map(|&node| Lit::of(node)).collect();
    let mut entangled = vec![false; net.nodes.len()];
    for node in net.cone(&cuts, |node| !net.reads_mask(node)) {
        entangled[node] = true;
    }
    entangled
}

/// What elimination did to a row.
#[derive(Clone, Default)]
pub struct Eliminated {
    /// It holds a pad that no later pivot and no other row holds, so it is a mask of its own.
    pub is_pivot: bool,
    /// The pivots that were added to it.
    pub added: Vec<usize>,
}

/// Gaussian elimination of the `pads` that occur in no product, for as long as there is one.
///
/// The pivot is the first row that holds the pad, so rows are only added to later ones.
pub fn eliminate_pads(
    ring: &mut Ring,
    rows: &mut [Poly],
    pads: &[bool],
) -> Limited<Vec<Eliminated>> {
    let mut steps = vec![Eliminated::default(); rows.len()];
    let mut left: Vec<usize> = (0..rows.len()).collect();
    loop {
        let mut usable = pads.to_vec();
        ring.spend(left.iter().map(|&row| 4 * rows[row].len()).sum())?;
        let products = left.iter().flat_map(|&row| &rows[row]).filter(|m| m.is_nonlinear());
        for variable in products.flat_map(|monomial| monomial.variables()) {
            usable[variable] = false;
        }
        let before = left.len();
        for (place, &pivot) in left.iter().enumerate() {
            let Some(pad) = linear_variables(&rows[pivot]).find(|&v| usable[v]) else { continue };
            steps[pivot].is_pivot = true;
            ring.spend(before)?;
            for &row in &left[place + 1..] {
                if contains(&rows[row], Monomial::of(pad)) {
                    rows[row] = ring.add(&rows[row], &rows[pivot])?;
                    steps[row].added.push(pivot);
                }
            }
        }
        left.retain(|&row| !steps[row].is_pivot);
        if left.len() == before {
            return Ok(steps);
        }
    }
}
