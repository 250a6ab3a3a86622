//! Sums of powers of shifted samples: one generic loop, compiled once per instruction set.

use super::vector::Vector;
use crate::simd::{InstructionSet, Kernel, prefetch};

/// A type that a trace can hold, and that `f64` holds exactly.
pub trait Sample: Copy + Into<f64> + PartialEq + Sync {
    const BIAS: f64 = 0.0;

    /// The value plus `BIAS`, exactly.
    #[inline(always)]
    fn biased(self) -> f64 {
        self.into()
    }
}

impl Sample for f32 {}
impl Sample for f64 {}

macro_rules! integer_samples {
    ($($integer:ty),+) => {$(
        impl Sample for $integer {
            // Around this number, one more in the bits of an f64 is one more in its value. So an
            // integer addition converts, which is cheaper than the instruction made for it.
            const BIAS: f64 = (3u64 << 51) as f64;

            #[inline(always)]
            fn biased(self) -> f64 {
                f64::from_bits(Self::BIAS.to_bits().wrapping_add_signed(i64::from(self)))
            }
        }
    )+};
}
integer_samples!(i8, u8, i16, u16, i32);

/// Traces read side by side, so that the sums stay in registers for that many additions.
const STREAMS: usize = 8;

impl Kernel {
    /// Adds each row's `(row[j].biased() - shift[j])^(k + 1)` to `sums[k * shift.len() + j]`.
    ///
    /// `sums` has 2, 4, 6 or 8 powers.
    pub fn add_powers<T: Sample>(self, rows: &[&[T]], shift: &[f64], sums: &mut [f64]) {
        assert!(rows.iter().all(|row| row.len() == shift.len()));
        match self.instruction_set() {
            // SAFETY: `available` has detected the features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512(rows, shift, sums) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2(rows, shift, sums) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => {
                by_powers::<T, std::arch::aarch64::float64x2_t, 8, 4, 2>(rows, shift, sums)
            }
            InstructionSet::Portable => by_powers::<T, [f64; 2], 4, 2, 1>(rows, shift, sums),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma")]
fn avx512<T: Sample>(rows: &[&[T]], shift: &[f64], sums: &mut [f64]) {
    by_powers::<T, std::arch::x86_64::__m512d, 4, 4, 2>(rows, shift, sums);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn avx2<T: Sample>(rows: &[&[T]], shift: &[f64], sums: &mut [f64]) {
    by_powers::<T, std::arch::x86_64::__m256d, 4, 2, 1>(rows, shift, sums);
}

/// The more powers, the fewer vectors of columns fit in the registers at once.
#[inline(always)]
fn by_powers<T: Sample, V: Vector, const WIDE: usize, const MEDIUM: usize, const NARROW: usize>(
    rows: &[&[T]],
    shift: &[f64],
    sums: &mut [f64],
) {
    match sums.len() / shift.len() {
        2 => sweep::<T, V, 2, WIDE>(rows, shift, sums),
        4 => sweep::<T, V, 4, MEDIUM>(rows, shift, sums),
        6 => sweep::<T, V, 6, NARROW>(rows, shift, sums),
        8 => sweep::<T, V, 8, NARROW>(rows, shift, sums),
        powers => unreachable!("no kernel for {powers} powers"),
    }
}

#[inline(always)]
fn sweep<T: Sample, V: Vector, const POWERS: usize, const VECTORS: usize>(
    rows: &[&[T]],
    shift: &[f64],
    sums: &mut [f64],
) {
    let (width, lanes) = (shift.len(), VECTORS * V::LANES);
    let whole = width - width % lanes;
    for (index, streams) in rows.chunks(STREAMS).enumerate() {
        let upcoming = rows.get((index + 1) * STREAMS..).unwrap_or_default();
        let upcoming = &upcoming[..upcoming.len().min(STREAMS)];
        for column in (0..whole).step_by(lanes) {
            if (column * size_of::<T>()).is_multiple_of(64) {
                upcoming.iter().for_each(|row| prefetch(row.as_ptr().wrapping_add(column)));
            }
            add_columns::<T, V, POWERS, VECTORS>(streams, column, shift, sums);
        }
        let rest = width - width % V::LANES;
        for column in (whole..rest).step_by(V::LANES) {
            add_columns::<T, V, POWERS, 1>(streams, column, shift, sums);
        }
        for column in rest..width {
            add_columns::<T, V::Single, POWERS, 1>(streams, column, shift, sums);
        }
    }
}

#[inline(always)]
fn add_columns<T: Sample, V: Vector, const POWERS: usize, const VECTORS: usize>(
    rows: &[&[T]],
    column: usize,
    shift: &[f64],
    sums: &mut [f64],
) {
    let (width, lanes) = (shift.len(), VECTORS * V::LANES);
    let shift = &shift[column..column + lanes];
    let mut held = [[V::load(shift); VECTORS]; POWERS];
    for (power, vectors) in held.iter_mut().enumerate() {
        let sums = &sums[power * width + column..][..lanes];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = V::load(&sums[index * V::LANES..]);
        }
    }
    for row in rows {
        // SAFETY: `add_powers` checked that rows are as long as `shift`, which has this range.
        let values = unsafe { row.get_unchecked(column..column + lanes) };
        for index in 0..VECTORS {
            let first = index * V::LANES;
            let x = V::load(&values[first..]).sub(V::load(&shift[first..]));
            let square = x.mul(x);
            // The lower half of the powers; each of the upper half is a product of two of them.
            let low = [x, square, square.mul(x), square.mul(square)];
            for power in 0..POWERS / 2 {
                held[power][index] = held[power][index].add(low[power]);
            }
            for power in POWERS / 2..POWERS {
                held[power][index] =
                    low[power / 2].mul_add(low[(power - 1) / 2], held[power][index]);
            }
        }
    }
    for (power, vectors) in held.iter().enumerate() {
        let sums = &mut sums[power * width + column..][..lanes];
        for (index, vector) in vectors.iter().enumerate() {
            vector.store(&mut sums[index * V::LANES..]);
        }
    }
}
