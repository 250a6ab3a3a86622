//! Cycle-by-cycle simulation of a gate netlist, on many runs at once: one run a bit.
//!
//! Every net settles once a cycle, so there are no glitches.

// Without link-time optimisation `zip` is not inlined, so the hot loops count indices.
#![allow(clippy::needless_range_loop)]

mod compile;
pub mod lanes;
pub mod python;
mod run;
