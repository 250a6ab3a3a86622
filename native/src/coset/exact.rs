//! Small questions on polynomials, each solved once however often its shape recurs.

use rustc_hash::FxHashMap;

use super::terms::Class;
use crate::probing::budget::{Budget, Limit, Limited};
use crate::probing::net::{Lit, Net, Role};
use crate::probing::poly::{Monomial, Poly, add, build, cancel_pairs, contains};
use crate::probing::problem::{Answer, Problem, Question, Row};
use crate::probing::solve::{Effort, Method, Solver};

/// The cache is emptied when it holds this part of the memory allowed.
const MEMORY_DIVISOR: usize = 8;

#[derive(PartialEq, Eq, Hash)]
struct Shape {
    uniform: bool,
    classes: Vec<Class>,
    rows: Vec<Poly>,
}

#[derive(Default)]
pub struct Answers {
    /// With the effort that each was given.
    known: FxHashMap<Shape, (u8, Limited<bool>)>,
    terms: usize,
}

pub struct Exact<'a> {
    pub budget: &'a Budget<'a>,
    pub answers: &'a mut Answers,
    /// No question gets more.
    pub most: Effort,
}

impl Exact<'_> {
    pub fn max_terms(&self) -> usize {
        let is_light = self.most == Effort::Light;
        let memory = if is_light { self.budget.light_memory() } else { self.budget.memory };
        memory / (4 * size_of::<Monomial>())
    }

    /// Are the rows jointly uniform over the masks, for every value of the other variables?
    pub fn uniform(
        &mut self,
        rows: &[Poly],
        is_mask: impl Fn(usize) -> bool,
        effort: Effort,
    ) -> Limited<bool> {
        let class = |variable| if is_mask(variable) { Class::Mask } else { Class::Public };
        let shape = shape(true, rows, class)?;
        if shape.rows.len() < rows.len() { Ok(false) } else { self.decide(shape, effort) }
    }

    /// Is the joint distribution of the rows the same for all secrets?
    pub fn independent(
        &mut self,
        rows: &[Poly],
        classes: &[Class],
        effort: Effort,
    ) -> Limited<bool> {
        self.decide(shape(false, rows, |variable| classes[variable])?, effort)
    }

    fn decide(&mut self, shape: Shape, effort: Effort) -> Limited<bool> {
        let effort = if effort as u8 > self.most as u8 { self.most } else { effort };
        if let Some(&(spent, answer)) = self.answers.known.get(&shape)
            && (answer.is_ok() || spent >= effort as u8)
        {
            return answer;
        }
        let solver = Solver { budget: self.budget, method: Method::Auto, effort };
        let answer = solver.solve(problem(&shape)).map(|answer| answer == Answer::Holds);
        if answer != Err(Limit::Time) {
            if self.answers.terms * size_of::<Monomial>() > self.budget.memory / MEMORY_DIVISOR {
                *self.answers = Answers::default();
            }
            self.answers.terms += shape.rows.iter().map(Vec::len).sum::<usize>();
            self.answers.known.insert(shape, (effort as u8, answer));
        }
        answer
    }
}

/// Renumbers the variables in their order, and takes the reduced basis of the span of the rows.
fn shape(uniform: bool, rows: &[Poly], class: impl Fn(usize) -> Class) -> Limited<Shape> {
    let mut variables: Vec<usize> = rows.iter().flatten().flat_map(|m| m.variables()).collect();
    variables.sort_unstable();
    variables.dedup();
    let place = |variable| variables.partition_point(|&other| other < variable);
    let mut basis: Vec<Poly> = Vec::new();
    for row in rows {
        let terms = row.iter().filter(|&&monomial| monomial != Monomial::ONE);
        let mut row = renamed(terms, place)?;
        for other in &basis {
            if contains(&row, other[other.len() - 1]) {
                row = add(&row, other);
            }
        }
        let Some(&last) = row.last() else { continue };
        for other in basis.iter_mut().filter(|other| contains(other, last)) {
            *other = add(other, &row);
        }
        basis.push(row);
    }
    basis.sort_by_key(|row| row.last().copied());
    Ok(Shape { uniform, classes: variables.iter().map(|&v| class(v)).collect(), rows: basis })
}

pub fn renamed<'a>(
    terms: impl Iterator<Item = &'a Monomial>,
    name: impl Fn(usize) -> usize,
) -> Limited<Poly> {
    let rename = |monomial: &Monomial| {
        monomial.variables().try_fold(Monomial::ONE, |all, v| all.times(Monomial::of(name(v))))
    };
    Ok(cancel_pairs(terms.map(rename).collect::<Limited<_>>()?))
}

fn problem(shape: &Shape) -> Problem {
    let mut net = Net::new();
    let input = |(label, class): (usize, &Class)| {
        net.input(match class {
            Class::Mask => Role::Mask,
            Class::Secret => Role::Secret(label as u32),
            Class::Public | Class::Constant => Role::Public(label as u32),
        })
    };
    let inputs: Vec<Lit> = shape.classes.iter().enumerate().map(input).collect();
    let row = |poly| Row { lit: build(&mut net, poly, |v| inputs[v]), free: shape.uniform };
    let rows: Vec<Row> = shape.rows.iter().map(row).collect();
    Problem::new(if shape.uniform { Question::Uniform } else { Question::Independent }, &net, &rows)
}
