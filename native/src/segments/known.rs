//! The bits of a word that are the same for all inputs.

use crate::cortex::words::{ADD, AND, BIC, MUL, OR, SHL, XOR, compute};

/// Bits that may be 0 and bits that may be 1. A bit in only one of the two is known.
#[derive(Clone, Copy)]
pub struct Known {
    pub may_be_zero: u32,
    pub may_be_one: u32,
}

impl Known {
    pub const NOTHING: Known = Known { may_be_zero: u32::MAX, may_be_one: u32::MAX };

    pub fn constant(value: u32) -> Known {
        Known { may_be_zero: !value, may_be_one: value }
    }

    pub fn unknown(self) -> u32 {
        self.may_be_zero & self.may_be_one
    }

    fn not(self) -> Known {
        Known { may_be_zero: self.may_be_one, may_be_one: self.may_be_zero }
    }

    /// A shift's second word is a constant.
    pub fn apply(op: u32, a: Known, b: Known) -> Known {
        let (may_be_zero, may_be_one) = match op {
            AND => (a.may_be_zero | b.may_be_zero, a.may_be_one & b.may_be_one),
            BIC => return Known::apply(AND, a, b.not()),
            OR => return Known::apply(AND, a.not(), b.not()).not(),
            ADD if a.may_be_one & b.may_be_one == 0 => return Known::apply(OR, a, b),
            XOR | ADD | MUL => {
                let (unknown, value) =
                    (a.unknown() | b.unknown(), compute(op, a.may_be_one, b.may_be_one));
                // A carry only goes up.
                let unknown = if op == XOR { unknown } else { unknown | unknown.wrapping_neg() };
                (!value | unknown, value | unknown)
            }
            _ => {
                let shifted = |word| compute(op, word, b.may_be_one);
                (!shifted(!a.may_be_zero), shifted(a.may_be_one))
            }
        };
        Known { may_be_zero, may_be_one }
    }

    /// Whether an operation is sure to be affine in its unknown bits. It only steers the cuts.
    pub fn is_affine(op: u32, a: Known, b: Known) -> bool {
        let has_one_unknown = a.unknown().count_ones() + b.unknown().count_ones() <= 1;
        match op {
            AND | BIC | OR => a.unknown() & b.unknown() == 0,
            ADD => a.may_be_one & b.may_be_one == 0 || has_one_unknown,
            MUL => has_one_unknown,
            _ => op == XOR || op >= SHL,
        }
    }
}
