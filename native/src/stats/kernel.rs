//! Sums of powers of shifted samples: one generic loop, compiled once per instruction set.

use super::vector::Vector;
use crate::simd::{InstructionSet, Kernel, prefetch};

/// A type that a trace can hold, and that `f64` holds exactly.
pub trait Sample: Copy + Into<f64> + PartialOrd + Sync {
    const BIAS: f64 = 0.0;
    #[cfg(target_arch = "x86_64")]
    const UNSIGNED: bool = false;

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
            #[cfg(target_arch = "x86_64")]
            const UNSIGNED: bool = <$integer>::MIN == 0;

            #[inline(always)]
            fn biased(self) -> f64 {
                f64::from_bits(Self::BIAS.to_bits().wrapping_add_signed(i64::from(self)))
            }
        }
    )+};
}
integer_samples!(i8, u8, i16, u16, i32);

/// Traces read side by side, so that the sums stay in registers for that many additions.
pub const STREAMS: usize = 8;

/// Is told which rows have just been read, while they are still in the cache.
pub type Seen<'a> = &'a dyn Fn(std::ops::Range<usize>);

impl Kernel {
    /// Fills `table` with the first of `rows`, as the origin, and then with the sums of each power
    /// of `x - origin`, from 1 to 2, 4, 6 or 8.
    pub fn sum_powers<T: Sample>(self, rows: &[&[T]], table: &mut [f64], seen: Seen) {
        let width = rows[0].len();
        #[cfg(target_arch = "x86_64")]
        if size_of::<T>() <= 2
            && table.len() == 3 * width
            && width >= super::short::LANES
            && !matches!(self.instruction_set(), InstructionSet::Portable)
        {
            // SAFETY: `available` has detected AVX2 and FMA for the other kernels.
            return unsafe { super::short::sum_squares(rows, table, seen) };
        }
        let (origin, sums) = table.split_at_mut(width);
        for column in 0..width {
            origin[column] = rows[0][column].biased();
        }
        sums.fill(0.0);
        self.add_powers(rows, origin, sums, seen);
        origin.iter_mut().for_each(|value| *value -= T::BIAS);
    }

    /// Adds each row's `(row[j].biased() - shift[j])^(k + 1)` to `sums[k * shift.len() + j]`.
    fn add_powers<T: Sample>(self, rows: &[&[T]], shift: &[f64], sums: &mut [f64], seen: Seen) {
        assert!(rows.iter().all(|row| row.len() == shift.len()));
        match self.instruction_set() {
            // SAFETY: `available` has detected the features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512(rows, shift, sums, seen) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2(rows, shift, sums, seen) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => {
                by_powers::<T, std::arch::aarch64::float64x2_t, 8, 4, 2>(rows, shift, sums, seen)
            }
            InstructionSet::Portable => by_powers::<T, [f64; 2], 4, 2, 1>(rows, shift, sums, seen),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma")]
fn avx512<T: Sample>(rows: &[&[T]], shift: &[f64], sums: &mut [f64], seen: Seen) {
    by_powers::<T, std::arch::x86_64::__m512d, 4, 4, 2>(rows, shift, sums, seen);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn avx2<T: Sample>(rows: &[&[T]], shift: &[f64], sums: &mut [f64], seen: Seen) {
    by_powers::<T, std::arch::x86_64::__m256d, 4, 2, 1>(rows, shift, sums, seen);
}

/// The more powers, the fewer vectors of columns fit in the registers at once.
#[inline(always)]
fn by_powers<T: Sample, V: Vector, const WIDE: usize, const MEDIUM: usize, const NARROW: usize>(
    rows: &[&[T]],
    shift: &[f64],
    sums: &mut [f64],
    seen: Seen,
) {
    match sums.len() / shift.len() {
        2 => sweep::<T, V, 2, WIDE>(rows, shift, sums, seen),
        4 => sweep::<T, V, 4, MEDIUM>(rows, shift, sums, seen),
        6 => sweep::<T, V, 6, NARROW>(rows, shift, sums, seen),
        8 => sweep::<T, V, 8, NARROW>(rows, shift, sums, seen),
        powers => unreachable!("no kernel for {powers} powers"),
    }
}

#[inline(always)]
fn sweep<T: Sample, V: Vector, const POWERS: usize, const VECTORS: usize>(
    rows: &[&[T]],
    shift: &[f64],
    sums: &mut [f64],
    seen: Seen,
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
        seen(index * STREAMS..index * STREAMS + streams.len());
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
