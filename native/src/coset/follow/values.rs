//! The values of a run. One that is held, moved or computed again keeps its number.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::coset::exact::renamed;
use crate::coset::expand::expand_mapped;
use crate::coset::netlist::Parts;
use crate::coset::step::net_of_cells;
use crate::coset::terms::Class;
use crate::probing::budget::{Budget, Limit, Limited, attempt};
use crate::probing::net::{Images, Lit, Net, Role, grouped};
use crate::probing::poly::{Monomial, Poly, Ring, cancel_pairs};

/// In monomials handled: about a second for one cycle's logic, and far less for a public wire.
const CYCLE_WORK: usize = 1 << 28;
const CONSTANT_WORK: usize = 1 << 16;
/// Logic that was too large this often is not expanded again.
const MAX_FAILURES: usize = 2;
const MAX_VARIABLES: usize = u16::MAX as usize - 1;

/// A mask, a secret bit or a public bit, and its number among those.
pub type Source = (Class, usize);
/// A net, and the constant and sources that it is the sum of.
pub type Change = (usize, bool, Vec<Source>);

/// Without parents it is a source. Any function of public values alone is a public source.
pub struct Value {
    pub class: Class,
    pub parents: Vec<usize>,
    /// In the positions of the parents, unless it is too large.
    pub poly: Option<Poly>,
    /// The first state that could hold it. State 0 is empty, and state 1 + c is that of cycle c.
    pub born: usize,
}

pub struct Flop {
    pub d: usize,
    pub q: usize,
    pub initial: Option<bool>,
}

/// A `Lit` is a value or its complement, and value 0 is the constant.
pub struct History {
    pub values: Vec<Value>,
    /// For each cycle, the values of the watched nets.
    pub watched: Vec<Vec<usize>>,
    /// For each cycle, the data in the registers and on the inputs, and the sources still to come.
    pub live: Vec<Vec<usize>>,
    /// Products that are read only as a part of a sum, which is live in their place.
    pub summands: FxHashSet<usize>,
    pub bytes: usize,
    known: FxHashMap<(Vec<usize>, Poly), usize>,
}

/// One cycle's gates. Node 1 + i is `leaves[i]`.
struct Logic {
    net: Net,
    leaves: Vec<usize>,
    wires: Vec<Lit>,
}

impl History {
    pub fn new(
        parts: &Parts,
        flops: &[Flop],
        changes: &[Vec<Change>],
        watched: &[usize],
        budget: &Budget,
    ) -> Limited<Self> {
        let (values, live, summands, known) = Default::default();
        let mut run = Self { values, watched: Vec::new(), live, summands, bytes: 0, known };
        run.source(Class::Constant, 0);
        let mut now = vec![Lit::ZERO; parts.netlist.nets];
        for flop in flops {
            now[flop.q] = match flop.initial {
                Some(bit) => Lit::ZERO.flipped_if(bit),
                None => run.source(Class::Public, 0),
            };
        }
        let mut last_use: FxHashMap<Source, usize> = FxHashMap::default();
        for (cycle, changed) in changes.iter().enumerate() {
            last_use.extend(changed.iter().flat_map(|change| &change.2).map(|&s| (s, cycle)));
        }
        let mut sources: FxHashMap<Source, usize> = FxHashMap::default();
        let (next, mut failures) = (flops.iter().map(|flop| flop.d).collect::<Vec<_>>(), [0; 2]);
        for (cycle, changed) in changes.iter().enumerate() {
            budget.check_time()?;
            budget.check_memory(run.bytes)?;
            for (net, constant, terms) in changed {
                let value = |&source: &Source| {
                    *sources.entry(source).or_insert_with(|| run.source(source.0, cycle + 1).node())
                };
                let parents = cancel_pairs(terms.iter().map(value).collect());
                let sum = (0..parents.len()).map(Monomial::of).collect();
                now[*net] = run.function(&sum, &parents, cycle + 1)?.flipped_if(*constant);
            }
            sources.retain(|source, _| last_use[source] > cycle);
            let held = parts.netlist.cells.iter().map(|&net| now[net].node());
            let mut live: Vec<usize> = held.chain(sources.values().copied()).collect();
            let logic = run.logic(parts, &now);
            let seen = run.settle(&logic, watched, cycle + 1, None, &mut failures[0], budget)?;
            run.watched.push(seen.into_iter().map(Lit::node).collect());
            let sums = Some(&mut live);
            let after = run.settle(&logic, &next, cycle + 2, sums, &mut failures[1], budget)?;
            flops.iter().zip(after).for_each(|(flop, value)| now[flop.q] = value);
            live.retain(|&value| run.is_data(value));
            live.sort_unstable();
            live.dedup();
            run.bytes += size_of::<usize>() * (live.len() + watched.len());
            run.live.push(live);
        }
        run.known = FxHashMap::default();
        Ok(run)
    }

    pub fn is_data(&self, value: usize) -> bool {
        self.values[value].class > Class::Public
    }

    fn push(&mut self, value: Value) -> Lit {
        let terms = value.parents.len() + value.poly.as_ref().map_or(0, Vec::len);
        self.bytes += 2 * (size_of::<Value>() + terms * size_of::<Monomial>());
        self.values.push(value);
        Lit::of(self.values.len() - 1)
    }

    fn source(&mut self, class: Class, born: usize) -> Lit {
        self.push(Value { class, parents: Vec::new(), poly: None, born })
    }

    /// The value of a polynomial in some different values.
    fn function(&mut self, poly: &Poly, values: &[usize], born: usize) -> Limited<Lit> {
        let is_inverted = poly.first() == Some(&Monomial::ONE);
        let terms = &poly[usize::from(is_inverted)..];
        let read: FxHashSet<usize> = terms.iter().flat_map(|term| term.variables()).collect();
        let mut parents: Vec<usize> = read.into_iter().map(|at| values[at]).collect();
        parents.sort_unstable();
        let class = parents.iter().map(|&parent| self.values[parent].class).max();
        let plain = match (class, &parents[..]) {
            (None, _) => Lit::ZERO,
            (_, &[parent]) => Lit::of(parent),
            (Some(Class::Public), _) => self.source(Class::Public, born),
            (Some(class), _) => {
                let place = |at: usize| parents.partition_point(|&parent| parent < values[at]);
                let poly = renamed(terms.iter(), place)?;
                let key = (parents, poly);
                let value = *self.known.entry(key.clone()).or_insert(self.values.len());
                if value == self.values.len() {
                    self.push(Value { class, parents: key.0, poly: Some(key.1), born });
                }
                Lit::of(value)
            }
        };
        Ok(plain.flipped_if(is_inverted))
    }

    fn logic(&self, parts: &Parts, now: &[Lit]) -> Logic {
        let (mut net, mut leaves) = (Net::new(), Vec::new());
        let mut inputs = Images::from_iter([(0, Lit::ZERO)]);
        let wires = parts.wires(&mut net, |net, wire| {
            let value = now[wire].node();
            let input = inputs.entry(value).or_insert_with(|| {
                leaves.push(value);
                net.input(if self.is_data(value) { Role::Mask } else { Role::Public(0) })
            });
            input.flipped_if(now[wire].negated())
        });
        Logic { net, leaves, wires }
    }

    /// The values on some nets. If `sums` is given, it gets those that `merge_summands` makes.
    fn settle(
        &mut self,
        logic: &Logic,
        nets: &[usize],
        born: usize,
        sums: Option<&mut Vec<usize>>,
        failures: &mut usize,
        budget: &Budget,
    ) -> Limited<Vec<Lit>> {
        let Logic { net, leaves, wires } = logic;
        let is_edge = |node: usize| node <= leaves.len() || !net.reads_mask(node);
        let roots: Vec<Lit> = nets.iter().map(|&wire| wires[wire]).collect();
        let mut settled = Images::from_iter([(0, Lit::ZERO)]);
        for node in net.cone(&roots, is_edge).into_iter().filter(|&n| n > 0 && is_edge(n)) {
            let value = match leaves.get(node - 1) {
                Some(&value) => Lit::of(value),
                None => self.public_value(net, node, born, budget)?,
            };
            settled.insert(node, value);
        }
        let mut gates: Vec<Lit> = roots.iter().map(|root| root.plain()).collect();
        gates.retain(|gate| !is_edge(gate.node()));
        gates.sort_unstable();
        gates.dedup();
        let mut edges = net.cone(&gates, is_edge);
        edges.retain(|&node| is_edge(node) && settled[&node].node() != 0);
        if edges.len() > MAX_VARIABLES {
            return Err(Limit::Size);
        }
        let mut values: Vec<usize> = edges.iter().map(|node| settled[node].node()).collect();
        let mut images = settled.clone();
        images.extend(edges.iter().enumerate().map(|(at, &node)| (node, Lit::of(1 + at))));
        let mut data = net_of_cells(edges.len());
        let signals = data.import(net, &gates, images);
        let mut polys = None;
        if *failures < MAX_FAILURES && !gates.is_empty() {
            polys = attempt(expand_mapped(&data, &signals, CYCLE_WORK, budget))?;
            *failures += usize::from(polys.is_none());
        }
        if let (Some(polys), Some(sums)) = (&mut polys, sums) {
            sums.extend(self.merge_summands(polys, &mut values, born - 1)?);
        }
        for (at, gate) in gates.iter().enumerate() {
            let value = match &polys {
                Some(polys) => self.function(&polys[at], &values, born)?,
                None => {
                    let read = net.cone(&[*gate], is_edge).into_iter().filter(|&n| is_edge(n));
                    let parents = read.map(|node| settled[&node].node()).filter(|&v| v != 0);
                    let parents = parents.collect();
                    self.push(Value { class: Class::Mask, parents, poly: None, born })
                }
            };
            settled.insert(gate.node(), value);
        }
        Ok(roots.iter().map(|root| settled[&root.node()].flipped_if(root.negated())).collect())
    }

    /// Where the polynomials read some values only through their sum, makes them read that.
    ///
    /// A gadget with two shares stores the terms of a product apart. Those are not uniform, but
    /// their sum is. If two variables have the same derivative, to flip both changes nothing.
    fn merge_summands(
        &mut self,
        polys: &mut [Poly],
        values: &mut [usize],
        born: usize,
    ) -> Limited<Vec<usize>> {
        let mut derivatives = vec![Vec::new(); values.len()];
        for (row, poly) in polys.iter().enumerate() {
            for term in poly {
                term.variables().for_each(|at| derivatives[at].push((row, term.without(at))));
            }
        }
        derivatives.iter_mut().for_each(|derivative| derivative.sort_unstable());
        let mut first = FxHashMap::default();
        let read = derivatives.iter().enumerate().filter(|(_, derivative)| !derivative.is_empty());
        let groups = grouped(read.map(|(at, slope)| (*first.entry(slope).or_insert(at), at)));
        let (mut sums, mut is_merged) = (Vec::new(), vec![false; values.len()]);
        for group in groups.into_iter().filter(|group| group.len() > 1) {
            let members: Vec<usize> = group.iter().map(|&at| values[at]).collect();
            let is_product = |&value: &usize| {
                self.values[value].poly.iter().flatten().any(|term| term.is_nonlinear())
            };
            let products: Vec<usize> = members.iter().copied().filter(is_product).collect();
            if products.is_empty() {
                continue;
            }
            let terms = (0..members.len()).map(Monomial::of).collect();
            let sum = self.function(&terms, &members, born)?.node();
            // `function` needs different values.
            if !values.contains(&sum) {
                values[group[0]] = sum;
                group[1..].iter().for_each(|&at| is_merged[at] = true);
                self.summands.extend(products);
                sums.push(sum);
            }
        }
        for poly in polys {
            poly.retain(|term| !term.variables().any(|at| is_merged[at]));
        }
        Ok(sums)
    }

    /// Mapped gates can hide from constant propagation that a reset clears a register.
    fn public_value(
        &mut self,
        net: &Net,
        node: usize,
        born: usize,
        budget: &Budget,
    ) -> Limited<Lit> {
        let mut ring = Ring::new(net, budget, CONSTANT_WORK, budget.memory);
        Ok(match attempt(ring.expand(&[Lit::of(node)], |_| true))?.as_ref().map(|p| &p[0][..]) {
            Some([]) => Lit::ZERO,
            Some([Monomial::ONE]) => !Lit::ZERO,
            _ => self.source(Class::Public, born),
        })
    }
}
