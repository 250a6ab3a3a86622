use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::kernel::Sample;
use super::{histogram, moments, survey};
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

/// Fills the zeroed `tables` (group, row, sample) and returns the size of each group.
#[pyfunction]
fn stats_measure(
    py: Python<'_>,
    traces: &Bound<'_, PyAny>,
    groups: PyReadonlyArray1<u8>,
    mut tables: PyReadwriteArray3<f64>,
    kernel: &str,
    threads: usize,
) -> PyResult<Vec<usize>> {
    let kernel = Kernel::named(kernel)?;
    let (group_count, samples) = (tables.shape()[0], tables.shape()[2]);
    let (groups, tables) = (groups.as_slice()?, tables.as_slice_mut()?);
    with_rows!(traces, rows => py.detach(|| {
        let members = by_group(&rows, groups, group_count);
        moments::measure(kernel, &members, samples, tables, threads);
        members.iter().map(Vec::len).collect()
    }))
}

#[pyfunction]
fn stats_merge(
    mut tables: PyReadwriteArray3<f64>,
    counts: Vec<f64>,
    others: PyReadonlyArray3<f64>,
    other_counts: Vec<f64>,
) -> PyResult<()> {
    let (rows, samples) = (tables.shape()[1], tables.shape()[2]);
    let tables = tables.as_slice_mut()?.chunks_mut(rows * samples);
    for (group, (table, other)) in tables.zip(others.as_slice()?.chunks(rows * samples)).enumerate()
    {
        moments::merge(table, counts[group], other, other_counts[group], samples);
    }
    Ok(())
}

/// Adds to `sums` the products of each two of 1, a and a^2, for the rows a of `traces`.
#[cfg(target_arch = "x86_64")]
#[pyfunction]
fn stats_products(
    py: Python<'_>,
    traces: PyReadonlyArray2<f64>,
    mut sums: numpy::PyReadwriteArray2<f64>,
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

/// Returns each trace's fingerprint, and the indices of the flat traces.
#[pyfunction]
fn stats_survey<'py>(
    py: Python<'py>,
    traces: &Bound<'py, PyAny>,
    columns: Vec<usize>,
) -> PyResult<(Bound<'py, PyArray1<u64>>, Vec<usize>)> {
    with_rows!(traces, rows => {
        let prints: Vec<u64> = rows.iter().map(|row| survey::fingerprint(row, &columns)).collect();
        let flat = (0..rows.len()).filter(|&index| survey::is_flat(rows[index])).collect();
        (prints.into_pyarray(py), flat)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stats_kernels, module)?)?;
    module.add_function(wrap_pyfunction!(stats_measure, module)?)?;
    module.add_function(wrap_pyfunction!(stats_merge, module)?)?;
    #[cfg(target_arch = "x86_64")]
    module.add_function(wrap_pyfunction!(stats_products, module)?)?;
    module.add_function(wrap_pyfunction!(stats_count, module)?)?;
    module.add_function(wrap_pyfunction!(stats_halves, module)?)?;
    module.add_function(wrap_pyfunction!(stats_scrambled, module)?)?;
    module.add_function(wrap_pyfunction!(stats_survey, module)?)
}
