//! One-pass central moments of traces, by group.

mod kernel;
mod moments;
pub mod python;
mod survey;
