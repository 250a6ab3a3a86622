//! Follows one run of a netlist, whose inputs are given for every cycle.
//!
//! `values` writes all that the registers ever hold as polynomials in what they held before.
//! `states` describes as many of each cycle's values as it can by a coset, and `probes` decides
//! each probe on the latest state that it is a function of.

mod probes;
pub mod python;
mod states;
mod values;
