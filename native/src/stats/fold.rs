//! Adds sums of powers, or a table of moments, to a table of moments, in one pass over both.

use super::vector::Vector;
use crate::simd::{InstructionSet, Kernel};

const MAX_POWER: usize = 8;

/// The rows of a table, over some of its columns.
pub type Rows<'a> = Vec<&'a mut [f64]>;

/// The sums of `x - centre` and of its square.
pub struct Deviations<'a> {
    pub centre: &'a [f64],
    pub rows: Rows<'a>,
}

/// What the rows of `Fold::other` hold after its origin.
pub enum Source<'a, 'b> {
    Moments,
    /// Sums of the powers of `x - origin`. They are added to the deviations too.
    Powers(Option<&'a mut Deviations<'b>>),
}

pub struct Fold<'a, 'b, 'c> {
    pub table: &'a mut Rows<'b>,
    pub count: f64,
    pub other: &'a [f64],
    pub other_count: f64,
    pub source: Source<'a, 'c>,
}

impl Kernel {
    pub fn fold(self, fold: Fold) {
        match self.instruction_set() {
            // SAFETY: `available` has detected AVX2 for both. Memory is the limit, not the width.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 | InstructionSet::Avx2 => unsafe { avx2(fold) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => by_powers::<std::arch::aarch64::float64x2_t>(fold),
            InstructionSet::Portable => by_powers::<[f64; 2]>(fold),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn avx2(fold: Fold) {
    by_powers::<std::arch::x86_64::__m256d>(fold);
}

#[inline(always)]
fn by_powers<V: Vector>(fold: Fold) {
    match fold.table.len() - 1 {
        2 => sweep::<V, 2>(fold),
        4 => sweep::<V, 4>(fold),
        6 => sweep::<V, 6>(fold),
        8 => sweep::<V, 8>(fold),
        powers => unreachable!("no kernel for {powers} powers"),
    }
}

#[inline(always)]
fn sweep<V: Vector, const POWERS: usize>(mut fold: Fold) {
    let (width, total) = (fold.table[0].len(), fold.count + fold.other_count);
    let shares = [fold.other_count / total, -(fold.count / total)];
    let whole = width - width % V::LANES;
    for vector in 0..width / V::LANES {
        fold_columns::<V, POWERS>(&mut fold, vector * V::LANES, width, shares);
    }
    for column in whole..width {
        fold_columns::<V::Single, POWERS>(&mut fold, column, width, shares);
    }
}

#[inline(always)]
fn fold_columns<V: Vector, const POWERS: usize>(
    fold: &mut Fold,
    column: usize,
    width: usize,
    shares: [f64; 2],
) {
    let (zero, count) = (V::splat(0.0), V::splat(fold.other_count));
    let mut theirs = [zero; MAX_POWER + 1];
    for row in 0..POWERS + 1 {
        theirs[row] = V::load(&fold.other[row * width + column..]);
    }
    if let Source::Powers(deviations) = &mut fold.source {
        let mean = theirs[1].div(count);
        move_centre::<V, POWERS>(&mut theirs, count, mean);
        theirs[1] = mean;
        if let Some(Deviations { centre, rows }) = deviations {
            let offset = theirs[0].sub(V::load(&centre[column..])).add(mean);
            let sum = count.mul(offset);
            let squares = theirs[2].add(sum.mul(offset));
            V::load(&rows[0][column..]).add(sum).store(&mut rows[0][column..]);
            V::load(&rows[1][column..]).add(squares).store(&mut rows[1][column..]);
        }
    }
    let table = &mut fold.table[..POWERS + 1];
    if fold.count == 0.0 {
        for row in 0..POWERS + 1 {
            theirs[row].store(&mut table[row][column..]);
        }
        return;
    }
    let mut ours = [zero; MAX_POWER + 1];
    for row in 0..POWERS + 1 {
        ours[row] = V::load(&table[row][column..]);
    }
    let gap = theirs[0].sub(ours[0]).add(theirs[1].sub(ours[1]));
    let step = gap.mul(V::splat(shares[0]));
    ours[1].add(step).store(&mut table[1][column..]);
    (ours[1], theirs[1]) = (zero, zero);
    move_centre::<V, POWERS>(&mut ours, V::splat(fold.count), step);
    move_centre::<V, POWERS>(&mut theirs, count, gap.mul(V::splat(shares[1])));
    for row in 2..POWERS + 1 {
        ours[row].add(theirs[row]).store(&mut table[row][column..]);
    }
}

/// Adds `step` to the centre of the sums of the powers from 1 up: the binomial theorem, one
/// factor of `x - step` at a time.
#[inline(always)]
fn move_centre<V: Vector, const POWERS: usize>(sums: &mut [V; MAX_POWER + 1], count: V, step: V) {
    // Loops of a fixed length are unrolled, which keeps the sums in registers.
    for done in 0..POWERS {
        for down in 0..POWERS {
            let power = POWERS - down;
            if power > done {
                let below = if power == 1 { count } else { sums[power - 1] };
                sums[power] = sums[power].sub(step.mul(below));
            }
        }
    }
}
