use std::sync::Mutex;

use numpy::{
    PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::events::{Circuit, MAX_CYCLES, Stretch, Transitions};
use super::settle::Machine;
use super::trace::{Plan, RUNS_AT_ONCE};
use super::{Gate, MAX_INPUTS};
use crate::interrupt::run_interruptibly;
use crate::simd::Kernel;
use crate::threads::run_all;

type Flat<'py, T> = Bound<'py, PyArray1<T>>;
/// The inputs, output and truth table of each gate.
type Gates = Vec<(Vec<usize>, usize, u64)>;

fn require(holds: bool, what: &'static str) -> PyResult<()> {
    if holds { Ok(()) } else { Err(PyValueError::new_err(what)) }
}

fn convert(gates: Gates) -> PyResult<Vec<Gate>> {
    require(gates.iter().all(|gate| gate.0.len() <= MAX_INPUTS), "a gate has too many inputs")?;
    Ok(gates.into_iter().map(|(inputs, output, truth)| Gate { inputs, output, truth }).collect())
}

/// Takes words by cycle and input net; returns words by cycle and watched net, flat.
#[pyfunction]
fn settle_runs<'py>(
    py: Python<'py>,
    nets: usize,
    gates: Gates,
    flip_flops: Vec<(usize, usize, bool)>,
    inputs: Vec<usize>,
    watched: Vec<usize>,
    stimulus: PyReadonlyArray2<'py, u64>,
) -> PyResult<Flat<'py, u64>> {
    let fits = stimulus.is_c_contiguous() && stimulus.shape()[1] == inputs.len();
    require(fits && !inputs.is_empty(), "the stimulus does not fit the netlist")?;
    let machine = Machine { nets, gates: convert(gates)?, flip_flops, inputs, watched };
    let stimulus = stimulus.as_slice()?;
    let seen = run_interruptibly(py, |stop| machine.run(stimulus, stop), || Ok(()))?;
    Ok(PyArray1::from_vec(py, seen))
}

#[pyclass(frozen)]
struct EventSimulator(Circuit);

#[pymethods]
impl EventSimulator {
    #[new]
    fn new(
        nets: usize,
        sources: Vec<usize>,
        gates: Gates,
        delays: PyReadonlyArray1<u32>,
    ) -> PyResult<Self> {
        let (gates, delays) = (convert(gates)?, delays.as_array().to_vec());
        let pins: usize = gates.iter().map(|gate| gate.inputs.len()).sum();
        let fits = !sources.is_empty() && delays.len() == 2 * (sources.len() + pins);
        require(fits && !delays[2 * sources.len()..].contains(&0), "the delays do not fit")?;
        Ok(Self(Circuit { nets, sources, gates, delays }))
    }

    /// Takes words by cycle and source, and simulates one run from its second cycle on.
    /// Returns the transitions by arc, and how many the gates would make without glitches.
    fn count<'py>(
        &self,
        py: Python<'py>,
        rows: PyReadonlyArray2<'py, u64>,
        run: usize,
        threads: usize,
    ) -> PyResult<(Flat<'py, u64>, u64)> {
        let circuit = &self.0;
        let (length, width) = rows.as_array().dim();
        let fits = rows.is_c_contiguous() && width == circuit.sources.len();
        require(fits && length > 1 && run < 64, "the values do not fit the netlist")?;
        let (rows, cycles) = (rows.as_slice()?, length - 1);
        let size = cycles.div_ceil(cycles.div_ceil(MAX_CYCLES));
        let starts: Vec<usize> = (0..cycles).step_by(size).collect();
        let threads = threads.min(starts.len());
        let total = Mutex::new(Transitions { by_arc: vec![0; circuit.delays.len()], settled: 0 });
        let work = |stop: &_| {
            run_all(starts, threads, |first| {
                let rows = &rows[first * width..length.min(first + size + 1) * width];
                let found = circuit.simulate(&Stretch { rows, run }, stop);
                let mut total = total.lock().expect("adding cannot panic");
                total.by_arc.iter_mut().zip(found.by_arc).for_each(|(sum, count)| *sum += count);
                total.settled += found.settled;
            });
        };
        run_interruptibly(py, work, || Ok(()))?;
        let total = total.into_inner().expect("adding cannot panic");
        Ok((PyArray1::from_vec(py, total.by_arc), total.settled))
    }

    /// Takes words by cycle, source and 64 runs, and simulates all runs from the second cycle on.
    /// Returns the transitions by run, cycle and slice, without those of the first `inputs` sources.
    #[allow(clippy::too_many_arguments)]
    fn trace<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray3<'py, u64>,
        runs: usize,
        inputs: usize,
        slices: usize,
        steps: u32,
        kernel: &str,
        threads: usize,
    ) -> PyResult<Flat<'py, u32>> {
        let (circuit, kernel) = (&self.0, Kernel::named(kernel)?);
        let (length, width, words) = values.as_array().dim();
        let fits = values.is_c_contiguous() && width == circuit.sources.len() && inputs <= width;
        require(fits && length > 1 && (1..=64 * words).contains(&runs), "the values do not fit")?;
        require(slices > 0 && steps > 0, "a cycle has no time")?;
        let plan = Plan { circuit, values: values.as_slice()?, words, inputs, slices, steps };
        let each = plan.cycles() * slices;
        let mut samples = vec![0; runs * each];
        let groups: Vec<_> = samples.chunks_mut(RUNS_AT_ONCE * each).enumerate().collect();
        let threads = threads.min(groups.len());
        let work = |stop: &_| {
            run_all(groups, threads, |(group, rows)| plan.record(kernel, group, rows, stop));
        };
        run_interruptibly(py, work, || Ok(()))?;
        Ok(PyArray1::from_vec(py, samples))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(settle_runs, module)?)?;
    module.add_class::<EventSimulator>()
}
