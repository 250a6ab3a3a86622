//! Counts of each sample's values in bins of equal width, by group.

use super::kernel::Sample;
use crate::threads::run_all;

/// Columns whose counts stay in the first-level cache together.
const TILE: usize = 96;

/// Adds to `counts` (group, sample, bin). A value falls in bin `1 + floor((x - low) * scale)`,
/// or in the nearest bin that there is.
pub fn count<T: Sample>(
    groups: &[Vec<&[T]>],
    low: &[f64],
    scale: &[f64],
    counts: &mut [i64],
    threads: usize,
) {
    let bins = counts.len() / groups.len() / low.len();
    let mut tasks = Vec::new();
    for (group, counts) in groups.iter().zip(counts.chunks_mut(low.len() * bins)) {
        let tiles = counts.chunks_mut(TILE * bins).enumerate();
        tasks.extend(tiles.map(|(tile, counts)| (group, tile * TILE, counts)));
    }
    run_all(tasks, threads, |(group, first, counts)| {
        for trace in group {
            let columns = trace[first..].iter().zip(&low[first..]).zip(&scale[first..]);
            for (counts, ((&value, low), scale)) in counts.chunks_exact_mut(bins).zip(columns) {
                let place = (value.into() - low) * scale;
                let bin = if place < 0.0 { 0 } else { 1 + (place as u32 as usize).min(bins - 2) };
                counts[bin] += 1;
            }
        }
    });
}
