use numpy::{PyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::{Activity, Cell, FlipFlop, Netlist, RUNS_PER_GROUP};

type Flat<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen)]
struct GateSimulator(Netlist);

#[pymethods]
impl GateSimulator {
    #[new]
    fn new(
        nets: usize,
        cells: Vec<(usize, Vec<Vec<usize>>)>,
        flip_flops: Vec<(usize, usize, bool)>,
        inputs: Vec<usize>,
        watched: Vec<usize>,
    ) -> Self {
        let cells = cells.into_iter().map(|(output, products)| Cell { output, products }).collect();
        let flip_flops =
            flip_flops.into_iter().map(|(d, q, initial)| FlipFlop { d, q, initial }).collect();
        Self(Netlist { nets, cells, flip_flops, inputs, watched })
    }

    /// Takes bits by run, cycle and input net; returns the toggles and the watched bits, flat.
    fn simulate<'py>(
        &self,
        py: Python<'py>,
        stimulus: PyReadonlyArray3<'py, u8>,
    ) -> PyResult<(Flat<'py, u32>, Flat<'py, u8>)> {
        let netlist = &self.0;
        let (runs, cycles, inputs) = stimulus.as_array().dim();
        let is_empty = cycles * inputs * netlist.watched.len() == 0;
        if is_empty || inputs != netlist.inputs.len() || !stimulus.is_c_contiguous() {
            return Err(PyValueError::new_err("the stimulus does not fit the netlist"));
        }
        let stimulus = stimulus.as_slice()?;
        let mut toggles = vec![0; runs * cycles];
        let mut watched = vec![0; runs * cycles * netlist.watched.len()];
        let steps = RUNS_PER_GROUP * cycles;
        py.detach(|| {
            stimulus
                .par_chunks(steps * inputs)
                .zip(toggles.par_chunks_mut(steps))
                .zip(watched.par_chunks_mut(steps * netlist.watched.len()))
                .for_each(|((stimulus, toggles), watched)| {
                    netlist.simulate(cycles, stimulus, Activity { toggles, watched });
                });
        });
        Ok((PyArray1::from_vec(py, toggles), PyArray1::from_vec(py, watched)))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<GateSimulator>()
}
