//! Exact probing checks. `docs/proof-methods.md` has the definitions and the arguments.
//!
//! `prover` turns a notion into questions about the joint distribution of a few signals.
//! `frames` restates each over the nearest register layer, and `solve` decides it: `problem` and
//! `algebra` shrink it without changing the answer, and `enumerate` or `bdd` count what is left.

mod algebra;
mod bdd;
mod budget;
mod enumerate;
mod frames;
mod function;
mod gadget;
mod layer;
mod net;
mod normalise;
mod pads;
mod poly;
mod probes;
mod problem;
mod prover;
pub mod python;
mod search;
mod session;
mod simulate;
mod solve;
mod wires;
