//! Sums of powers of shifted samples: one generic loop, compiled once per instruction set.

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

/// An instruction set that this processor has. Only `available` makes one.
#[derive(Clone, Copy)]
pub struct Kernel(InstructionSet);

#[derive(Clone, Copy)]
enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Kernel {
    /// The kernels that can run here, by name, fastest first.
    pub fn available() -> Vec<(&'static str, Kernel)> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") {
                found.push(("avx512", Kernel(InstructionSet::Avx512)));
            }
            found.push(("avx2", Kernel(InstructionSet::Avx2)));
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            found.push(("neon", Kernel(InstructionSet::Neon)));
        }
        found.push(("portable", Kernel(InstructionSet::Portable)));
        found
    }

    /// Adds each row's `(row[j].biased() - shift[j])^(k + 1)` to `sums[k * shift.len() + j]`.
    ///
    /// `sums` has 2, 4, 6 or 8 powers.
    pub fn add_powers<T: Sample>(self, rows: &[&[T]], shift: &[f64], sums: &mut [f64]) {
        assert!(rows.iter().all(|row| row.len() == shift.len()));
        match self.0 {
            // SAFETY: `available` has detected the features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512(rows, shift, sums) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2(rows, shift, sums) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => by_powers::<T, 16, 8, 4, true>(rows, shift, sums),
            InstructionSet::Portable => by_powers::<T, 8, 4, 2, false>(rows, shift, sums),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma")]
fn avx512<T: Sample>(rows: &[&[T]], shift: &[f64], sums: &mut [f64]) {
    by_powers::<T, 32, 16, 16, true>(rows, shift, sums);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn avx2<T: Sample>(rows: &[&[T]], shift: &[f64], sums: &mut [f64]) {
    by_powers::<T, 16, 8, 4, true>(rows, shift, sums);
}

/// The more powers, the fewer columns fit in the registers at once.
#[inline(always)]
fn by_powers<
    T: Sample,
    const WIDE: usize,
    const MEDIUM: usize,
    const NARROW: usize,
    const FUSED: bool,
>(
    rows: &[&[T]],
    shift: &[f64],
    sums: &mut [f64],
) {
    match sums.len() / shift.len() {
        2 => sweep::<T, 2, WIDE, FUSED>(rows, shift, sums),
        4 => sweep::<T, 4, MEDIUM, FUSED>(rows, shift, sums),
        6 => sweep::<T, 6, NARROW, FUSED>(rows, shift, sums),
        8 => sweep::<T, 8, NARROW, FUSED>(rows, shift, sums),
        powers => unreachable!("no kernel for {powers} powers"),
    }
}

#[inline(always)]
fn sweep<T: Sample, const POWERS: usize, const LANES: usize, const FUSED: bool>(
    rows: &[&[T]],
    shift: &[f64],
    sums: &mut [f64],
) {
    let width = shift.len();
    let whole = width - width % LANES;
    for (index, streams) in rows.chunks(STREAMS).enumerate() {
        let upcoming = rows.get((index + 1) * STREAMS..).unwrap_or_default();
        let upcoming = &upcoming[..upcoming.len().min(STREAMS)];
        for column in (0..whole).step_by(LANES) {
            if (column * size_of::<T>()).is_multiple_of(64) {
                upcoming.iter().for_each(|row| prefetch(row.as_ptr().wrapping_add(column)));
            }
            add_columns::<T, POWERS, LANES, FUSED>(streams, column, shift, sums);
        }
        for column in whole..width {
            add_columns::<T, POWERS, 1, FUSED>(streams, column, shift, sums);
        }
    }
}

#[inline(always)]
fn add_columns<T: Sample, const POWERS: usize, const LANES: usize, const FUSED: bool>(
    rows: &[&[T]],
    column: usize,
    shift: &[f64],
    sums: &mut [f64],
) {
    let width = shift.len();
    let shift = &shift[column..column + LANES];
    let mut held = [[0.0; LANES]; POWERS];
    for (power, lanes) in held.iter_mut().enumerate() {
        lanes.copy_from_slice(&sums[power * width + column..][..LANES]);
    }
    for row in rows {
        // SAFETY: `add_powers` checked that rows are as long as `shift`, which has this range.
        let values = unsafe { row.get_unchecked(column..column + LANES) };
        // The lower half of the powers; each of the upper half is a product of two of them.
        let mut low = [[0.0; LANES]; 4];
        for lane in 0..LANES {
            low[0][lane] = values[lane].biased() - shift[lane];
            low[1][lane] = low[0][lane] * low[0][lane];
            low[2][lane] = low[1][lane] * low[0][lane];
            low[3][lane] = low[1][lane] * low[1][lane];
        }
        for (power, lanes) in held.iter_mut().enumerate() {
            for (lane, sum) in lanes.iter_mut().enumerate() {
                *sum = if power < POWERS / 2 {
                    *sum + low[power][lane]
                } else {
                    let (a, b) = (low[power / 2][lane], low[(power - 1) / 2][lane]);
                    if FUSED { a.mul_add(b, *sum) } else { a * b + *sum }
                };
            }
        }
    }
    for (power, lanes) in held.iter().enumerate() {
        sums[power * width + column..][..LANES].copy_from_slice(lanes);
    }
}

#[inline(always)]
fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
