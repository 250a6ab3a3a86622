//! The instruction sets that the hot loops are compiled for.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// An instruction set that this processor has. Only `available` makes one.
#[derive(Clone, Copy)]
pub struct Kernel(InstructionSet);

#[derive(Clone, Copy)]
pub enum InstructionSet {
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

    pub fn instruction_set(self) -> InstructionSet {
        self.0
    }

    pub fn named(name: &str) -> PyResult<Self> {
        let found = Self::available().into_iter().find(|(known, _)| *known == name);
        found.map(|(_, kernel)| kernel).ok_or_else(|| PyValueError::new_err("no such kernel here"))
    }
}

#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
