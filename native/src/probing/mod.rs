//! Exact probing checks. `docs/methods/proof-methods.md` has the definitions and the arguments.
//!
//! `prover` turns a notion into questions about the joint distribution of a few signals.
//! `frames` restates each over the nearest register layer, and `solve` decides it: `problem`,
//! `hidden` and `algebra` shrink it without changing the answer, and `enumerate` or `bdd` count
//! what is left.

mod algebra;
mod bdd;
pub(crate) mod budget;
mod enumerate;
mod frames;
mod function;
mod gadget;
mod hidden;
mod layer;
pub(crate) mod net;
pub(crate) mod normalise;
mod pads;
pub(crate) mod poly;
mod probes;
pub(crate) mod problem;
mod prover;
pub mod python;
mod search;
mod session;
pub(crate) mod simulate;
pub(crate) mod solve;
mod wires;
