//! The sums of all products of two of 1, a and a^2, over traces a: a symmetric matrix product.
//!
//! Only for AVX-512, which NumPy's BLAS leaves unused on processors that it does not know.

use std::arch::x86_64::__m512d as V;

use super::vector::Vector;

/// Terms that lie side by side.
const BAND: usize = VECTORS * V::LANES;
/// Traces whose terms of one band stay in the first-level cache.
const PANEL: usize = 96;
/// A tile of sums, `ROWS` by `VECTORS` vectors, stays in registers.
const ROWS: usize = 4;
const VECTORS: usize = 3;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Band([f64; BAND]);

/// Adds to the square `sums`, whose side is `2 * width + 1`. `traces` has rows of `width`.
#[target_feature(enable = "avx512f,avx2,fma")]
pub fn add_products(traces: &[f64], width: usize, sums: &mut [f64]) {
    let side = 2 * width + 1;
    let bands = side.div_ceil(BAND);
    // Band b of the result holds its terms' products with those of the bands up to b.
    let mut found: Vec<_> = (1..=bands).map(|b| vec![Band([0.0; BAND]); b * BAND]).collect();
    let mut terms = Vec::new();
    for panel in traces.chunks(PANEL * width) {
        pack(panel, width, &mut terms);
        for sums in &mut found {
            add_band(&terms, panel.len() / width, sums);
        }
    }
    for column in 0..side {
        for row in 0..=column {
            let sum = found[column / BAND][row].0[column % BAND];
            sums[row * side + column] += sum;
            if row != column {
                sums[column * side + row] += sum;
            }
        }
    }
}

/// Lays the terms out by band and then by trace.
#[inline(always)]
fn pack(traces: &[f64], width: usize, terms: &mut Vec<Band>) {
    let (count, bands) = (traces.len() / width, (2 * width + 1).div_ceil(BAND));
    terms.resize(bands * count, Band([0.0; BAND]));
    let mut row = vec![0.0; bands * BAND];
    row[0] = 1.0;
    for (index, trace) in traces.chunks_exact(width).enumerate() {
        row[1..=width].copy_from_slice(trace);
        let squares = &mut row[1 + width..][..width];
        for sample in 0..width {
            squares[sample] = trace[sample] * trace[sample];
        }
        for band in 0..bands {
            terms[band * count + index].0 = row.as_chunks().0[band];
        }
    }
}

#[inline(always)]
fn add_band(terms: &[Band], count: usize, sums: &mut [Band]) {
    let right = &terms[(sums.len() / BAND - 1) * count..][..count];
    for (tile, sums) in sums.as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
        let left = &terms[tile * ROWS / BAND * count..][..count];
        add_tile(left, tile % (BAND / ROWS) * ROWS, right, sums);
    }
}

#[inline(always)]
fn add_tile(left: &[Band], first_row: usize, right: &[Band], sums: &mut [Band; ROWS]) {
    let zero = V::load(&[0.0; 8]);
    let mut held = [[zero; VECTORS]; ROWS];
    for trace in 0..left.len() {
        for row in 0..ROWS {
            let factor = V::load(&[left[trace].0[first_row + row]; 8]);
            for vector in 0..VECTORS {
                let terms = V::load(&right[trace].0[vector * V::LANES..]);
                held[row][vector] = factor.mul_add(terms, held[row][vector]);
            }
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            let sums = &mut sums[row].0[vector * V::LANES..];
            V::load(sums).add(held[row][vector]).store(sums);
        }
    }
}
