//! Converts and forwards. `verify/exact/prover.py` has checked every argument.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::budget::{Budget, Limit, Tally};
use super::function::Table;
use super::probes::{Model, Notion};
use super::prover::Failure;
use super::session::{Request, Session};
use super::solve::Method;
use super::wires::{Circuit, Kind, Wire};
use crate::interrupt::run_interruptibly;

type EncodedNode = (u8, Vec<u32>, Vec<u8>, usize, usize, Option<u32>, bool);
type Report<'py> = PyResult<Bound<'py, PyDict>>;

fn named<T: Copy>(name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|choice| choice.0 == name);
    found.map(|choice| choice.1).ok_or_else(|| PyValueError::new_err(format!("unknown: {name}")))
}

fn notion_and_model(notion: &str, model: &str) -> PyResult<(Notion, Model)> {
    use {Model::*, Notion::*};
    Ok((
        named(notion, &[("probing", Probing), ("ni", Ni), ("sni", Sni), ("pini", Pini)])?,
        named(model, &[("standard", Standard), ("glitch", Glitch), ("transition", Transition)])?,
    ))
}

fn wire((kind, operands, truth, secret, index, before, is_probed): EncodedNode) -> Wire {
    let kind = match kind {
        0 => Kind::Share { secret, index },
        1 => Kind::Random,
        2 => Kind::Public,
        3 => {
            Kind::Gate((0..1 << operands.len()).map(|k| truth[k / 8] >> (k % 8) & 1 == 1).collect())
        }
        _ => Kind::Register,
    };
    Wire { kind, operands, before, is_probed }
}

fn describe(py: Python<'_>, failure: Failure) -> Report<'_> {
    let fields = PyDict::new(py);
    fields.set_item("probes", failure.probes)?;
    fields.set_item("output_probes", failure.output_probes)?;
    fields.set_item("observed", failure.observed)?;
    fields.set_item("leaking", failure.leaking)?;
    fields.set_item("shares", failure.shares)?;
    fields.set_item("secrets", failure.secrets)?;
    fields.set_item("inputs", failure.inputs)?;
    fields.set_item("observation", failure.observation)?;
    Ok(fields)
}

#[pyclass]
struct ProbingProver {
    session: Session,
    memory: usize,
    threads: usize,
}

impl ProbingProver {
    fn run<'py>(
        &mut self,
        request: Request,
        seconds: Option<f64>,
        progress: &Bound<'py, PyAny>,
    ) -> Report<'py> {
        let py = progress.py();
        let deadline = seconds.and_then(|seconds| {
            Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?)
        });
        let tally = Tally::default();
        let show = || {
            let total = Some(tally.total.load(Relaxed)).filter(|&total| total > 0);
            progress.call1((tally.done.load(Relaxed), total)).map(drop)
        };
        let work = |stop: &_| {
            let budget = Budget::new(stop, &tally, deadline, self.memory, self.threads);
            let mut order = 0;
            let result = self.session.answer(&request, &budget, &mut order);
            (result, order, budget.arguments())
        };
        let (result, order, methods) = run_interruptibly(py, work, show)?;
        show()?;
        let limit = result.as_ref().err().map(|limit| match limit {
            Limit::Time => "time",
            Limit::Memory => "memory",
            Limit::Size => "size",
        });
        let failure = result.ok().flatten().map(|failure| describe(py, failure)).transpose()?;
        let report = PyDict::new(py);
        report.set_item("limit", limit)?;
        report.set_item("failure", failure)?;
        report.set_item("order", order)?;
        report.set_item("methods", methods)?;
        Ok(report)
    }
}

#[pymethods]
impl ProbingProver {
    #[new]
    fn new(
        nodes: Vec<EncodedNode>,
        outputs: Vec<Vec<u32>>,
        secrets: usize,
        method: &str,
        memory: usize,
        threads: usize,
    ) -> PyResult<Self> {
        let methods = [
            ("auto", Method::Auto),
            ("reduce", Method::Reduce),
            ("algebra", Method::Algebra),
            ("enumerate", Method::Enumerate),
            ("bdd", Method::Bdd),
        ];
        let circuit = Circuit::new(nodes.into_iter().map(wire).collect(), outputs, secrets);

        Ok(Self { session: Session::new(circuit, named(method, &methods)?), memory, threads })
    }

    fn count_probes(&self, py: Python<'_>, notion: &str, model: &str) -> PyResult<Option<usize>> {
        let (notion, model) = notion_and_model(notion, model)?;
        let tally = Tally::default();
        let work = |stop: &_| {
            let budget = Budget::new(stop, &tally, None, self.memory, 1);
            self.session.count_probes(notion, model, &budget).ok()
        };
        run_interruptibly(py, work, || Ok(()))
    }

    fn secure<'py>(
        &mut self,
        notion: &str,
        model: &str,
        order: usize,
        seconds: Option<f64>,
        progress: &Bound<'py, PyAny>,
    ) -> Report<'py> {
        let (notion, model) = notion_and_model(notion, model)?;
        self.run(Request::Secure { notion, model, order }, seconds, progress)
    }

    fn independent<'py>(
        &mut self,
        observations: Vec<Vec<u32>>,
        seconds: Option<f64>,
        progress: &Bound<'py, PyAny>,
    ) -> Report<'py> {
        self.run(Request::Independent(observations), seconds, progress)
    }

    fn uniform<'py>(&mut self, seconds: Option<f64>, progress: &Bound<'py, PyAny>) -> Report<'py> {
        self.run(Request::Uniform, seconds, progress)
    }

    fn computes<'py>(
        &mut self,
        columns: Vec<Vec<bool>>,
        secrets: Vec<usize>,
        seconds: Option<f64>,
        progress: &Bound<'py, PyAny>,
    ) -> Report<'py> {
        self.run(Request::Computes(Table { columns, secrets }), seconds, progress)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ProbingProver>()
}
