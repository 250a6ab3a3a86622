//! One-pass moments and histograms of traces, by group.

mod histogram;
mod kernel;
mod moments;
pub mod python;
mod survey;
mod vector;
