//! One circuit, with what its questions have in common worked out once and only when needed.

use super::budget::{Budget, Limited};
use super::frames::{Frames, Purpose};
use super::function::{Table, computes};
use super::gadget::Gadget;
use super::probes::{Model, Notion, probes};
use super::prover::{Failure, Prover};
use super::solve::{Effort, Method, Solver};
use super::wires::{Circuit, Values};

pub enum Request {
    Secure { notion: Notion, model: Model, order: usize },
    Independent(Vec<Vec<u32>>),
    Uniform,
    Computes(Table),
}

pub struct Session {
    circuit: Circuit,
    method: Method,
    values: Option<Values>,
    frames: Option<Frames>,
    gadget: Option<Option<Gadget>>,
}

fn once<T>(slot: &mut Option<T>, make: impl FnOnce() -> Limited<T>) -> Limited<&T> {
    match slot {
        Some(value) => Ok(value),
        None => Ok(slot.insert(make()?)),
    }
}

impl Session {
    pub fn new(circuit: Circuit, method: Method) -> Self {
        Self { circuit, method, values: None, frames: None, gadget: None }
    }

    pub fn count_probes(&self, notion: Notion, model: Model, budget: &Budget) -> Limited<usize> {
        let values = Values::new(&self.circuit, self.method.takes_shortcuts(), budget)?;
        Ok(probes(&self.circuit, &values, notion, model, budget)?.len())
    }

    /// Raises `proved` to each order that holds.
    pub fn answer(
        &mut self,
        request: &Request,
        budget: &Budget,
        proved: &mut usize,
    ) -> Limited<Option<Failure>> {
        budget.check_time()?;
        let (circuit, method) = (&self.circuit, self.method);
        let shortcuts = method.takes_shortcuts();
        let solver = Solver { budget, method, effort: Effort::Full };
        let values = once(&mut self.values, || Values::new(circuit, shortcuts, budget))?;
        let inputs_only;
        let frames = match request {
            Request::Computes(table) => return computes(circuit, values, table, solver),
            Request::Secure { notion: Notion::Probing, .. }
            | Request::Independent(_)
            | Request::Uniform
                if shortcuts =>
            {
                once(&mut self.frames, || {
                    Frames::new(circuit, values, Purpose::Distribution, solver)
                })?
            }
            _ => {
                inputs_only = Frames::new(circuit, values, Purpose::Inputs, solver)?;
                &inputs_only
            }
        };
        // The methods that proved the layers go under the name of composition.
        budget.swap_noted(0);
        let prover = Prover { circuit, values, frames, solver, covers: Default::default() };
        match *request {
            Request::Secure { notion, model, order } => {
                let wanted = matches!(method, Method::Auto | Method::Reduce)
                    && (order > 1 || notion != Notion::Probing);
                let gadget = match wanted {
                    true => {
                        once(&mut self.gadget, || Gadget::new(circuit, values, budget))?.as_ref()
                    }
                    false => None,
                };
                let probes = probes(circuit, values, notion, model, budget)?;
                prover.secure(notion, &probes, gadget, order, proved)
            }
            Request::Independent(ref observations) => {
                let failure = prover.independent(observations)?;
                *proved = usize::from(failure.is_none());
                Ok(failure)
            }
            _ => prover.uniform(),
        }
    }
}
