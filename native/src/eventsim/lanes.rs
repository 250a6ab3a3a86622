//! One net's value in many cycles or runs: one to a bit.

// Unlike `zip`, a range is inlined even without link-time optimisation.
#![allow(clippy::needless_range_loop)]

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::MAX_INPUTS;

#[derive(Clone, Copy, PartialEq)]
pub struct Lanes<const WORDS: usize>(pub [u64; WORDS]);

impl<const WORDS: usize> Lanes<WORDS> {
    pub const NONE: Self = Self([0; WORDS]);

    #[inline(always)]
    pub fn any(self) -> bool {
        let mut all = 0;
        for word in 0..WORDS {
            all |= self.0[word];
        }
        all != 0
    }

    #[inline(always)]
    pub fn count(self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Counts word by word, which stays in vector registers.
    #[inline(always)]
    pub fn count_into(self, sums: &mut [u64; WORDS]) {
        for word in 0..WORDS {
            sums[word] += u64::from(self.0[word].count_ones());
        }
    }

    #[inline(always)]
    pub fn spread(bit: u64) -> Self {
        Self([(bit & 1).wrapping_neg(); WORDS])
    }

    #[inline(always)]
    fn choose(self, low: Self, high: Self) -> Self {
        low ^ (self & (low ^ high))
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<const WORDS: usize> $name for Lanes<WORDS> {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for word in 0..WORDS {
                    self.0[word] = self.0[word].$method(other.0[word]);
                }
                self
            }
        }
    };
}

operator!(BitAnd, bitand);
operator!(BitOr, bitor);
operator!(BitXor, bitxor);

impl<const WORDS: usize> Not for Lanes<WORDS> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::spread(1)
    }
}

/// Looks up a truth table of `width` inputs, by a tree of multiplexers.
#[inline(always)]
pub fn evaluate<const WORDS: usize>(
    truth: u64,
    width: usize,
    inputs: &[Lanes<WORDS>; MAX_INPUTS],
) -> Lanes<WORDS> {
    match width {
        0 => Lanes::spread(truth),
        1 => one(truth, inputs),
        2 => two(truth, inputs),
        3 => three(truth, inputs),
        4 => four(truth, inputs),
        5 => five(truth, inputs),
        _ => inputs[5].choose(five(truth, inputs), five(truth >> 32, inputs)),
    }
}

#[inline(always)]
fn one<const WORDS: usize>(truth: u64, inputs: &[Lanes<WORDS>; MAX_INPUTS]) -> Lanes<WORDS> {
    inputs[0].choose(Lanes::spread(truth), Lanes::spread(truth >> 1))
}

macro_rules! level {
    ($name:ident, $below:ident, $input:expr) => {
        #[inline(always)]
        fn $name<const WORDS: usize>(
            truth: u64,
            inputs: &[Lanes<WORDS>; MAX_INPUTS],
        ) -> Lanes<WORDS> {
            inputs[$input].choose($below(truth, inputs), $below(truth >> (1 << $input), inputs))
        }
    };
}

level!(two, one, 1);
level!(three, two, 2);
level!(four, three, 3);
level!(five, four, 4);
