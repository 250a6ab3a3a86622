//! Cycle-by-cycle simulation of a gate netlist, on many runs at once: one run a bit.
//!
//! Every net settles once a cycle, so there are no glitches.

mod compile;
mod lanes;
pub mod python;
mod run;
