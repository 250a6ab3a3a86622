//! Central moments that merge (Pébay, Sandia report SAND2008-6212).
//!
//! A table of moments has one column per sample. Row 0 is an origin: a value that the sample
//! took. Row 1 is the mean minus the origin, and row k is the sum of `(x - mean)^k`. The origin
//! keeps a large offset out of every sum, and makes those of a constant sample exactly zero.

use super::kernel::Sample;
use crate::simd::Kernel;
use crate::threads::run_all;

/// Traces summed about one origin. Cancellation costs at most this factor in precision, even
/// if the origin is an outlier. It is fixed, so results do not depend on the number of threads.
const CHUNK: usize = 2048;
/// The most bytes of sums in one tile of columns: they should stay in the second-level cache.
const TILE_BYTES: usize = 96 << 10;
const MAX_POWER: usize = 8;
/// Columns that are merged at a time.
const STRIP: usize = 64;

/// The rows of a table of moments, over some of its columns.
type Rows<'a> = Vec<&'a mut [f64]>;

/// Fills one zeroed table per group from that group's traces. `tables` is group, row, sample.
pub fn measure<T: Sample>(
    kernel: Kernel,
    groups: &[Vec<&[T]>],
    samples: usize,
    tables: &mut [f64],
    threads: usize,
) {
    let powers = tables.len() / groups.len() / samples - 1;
    let tiles = (samples * powers * size_of::<f64>()).div_ceil(TILE_BYTES);
    let width = samples.div_ceil(tiles).next_multiple_of(32);

    // A group's first chunk goes straight to its table; the later ones are merged into it.
    let table_size = (powers + 1) * samples;
    let mut later: Vec<Vec<f64>> = (groups.iter())
        .map(|group| vec![0.0; group.len().div_ceil(CHUNK).saturating_sub(1) * table_size])
        .collect();
    let mut tasks = Vec::new();
    for ((group, table), later) in groups.iter().zip(tables.chunks_mut(table_size)).zip(&mut later)
    {
        let outputs = std::iter::once(table).chain(later.chunks_mut(table_size));
        for (chunk, output) in group.chunks(CHUNK).zip(outputs) {
            let tiles = split_columns(output, samples, width).into_iter().enumerate();
            tasks.extend(tiles.map(|(tile, rows)| (chunk, tile * width, rows)));
        }
    }
    run_all(tasks, threads, |(chunk, first, rows)| measure_tile(kernel, chunk, first, rows));

    let merges = groups.iter().zip(tables.chunks_mut(table_size)).zip(later);
    let merges: Vec<_> = merges.filter(|(_, later)| !later.is_empty()).collect();
    let threads = threads.min(merges.len());
    run_all(merges, threads, |((group, table), later)| {
        let chunks = group.chunks(CHUNK).enumerate().skip(1);
        for ((index, chunk), other) in chunks.zip(later.chunks(table_size)) {
            merge(table, (index * CHUNK) as f64, other, chunk.len() as f64, samples);
        }
    });
}

fn split_columns(table: &mut [f64], samples: usize, width: usize) -> Vec<Rows<'_>> {
    let mut tiles: Vec<Rows> = (0..samples.div_ceil(width)).map(|_| Vec::new()).collect();
    for row in table.chunks_mut(samples) {
        tiles.iter_mut().zip(row.chunks_mut(width)).for_each(|(tile, part)| tile.push(part));
    }
    tiles
}

fn measure_tile<T: Sample>(kernel: Kernel, chunk: &[&[T]], first: usize, mut table: Rows) {
    let (width, powers) = (table[0].len(), table.len() - 1);
    let traces: Vec<&[T]> = chunk.iter().map(|trace| &trace[first..first + width]).collect();
    table[0].iter_mut().zip(traces[0]).for_each(|(origin, &value)| *origin = value.into());
    // A vector that straddles two cache lines costs two loads and two stores.
    let mut room = vec![0.0; powers * width + 8];
    let skipped = room.as_ptr().align_offset(64).min(8);
    let sums = &mut room[skipped..][..powers * width];
    let shift: Vec<f64> = traces[0].iter().map(|value| value.biased()).collect();
    kernel.add_powers(&traces, &shift, sums);

    let count = traces.len() as f64;
    for start in (0..width).step_by(STRIP) {
        let columns = start..width.min(start + STRIP);
        let mut strip = Strip::load(count, sums, width, columns.clone());
        let mean = strip.sums[1].map(|sum| sum / count);
        strip.move_centre(&mean);
        strip.sums[1] = mean;
        for (row, sums) in table.iter_mut().zip(&strip.sums).skip(1) {
            row[columns.clone()].copy_from_slice(&sums[..columns.len()]);
        }
    }
}

/// Adds to `table`, which is of `count` traces, another that is of `other_count`.
pub fn merge(table: &mut [f64], count: f64, other: &[f64], other_count: f64, samples: usize) {
    if other_count == 0.0 {
        return;
    }
    if count == 0.0 {
        return table.copy_from_slice(other);
    }
    let total = count + other_count;
    for start in (0..samples).step_by(STRIP) {
        let columns = start..samples.min(start + STRIP);
        let mut ours = Strip::load(count, &table[samples..], samples, columns.clone());
        let mut theirs = Strip::load(other_count, &other[samples..], samples, columns.clone());
        let our_mean = std::mem::replace(&mut ours.sums[1], [0.0; STRIP]);
        let their_mean = std::mem::replace(&mut theirs.sums[1], [0.0; STRIP]);
        let mut gap = [0.0; STRIP];
        for (lane, column) in columns.clone().enumerate() {
            gap[lane] = (other[column] - table[column]) + (their_mean[lane] - our_mean[lane]);
        }
        let step = gap.map(|gap| gap * (other_count / total));
        ours.move_centre(&step);
        theirs.move_centre(&gap.map(|gap| -gap * (count / total)));
        (ours.sums[1], theirs.sums[1]) = (our_mean, step);
        for (power, row) in table.chunks_mut(samples).enumerate().skip(1) {
            for (lane, sum) in row[columns.clone()].iter_mut().enumerate() {
                *sum = ours.sums[power][lane] + theirs.sums[power][lane];
            }
        }
    }
}

/// Sums of the powers 0 to `powers` of `x - centre`, for a few columns.
struct Strip {
    sums: [[f64; STRIP]; MAX_POWER + 1],
    powers: usize,
}

impl Strip {
    /// `rows` holds the powers from 1 up, `width` columns each.
    fn load(count: f64, rows: &[f64], width: usize, columns: std::ops::Range<usize>) -> Self {
        let mut sums = [[0.0; STRIP]; MAX_POWER + 1];
        sums[0] = [count; STRIP];
        for (sums, row) in sums[1..].iter_mut().zip(rows.chunks(width)) {
            sums[..columns.len()].copy_from_slice(&row[columns.clone()]);
        }
        Self { sums, powers: rows.len() / width }
    }

    /// Adds `step` to the centre: the binomial theorem, one factor of `x - step` at a time.
    fn move_centre(&mut self, step: &[f64; STRIP]) {
        for done in 0..self.powers {
            for power in (done + 1..=self.powers).rev() {
                let (lower, upper) = self.sums.split_at_mut(power);
                for ((sum, below), step) in upper[0].iter_mut().zip(&lower[power - 1]).zip(step) {
                    *sum -= step * below;
                }
            }
        }
    }
}
