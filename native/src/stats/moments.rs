//! Central moments that merge (Pébay, Sandia report SAND2008-6212).
//!
//! A table of moments has one column per sample. Row 0 is an origin: a value that the sample
//! took. Row 1 is the mean minus the origin, and row k is the sum of `(x - mean)^k`. The origin
//! keeps a large offset out of every sum, and makes those of a constant sample exactly zero.

use super::fold::{Deviations, Fold, Rows, Source};
use super::kernel::Sample;
use super::survey::Fingerprints;
use crate::simd::Kernel;
use crate::threads::run_all;

/// Traces summed about one origin. Cancellation costs at most this factor in precision, even
/// if the origin is an outlier. It is fixed, so results do not depend on the number of threads.
pub const CHUNK: usize = 2048;
/// The most bytes of sums in one tile of columns: they should stay in the second-level cache.
const TILE_BYTES: usize = 96 << 10;
/// Narrower tiles would have threads read the same cache lines.
const MIN_WIDTH: usize = 64;

/// A group's new traces, each with its index, and how many its table holds already.
pub struct Group<'a, T> {
    pub traces: Vec<(usize, &'a [T])>,
    pub count: usize,
}

/// The columns from `first` on of the groups that share one table of deviations.
struct Task<'a, T> {
    first: usize,
    groups: Vec<(&'a Group<'a, T>, Rows<'a>)>,
    deviations: Option<Deviations<'a>>,
}

/// Adds each group's traces to its table. `tables` is group, row, sample.
///
/// `about` is a centre for each sample, and for each class two rows, to which `x - centre` and
/// its square are added. A group's class is its number modulo that of the classes.
pub fn add<'a, T: Sample>(
    kernel: Kernel,
    groups: &'a [Group<'a, T>],
    samples: usize,
    tables: &'a mut [f64],
    about: Option<(&'a [f64], &'a mut [f64])>,
    prints: Fingerprints,
    threads: usize,
) {
    let powers = tables.len() / groups.len() / samples - 1;
    let tiles = (samples * powers * size_of::<f64>()).div_ceil(TILE_BYTES);
    let classes = about.as_ref().map_or(groups.len(), |(_, sums)| sums.len() / 2 / samples);
    let tiles = tiles.max(threads.div_ceil(classes));
    let width = samples.div_ceil(tiles).next_multiple_of(32).max(MIN_WIDTH);
    let tiles = samples.div_ceil(width);

    let mut tasks: Vec<Task<T>> = (0..classes * tiles)
        .map(|task| Task { first: task % tiles * width, groups: Vec::new(), deviations: None })
        .collect();
    for (index, table) in tables.chunks_mut((powers + 1) * samples).enumerate() {
        let own = &mut tasks[index % classes * tiles..];
        for (task, rows) in own.iter_mut().zip(split_columns(table, samples, width)) {
            task.groups.push((&groups[index], rows));
        }
    }
    if let Some((centre, sums)) = about {
        let parts = sums.chunks_mut(2 * samples).flat_map(|of| split_columns(of, samples, width));
        for (task, rows) in tasks.iter_mut().zip(parts) {
            task.deviations = Some(Deviations { centre: &centre[task.first..], rows });
        }
    }
    tasks.retain(|task| task.groups.iter().any(|(group, _)| !group.traces.is_empty()));
    let threads = threads.min(tasks.len());
    run_all(tasks, threads, |task| add_tile(kernel, task, powers, prints));
}

fn split_columns(table: &mut [f64], samples: usize, width: usize) -> Vec<Rows<'_>> {
    let mut tiles: Vec<Rows> = (0..samples.div_ceil(width)).map(|_| Vec::new()).collect();
    for row in table.chunks_mut(samples) {
        tiles.iter_mut().zip(row.chunks_mut(width)).for_each(|(tile, part)| tile.push(part));
    }
    tiles
}

fn add_tile<T: Sample>(kernel: Kernel, mut task: Task<T>, powers: usize, prints: Fingerprints) {
    let (first, width) = (task.first, task.groups[0].1[0].len());
    let prints = prints.within(first..first + width);
    // A vector that straddles two cache lines costs two loads and two stores.
    let mut room = vec![0.0; (powers + 1) * width + 8];
    let skipped = room.as_ptr().align_offset(64).min(8);
    let sums = &mut room[skipped..][..(powers + 1) * width];
    for (group, table) in &mut task.groups {
        for (index, chunk) in group.traces.chunks(CHUNK).enumerate() {
            let traces: Vec<&[T]> =
                chunk.iter().map(|(_, trace)| &trace[first..][..width]).collect();
            kernel.sum_powers(&traces, sums, &|rows| {
                chunk[rows].iter().for_each(|&(index, trace)| prints.add(index, trace));
            });
            kernel.fold(Fold {
                table,
                count: (group.count + index * CHUNK) as f64,
                other: sums,
                other_count: chunk.len() as f64,
                source: Source::Powers(task.deviations.as_mut()),
            });
        }
    }
}

/// Adds to `table`, which is of `count` traces, another that is of `other_count`.
pub fn merge(
    kernel: Kernel,
    table: &mut [f64],
    count: f64,
    other: &[f64],
    other_count: f64,
    samples: usize,
) {
    if other_count > 0.0 {
        let table = &mut table.chunks_mut(samples).collect();
        kernel.fold(Fold { table, count, other, other_count, source: Source::Moments });
    }
}
