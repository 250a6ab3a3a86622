use std::sync::atomic::AtomicU64;

use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadwriteArray1, PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::kernel::Sample;
use super::moments::Group;
use super::survey::Fingerprints;
use super::watch::Watch;
use super::welch::{self, Classes};
use super::{histogram, moments, specimens, survey};
use crate::simd::Kernel;

/// Evaluates `$body` with `$rows` as the rows of a two-dimensional array of any sample type.
macro_rules! with_rows {
    ($traces:expr, $rows:ident => $body:expr) => {
        with_rows!($traces, $rows => $body; i16, f64, f32, u16, i8, u8, i32)
    };
    ($traces:expr, $rows:ident => $body:expr; $($sample:ty),+) => {
        $(if let Ok(array) = $traces.extract::<PyReadonlyArray2<$sample>>() {
            let $rows = rows_of(&array)?;
            Ok($body)
        } else)+ {
            Err(PyTypeError::new_err("no kernel takes this array"))
        }
    };
}

fn rows_of<'a, T: Sample + Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Vec<&'a [T]>> {
    let rows = array.as_array().into_outer_iter().map(|row| row.to_slice());
    rows.collect::<Option<_>>().ok_or_else(|| PyValueError::new_err("rows must be contiguous"))
}

fn by_group<Row: Copy>(rows: &[Row], groups: &[u8], count: usize) -> Vec<Vec<Row>> {
    let mut members = vec![Vec::new(); count];
    rows.iter().zip(groups).for_each(|(&row, &group)| members[usize::from(group)].push(row));
    members
}

#[pyfunction]
fn stats_kernels() -> Vec<&'static str> {
    Kernel::available().into_iter().map(|(name, _)| name).collect()
}

#[derive(FromPyObject)]
struct Tables<'py> {
    counts: PyReadwriteArray1<'py, i64>,
    /// Group, row, sample.
    tables: PyReadwriteArray3<'py, f64>,
}

#[derive(FromPyObject)]
struct WatchArrays<'py> {
    centre: PyReadonlyArray1<'py, f64>,
    scale: PyReadonlyArray1<'py, f64>,
    usual: (f64, f64),
    batch: PyReadwriteArray3<'py, f64>,
    total: PyReadwriteArray3<'py, f64>,
}

impl WatchArrays<'_> {
    fn slices(&mut self) -> PyResult<Watch<'_>> {
        let (centre, scale) = (self.centre.as_slice()?, self.scale.as_slice()?);
        let (batch, total) = (self.batch.as_slice_mut()?, self.total.as_slice_mut()?);
        Ok(Watch { centre, scale, usual: self.usual, batch, total })
    }
}

/// What `stats_add` returns: the rows of its last batch, the samples at which that is odd, and
/// the fingerprints of all the traces that it took.
type Taken<'py> = (usize, usize, Bound<'py, PyArray1<usize>>, Bound<'py, PyArray1<u64>>);

/// Adds traces to moments, in batches that stop at `ends`, up to the first that `watch` finds odd.
/// The traces get fingerprints if there are `columns`.
#[pyfunction]
fn stats_add<'py>(
    traces: &Bound<'py, PyAny>,
    groups: PyReadonlyArray1<u8>,
    ends: Vec<usize>,
    mut into: Tables<'py>,
    mut watch: Option<WatchArrays<'py>>,
    columns: Vec<usize>,
    kernel_and_threads: (String, usize),
) -> PyResult<Taken<'py>> {
    let (kernel, threads) = kernel_and_threads;
    let (py, kernel, samples) = (traces.py(), Kernel::named(&kernel)?, into.tables.shape()[2]);
    let (counts, tables) = (into.counts.as_slice_mut()?, into.tables.as_slice_mut()?);
    let (groups, mut watch) = (groups.as_slice()?, watch.as_mut().map(|w| w.slices()).transpose()?);
    let (mut batch, mut odd, mut prints) = (0..0, Vec::new(), Vec::new());
    with_rows!(traces, rows => py.detach(|| {
        for end in ends {
            batch = batch.end..end;
            let group = |&count: &i64| Group { traces: Vec::new(), count: count as usize };
            let mut members: Vec<_> = counts.iter().map(group).collect();
            for (index, row) in batch.clone().enumerate() {
                members[usize::from(groups[row])].traces.push((index, rows[row]));
                counts[usize::from(groups[row])] += 1;
            }
            let hashed = if columns.is_empty() { 0 } else { batch.len() };
            let sums: Vec<_> = (0..hashed).map(|_| AtomicU64::new(0)).collect();
            let about = watch.as_mut().map(|watch| {
                watch.batch.fill(0.0);
                (watch.centre, &mut *watch.batch)
            });
            let marks = Fingerprints { columns: &columns, sums: &sums };
            moments::add(kernel, &members, samples, tables, about, marks, threads);
            prints.extend(sums.into_iter().map(|sum| survey::scramble(sum.into_inner())));
            odd = watch.as_mut().map_or(Vec::new(), |watch| watch.close_batch(batch.len()));
            if !odd.is_empty() {
                break;
            }
        }
    }))?;
    Ok((batch.start, batch.end, odd.into_pyarray(py), prints.into_pyarray(py)))
}

#[pyfunction]
fn stats_merge(
    mut tables: PyReadwriteArray3<f64>,
    counts: Vec<f64>,
    others: PyReadonlyArray3<f64>,
    other_counts: Vec<f64>,
    kernel: &str,
) -> PyResult<()> {
    let (kernel, rows, samples) = (Kernel::named(kernel)?, tables.shape()[1], tables.shape()[2]);
    let tables = tables.as_slice_mut()?.chunks_mut(rows * samples);
    for (group, (table, other)) in tables.zip(others.as_slice()?.chunks(rows * samples)).enumerate()
    {
        moments::merge(kernel, table, counts[group], other, other_counts[group], samples);
    }
    Ok(())
}

/// Fills `found` (order, t or cautious t, sample) from the moments of two classes.
#[pyfunction]
fn stats_welch(
    tables: PyReadonlyArray3<f64>,
    sizes: [f64; 2],
    limit: f64,
    mut found: PyReadwriteArray3<f64>,
) -> PyResult<()> {
    Classes { sizes, limit }.test(tables.as_slice()?, tables.shape()[2], found.as_slice_mut()?);
    Ok(())
}

/// Returns t and the cautious t of centred products. The arrays are class, point: the mean of a
/// product, that of its square, and what estimating the centre adds to its variance.
#[pyfunction]
fn stats_compare<'py>(
    means: PyReadonlyArray2<'py, f64>,
    squares: PyReadonlyArray2<f64>,
    centring: PyReadonlyArray2<f64>,
    sizes: [f64; 2],
    limit: f64,
) -> (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>) {
    let (py, points) = (means.py(), means.shape()[1]);
    let (means, squares, centring) = (means.as_array(), squares.as_array(), centring.as_array());
    let compare = |point: usize| {
        let mean = [0, 1].map(|class| means[[class, point]]);
        let variances = [0, 1].map(|class| welch::variance(mean[class], squares[[class, point]]));
        let safe = [0, 1].map(|class| variances[class] + centring[[class, point]]);
        Classes { sizes, limit }.compare(mean, variances, safe)
    };
    let (t, cautious): (Vec<f64>, Vec<f64>) = (0..points).map(compare).unzip();
    (t.into_pyarray(py), cautious.into_pyarray(py))
}

/// Fills `found` (rank, sample) with the values that have those ranks among the traces.
#[pyfunction]
fn stats_ranked(
    traces: &Bound<'_, PyAny>,
    ranks: Vec<usize>,
    mut found: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let found = found.as_slice_mut()?;
    with_rows!(traces, rows => specimens::ranked(&rows, &ranks, found))
}

/// Returns each trace's level over the mean of its class, and its misfits at so many lags.
#[pyfunction]
fn stats_fit(
    traces: &Bound<'_, PyAny>,
    labels: Vec<usize>,
    means: PyReadonlyArray2<f64>,
    lags: usize,
) -> PyResult<Vec<(f64, Vec<f64>)>> {
    let means = rows_of(&means)?;
    with_rows!(traces, rows => rows.iter().zip(labels).map(|(row, label)| {
        let mut misfits = vec![0.0; lags];
        (specimens::fit(row, means[label], &mut misfits), misfits)
    }).collect())
}

/// Moves the distinct fingerprints to the front, in order and with their counts added up.
/// Returns how many there are.
#[pyfunction]
fn stats_tally(
    mut prints: PyReadwriteArray1<u64>,
    mut counts: PyReadwriteArray2<u32>,
) -> PyResult<usize> {
    let (prints, counts) = (prints.as_slice_mut()?, counts.as_slice_mut()?);
    let entry = |index: usize| (prints[index], [counts[2 * index], counts[2 * index + 1]]);
    let mut entries = (0..prints.len()).map(entry).collect();
    survey::tally(&mut entries);
    for (index, &entry) in entries.iter().enumerate() {
        (prints[index], [counts[2 * index], counts[2 * index + 1]]) = entry;
    }
    Ok(entries.len())
}

/// Adds to `sums` the products of each two of 1, a and a^2, for the rows a of `traces`.
#[cfg(target_arch = "x86_64")]
#[pyfunction]
fn stats_products(
    py: Python<'_>,
    traces: PyReadonlyArray2<f64>,
    mut sums: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    Kernel::named("avx512")?;
    let width = traces.shape()[1];
    if width == 0 || !traces.is_c_contiguous() || sums.shape() != [2 * width + 1; 2] {
        return Err(PyValueError::new_err("the sums do not fit the traces"));
    }
    let (traces, sums) = (traces.as_slice()?, sums.as_slice_mut()?);
    // SAFETY: the kernel exists, so the processor has its features.
    py.detach(|| unsafe { super::products::add_products(traces, width, sums) });
    Ok(())
}

/// Adds to `counts` (group, sample, bin).
#[pyfunction]
fn stats_count(
    py: Python<'_>,
    traces: &Bound<'_, PyAny>,
    groups: PyReadonlyArray1<u8>,
    low: PyReadonlyArray1<f64>,
    scale: PyReadonlyArray1<f64>,
    mut counts: PyReadwriteArray3<i64>,
    threads: usize,
) -> PyResult<()> {
    let group_count = counts.shape()[0];
    let (groups, low, scale) = (groups.as_slice()?, low.as_slice()?, scale.as_slice()?);
    let counts = counts.as_slice_mut()?;
    with_rows!(traces, rows => py.detach(|| {
        histogram::count(&by_group(&rows, groups, group_count), low, scale, counts, threads);
    }))
}

#[pyfunction]
fn stats_halves(py: Python<'_>, start: u64, stop: u64) -> Bound<'_, PyArray1<u8>> {
    PyArray1::from_iter(py, (start..stop).map(survey::half))
}

#[pyfunction]
fn stats_scrambled(py: Python<'_>, start: u64, stop: u64) -> Bound<'_, PyArray1<u64>> {
    PyArray1::from_iter(py, (start..stop).map(survey::scramble))
}

/// Returns the indices of the flat traces.
#[pyfunction]
fn stats_flat(traces: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
    with_rows!(traces, rows => (0..rows.len()).filter(|&row| survey::is_flat(rows[row])).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stats_kernels, module)?)?;
    module.add_function(wrap_pyfunction!(stats_add, module)?)?;
    module.add_function(wrap_pyfunction!(stats_welch, module)?)?;
    module.add_function(wrap_pyfunction!(stats_compare, module)?)?;
    module.add_function(wrap_pyfunction!(stats_ranked, module)?)?;
    module.add_function(wrap_pyfunction!(stats_fit, module)?)?;
    module.add_function(wrap_pyfunction!(stats_tally, module)?)?;
    module.add_function(wrap_pyfunction!(stats_merge, module)?)?;
    #[cfg(target_arch = "x86_64")]
    module.add_function(wrap_pyfunction!(stats_products, module)?)?;
    module.add_function(wrap_pyfunction!(stats_count, module)?)?;
    module.add_function(wrap_pyfunction!(stats_halves, module)?)?;
    module.add_function(wrap_pyfunction!(stats_scrambled, module)?)?;
    module.add_function(wrap_pyfunction!(stats_flat, module)?)
}
