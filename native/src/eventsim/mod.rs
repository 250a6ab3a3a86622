//! The transitions of a netlist whose gates have delays, so that glitches count.
//!
//! A clocked circuit settles in every cycle, so a cycle's events depend only on its inputs and
//! flip-flops and on those of the cycle before. `settle` finds these without delays. `events`
//! then simulates many cycles at once, one to a bit, and `trace` one cycle of many runs.

mod events;
mod gate;
mod lanes;
pub mod python;
mod settle;
mod trace;

/// The most inputs of a gate: its truth table is one word.
const MAX_INPUTS: usize = 6;

/// Bit k of `truth` is the output when input i has the value of bit i of k.
///
/// Net 0 is constant 0 and net 1 constant 1. Each gate comes after those that it reads.
struct Gate {
    inputs: Vec<usize>,
    output: usize,
    truth: u64,
}
