//! What is measured on the few traces that are kept whole.

use super::kernel::Sample;

/// Columns that are sorted side by side.
const STRIP: usize = 64;
/// Sums that do not wait for each other.
const LANES: usize = 8;

/// Fills `found` (rank, sample) with the values that have those ranks in their column.
pub fn ranked<T: Sample>(rows: &[&[T]], ranks: &[usize], found: &mut [f64]) {
    let (width, network) = (rows[0].len(), sorting_network(rows.len()));
    let mut strip = vec![[rows[0][0]; STRIP]; rows.len()];
    for first in (0..width).step_by(STRIP) {
        let columns = STRIP.min(width - first);
        for (held, row) in strip.iter_mut().zip(rows) {
            held[..columns].copy_from_slice(&row[first..][..columns]);
        }
        for &(low, high) in &network {
            let (before, after) = strip.split_at_mut(high);
            order(&mut before[low], &mut after[0]);
        }
        for (row, &rank) in found.chunks_mut(width).zip(ranks) {
            for column in 0..columns {
                row[first + column] = strip[rank][column].into();
            }
        }
    }
}

#[inline(never)]
fn order<T: Sample>(low: &mut [T; STRIP], high: &mut [T; STRIP]) {
    for lane in 0..STRIP {
        let (a, b) = (low[lane], high[lane]);
        low[lane] = if b < a { b } else { a };
        high[lane] = if b < a { a } else { b };
    }
}

/// The comparisons of Batcher's odd-even merge sort, which do not depend on the values.
fn sorting_network(count: usize) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for level in 0..count.next_power_of_two().ilog2() {
        let run = 1 << level;
        for gap in (0..=level).rev().map(|bit| 1 << bit) {
            let lows = (gap % run..count).step_by(2 * gap).flat_map(|first| first..first + gap);
            let fits = |&low: &usize| low + gap < count && low / run / 2 == (low + gap) / run / 2;
            pairs.extend(lows.filter(fits).map(|low| (low, low + gap)));
        }
    }
    pairs
}

/// Returns the mean of `trace - mean`. Fills `misfits` with its variance when the trace is moved
/// by each lag from `-reach` to `reach`, without the `reach` samples at either end.
pub fn fit<T: Sample>(trace: &[T], mean: &[f64], misfits: &mut [f64]) -> f64 {
    let trace: Vec<f64> = trace.iter().map(|&value| value.into()).collect();
    let (level, reach) = (gaps(&trace, mean, 0.0).0, misfits.len() / 2);
    for (lag, misfit) in misfits.iter_mut().enumerate() {
        let inner = &mean[reach..mean.len() - reach];
        let (offset, square) = gaps(&trace[lag..][..inner.len()], inner, level);
        *misfit = (square - offset * offset).max(0.0);
    }
    level
}

/// The means of `a - b - level` and of its square.
fn gaps(a: &[f64], b: &[f64], level: f64) -> (f64, f64) {
    let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
    let whole = a.len() - a.len() % LANES;
    for block in 0..a.len() / LANES {
        let (a, b) = (&a[block * LANES..][..LANES], &b[block * LANES..][..LANES]);
        for lane in 0..LANES {
            let gap = a[lane] - b[lane] - level;
            sums[lane] += gap;
            squares[lane] += gap * gap;
        }
    }
    let (mut sum, mut square) = (sums.iter().sum::<f64>(), squares.iter().sum::<f64>());
    for column in whole..a.len() {
        let gap = a[column] - b[column] - level;
        sum += gap;
        square += gap * gap;
    }
    (sum / a.len() as f64, square / a.len() as f64)
}
