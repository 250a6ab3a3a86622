use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::factor::Polynomial;
use super::mapping::{Gates, Mapping, graph_of};
use super::minimise::{MAX_EFFORT, improve, minimise};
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

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sharing_minimise, module)?)?;
    module.add_function(wrap_pyfunction!(sharing_improve, module)?)
}
