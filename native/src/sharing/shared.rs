//! Shares the stages of a layout, and anneals over the uniform ways to do so.
//!
//! With four shares, a quadratic product treats shares 2 and 3 as one, and output share 3 is the
//! linear part of input share 3. That is uniform whenever the sharing with three is.

use rand::Rng;

use super::gadget::{Gadget, Spread, cubic_part};
use super::graph::{Graph, Literal, ZERO};
use super::layout::{Layout, two_of};
use super::mapping::{Area, Mapping, XOR};
use super::product::Product;
use super::program::Program;
use super::uniform::Uniformity;
use super::{Random, tolerance};

/// How many spreads are drawn before a stage is given up as not uniform.
const MAX_DRAWS: usize = 4000;
const HOT: f64 = 70.0;
const COLD: f64 = 15.0;

/// One word for each share. A set bit marks a wire that carries its signal inverted.
type Flips = [u32; 4];

/// What is free in one stage.
#[derive(Clone)]
struct Choices {
    spreads: Vec<Spread>,
    /// For each product and component, which of the fitting gadgets to take.
    variants: Vec<[usize; 3]>,
    front_flips: Flips,
    output_flips: Flips,
    area: Area,
}

pub struct Sharing {
    pub layout: Layout,
    programs: Vec<Program>,
    choices: Vec<Choices>,
}

fn draw_spread(random: &mut Random) -> Spread {
    let corrections = random.random_range(0..64) * u8::from(random.random_bool(0.8));
    Spread { moved: random.random_range(0..8), corrections }
}

impl Sharing {
    /// Shares the map whose value at 0 is `constant`. Gives nothing if a stage is never uniform.
    pub fn find(layout: Layout, constant: u32, steps: usize, random: &mut Random) -> Option<Self> {
        let (mut programs, mut choices, mut tests) = (Vec::new(), Vec::new(), Vec::new());
        for (stage, products) in layout.products.iter().map(|found| &found.chosen).enumerate() {
            let program = layout.program(stage).filter(|program| layout.fits_shares(program))?;
            // A Toffoli stage is a Feistel step on the shares too, so any spread is uniform.
            let is_toffoli = products.iter().any(Product::is_cubic);
            let mut test = (!is_toffoli).then(|| Uniformity::new(&layout, stage, &program));
            let spreads = (0..MAX_DRAWS).find_map(|_| {
                let spreads: Vec<_> = products.iter().map(|_| draw_spread(random)).collect();
                is_usable(products, &spreads, &mut test).then_some(spreads)
            })?;
            let (variants, none) = (vec![[0; 3]; products.len()], [0; 4]);
            choices.push(Choices {
                spreads,
                variants,
                front_flips: none,
                output_flips: none,
                area: 0,
            });
            programs.push(program);
            tests.push(test);
        }
        choices.last_mut()?.output_flips[0] = constant;
        let mut sharing = Self { layout, programs, choices };
        (0..tests.len()).for_each(|stage| sharing.measure(stage));
        sharing.anneal(steps * tests.len(), &mut tests, random);
        Some(sharing)
    }

    /// The area of the gates.
    pub fn area(&self) -> Area {
        self.choices.iter().map(|choices| choices.area).sum()
    }

    /// Two fresh bits mask an ancilla.
    pub fn random_bits(&self, stage: usize) -> usize {
        2 * (self.layout.bases[stage + 1].len() - self.layout.bits())
    }

    /// Its outputs are the share's bits, and then the sums that are operands.
    pub fn front(&self, stage: usize, share: usize) -> Graph {
        let program = &self.programs[stage];
        let mut graph = Graph::new(self.layout.bases[stage].len());
        let flip = |signal: usize| self.front_flip(stage, share, signal);
        let mut signals: Vec<_> = (0..graph.inputs).map(|i| Graph::input(i) ^ flip(i)).collect();
        for &(a, b) in program.parents[..program.front].iter().flatten() {
            signals.push(graph.xor(signals[a as usize], signals[b as usize]));
        }
        graph.outputs = signals.iter().enumerate().map(|(i, signal)| signal ^ flip(i)).collect();
        graph
    }

    /// Its inputs are the outputs of every front in turn, and then the fresh bits.
    pub fn component(&self, stage: usize, own: usize) -> Graph {
        let (program, choices) = (&self.programs[stage], &self.choices[stage]);
        let shares = self.layout.shares;
        let mut graph = Graph::new(shares * program.front + self.random_bits(stage));
        let read = |share: usize, signal: usize| {
            Graph::input(share * program.front + signal) ^ self.front_flip(stage, share, signal)
        };
        let mut signals: Vec<_> = (0..program.front).map(|signal| read(own, signal)).collect();
        let mut operands = &program.operands[..];
        for (index, product) in self.layout.products[stage].chosen.iter().enumerate() {
            let operand = |share: usize, which: usize| read(share, program.place(operands[which]));
            signals.push(if product.is_cubic() {
                cubic_part(&mut graph, own, product.inverted, operand)
            } else if own < 3 {
                let inputs = [0, 1, 2, 3].map(|input| match (own + input / 2) % 3 {
                    2 if shares == 4 => graph.xor(operand(2, input % 2), operand(3, input % 2)),
                    share => operand(share, input % 2),
                });
                let gadgets = Gadget::all_for(choices.spreads[index].terms(own, product.inverted));
                gadgets[choices.variants[index][own] % gadgets.len()].build(&mut graph, inputs)
            } else {
                ZERO
            });
            operands = &operands[product.operands.len()..];
        }
        for &(a, b) in program.parents[program.front..].iter().flatten() {
            signals.push(graph.xor(signals[a as usize], signals[b as usize]));
        }
        for (bit, &sum) in program.outputs.iter().enumerate() {
            let mut output = signals[program.place(sum)] ^ choices.output_flips[own] >> bit & 1;
            if bit == self.layout.bits() {
                let [first, second] = [0, 1].map(|k| Graph::input(shares * program.front + k));
                let mask = if own < 2 { [first, second][own] } else { graph.xor(first, second) };
                output = graph.xor(output, mask);
            }
            graph.outputs.push(output);
        }
        graph
    }

    fn front_flip(&self, stage: usize, share: usize, signal: usize) -> Literal {
        let flips = match stage.checked_sub(1) {
            _ if signal >= self.layout.bases[stage].len() => self.choices[stage].front_flips,
            Some(earlier) => self.choices[earlier].output_flips,
            None => return 0,
        };
        flips[share] >> signal & 1
    }

    fn measure(&mut self, stage: usize) {
        let front_xors = self.programs[stage].front - self.layout.bases[stage].len();
        let share_area =
            |own| Mapping::new(&self.component(stage, own)).area() + XOR * front_xors as Area;
        self.choices[stage].area = (0..self.layout.shares).map(share_area).sum();
    }

    fn anneal(&mut self, steps: usize, tests: &mut [Option<Uniformity>], random: &mut Random) {
        let mut best = (self.area(), self.choices.clone());
        for step in 0..steps {
            let stage = random.random_range(0..tests.len());
            let (area, before) = (self.area(), self.choices[stage].clone());
            self.change(stage, random);
            let after = &self.choices[stage];
            if !is_usable(&self.layout.products[stage].chosen, &after.spreads, &mut tests[stage]) {
                self.choices[stage] = before;
                continue;
            }
            let reaches_next = after.output_flips != before.output_flips && stage + 1 < tests.len();
            let next = stage + usize::from(reaches_next);
            let next_area = self.choices[next].area;
            (stage..=next).for_each(|changed| self.measure(changed));
            let temperature = HOT + (COLD - HOT) * step as f64 / steps as f64;
            if self.area() > area + tolerance(temperature, random) {
                self.choices[next].area = next_area;
                self.choices[stage] = before;
            } else if self.area() < best.0 {
                best = (self.area(), self.choices.clone());
            }
        }
        self.choices = best.1;
    }

    fn change(&mut self, stage: usize, random: &mut Random) {
        let (front, width) = (self.programs[stage].front, self.layout.bases[stage].len());
        let (share, other) = two_of(self.layout.shares, random);
        let choices = &mut self.choices[stage];
        let product = random.random_range(0..choices.spreads.len().max(1));
        match random.random_range(0..10) {
            0..7 if choices.spreads.is_empty() => {}
            0 => choices.spreads.fill_with(|| draw_spread(random)),
            1 | 2 => choices.spreads[product] = draw_spread(random),
            3 | 4 => {
                let spread = &mut choices.spreads[product];
                spread.corrections ^= random.random_range(0..4) << (2 * (share % 3));
                spread.moved ^= random.random_range(0..2) << (share % 3);
            }
            5 | 6 => choices.variants[product][share % 3] = random.random::<u16>().into(),
            7 if front > width => {
                choices.front_flips[share] ^= 1 << random.random_range(width..front)
            }
            _ => {
                let bit = 1 << random.random_range(0..self.layout.bases[stage + 1].len());
                choices.output_flips[share] ^= bit;
                // The S-box's own output must keep its value.
                if stage + 1 == self.programs.len() {
                    choices.output_flips[other] ^= bit;
                }
            }
        }
    }
}

/// Whether every component has a gadget, and the stage is uniform.
fn is_usable(products: &[Product], spreads: &[Spread], test: &mut Option<Uniformity>) -> bool {
    let has_gadgets = |(product, spread): (&Product, &Spread)| {
        (0..3).all(|own| !Gadget::all_for(spread.terms(own, product.inverted)).is_empty())
    };
    products.iter().zip(spreads).all(has_gadgets)
        && test.as_mut().is_none_or(|test| test.holds(spreads))
}
