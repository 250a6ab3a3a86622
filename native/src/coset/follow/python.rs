//! Converts and forwards. `verify/sequential/follow/proof.py` gives the arguments.

use numpy::PyArray1;
use pyo3::prelude::*;

use super::probes::{Probes, Suspect};
use super::states::States;
use super::values::{Change, Flop, History};
use crate::coset::python::{Answer, CosetEngine};
use crate::coset::python_core::CosetCore;
use crate::coset::terms::Class;

/// A net, a constant, and the public bits, secret bits and masks that are added to it.
type Input = (usize, bool, [Vec<usize>; 3]);

#[pyclass]
pub struct CosetRun {
    states: States,
    probes: Probes,
}

fn change((net, constant, sources): Input) -> Change {
    let classes = [Class::Public, Class::Secret, Class::Mask].into_iter().zip(sources);
    (net, constant, classes.flat_map(|(c, all)| all.into_iter().map(move |k| (c, k))).collect())
}

#[pymethods]
impl CosetRun {
    /// `sees` says whether a probe sees glitches, and transitions. `results` has nets and cycles.
    #[staticmethod]
    #[allow(clippy::too_many_arguments)]
    fn start(
        py: Python<'_>,
        engine: &mut CosetEngine,
        core: &CosetCore,
        flops: Vec<(usize, usize, Option<bool>)>,
        inputs: Vec<Vec<Input>>,
        results: Vec<(usize, usize)>,
        sees: [bool; 2],
        excluded: Vec<usize>,
        seconds: Option<f64>,
    ) -> Answer<Self> {
        let flops: Vec<Flop> =
            flops.into_iter().map(|(d, q, initial)| Flop { d, q, initial }).collect();
        let changes: Vec<Vec<Change>> =
            inputs.into_iter().map(|all| all.into_iter().map(change).collect()).collect();
        let parts = &core.core.parts;
        engine.run(py, seconds, |exact| {
            let probes = Probes::new(&parts.netlist, sees, &excluded, exact.budget)?;
            let history = History::new(parts, &flops, &changes, &probes.watched, exact.budget)?;
            let mut values = Vec::new();
            for &(net, cycle) in &results {
                let seen = probes.view(net).iter().map(|&at| history.watched[cycle][at]);
                values.extend(seen.map(|value| (value, cycle)));
            }
            Ok(Self { states: States::new(history, &values), probes })
        })
    }

    /// Goes on to the next cycle.
    fn advance(
        &mut self,
        py: Python<'_>,
        engine: &mut CosetEngine,
        seconds: Option<f64>,
    ) -> Answer<()> {
        engine.run(py, seconds, |exact| Ok(self.states.advance(exact)?))
    }

    /// For each net, whether its probe is cleared in this cycle; and some that seem to leak.
    fn check<'py>(
        &mut self,
        py: Python<'py>,
        engine: &mut CosetEngine,
        seconds: Option<f64>,
    ) -> Answer<(Bound<'py, PyArray1<bool>>, Vec<Suspect>)> {
        let (found, fault) =
            engine.run(py, seconds, |exact| Ok(self.probes.check(&self.states, exact)?))?;
        Ok((found.map(|(cleared, suspects)| (PyArray1::from_vec(py, cleared), suspects)), fault))
    }
}
