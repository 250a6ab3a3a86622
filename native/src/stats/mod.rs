//! One-pass moments and histograms of traces, by group.

// Without link-time optimisation `zip` is not inlined, so the hot loops count indices.
#![allow(clippy::needless_range_loop)]

mod fold;
mod histogram;
mod kernel;
mod moments;
#[cfg(target_arch = "x86_64")]
mod products;
pub mod python;
#[cfg(target_arch = "x86_64")]
mod short;
mod specimens;
mod survey;
mod vector;
mod watch;
mod welch;
