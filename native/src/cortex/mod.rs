//! A Cortex-M core over symbolic words. Python says once what each instruction does; this runs it.

mod interrupts;
mod machine;
mod memory;
pub mod python;
mod semantics;
pub mod words;
