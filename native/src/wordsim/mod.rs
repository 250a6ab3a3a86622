//! Runs a straight line of word operations on many traces at once, and counts the bits that toggle.

mod program;
pub mod python;
mod run;
