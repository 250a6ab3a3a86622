//! Converts and forwards. `verify/exact/uniform_state.py` has checked every argument.

use std::time::{Duration, Instant};

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::Fault;
use super::exact::{Answers, Exact};
use super::follow::python::CosetRun;
use super::python_core::CosetCore;
use super::state::State;
use super::step::{Step, net_of_cells};
use super::terms::{Class, ONE, symbol};
use crate::interrupt::run_interruptibly;
use crate::probing::budget::{Budget, Limit, Tally};
use crate::probing::net::Lit;
use crate::probing::solve::Effort;

/// The kind of fault, its probe and its members.
type EncodedFault = (&'static str, Option<usize>, Vec<usize>);
pub type Answer<T> = PyResult<(Option<T>, Option<EncodedFault>)>;

fn encode(fault: Fault) -> EncodedFault {
    match fault {
        Fault::Leak { probe, members } => ("leak", Some(probe), members),
        Fault::Biased { members } => ("biased", None, members),
        Fault::Undecided { limit: Limit::Time, probe, members } => ("time", probe, members),
        Fault::Undecided { limit: Limit::Memory, probe, members } => ("memory", probe, members),
        Fault::Undecided { limit: Limit::Size, probe, members } => ("size", probe, members),
    }
}

#[pyclass(frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct CosetState(pub State);

#[pymethods]
impl CosetState {
    #[new]
    fn new() -> Self {
        Self(State::default())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// Appends cells of the kinds that `kinds` gives.
    fn with_cells(&self, kinds: &[u8]) -> Self {
        let mut state = self.0.clone();
        for &kind in kinds {
            let own = |class| [symbol(class, state.len())];
            match kind {
                0 => state.push(&[]),
                1 => state.push(&[ONE]),
                2 => state.push(&own(Class::Public)),
                3 => state.push(&own(Class::Mask)),
                _ => state.push(&own(Class::Secret)),
            }
        }
        Self(state)
    }

    fn with_sharings(&self, bits: usize, shares: usize) -> Self {
        let mut state = self.0.clone();
        state.push_sharings(bits, shares);
        Self(state)
    }

    fn select(&self, cells: Vec<usize>) -> Self {
        Self(self.0.select(&cells))
    }

    fn join(&self, other: &Self) -> Option<Self> {
        self.0.join(&other.0).map(Self)
    }

    fn overlay(&self, other: &Self) -> Option<Self> {
        self.0.overlay(&other.0).map(Self)
    }

    fn rank(&self, cells: Vec<usize>) -> usize {
        self.0.rank(&cells)
    }

    fn kinds<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let kind = |cell| match self.0.class(cell) {
            Class::Constant => self.0.form(cell).len() as u8,
            Class::Public => 2,
            Class::Mask => 3,
            Class::Secret => 4,
        };
        PyBytes::new(py, &(0..self.0.len()).map(kind).collect::<Vec<u8>>())
    }

    fn shape<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let terms = (0..self.0.len()).flat_map(|cell| self.0.masks(cell).iter().chain([&ONE]));
        PyBytes::new(py, &terms.flat_map(|term| term.to_le_bytes()).collect::<Vec<u8>>())
    }
}

#[pyclass(frozen)]
struct CosetStep(Step);

#[pymethods]
impl CosetStep {
    #[new]
    fn new(
        cells: usize,
        gates: PyReadonlyArray2<u32>,
        outputs: Vec<u32>,
        probes: Vec<Vec<u32>>,
    ) -> Self {
        let mut net = net_of_cells(cells);
        let mut nodes: Vec<Lit> = (0..=cells).map(Lit::of).collect();
        let signal = |nodes: &[Lit], code: u32| nodes[code as usize / 2].flipped_if(code % 2 == 1);
        for gate in gates.as_array().rows() {
            let (a, b) = (signal(&nodes, gate[1]), signal(&nodes, gate[2]));
            nodes.push(if gate[0] == 0 { net.and(a, b) } else { net.xor(a, b) });
        }
        let signals = |codes: Vec<u32>| codes.into_iter().map(|c| signal(&nodes, c)).collect();
        Self(Step::new(cells, net, signals(outputs), probes.into_iter().map(signals).collect()))
    }
}

#[pyclass]
pub struct CosetEngine {
    answers: Answers,
    memory: usize,
    threads: usize,
}

impl CosetEngine {
    pub fn run<T: Send>(
        &mut self,
        py: Python<'_>,
        seconds: Option<f64>,
        work: impl FnOnce(&mut Exact) -> Result<T, Fault> + Send,
    ) -> Answer<T> {
        let deadline = seconds.and_then(|seconds| {
            Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?)
        });
        let tally = Tally::default();
        let work = |stop: &_| {
            let budget = Budget::new(stop, &tally, deadline, self.memory, self.threads);
            budget.check_time()?;
            work(&mut Exact { budget: &budget, answers: &mut self.answers, most: Effort::Full })
        };
        Ok(match run_interruptibly(py, work, || Ok(()))? {
            Ok(result) => (Some(result), None),
            Err(fault) => (None, Some(encode(fault))),
        })
    }
}

#[pymethods]
impl CosetEngine {
    #[new]
    fn new(memory: usize, threads: usize) -> Self {
        Self { answers: Answers::default(), memory, threads }
    }

    fn advance(
        &mut self,
        py: Python<'_>,
        state: &CosetState,
        step: &CosetStep,
        seconds: Option<f64>,
    ) -> Answer<CosetState> {
        self.run(py, seconds, |exact| step.0.advance(&state.0, exact).map(CosetState))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<CosetState>()?;
    module.add_class::<CosetStep>()?;
    module.add_class::<CosetCore>()?;
    module.add_class::<CosetRun>()?;
    module.add_class::<CosetEngine>()
}
