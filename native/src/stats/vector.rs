//! Vectors of `f64`. They are explicit because the compiler, left to find them, gives up on the
//! higher powers or spills their sums.

use std::mem::transmute;

use super::kernel::Sample;

/// Only the kernel of a type's own instruction set may use that type.
pub trait Vector: Copy {
    const LANES: usize;
    /// One lane that rounds as these do.
    type Single: Vector;

    /// The first few values, each plus its type's bias.
    fn load<T: Sample>(values: &[T]) -> Self;
    fn store(self, values: &mut [f64]);
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load(&[value; 8])
    }
}

macro_rules! vector {
    (
        $type:ty, $lanes:literal, $single:ty,
        $add:expr, $sub:expr, $mul:expr, $div:expr, $mul_add:expr
    ) => {
        // SAFETY: the types are plain lanes of f64, and the kernel has the instructions.
        #[allow(unused_unsafe, clippy::useless_transmute)]
        impl Vector for $type {
            const LANES: usize = $lanes;
            type Single = $single;

            #[inline(always)]
            fn load<T: Sample>(values: &[T]) -> Self {
                let (values, mut lanes) = (&values[..$lanes], [0.0; $lanes]);
                for lane in 0..$lanes {
                    lanes[lane] = values[lane].biased();
                }
                unsafe { transmute::<[f64; $lanes], Self>(lanes) }
            }

            #[inline(always)]
            fn store(self, values: &mut [f64]) {
                // Without link-time optimisation, `copy_from_slice` stays a call.
                unsafe { values[..$lanes].as_mut_ptr().cast::<Self>().write_unaligned(self) }
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                unsafe { $add(self, other) }
            }

            #[inline(always)]
            fn sub(self, other: Self) -> Self {
                unsafe { $sub(self, other) }
            }

            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                unsafe { $mul(self, other) }
            }

            #[inline(always)]
            fn div(self, other: Self) -> Self {
                unsafe { $div(self, other) }
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                unsafe { $mul_add(self, factor, addend) }
            }
        }
    };
}

/// Lanes for any processor, which may have no fused multiplication.
macro_rules! portable {
    ($lanes:literal: $($lane:literal),+) => {
        vector!(
            [f64; $lanes],
            $lanes,
            [f64; 1],
            |a: Self, b: Self| [$(a[$lane] + b[$lane]),+],
            |a: Self, b: Self| [$(a[$lane] - b[$lane]),+],
            |a: Self, b: Self| [$(a[$lane] * b[$lane]),+],
            |a: Self, b: Self| [$(a[$lane] / b[$lane]),+],
            |a: Self, b: Self, c: Self| [$(a[$lane] * b[$lane] + c[$lane]),+]
        );
    };
}
portable!(1: 0);
portable!(2: 0, 1);
vector!(f64, 1, f64, |a, b| a + b, |a, b| a - b, |a, b| a * b, |a, b| a / b, f64::mul_add);

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
#[cfg(target_arch = "x86_64")]
vector!(
    __m256d,
    4,
    f64,
    _mm256_add_pd,
    _mm256_sub_pd,
    _mm256_mul_pd,
    _mm256_div_pd,
    _mm256_fmadd_pd
);
#[cfg(target_arch = "x86_64")]
vector!(
    __m512d,
    8,
    f64,
    _mm512_add_pd,
    _mm512_sub_pd,
    _mm512_mul_pd,
    _mm512_div_pd,
    _mm512_fmadd_pd
);

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "aarch64")]
vector!(float64x2_t, 2, f64, vaddq_f64, vsubq_f64, vmulq_f64, vdivq_f64, |a, b, c| vfmaq_f64(
    c, a, b
));
