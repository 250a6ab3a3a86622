//! Proofs over any number of steps, on states that are uniform on a coset of a space of masks.
//! `docs/methods/feedback-proofs.md` has the argument.
//!
//! A `state` gives each cell as a sum of symbols. A `step` turns gates into polynomials in those
//! symbols, `peel` proves that they form such a state again, and `observe` decides the probes.
//! What is not linear goes through `exact` to the solver of `probing`.
//!
//! For a clocked core, `netlist` parts public logic from data, `moves` splits a state of the
//! controller into cases, and each case is a `cycle`. `follow` takes one given run instead.

mod cycle;
pub mod exact;
mod expand;
mod follow;
mod moves;
mod netlist;
pub mod observe;
mod peel;
pub mod python;
mod python_core;
pub mod state;
pub mod step;
pub mod terms;

use crate::probing::budget::Limit;

/// Why a step has no next state. Members are positions in a probe, or among the outputs.
pub enum Fault {
    Leak { probe: usize, members: Vec<usize> },
    Biased { members: Vec<usize> },
    Undecided { limit: Limit, probe: Option<usize>, members: Vec<usize> },
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Fault::Undecided { limit, probe: None, members: Vec::new() }
    }
}
