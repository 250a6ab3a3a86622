//! Proves a long run of word operations, a segment at a time.
//! `docs/methods/code-proof.md` argues it.
//!
//! `line` finds the probes and how long each word matters. `walk` cuts the run into `piece`s, which
//! name no word of the run, so that `coset` proves each once however often it recurs.

mod gates;
mod known;
mod line;
mod piece;
pub mod python;
mod support;
mod walk;
