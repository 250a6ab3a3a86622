//! Anneals what a chain leaves open: the basis that each register holds, and each stage's products.

use rand::Rng;

use super::chains::{Chain, is_cubic};
use super::mapping::{Area, XOR};
use super::product::{Product, Products};
use super::program::Program;
use super::space::{Basis, Span};
use super::{Random, tolerance};

const FLIP_FLOP: Area = 567;
/// What a shared product costs beside the sums of its operands' shares.
const PRODUCT: Area = 900;
const CUBIC_PRODUCT: Area = 5500;
/// Steers the search away from a stage that four shares cannot use.
const SINGULAR: Area = 2000;

#[derive(Clone)]
pub struct Layout {
    pub shares: usize,
    pub bases: Chain,
    pub products: Vec<Products>,
    stage_areas: Vec<Area>,
}

impl Layout {
    /// Gives nothing if a stage has no form that we can share.
    pub fn new(bases: Chain, shares: usize) -> Option<Self> {
        let products = bases.windows(2).map(|pair| {
            let found = Products::find(&pair[0], &pair[1], is_cubic(&pair[0], &pair[1]))?;
            let kept: Basis = pair[1].iter().copied().take(bases[0].len()).collect();
            let has_ancilla = pair.iter().any(|basis| basis.len() > kept.len());
            (has_ancilla || !found.is_like_chi(&kept)).then_some(found)
        });
        let products: Vec<_> = products.collect::<Option<_>>()?;
        let mut layout = Self { shares, bases, products, stage_areas: Vec::new() };
        let areas = (0..layout.stages()).map(|stage| layout.stage_area(stage));
        layout.stage_areas = areas.collect::<Option<_>>()?;
        Some(layout)
    }

    pub fn stages(&self) -> usize {
        self.products.len()
    }

    /// The width of the S-box. A wider register holds an ancilla as its last bit.
    pub fn bits(&self) -> usize {
        self.bases[0].len()
    }

    pub fn area(&self) -> Area {
        let flip_flops: usize = self.bases[1..self.stages()].iter().map(|basis| basis.len()).sum();
        self.stage_areas.iter().sum::<Area>() + FLIP_FLOP * (flip_flops * self.shares) as Area
    }

    pub fn program(&self, stage: usize) -> Option<Program> {
        Program::new(&self.bases[stage], &self.products[stage].chosen, &self.bases[stage + 1])
    }

    /// The fourth share passes through the linear part alone, which must then be a bijection.
    pub fn fits_shares(&self, program: &Program) -> bool {
        let linear = program.outputs.iter().map(|&sum| u32::from(sum) % (1 << self.bits()));
        self.shares == 3 || Span::of(linear).rank() == self.bits()
    }

    /// Cools from `hot` to `cold`, and ends on the best layout seen.
    pub fn anneal(&mut self, steps: usize, (hot, cold): (f64, f64), random: &mut Random) {
        let mut best = self.clone();
        for step in 0..steps {
            let temperature = hot + (cold - hot) * step as f64 / steps as f64;
            let allowed = tolerance(temperature * self.shares as f64, random);
            if self.stages() > 1 && random.random_bool(0.5) {
                self.change_basis(allowed, random);
            } else {
                self.change_product(allowed, random);
            }
            if self.area() < best.area() {
                best.clone_from(self);
            }
        }
        *self = best;
    }

    fn stage_area(&self, stage: usize) -> Option<Area> {
        let program = self.program(stage)?;
        let operands = &program.operands;
        let distinct = (0..operands.len()).filter(|&i| !operands[..i].contains(&operands[i]));
        // The components sum the shares of an operand: 1.5 XORs of three, and 3.5 of four.
        let operand_area = XOR * (4 * self.shares as Area - 9) / 2;
        let own = |product: &Product| if product.is_cubic() { CUBIC_PRODUCT } else { PRODUCT };
        Some(
            XOR * (program.xors() * self.shares) as Area
                + operand_area * distinct.count() as Area
                + self.products[stage].chosen.iter().map(own).sum::<Area>()
                + SINGULAR * Area::from(!self.fits_shares(&program)),
        )
    }

    /// Takes on the new areas of some stages, if they rise by no more than is allowed.
    fn accepts<const N: usize>(&mut self, stages: [usize; N], allowed: Area) -> bool {
        let areas = stages.map(|stage| self.stage_area(stage));
        let before: Area = stages.iter().map(|&stage| self.stage_areas[stage]).sum();
        if areas.into_iter().sum::<Option<Area>>().is_none_or(|after| after > before + allowed) {
            return false;
        }
        for (stage, area) in stages.into_iter().zip(areas.into_iter().flatten()) {
            self.stage_areas[stage] = area;
        }
        true
    }

    fn change_basis(&mut self, allowed: Area, random: &mut Random) {
        let layer = random.random_range(1..self.stages());
        let before = self.bases[layer];
        for _ in 0..1 + random.random_range(0..4) / 3 {
            let (target, source) = two_of(self.bits(), random);
            self.bases[layer][target] ^= self.bases[layer][source];
        }
        if !self.accepts([layer - 1, layer], allowed) {
            self.bases[layer] = before;
        }
    }

    fn change_product(&mut self, allowed: Area, random: &mut Random) {
        let stage = random.random_range(0..self.stages());
        let Products { options, chosen } = &mut self.products[stage];
        if chosen.is_empty() {
            return;
        }
        let index = random.random_range(0..chosen.len());
        let before = chosen[index];
        let option = options[random.random_range(0..options.len())];
        let product = &mut chosen[index];
        if random.random_bool(0.4) && option.is_cubic() == before.is_cubic() {
            *product = option;
        }
        if !product.is_cubic() {
            product.inverted = random.random_range(0..4);
        }
        if random.random_bool(0.5) {
            let (target, source) = two_of(product.operands.len(), random);
            product.mix(target, source);
        }
        if !self.accepts([stage], allowed) {
            self.products[stage].chosen[index] = before;
        }
    }
}

/// Draws two different numbers below `count`.
pub fn two_of(count: usize, random: &mut Random) -> (usize, usize) {
    let first = random.random_range(0..count);
    (first, (first + random.random_range(1..count)) % count)
}
