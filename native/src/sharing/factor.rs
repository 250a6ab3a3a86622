//! Factors polynomials: the sum or product of two literals that saves most is taken out first.

use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicBool, Ordering};

use rand::Rng;
use rustc_hash::FxHashMap;

use super::Random;
use super::graph::{Graph, Kind, Literal, ONE};
use super::mapping::{Area, INVERTER, XOR};

/// A sum of monomials, each a list of distinct inputs.
pub type Polynomial = Vec<Vec<usize>>;

/// An index into `Factoring::variables`. Variable 0 is the constant 1.
type Variable = u32;

/// Whether it is a product rather than a sum, and its two variables in order.
type Divisor = (bool, Variable, Variable);

/// The XOR of random tags for a polynomial and for each variable of a monomial.
type Tag = u128;

struct Term {
    polynomial: usize,
    variables: Vec<Variable>,
}

struct Entry {
    literal: Literal,
    tag: Tag,
    /// Terms that held the variable when they were added. Some are gone.
    terms: Vec<Tag>,
}

struct Factoring<'a> {
    graph: Graph,
    variables: Vec<Entry>,
    terms: FxHashMap<Tag, Term>,
    /// For each cofactor in a polynomial, the variables that multiply it there.
    rows: FxHashMap<Tag, Vec<Variable>>,
    savings: FxHashMap<Divisor, Area>,
    /// Holds each divisor at no less than its present gain, with a random tie-break.
    queue: BinaryHeap<(Area, u16, Divisor)>,
    and_area: Area,
    random: &'a mut Random,
}

/// `and_area` is what an AND is taken to cost: less than it does, as later steps share many.
pub fn factor(
    polynomials: &[Polynomial],
    inputs: usize,
    and_area: Area,
    random: &mut Random,
    stop: &AtomicBool,
) -> Graph {
    let mut state = Factoring {
        graph: Graph::new(inputs),
        variables: Vec::new(),
        terms: FxHashMap::default(),
        rows: FxHashMap::default(),
        savings: FxHashMap::default(),
        queue: BinaryHeap::new(),
        and_area,
        random,
    };
    for literal in std::iter::once(ONE).chain((0..inputs).map(Graph::input)) {
        state.add_variable(literal);
    }
    state.variables[0].tag = 0;
    for (polynomial, monomials) in polynomials.iter().enumerate() {
        let base: Tag = state.random.random();
        for monomial in monomials {
            let variables: Vec<_> = monomial.iter().map(|&input| input as Variable + 1).collect();
            let tag = variables.iter().fold(base, |tag, &variable| tag ^ state.tag(variable));
            state.insert(tag, Term { polynomial, variables });
        }
    }
    while let Some((promised, order, divisor)) = state.queue.pop() {
        match state.gain(divisor) {
            _ if stop.load(Ordering::Relaxed) => break,
            gain if gain <= 0 => {}
            gain if gain < promised => state.queue.push((gain, order, divisor)),
            _ => state.extract(divisor),
        }
    }
    state.finish(polynomials.len())
}

impl Factoring<'_> {
    fn add_variable(&mut self, literal: Literal) -> Variable {
        self.variables.push(Entry { literal, tag: self.random.random(), terms: Vec::new() });
        self.variables.len() as Variable - 1
    }

    fn tag(&self, variable: Variable) -> Tag {
        self.variables[variable as usize].tag
    }

    fn own_area(&self, divisor: Divisor) -> Area {
        match divisor {
            (true, ..) => self.and_area,
            (false, 0, _) => INVERTER,
            _ => XOR,
        }
    }

    fn gain(&self, divisor: Divisor) -> Area {
        self.savings[&divisor] - self.own_area(divisor)
    }

    fn credit(&mut self, is_product: bool, a: Variable, b: Variable, change: Area) {
        let divisor = (is_product, a.min(b), a.max(b));
        let own_area = self.own_area(divisor);
        let saving = self.savings.entry(divisor).or_default();
        *saving += change;
        if change > 0 && *saving > own_area {
            self.queue.push((*saving - own_area, self.random.random(), divisor));
        }
    }

    /// Counts a term in (`sign` 1) or out (-1) of the savings of every divisor that it is part of.
    fn account(&mut self, tag: Tag, variables: &[Variable], sign: Area) {
        let degree = variables.len() as Area;
        for (index, &variable) in variables.iter().enumerate() {
            for &other in &variables[..index] {
                self.credit(true, variable, other, sign * self.and_area);
            }
        }
        // A constant term costs nothing, as an XNOR absorbs it.
        let unit = (degree > 0).then_some(0);
        for variable in variables.iter().copied().chain(unit) {
            let cofactor = tag ^ self.tag(variable);
            let mut row = self.rows.remove(&cofactor).unwrap_or_default();
            row.retain(|&other| other != variable);
            let cofactor_degree = degree - Area::from(variable != 0);
            for &other in &row {
                let ands = cofactor_degree - Area::from(variable == 0 || other == 0);
                self.credit(false, variable, other, sign * (XOR + ands * self.and_area));
            }
            if sign > 0 {
                row.push(variable);
            }
            if !row.is_empty() {
                self.rows.insert(cofactor, row);
            }
        }
    }

    fn insert(&mut self, tag: Tag, term: Term) {
        self.account(tag, &term.variables, 1);
        for &variable in &term.variables {
            self.variables[variable as usize].terms.push(tag);
        }
        self.terms.insert(tag, term);
    }

    fn remove(&mut self, tag: Tag) -> Term {
        let term = self.terms.remove(&tag).expect("the caller found it");
        self.account(tag, &term.variables, -1);
        term
    }

    fn extract(&mut self, (is_product, a, b): Divisor) {
        let [first, second] = [a, b].map(|variable| self.variables[variable as usize].literal);
        let kind = if is_product { Kind::And } else { Kind::Xor };
        let literal = self.graph.add(kind, [first, second, 0]);
        let new = self.add_variable(literal);
        let both = self.tag(a) ^ self.tag(b);
        let mut holders = std::mem::take(&mut self.variables[b as usize].terms);
        holders.retain(|tag| self.terms.contains_key(tag));
        for &tag in &holders {
            let Some(term) = self.terms.get(&tag) else { continue };
            if term.variables.contains(&a) != is_product {
                continue;
            }
            if !is_product {
                if !self.terms.contains_key(&(tag ^ both)) {
                    continue;
                }
                self.remove(tag ^ both);
            }
            let mut term = self.remove(tag);
            term.variables.retain(|&variable| variable != a && variable != b);
            term.variables.push(new);
            let dropped = if is_product { both } else { self.tag(b) };
            self.insert(tag ^ dropped ^ self.tag(new), term);
        }
        self.variables[b as usize].terms.append(&mut holders);
    }

    fn finish(mut self, count: usize) -> Graph {
        let mut polynomials = vec![Vec::new(); count];
        for term in self.terms.values() {
            let literals = term.variables.iter().map(|&v| self.variables[v as usize].literal);
            polynomials[term.polynomial].push(literals.collect::<Vec<_>>());
        }
        for mut terms in polynomials {
            terms.sort();
            let output = horner(&mut self.graph, terms);
            self.graph.outputs.push(output);
        }
        self.graph
    }
}

/// Builds a sum of products, taking the commonest literal out of its terms again and again.
fn horner(graph: &mut Graph, mut terms: Vec<Vec<Literal>>) -> Literal {
    let mut parts = Vec::new();
    loop {
        let mut counts: FxHashMap<Literal, usize> = FxHashMap::default();
        terms.iter().flatten().for_each(|&literal| *counts.entry(literal).or_default() += 1);
        let commonest = counts.into_iter().map(|(literal, count)| (count, literal)).max();
        let Some((2.., literal)) = commonest else { break };
        let mut quotient: Vec<_> = terms.extract_if(.., |term| term.contains(&literal)).collect();
        quotient.iter_mut().for_each(|term| term.retain(|&other| other != literal));
        let quotient = horner(graph, quotient);
        parts.push(graph.and(literal, quotient));
    }
    for term in terms {
        parts.push(term.into_iter().fold(ONE, |product, literal| graph.and(product, literal)));
    }
    graph.sum(&parts)
}
