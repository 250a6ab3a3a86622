use std::sync::Mutex;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::compile::{Cell, Circuit, FlipFlop};
use super::lanes::{Lanes, RUNS_PER_GROUP, WORDS};
use super::run::{Drive, Group, Plan, simulate};
use crate::simd::Kernel;
use crate::threads::run_all;

type Flat<'py, T> = Bound<'py, PyArray1<T>>;
/// A cycle, a port, and its public bits or its sliced words; with neither it is random.
type GivenDrive<'py> = (usize, usize, Option<Vec<u8>>, Option<PyReadonlyArray1<'py, u64>>);

#[pyclass(frozen)]
struct GateSimulator {
    circuit: Circuit,
    /// Slots of earlier groups: fresh memory would cost as much as many cycles.
    spare: Mutex<Vec<Vec<Lanes>>>,
}

#[pymethods]
impl GateSimulator {
    #[new]
    fn new(
        nets: usize,
        cells: Vec<Cell>,
        flip_flops: Vec<FlipFlop>,
        inputs: Vec<Vec<usize>>,
        outputs: Vec<Vec<usize>>,
    ) -> Self {
        let circuit = Circuit::compile(nets, &cells, &flip_flops, &inputs, &outputs);
        Self { circuit, spare: Mutex::default() }
    }

    /// Returns the toggles by run and recorded cycle, and the probes by group, bit and word.
    #[allow(clippy::too_many_arguments)]
    fn run<'py>(
        &self,
        py: Python<'py>,
        runs: usize,
        cycles: usize,
        recorded: (usize, usize),
        drives: Vec<GivenDrive<'py>>,
        probes: Vec<(usize, usize)>,
        seed: u64,
        kernel: &str,
        threads: usize,
    ) -> PyResult<(Flat<'py, u32>, Flat<'py, u64>)> {
        let (circuit, kernel) = (&self.circuit, Kernel::named(kernel)?);
        let recorded = recorded.0..recorded.1;
        let mut plan = Plan { cycles, recorded, drives: Vec::new(), probes, seed };
        for (cycle, port, bits, words) in &drives {
            let drive = match (bits, words) {
                (Some(bits), _) => Drive::Public(bits),
                (_, Some(words)) => Drive::Sliced(words.as_slice()?),
                _ => Drive::Random,
            };
            plan.drives.push((*cycle, *port, drive));
        }
        if !plan.drives.is_sorted_by_key(|drive| drive.0) || !plan.probes.is_sorted() {
            return Err(PyValueError::new_err("drives and probes must be in the order of time"));
        }
        let bits: usize = plan.probes.iter().map(|probe| circuit.outputs[probe.1].len()).sum();
        let count = runs.div_ceil(RUNS_PER_GROUP);
        let mut toggles = vec![0; runs * plan.recorded.len()];
        let mut probed = vec![0; count * bits * WORDS];
        let mut rows = toggles.chunks_mut(RUNS_PER_GROUP * plan.recorded.len().max(1));
        let mut words = probed.as_chunks_mut().0.chunks_mut(bits.max(1));
        let mut groups = (0..count).map(|index| Group {
            index,
            toggles: rows.next().unwrap_or_default(),
            probed: words.next().unwrap_or_default(),
        });
        // Ctrl-C is heard between batches, which take about a second at most.
        let batch = threads * ((1 << 28) / (cycles * circuit.slots).max(1)).max(1);
        loop {
            let tasks: Vec<Group> = groups.by_ref().take(batch).collect();
            if tasks.is_empty() {
                break;
            }
            let threads = threads.min(tasks.len());
            py.detach(|| run_all(tasks, threads, |group| self.run_group(kernel, &plan, group)));
            py.check_signals()?;
        }
        Ok((PyArray1::from_vec(py, toggles), PyArray1::from_vec(py, probed)))
    }
}

impl GateSimulator {
    fn run_group(&self, kernel: Kernel, plan: &Plan, group: Group) {
        let spare = || self.spare.lock().expect("taking and returning slots cannot panic");
        let taken = spare().pop();
        let mut values = taken.unwrap_or_else(|| vec![Lanes::all(false); self.circuit.slots]);
        simulate(kernel, &self.circuit, plan, &mut values, group);
        spare().push(values);
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<GateSimulator>()
}
