//! PRIMASK, and what an interrupt could reach while that is clear.

use std::ops::Range;

use super::words::Value::{self, Known};

/// The numbers of `masked_c/lift/instructions/decode.py`.
pub const PRIMASK: usize = 0;
const CONTROL: usize = 1;
const IPSR: usize = 2;
const MAX_EXPOSURES: usize = 8;

pub struct Interrupts {
    /// PRIMASK, CONTROL and IPSR. Only PRIMASK may be unknown, and then it counts as clear.
    pub registers: [Value; 3],
    pub was_read: [bool; 3],
    /// The caller's lock, which does for unprivileged code what PRIMASK does for the rest.
    pub is_locked: bool,
    /// The first step that clears PRIMASK, other than by putting back the caller's unknown value.
    pub first_enabling: Option<u32>,
    pub watch: Option<Watch>,
}

/// Only a proof keeps watch. A simulation takes no interrupts.
#[derive(Default)]
pub struct Watch {
    /// The sources that an interrupt must not find.
    pub forbidden: u8,
    pub stack: Range<u32>,
    /// No cell of the stack below this was written since an interrupt could last come.
    pub lowest_write: u32,
    /// Whether a handler could have found a mask, and so may leave one anywhere.
    pub has_seen_masks: bool,
    /// The step, the place and the word, for the first few words that an interrupt could find.
    pub exposures: Vec<[u32; 3]>,
    /// Memory that other tasks use too.
    pub shared: Range<u32>,
    /// The first step that touches it in each critical section, up to a few.
    pub shared_uses: Vec<u32>,
    pub has_used_shared: bool,
}

impl Interrupts {
    pub fn new() -> Interrupts {
        Interrupts {
            registers: [Known(0); 3],
            was_read: [false; 3],
            is_locked: false,
            first_enabling: None,
            watch: None,
        }
    }

    pub fn is_privileged(&self) -> bool {
        matches!(self.registers[CONTROL], Known(control) if control & 1 == 0)
            || self.registers[IPSR] != Known(0)
    }

    pub fn read(&mut self, register: usize) -> Value {
        self.was_read[register] = true;
        if register == PRIMASK && !self.is_privileged() {
            Known(0)
        } else {
            self.registers[register]
        }
    }

    /// The watch, if there is one and an interrupt may come.
    pub fn open(&mut self) -> Option<&mut Watch> {
        let is_held = self.is_locked || self.registers[PRIMASK] == Known(1);
        self.watch.as_mut().filter(|_| !is_held)
    }
}

impl Watch {
    pub fn expose(&mut self, step: u32, place: u32, word: u32) {
        if self.exposures.len() < MAX_EXPOSURES && self.exposures.iter().all(|e| e[2] != word) {
            self.exposures.push([step, place, word]);
        }
    }

    pub fn access(&mut self, step: u32, address: u32) {
        if self.shared.contains(&address) && !self.has_used_shared {
            self.has_used_shared = true;
            if self.shared_uses.len() < MAX_EXPOSURES {
                self.shared_uses.push(step);
            }
        }
    }
}
