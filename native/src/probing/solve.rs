//! Chooses among the reductions and the two exact methods.

use super::budget::{Argument, Budget, Limit, Limited, attempt};
use super::hidden::without_hidden_terms;
use super::net::{Net, Node, Role, UNNAMED};
use super::poly::Ring;
use super::problem::{Answer, Problem, Question, lits};
use super::{algebra, bdd, enumerate};

/// Anything but `Auto` is there so that tests can hold the methods to each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Auto,
    /// Reduces even what would be quicker to count.
    Reduce,
    /// The same, on polynomials alone.
    Algebra,
    Enumerate,
    Bdd,
}

impl Method {
    pub fn takes_shortcuts(self) -> bool {
        !matches!(self, Method::Enumerate | Method::Bdd)
    }
}

/// Allowances count work, not seconds, so that an answer does not depend on the machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Some tens of milliseconds. Many such attempts run at once.
    Light,
    /// Some seconds.
    Medium,
    Full,
}

impl Effort {
    /// Roughly in nanoseconds.
    fn allowance(self) -> f64 {
        match self {
            Effort::Light => 3e7,
            Effort::Medium => 3e9,
            Effort::Full => 3e10,
        }
    }
}

/// Counting that costs less than this is quicker than any algebra.
const CHEAP: f64 = 5e4;
const FIRST_VALUES: u64 = 4;
const NANOSECONDS_PER_MONOMIAL: f64 = 3.0;
const NANOSECONDS_PER_BDD_STEP: f64 = 100.0;
/// Beyond about a quarter of an hour, a count is only started in the hope of an early failure.
const LONGEST_COUNT: f64 = 1e12;

#[derive(Clone, Copy)]
pub struct Solver<'a> {
    pub budget: &'a Budget<'a>,
    pub method: Method,
    pub effort: Effort,
}

impl<'a> Solver<'a> {
    pub fn with(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    fn memory(&self) -> usize {
        match self.effort {
            Effort::Light => self.budget.light_memory(),
            _ => self.budget.memory,
        }
    }

    pub fn ring<'n>(&self, net: &'n Net) -> Ring<'n>
    where
        'a: 'n,
    {
        let work = self.effort.allowance() / NANOSECONDS_PER_MONOMIAL;
        Ring::new(net, self.budget, work as usize, self.memory())
    }

    pub fn solve(&self, mut problem: Problem) -> Limited<Answer> {
        match self.method {
            Method::Enumerate => return self.count(&problem, u64::MAX),
            Method::Bdd => return self.diagram(&problem, f64::INFINITY),
            _ => {}
        }
        let mut argument = Argument::MissingShare;
        loop {
            self.budget.check_time()?;
            if let Some(answer) = problem.evident() {
                let about_shares = problem.question != Question::Uniform;
                self.budget.note(if about_shares { argument } else { Argument::Elimination });
                return Ok(answer);
            }
            argument = Argument::Elimination;
            if self.method != Method::Algebra
                && let Some(smaller) = problem.absorb_masks()
            {
                problem = smaller;
                continue;
            }
            if let Some(parts) = problem.split() {
                return self.solve_parts(parts);
            }
            let cheap = enumerate::cost(&problem).is_some_and(|cost| cost < CHEAP);
            if cheap && self.method == Method::Auto {
                return self.count(&problem, u64::MAX);
            }
            let work = Effort::Light.allowance() as usize;
            if self.method != Method::Algebra
                && let Some(smaller) = without_hidden_terms(&problem, work, self.memory())
            {
                problem = smaller;
                continue;
            }
            let mut smaller =
                algebra::reduce(&problem, self.with(Effort::Light).ring(&problem.net))?;
            if smaller.is_none() && self.effort != Effort::Light {
                if let Some(answer) = self.count_first_values(&problem)? {
                    return Ok(answer);
                }
                smaller = algebra::reduce(&problem, self.ring(&problem.net))?;
            }
            match smaller {
                Some(smaller) => problem = smaller,
                None => return self.solve_residue(&problem),
            }
        }
    }

    /// What fails mostly fails on the first few parameters, which are cheap to try.
    fn count_first_values(&self, problem: &Problem) -> Limited<Option<Answer>> {
        let tries = affordable_values(problem, self.effort.allowance() / 8.0).min(FIRST_VALUES);
        if tries == 0 { Ok(None) } else { attempt(self.count(problem, tries)) }
    }

    fn solve_parts(&self, parts: impl Iterator<Item = Problem>) -> Limited<Answer> {
        let (mut needs, mut limit) = (Vec::new(), None);
        for part in parts {
            match self.solve(part) {
                Ok(Answer::Holds) => {}
                Ok(Answer::Needs(labels)) => needs.extend(labels),
                Err(Limit::Time) => return Err(Limit::Time),
                Err(other) => limit = Some(other),
                failure => return failure,
            }
        }
        limit.map_or(Ok(if needs.is_empty() { Answer::Holds } else { Answer::Needs(needs) }), Err)
    }

    fn solve_residue(&self, problem: &Problem) -> Limited<Answer> {
        // What holds for any values of the unmasked intermediates holds for those that occur.
        if let Some(general) = with_free_intermediates(problem) {
            let effort = if self.effort == Effort::Full { Effort::Medium } else { self.effort };
            if attempt(self.with(effort).exactly(&general))? == Some(Answer::Holds) {
                return Ok(Answer::Holds);
            }
        }
        self.exactly(problem)
    }

    fn exactly(&self, problem: &Problem) -> Limited<Answer> {
        let allowance = self.effort.allowance();
        let cost = enumerate::cost(problem).unwrap_or(f64::INFINITY);
        // A diagram may be tiny where a count is long, so it gets a part of the count's time first.
        if cost > 100.0 * CHEAP
            && let Some(answer) = attempt(self.diagram(problem, cost.min(allowance) / 4.0))?
        {
            return Ok(answer);
        }
        let full = self.effort == Effort::Full;

        let tries = if cost <= if full { LONGEST_COUNT } else { allowance } {
            u64::MAX
        } else {
            affordable_values(problem, allowance / 4.0)
        };
        match self.count(problem, tries) {
            Err(Limit::Memory | Limit::Size) if full => self.diagram(problem, f64::INFINITY),
            result => result,
        }
    }

    fn count(&self, problem: &Problem, tries: u64) -> Limited<Answer> {
        let threads = if self.effort == Effort::Light { 1 } else { self.budget.threads };
        let answer = enumerate::decide(problem, tries, self.memory(), threads, self.budget)?;
        self.budget.note(Argument::Enumeration);
        Ok(answer)
    }

    fn diagram(&self, problem: &Problem, allowance: f64) -> Limited<Answer> {
        let steps = (allowance / NANOSECONDS_PER_BDD_STEP) as usize;
        let answer = bdd::decide(problem, steps, self.memory(), self.budget)?;
        self.budget.note(Argument::Bdd);
        Ok(answer)
    }
}

/// How many values of the parameters a search for a failure can count within an allowance.
fn affordable_values(problem: &Problem, allowance: f64) -> u64 {
    let values = ((problem.input_count() - problem.mask_count()) as f64).exp2();
    let cost = enumerate::cost(problem).filter(|_| problem.question != Question::Needs);
    cost.map_or(0, |cost| (values * allowance / cost) as u64)
}

/// Makes each cut that reads only parameters a secret of its own, if that leaves fewer inputs.
fn with_free_intermediates(problem: &Problem) -> Option<Problem> {
    let net = &problem.net;
    let unmasked = |node: usize| matches!(net.nodes[node], Node::Cut(_)) && !net.reads_mask(node);
    let cuts = net.cone(&lits(&problem.rows), unmasked).into_iter().filter(|&node| unmasked(node));
    let inputs: Vec<(usize, Role)> = cuts.map(|node| (node, Role::Secret(UNNAMED))).collect();
    if inputs.is_empty() || problem.question == Question::Needs {
        return None;
    }
    let general = problem.with_inputs(&problem.rows, &inputs);
    (general.input_count() < problem.input_count()).then_some(general)
}
