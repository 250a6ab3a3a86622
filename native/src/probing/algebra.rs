//! Exact reductions on polynomials, one register layer at a time from the rows backwards.
//!
//! Rows may be added to each other. A row `r + g`, where `g` does not read the mask `r`, is itself
//! a mask: it is removed, and `r` is replaced elsewhere by `g` plus a new public variable. That
//! eliminates fresh masks, and unwinds Feistel and Toffoli layers under any affine disguise.

use rustc_hash::FxHashMap;

use super::budget::{Limited, attempt};
use super::net::{Images, Lit, Net, Node, Role, UNNAMED};
use super::pads::{eliminate_pads, entangled_nodes, linear_variables};
use super::poly::{Echelon, Monomial, Poly, Ring, add, build, cancel_pairs, contains};
use super::problem::{Problem, Question, Row, lits};

/// Returns an equivalent problem with fewer rows or fewer inputs, if there is one in reach.
pub fn reduce(problem: &Problem, ring: Ring) -> Limited<Option<Problem>> {
    let mut system =
        System { question: problem.question, ring, rows: Vec::new(), revealed: Vec::new() };
    let mut best = None;
    attempt(system.peel(problem, &mut best))?;
    Ok(best)
}

struct PolyRow {
    poly: Poly,
    free: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Mask,
    /// A mask that an unexpanded cut reads, or such a cut: random, but not free to be replaced.
    Entangled,
    Secret,
    Public,
}

struct System<'a> {
    question: Question,
    ring: Ring<'a>,
    /// Seen rows come before free ones.
    rows: Vec<PolyRow>,
    /// Variables that were masks, and now stand for a removed row.
    revealed: Vec<usize>,
}

impl System<'_> {
    fn peel(&mut self, problem: &Problem, best: &mut Option<Problem>) -> Limited<()> {
        let polys = self.ring.expand(&lits(&problem.rows), |_| true)?;
        let rows = problem.rows.iter().zip(polys);
        self.rows = rows.map(|(row, poly)| PolyRow { poly, free: row.free }).collect();
        self.rows.sort_by_key(|row| row.free);
        let depths = cut_depths(&problem.net);
        let mut size = (problem.rows.len(), problem.input_count());
        loop {
            while self.step()? {}
            if self.rows.len() < size.0 || self.input_count() < size.1 {
                let smaller = self.to_problem();
                size = (self.rows.len(), self.input_count());
                let settled = smaller.evident().is_some();
                *best = Some(smaller);
                if settled {
                    return Ok(());
                }
            }
            if !self.expand_last_cuts(&depths)? {
                return Ok(());
            }
        }
    }

    fn present(&self) -> Vec<usize> {
        let mut present = vec![false; self.ring.nodes.len()];
        for variable in self.rows.iter().flat_map(|row| &row.poly).flat_map(|m| m.variables()) {
            present[variable] = true;
        }
        (0..present.len()).filter(|&variable| present[variable]).collect()
    }

    fn signals(&self, variables: &[usize]) -> Vec<Lit> {
        variables.iter().map(|&variable| Lit::of(self.ring.nodes[variable])).collect()
    }

    fn input_count(&self) -> usize {
        let net = self.ring.net;
        let cone = net.cone(&self.signals(&self.present()), |_| false);
        cone.into_iter().filter(|&node| matches!(net.nodes[node], Node::Input(_))).count()
    }

    fn masked_cuts(&self) -> Vec<usize> {
        let net = self.ring.net;
        let mut cuts = self.present();
        cuts.retain(|&variable| {
            let node = self.ring.nodes[variable];
            matches!(net.nodes[node], Node::Cut(_)) && net.reads_mask(node)
        });
        cuts
    }

    fn classes(&self) -> Vec<Class> {
        let net = self.ring.net;
        let present: Vec<usize> = self.present().iter().map(|&v| self.ring.nodes[v]).collect();
        let entangled = entangled_nodes(net, &present);
        let class = |&node: &usize| match (net.reads_mask(node), net.reads_secret(node)) {
            (true, _) if entangled[node] || !net.is_mask(node) => Class::Entangled,
            (true, _) => Class::Mask,
            (false, true) => Class::Secret,
            (false, false) => Class::Public,
        };
        let mut classes: Vec<Class> = self.ring.nodes.iter().map(class).collect();
        for &variable in &self.revealed {
            classes[variable] = Class::Public;
        }
        classes
    }

    /// Removes at least one row, or returns false.
    fn step(&mut self) -> Limited<bool> {
        let terms = self.rows.iter().map(|row| row.poly.len()).sum();
        self.ring.check_terms(terms)?;
        self.ring.spend(4 * terms + self.ring.net.nodes.len())?;
        let classes = self.classes();
        let before = self.rows.len();
        self.drop_known_terms(&classes);
        self.drop_padded_rows(&classes)?;
        if self.rows.len() == before && !self.reveal_affine_row(&classes)? {
            self.triangulate(&classes)?;
            self.drop_known_terms(&classes);
            self.reveal_affine_row(&classes)?;
        }
        if self.rows.len() == before {
            self.straighten(&classes)?;
            self.drop_padded_rows(&classes)?;
        }
        Ok(self.rows.len() < before)
    }

    /// Adding a known value to a row changes nothing, and a seen row that is known says nothing.
    fn drop_known_terms(&mut self, classes: &[Class]) {
        let secrets_known = self.question == Question::Uniform;
        let known = |variable: usize| {
            classes[variable] == Class::Public
                || secrets_known && classes[variable] == Class::Secret
        };
        for row in &mut self.rows {
            row.poly.retain(|monomial| !monomial.variables().all(known));
        }
        self.rows.retain(|row| row.free || !row.poly.is_empty());
    }

    fn drop_padded_rows(&mut self, classes: &[Class]) -> Limited<()> {
        let pads: Vec<bool> = classes.iter().map(|&class| class == Class::Mask).collect();
        let mut polys: Vec<Poly> =
            self.rows.iter_mut().map(|row| std::mem::take(&mut row.poly)).collect();
        let steps = eliminate_pads(&mut self.ring, &mut polys, &pads)?;
        let rows = self.rows.iter().zip(polys).zip(steps).filter(|(_, step)| !step.is_pivot);
        self.rows = rows.map(|((row, poly), _)| PolyRow { poly, free: row.free }).collect();
        Ok(())
    }

    /// Changes the basis of the masks, so that each direction along which every row is affine
    /// becomes a variable that is in no product. It works down from the highest degree.
    fn straighten(&mut self, classes: &[Class]) -> Limited<()> {
        let mut masks = self.present();
        masks.retain(|&variable| classes[variable] == Class::Mask);
        let top = self.rows.iter().filter_map(|row| row.poly.last()).map(|m| m.degree()).max();
        for degree in (2..=top.unwrap_or(0)).rev() {
            let mut derivatives: FxHashMap<usize, Vec<(usize, Monomial)>> =
                masks.iter().map(|&mask| (mask, Vec::new())).collect();
            for (index, row) in self.rows.iter().enumerate() {
                self.ring.spend(4 * row.poly.len())?;
                for monomial in row.poly.iter().filter(|monomial| monomial.degree() == degree) {
                    for variable in monomial.variables() {
                        if let Some(terms) = derivatives.get_mut(&variable) {
                            terms.push((index, monomial.without(variable)));
                        }
                    }
                }
            }
            let mut echelon = Echelon::default();
            let mut images: FxHashMap<usize, Poly> = FxHashMap::default();
            for mask in std::mem::take(&mut masks) {
                let derivative = cancel_pairs(derivatives.remove(&mask).unwrap_or_default());
                let found = echelon.insert(&mut self.ring, mask, derivative, |_| true)?;
                let Some((others, _)) = found else { continue };
                masks.push(mask);
                for other in others {
                    let image = images.entry(other).or_insert_with(|| vec![Monomial::of(other)]);
                    *image = add(image, &[Monomial::of(mask)]);
                }
            }
            if masks.is_empty() {
                break;
            }
            self.substitute(&images)?;
        }
        Ok(())
    }

    fn substitute(&mut self, images: &FxHashMap<usize, Poly>) -> Limited<()> {
        for row in &mut self.rows {
            row.poly = self.ring.substitute(&row.poly, images)?;
        }
        Ok(())
    }

    /// Makes a row that is affine in the masks a public variable.
    fn reveal_affine_row(&mut self, classes: &[Class]) -> Limited<bool> {
        let mut in_seen_row = vec![false; classes.len()];
        let seen = self.rows.iter().filter(|row| !row.free).flat_map(|row| &row.poly);
        for variable in seen.flat_map(|monomial| monomial.variables()) {
            in_seen_row[variable] = true;
        }
        let found = self.rows.iter().enumerate().find_map(|(index, row)| {
            if row.poly.iter().rev().any(|&monomial| is_hard(monomial, classes)) {
                return None;
            }
            let usable = |&v: &usize| classes[v] == Class::Mask && !(row.free && in_seen_row[v]);
            Some((index, linear_variables(&row.poly).find(usable)?))
        });
        let Some((index, mask)) = found else { return Ok(false) };
        // The row is r + g. If r's variable now names the row, the old r is that same polynomial.
        let images = FxHashMap::from_iter([(mask, self.rows.remove(index).poly)]);
        self.revealed.push(mask);
        self.substitute(&images)?;
        Ok(true)
    }

    /// Adds earlier rows to later ones, so that every affine or zero sum of rows appears as a row.
    fn triangulate(&mut self, classes: &[Class]) -> Limited<()> {
        let mut pivots: Vec<(usize, Monomial)> = Vec::new();
        for index in 0..self.rows.len() {
            self.ring.spend(pivots.len())?;
            for &(earlier, pivot) in &pivots {
                if contains(&self.rows[index].poly, pivot) {
                    self.rows[index].poly =
                        self.ring.add(&self.rows[index].poly, &self.rows[earlier].poly)?;
                }
            }
            let poly = &self.rows[index].poly;
            let pivot = poly.iter().rev().find(|&&monomial| is_hard(monomial, classes));
            pivots.extend(pivot.or(poly.last()).map(|&pivot| (index, pivot)));
        }
        Ok(())
    }

    fn expand_last_cuts(&mut self, depths: &[u32]) -> Limited<bool> {
        let mut cuts = self.masked_cuts();
        let depth = |variable: usize| depths[self.ring.nodes[variable]];
        let Some(last) = cuts.iter().map(|&cut| depth(cut)).max() else { return Ok(false) };
        cuts.retain(|&cut| depth(cut) == last);
        let net = self.ring.net;
        let stop = |node: usize| depths[node] < last || !net.reads_mask(node);
        let polys = self.ring.expand(&self.signals(&cuts), stop)?;
        let images = cuts.into_iter().zip(polys).collect();
        self.substitute(&images)?;
        Ok(true)
    }

    fn to_problem(&self) -> Problem {
        let mut net = Net::new();
        let revealed = self.revealed.iter().map(|&variable| self.ring.nodes[variable]);
        let images: Images =
            revealed.map(|node| (node, net.input(Role::Public(UNNAMED)))).collect();
        let all: Vec<usize> = (0..self.ring.nodes.len()).collect();
        let signals = net.import(self.ring.net, &self.signals(&all), images);
        let rows: Vec<Row> = (self.rows.iter())
            .map(|row| Row { lit: build(&mut net, &row.poly, |v| signals[v]), free: row.free })
            .collect();
        Problem::new(self.question, &net, &rows)
    }
}

/// Is it a product with something random in it?
fn is_hard(monomial: Monomial, classes: &[Class]) -> bool {
    monomial.is_nonlinear()
        && monomial.variables().any(|v| matches!(classes[v], Class::Mask | Class::Entangled))
}

/// The most cuts on a path to each node, itself included.
pub fn cut_depths(net: &Net) -> Vec<u32> {
    let mut depths: Vec<u32> = Vec::with_capacity(net.nodes.len());
    for node in &net.nodes {
        let deepest = node.operands().map(|operand| depths[operand]).max().unwrap_or(0);
        depths.push(deepest + u32::from(matches!(node, Node::Cut(_))));
    }
    depths
}
