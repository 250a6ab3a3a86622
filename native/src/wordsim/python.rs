use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::program::Program;
use super::run::{Rows, Scope, simulate};
use super::transpose::unslice;
use crate::simd::Kernel;

#[pyclass(frozen)]
struct WordsimProgram(Program);

#[pymethods]
impl WordsimProgram {
    #[new]
    fn new(
        words: PyReadonlyArray2<u32>,
        transitions: PyReadonlyArray2<u32>,
        outputs: Vec<u32>,
        inputs: usize,
        steps: usize,
    ) -> PyResult<Self> {
        let (words, transitions) = (words.as_slice()?, transitions.as_slice()?);
        Program::compile(words.as_chunks().0, transitions.as_chunks().0, &outputs, inputs, steps)
            .map(Self)
            .map_err(PyValueError::new_err)
    }

    /// Fills `samples` and `outputs`. A call is short, because the caller bounds its rows.
    #[allow(clippy::too_many_arguments)]
    fn run(
        &self,
        inputs: PyReadonlyArray2<u32>,
        mut samples: PyReadwriteArray2<i16>,
        mut outputs: PyReadwriteArray2<u32>,
        gain: i16,
        noise: Option<PyReadonlyArray1<i16>>,
        seed: u64,
        kernel: &str,
    ) -> PyResult<()> {
        let (program, traces, py) = (&self.0, inputs.shape()[0], inputs.py());
        if inputs.shape()[1] != program.inputs
            || samples.shape() != [traces, program.steps]
            || outputs.shape() != [traces, program.outputs]
        {
            return Err(PyValueError::new_err("the arrays do not have the program's shapes"));
        }
        let noise = match &noise {
            Some(table) => Some(table.as_slice()?.try_into()?),
            None => None,
        };
        let rows = Rows {
            inputs: inputs.as_slice()?,
            samples: samples.as_slice_mut()?,
            outputs: outputs.as_slice_mut()?,
        };
        let kernel = Kernel::named(kernel)?;
        py.detach(|| simulate(kernel, program, &Scope { gain, noise, seed }, rows));
        Ok(())
    }
}

/// Fills each call's 32 values from its bitsliced words.
#[pyfunction]
fn wordsim_unslice(
    words: PyReadonlyArray2<u32>,
    mut values: PyReadwriteArray2<u8>,
) -> PyResult<()> {
    let (calls, bits) = words.as_array().dim();
    if values.shape() != [calls, 32] || !(1..=8).contains(&bits) {
        return Err(PyValueError::new_err("the values are not 32 bytes for each call"));
    }
    let values = values.as_slice_mut()?.as_chunks_mut().0;
    for (call, words) in words.as_slice()?.chunks_exact(bits).enumerate() {
        values[call] = unslice(words);
    }
    Ok(())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(wordsim_unslice, module)?)?;
    module.add_class::<WordsimProgram>()
}
