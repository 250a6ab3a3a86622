//! The notions, as questions to the solver, and their counterexamples.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::budget::{Argument, Limit, Limited, attempt};
use super::frames::{Frames, InFrame, LATEST};
use super::gadget::{BitRow, Gadget};
use super::net::{Images, Lit, Role, UNNAMED, grouped};
use super::probes::{Allowance, Notion, Probe};
use super::problem::{Answer, Problem, Question, Row};
use super::search::{Wanted, find_failure, subsets_up_to};
use super::solve::{Effort, Solver};
use super::wires::{Circuit, Kind, Values, union};

const MAX_REMEMBERED: usize = 1 << 14;

/// As `Counterexample` in Python.
#[derive(Default)]
pub struct Failure {
    pub probes: Vec<u32>,
    pub output_probes: Vec<u32>,
    pub observed: Vec<u32>,
    pub leaking: Vec<u32>,
    pub shares: Vec<u32>,
    pub secrets: Vec<Vec<bool>>,
    pub inputs: Vec<(u32, bool)>,
    pub observation: Option<usize>,
}

impl Failure {
    /// Takes the labels that are 1 in each assignment. All have the same publics.
    pub fn on(circuit: &Circuit, assignments: &[Vec<u32>]) -> Failure {
        let bits = |ones: &Vec<u32>| circuit.shares.iter().map(|s| ones.contains(&s[0])).collect();
        let publics = (0..).zip(&circuit.wires).filter(|(_, wire)| wire.kind == Kind::Public);
        Failure {
            secrets: assignments.iter().map(bits).collect(),
            inputs: publics.map(|(wire, _)| (wire, assignments[0].contains(&wire))).collect(),
            ..Failure::default()
        }
    }
}

/// The labels that are 1 in two assignments that some wires tell apart.
struct Leak {
    wires: Vec<u32>,
    assignments: [Vec<u32>; 2],
}

pub struct Prover<'a> {
    pub circuit: &'a Circuit,
    pub values: &'a Values,
    pub frames: &'a Frames,
    pub solver: Solver<'a>,
    /// Sets of stable signals, by whether a light attempt proved them independent.
    pub covers: Mutex<[FxHashSet<Vec<u32>>; 2]>,
}

impl Prover<'_> {
    /// Tries each order in turn, and raises `proved` to each that holds.
    pub fn secure(
        &self,
        notion: Notion,
        probes: &[Probe],
        gadget: Option<&Gadget>,
        order: usize,
        proved: &mut usize,
    ) -> Limited<Option<Failure>> {
        let budget = self.solver.budget;
        budget.tally.total.store(subsets_up_to(probes.len(), order), Relaxed);
        let check = |set: &[usize], scratch: &mut Vec<BitRow>, effort| {
            let chosen = set.iter().map(|&index| &probes[index]);
            let allowance = Allowance::new(self.circuit, notion, chosen.clone());
            let views = chosen.map(|probe| &probe.view[..]);
            if let Some(gadget) = gadget
                && allowance.covers(gadget.enough(views.clone().flatten().copied(), scratch))
            {
                budget.note(Argument::Elimination);
                return Ok(None);
            }
            self.violation(notion, &allowance, &union(views), self.solver.with(effort))
        };
        for size in 1..=order {
            let found = find_failure(probes.len(), size, Wanted::AnyFailure, budget, check)?;
            if let Some((set, violation)) = found {
                let set: Vec<&Probe> = set.iter().map(|&index| &probes[index]).collect();
                return Ok(Some(self.explain_probes(notion, &set, violation)));
            }
            *proved = size;
        }
        Ok(None)
    }

    pub fn independent(&self, observations: &[Vec<u32>]) -> Limited<Option<Failure>> {
        let budget = self.solver.budget;
        budget.tally.total.store(observations.len() as u64, Relaxed);
        let sorted = |index: usize| union(std::iter::once(&observations[index][..]));
        let check = |set: &[usize], _: &mut (), effort| {
            self.leak(&sorted(set[0]), self.solver.with(effort))
        };
        let found = find_failure(observations.len(), 1, Wanted::FirstFailure, budget, check);
        found.map(|found| {
            found.map(|(set, leak)| Failure {
                observation: Some(set[0]),
                probes: observations[set[0]].clone(),
                observed: observations[set[0]].clone(),
                ..self.explain_leak(leak)
            })
        })
    }

    pub fn uniform(&self) -> Limited<Option<Failure>> {
        // Share 0 stands for the unshared bit, given which the other shares must be uniform.
        let bits = self.circuit.outputs.iter().enumerate();
        let all: Vec<(usize, usize)> = bits
            .flat_map(|(bit, shares)| (0..shares.len()).map(move |share| (bit, share)))
            .collect();
        let wires = |&(bit, share): &(usize, usize)| match share {
            0 => &self.circuit.outputs[bit][..],
            _ => &self.circuit.outputs[bit][share..=share],
        };
        let bias = |rows: &[(usize, usize)], solver: Solver| {
            let roots = self.values.of(&rows.iter().flat_map(wires).copied().collect::<Vec<_>>());
            let InFrame { mut net, lits, .. } = self.restate(&roots, LATEST);
            let mut lits = lits.into_iter();
            let rows: Vec<Row> = (rows.iter())
                .map(|row| Row {
                    lit: net.sum(lits.by_ref().take(wires(row).len())),
                    free: row.1 > 0,
                })
                .collect();
            solver.solve(Problem::new(Question::Uniform, &net, &rows)).map(failing)
        };
        bias(&all, self.solver).map(|found| {
            let (rows, [ones, _]) = self.shrink(all, found?, bias);
            let leaking: Vec<u32> = rows.iter().flat_map(wires).copied().collect();
            let (probes, observed) = (leaking.clone(), leaking.clone());
            Some(Failure { probes, observed, leaking, ..Failure::on(self.circuit, &[ones]) })
        })
    }

    fn restate(&self, roots: &[Lit], last: u32) -> InFrame {
        let restated = self.frames.restate(&self.values.net, roots, &[], last);
        if restated.is_composed {
            self.solver.budget.note(Argument::Composition);
        }
        restated
    }

    /// Checks one probe set. The failure lacks what takes time to work out.
    fn violation(
        &self,
        notion: Notion,
        allowance: &Allowance,
        view: &[u32],
        solver: Solver,
    ) -> Limited<Option<Violation>> {
        if notion == Notion::Probing {
            return Ok(self.leak(view, solver)?.map(Violation::Leak));
        }
        let rows: Vec<Row> = self.values.of(view).into_iter().map(Row::seen).collect();
        self.excess(Problem::new(Question::Needs, &self.values.net, &rows), allowance, solver)
    }

    fn leak(&self, wires: &[u32], solver: Solver) -> Limited<Option<Leak>> {
        let part_of = |&wire: &u32| (self.values.parts[wire as usize] as usize, wire);
        let mut limit = None;
        for wires in grouped(wires.iter().map(part_of)) {
            if solver.method.takes_shortcuts() && self.is_covered(&wires)? {
                continue;
            }
            match self.difference(&wires, solver) {
                Ok(None) => {}
                Ok(Some(assignments)) => return Ok(Some(Leak { wires, assignments })),
                Err(reason) => limit = Some(reason),
            }
        }
        limit.map_or(Ok(None), Err)
    }

    /// Are the stable signals that determine these wires independent of the secrets themselves?
    fn is_covered(&self, wires: &[u32]) -> Limited<bool> {
        let stable = self.values.stable(wires);
        if stable == wires {
            return Ok(false);
        }
        let covers = || self.covers.lock().expect("no holder panics");
        if let Some(known) = covers().iter().position(|sets| sets.contains(&stable)) {
            return Ok(known == 1);
        }
        let light = self.solver.with(Effort::Light);
        let proved = attempt(self.difference(&stable, light))? == Some(None);
        let sets = &mut covers()[usize::from(proved)];
        if sets.len() >= MAX_REMEMBERED {
            sets.clear();
        }
        sets.insert(stable);
        Ok(proved)
    }

    fn difference(&self, wires: &[u32], solver: Solver) -> Limited<Option<[Vec<u32>; 2]>> {
        let roots = self.values.of(wires);
        let solve = |InFrame { net, lits, .. }| {
            let rows: Vec<Row> = lits.into_iter().map(Row::seen).collect();
            solver.solve(Problem::new(Question::Independent, &net, &rows)).map(failing)
        };
        let latest = self.restate(&roots, LATEST);
        let earlier = latest.frame.checked_sub(1).filter(|_| solver.effort == Effort::Light);
        match (solve(latest), earlier) {
            // A frame writes some registers as sums of all the others, with products expanded.
            // Their own gates, over the frame before, may read far less.
            (Err(Limit::Size | Limit::Memory), Some(frame)) => solve(self.restate(&roots, frame)),
            (result, _) => result,
        }
    }

    /// Looks for a value of the publics at which a simulator needs more shares than it may have.
    fn excess(
        &self,
        mut problem: Problem,
        allowance: &Allowance,
        solver: Solver,
    ) -> Limited<Option<Violation>> {
        let allowed = |wires: &[u32]| {
            let mut shares: Vec<_> = wires.iter().filter_map(|&w| self.circuit.share(w)).collect();
            shares.sort_unstable();
            shares.dedup();
            allowance.covers(shares.into_iter())
        };
        while solver.method.takes_shortcuts() {
            if allowed(&problem.secrets()) {
                solver.budget.note(Argument::Elimination);
                return Ok(None);
            }
            let Some(smaller) = problem.absorb_masks() else { break };
            problem = smaller;
        }
        let Answer::Needs(shares) = solver.solve(problem.part(&problem.rows))? else {
            return Ok(None);
        };
        if allowed(&shares) {
            return Ok(None);
        }
        let public = problem.net.inputs().find_map(|(node, role)| match role {
            Role::Public(label) if label != UNNAMED => Some((node, label)),
            _ => None,
        });
        let Some((node, label)) = public else {
            return Ok(Some(Violation::Excess {
                shares: union([&shares[..]].into_iter()),
                ones: Vec::new(),
            }));
        };
        for value in [false, true] {
            let fix = |_: &mut _| Images::from_iter([(node, Lit::ZERO.flipped_if(value))]);
            let case = Problem::replacing(Question::Needs, &problem.net, &problem.rows, fix);
            if let Some(Violation::Excess { shares, mut ones }) =
                self.excess(case.part(&case.rows), allowance, solver)?
            {
                ones.extend(value.then_some(label));
                return Ok(Some(Violation::Excess { shares, ones }));
            }
        }
        Ok(None)
    }

    fn explain_probes(&self, notion: Notion, set: &[&Probe], violation: Violation) -> Failure {
        let observed = union(set.iter().map(|probe| &probe.view[..]));
        let failure = match violation {
            Violation::Leak(leak) => self.explain_leak(leak),
            excess => {
                let allowance = Allowance::new(self.circuit, notion, set.iter().copied());
                let test =
                    |view: &[u32], solver: Solver| self.violation(notion, &allowance, view, solver);
                let (leaking, Violation::Excess { shares, ones }) =
                    self.shrink(observed.clone(), excess, test)
                else {
                    unreachable!("only probing finds leaks")
                };
                let inputs = Failure::on(self.circuit, &[ones]).inputs;
                Failure { leaking, shares, inputs, ..Failure::default() }
            }
        };
        let wires = |outputs_only: bool| {
            let chosen = set.iter().filter(|probe| !outputs_only || probe.output.is_some());
            chosen.flat_map(|probe| probe.wires.clone()).collect()
        };
        Failure { probes: wires(false), output_probes: wires(true), observed, ..failure }
    }

    fn explain_leak(&self, leak: Leak) -> Failure {
        let test = |wires: &[u32], solver: Solver| self.difference(wires, solver);
        let (leaking, assignments) = self.shrink(leak.wires, leak.assignments, test);
        let rows: Vec<Row> = self.values.of(&leaking).into_iter().map(Row::seen).collect();
        let mut shares = Problem::new(Question::Needs, &self.values.net, &rows).secrets();
        shares.sort_unstable();
        Failure { leaking, shares, ..Failure::on(self.circuit, &assignments) }
    }

    /// Drops items, in ever smaller runs, for as long as a light attempt still finds a failure.
    fn shrink<T: Clone, W>(
        &self,
        mut items: Vec<T>,
        mut witness: W,
        test: impl Fn(&[T], Solver) -> Limited<Option<W>>,
    ) -> (Vec<T>, W) {
        // Threads may have run ahead of an easy failure. Only the methods that show it are named.
        let budget = self.solver.budget;
        let all_noted = budget.swap_noted(0);
        let is_easy = matches!(test(&items, self.solver.with(Effort::Light)), Ok(Some(_)));
        let noted = if is_easy { budget.swap_noted(0) } else { all_noted };
        let mut run = items.len();
        while run > 1 {
            run = run.div_ceil(2);
            let mut start = 0;
            while start < items.len() {
                let rest = [&items[..start], &items[items.len().min(start + run)..]].concat();
                match test(&rest, self.solver.with(Effort::Light)) {
                    Ok(Some(smaller)) => (items, witness) = (rest, smaller),
                    _ => start += run,
                }
            }
        }
        budget.swap_noted(noted);
        (items, witness)
    }
}

enum Violation {
    Leak(Leak),
    /// The shares that are needed, when the publics in `ones` are 1.
    Excess {
        shares: Vec<u32>,
        ones: Vec<u32>,
    },
}

pub fn failing(answer: Answer) -> Option<[Vec<u32>; 2]> {
    match answer {
        Answer::Fails(assignments) => Some(assignments),
        Answer::Holds | Answer::Needs(_) => None,
    }
}
