//! Simulates a batch cycle by cycle, and makes each test as soon as its signals exist.
//!
//! Only the signals that a later gate or test reads are kept, and a table lives for one test, so
//! memory does not grow with the cycles.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rand::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::batch::{BLANK, Batch, CLASS, GROUPS, RUNS_PER_TILE, Row, vectorised};
use super::parity::search;
use super::sets::Test;
use super::table::{Counter, Statistic};
use super::unroll::{Node, Signal, Unrolled};
use crate::gatesim::lanes::Lanes;
use crate::simd::Kernel;
use crate::threads::run_all;

/// Marks a slot of the thread's own rows, for a signal that only gates of its cycle read.
const LOCAL: u32 = 1 << 31;
/// The work of a step, in rows, that pays for starting threads.
const WORTH_THREADS: usize = 1 << 13;
const TASKS_PER_THREAD: usize = 16;

#[derive(Default)]
struct Step {
    /// A signal, its slot, and its node, with slots for operands and the terms of its normal form.
    nodes: Vec<(Signal, u32, Node)>,
    /// The slots of each of the next tests.
    tests: Vec<Vec<u32>>,
}

pub struct Plan {
    /// In the order in which they are made.
    pub tests: Vec<Test>,
    steps: Vec<Step>,
    slots: usize,
    local_slots: usize,
}

pub struct Draw<'a> {
    pub tiles: usize,
    /// The bits of the secret in each class: 0, 1, or anything else for a random one.
    pub classes: [&'a [u8]; 2],
    pub public: &'a [u8],
    pub seed: u64,
    /// For each test, whether it is made.
    pub wanted: &'a [u8],
}

/// A parity test also gives the positions of the signals that it chose, if they stand out.
pub type Outcome = (Statistic, Vec<usize>);

#[derive(Default)]
struct Slots {
    count: u32,
    free: Vec<u32>,
}

impl Slots {
    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

impl Plan {
    pub fn new(run: &Unrolled, mut tests: Vec<Test>) -> Self {
        let due = |test: &Test| run.cycle_of(test.signals.iter().copied().max().unwrap_or(0));
        tests.sort_by_cached_key(due);
        // From the end to the start: a signal takes a slot at its last use, and frees it at birth.
        let mut slot_of: Vec<Option<u32>> = vec![None; run.nodes.len()];
        slot_of[0] = Some(CLASS);
        let (mut kept, mut local) = (Slots { count: CLASS + 1, free: vec![] }, Slots::default());
        let (mut steps, mut waiting) = (Vec::new(), tests.iter().rev().peekable());
        for cycle in (0..run.ends.len()).rev() {
            let mut step = Step::default();
            while let Some(test) = waiting.next_if(|test| due(test) == cycle) {
                let slot = |&s: &Signal| *slot_of[s as usize].get_or_insert_with(|| kept.take());
                step.tests.push(test.signals.iter().map(slot).collect());
            }
            let start = cycle.checked_sub(1).map_or(1, |before| run.ends[before]);
            for signal in (start..run.ends[cycle]).rev() {
                let (Some(slot), mut node) = (slot_of[signal], run.nodes[signal]) else { continue };
                if slot & LOCAL == 0 { &mut kept } else { &mut local }.free.push(slot & !LOCAL);
                if let Node::Gate(operands, truth) = &mut node {
                    *truth = normal_form(*truth);
                    for operand in operands {
                        let is_local = *operand as usize >= start;
                        let take = || if is_local { local.take() | LOCAL } else { kept.take() };
                        *operand = *slot_of[*operand as usize].get_or_insert_with(take);
                    }
                }
                step.nodes.push((signal as Signal, slot, node));
            }
            step.nodes.reverse();
            step.tests.reverse();
            steps.push(step);
        }
        steps.reverse();
        Self { tests, steps, slots: kept.count as usize, local_slots: local.count as usize }
    }

    /// The memory of a batch: a part that any batch needs, and a part for each tile.
    pub fn bytes(&self, threads: usize) -> (usize, usize) {
        let widest = self.tests.iter().map(|test| test.signals.len()).max().unwrap_or(0);
        let (fixed, by_run) = Counter::bytes(widest);
        let rows = self.local_slots + super::parity::TRAINING_GROUPS / GROUPS * (widest + 2);
        let by_tile = self.slots * size_of::<Row>() + threads * by_run * RUNS_PER_TILE;
        (threads * (fixed + rows * size_of::<Row>()), by_tile)
    }

    /// The outcomes depend on the draw alone, not on the kernel or the threads.
    pub fn run(
        &self,
        draw: &Draw,
        (kernel, threads): (Kernel, usize),
        done: &AtomicUsize,
        stop: &AtomicBool,
    ) -> Vec<Outcome> {
        let mut rows = vec![BLANK; draw.tiles * self.slots];
        for (tile, rows) in rows.chunks_mut(self.slots).enumerate() {
            rows[CLASS as usize] = random_row(draw.seed, 0, tile);
        }
        let mut outcomes = vec![Outcome::default(); self.tests.len()];
        let spare: Mutex<Vec<(Vec<Row>, Counter)>> = Mutex::default();
        let spare = || spare.lock().expect("taking and returning cannot panic");
        let take = || {
            let taken = spare().pop();
            taken.unwrap_or_else(|| (vec![BLANK; self.local_slots], Counter::default()))
        };
        let threads_for = |rows: usize| if rows * draw.tiles < WORTH_THREADS { 1 } else { threads };
        let part = |count: usize| count.div_ceil(threads * TASKS_PER_THREAD).max(1);
        let mut first = 0;
        for step in self.steps.iter().take_while(|_| !stop.load(Relaxed)) {
            let size = part(draw.tiles);
            let tasks = rows.chunks_mut(size * self.slots).enumerate().collect();
            run_all(tasks, threads_for(step.nodes.len()), |(task, rows): (usize, &mut [Row])| {
                let mut own = take();
                for (tile, kept) in (task * size..).zip(rows.chunks_mut(self.slots)) {
                    if !stop.load(Relaxed) {
                        let local = &mut own.0;
                        vectorised(
                            kernel,
                            #[inline(always)]
                            || simulate(step, draw, tile, kept, local),
                        );
                    }
                }
                spare().push(own);
            });
            let batch = Batch { rows: &rows, slots: self.slots };
            let mut tests: Vec<_> =
                (first..).zip(&step.tests).zip(&mut outcomes[first..]).collect();
            let size = part(tests.len());
            run_all(
                tests.chunks_mut(size).collect(),
                threads_for(16 * step.tests.len()),
                |tests| {
                    let mut own = take();
                    for ((index, slots), outcome) in tests {
                        if draw.wanted[*index] != 0 && !stop.load(Relaxed) {
                            **outcome = if self.tests[*index].is_parity {
                                vectorised(
                                    kernel,
                                    #[inline(always)]
                                    || search(batch, slots),
                                )
                            } else {
                                (own.1.count(kernel, batch, slots), Vec::new())
                            };
                        }
                        done.fetch_add(1, Relaxed);
                    }
                    spare().push(own);
                },
            );
            first += step.tests.len();
        }
        outcomes
    }
}

fn normal_form(mut truth: u8) -> u8 {
    truth ^= (truth & 0x55) << 1;
    truth ^= (truth & 0x33) << 2;
    truth ^ (truth & 0x0f) << 4
}

/// The same in every plan, so that parts of a set can be tried on the same runs.
#[inline(always)]
fn random_row(seed: u64, signal: Signal, tile: usize) -> Row {
    let stream = u64::from(signal) << 32 | tile as u64;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_add(stream));
    let mut row = BLANK;
    for lanes in &mut row {
        *lanes = Lanes::from_words(|_| random.next_u64());
    }
    row
}

#[inline(always)]
fn simulate(step: &Step, draw: &Draw, tile: usize, kept: &mut [Row], local: &mut [Row]) {
    for &(signal, slot, node) in &step.nodes {
        let mut row = BLANK;
        match node {
            Node::Gate(operands, terms) => {
                let read = |slot: u32| match slot & LOCAL {
                    0 => &kept[slot as usize],
                    _ => &local[(slot ^ LOCAL) as usize],
                };
                let (a, b, c) = (read(operands[0]), read(operands[1]), read(operands[2]));
                let term = |k: u8| Lanes::all(terms >> k & 1 == 1);
                for group in 0..GROUPS {
                    let (a, b, c) = (a[group], b[group], c[group]);
                    let low = a.and(term(1)).xor(b.and(term(2).xor(a.and(term(3)))));
                    let high = a.and(term(5)).xor(b.and(term(6).xor(a.and(term(7)))));
                    row[group] = low.xor(c.and(high.xor(term(4))));
                }
            }
            Node::Secret(bit) => {
                row = random_row(draw.seed, signal, tile);
                for (lanes, &class) in row.iter_mut().zip(&kept[CLASS as usize]) {
                    let [first, second] = draw.classes.map(|bits| match bits[bit as usize] {
                        value @ (0 | 1) => Lanes::all(value == 1),
                        _ => *lanes,
                    });
                    *lanes = first.xor(class.and(first.xor(second)));
                }
            }
            Node::Public(bit) => row = [Lanes::all(draw.public[bit as usize] != 0); GROUPS],
            Node::Mask(_) | Node::Fresh => row = random_row(draw.seed, signal, tile),
            Node::Zero => {}
        }
        match slot & LOCAL {
            0 => kept[slot as usize] = row,
            _ => local[(slot ^ LOCAL) as usize] = row,
        }
    }
}
