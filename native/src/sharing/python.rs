use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::factor::Polynomial;
use super::mapping::{Gates, Mapping, graph_of};
use super::minimise::{MAX_EFFORT, improve, minimise};
use super::search::search;
use super::shared::Sharing;
use crate::interrupt::run_interruptibly;

#[pyfunction]
fn sharing_minimise(
    py: Python<'_>,
    polynomials: Vec<Polynomial>,
    inputs: usize,
    effort: usize,
) -> PyResult<Gates> {
    let work = |stop: &_| minimise(&polynomials, inputs, effort.min(MAX_EFFORT), stop);
    Ok(Mapping::new(&run_interruptibly(py, work, || Ok(()))?).gates())
}

#[pyfunction]
fn sharing_improve(py: Python<'_>, gates: Gates, inputs: usize, effort: usize) -> PyResult<Gates> {
    let graph = graph_of(inputs, &gates).ok_or_else(|| {
        PyValueError::new_err("A gate is unknown, or reads a signal that does not come before it.")
    })?;
    let work = |stop: &_| improve(&graph, effort.min(MAX_EFFORT), stop);
    Ok(Mapping::new(&run_interruptibly(py, work, || Ok(()))?).gates())
}

/// A stage's input bits and fresh bits, how many products it has, its fronts and its components.
type Stage = (usize, usize, usize, Vec<Gates>, Vec<Gates>);

#[pyfunction]
fn sharing_search(
    py: Python<'_>,
    table: Vec<usize>,
    shares: usize,
    seed: u64,
) -> PyResult<Vec<Vec<Stage>>> {
    let found = run_interruptibly(py, |stop| search(&table, shares, seed, stop), || Ok(()))?;
    let stage = |sharing: &Sharing, index: usize| {
        let gates = |graph| Mapping::new(&graph).gates();
        (
            sharing.layout.bases[index].len(),
            sharing.random_bits(index),
            sharing.layout.products[index].chosen.len(),
            (0..shares).map(|share| gates(sharing.front(index, share))).collect(),
            (0..shares).map(|share| gates(sharing.component(index, share))).collect(),
        )
    };
    let stages =
        |sharing: &Sharing| (0..sharing.layout.stages()).map(|i| stage(sharing, i)).collect();
    Ok(found.iter().map(stages).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sharing_search, module)?)?;
    module.add_function(wrap_pyfunction!(sharing_minimise, module)?)?;
    module.add_function(wrap_pyfunction!(sharing_improve, module)?)
}
