//! Cycle-by-cycle simulation of a gate netlist, on many runs at once: one run a bit.
//!
//! Every net settles once a cycle, so there are no glitches.

mod counter;
pub mod python;

use counter::LaneCounter;

const WORDS: usize = 8;
pub const RUNS_PER_GROUP: usize = 64 * WORDS;

/// One net's value in each run of a group.
type Lanes = [u64; WORDS];

/// A cell: its output is the XOR of products of nets. The empty product is 1.
pub struct Cell {
    pub output: usize,
    pub products: Vec<Vec<usize>>,
}

pub struct FlipFlop {
    pub d: usize,
    pub q: usize,
    pub initial: bool,
}

/// Net 0 is constant 0 and net 1 constant 1. Each cell comes after those that it reads.
pub struct Netlist {
    pub nets: usize,
    pub cells: Vec<Cell>,
    pub flip_flops: Vec<FlipFlop>,
    pub inputs: Vec<usize>,
    pub watched: Vec<usize>,
}

/// What a group of runs did, each indexed by run and then by cycle.
pub struct Activity<'a> {
    /// How many cell and flip-flop outputs changed.
    pub toggles: &'a mut [u32],
    /// The value of each watched net.
    pub watched: &'a mut [u8],
}

impl Netlist {
    /// Simulates one group. `stimulus` holds a bit for each run, cycle and input net.
    pub fn simulate(&self, cycles: usize, stimulus: &[u8], activity: Activity) {
        let runs = activity.toggles.len() / cycles;
        let mut values = vec![[0; WORDS]; self.nets];
        values[1] = [!0; WORDS];
        let mut sampled: Vec<Lanes> =
            self.flip_flops.iter().map(|flop| values[usize::from(flop.initial)]).collect();
        for cycle in 0..cycles {
            let step = |run: usize| run * cycles + cycle;
            for (index, &net) in self.inputs.iter().enumerate() {
                values[net] = pack(runs, |run| stimulus[step(run) * self.inputs.len() + index]);
            }
            let mut toggles = LaneCounter::default();
            for (flop, &value) in self.flip_flops.iter().zip(&sampled) {
                toggles.add(change(&mut values[flop.q], value));
            }
            for cell in &self.cells {
                let value = evaluate(cell, &values);
                toggles.add(change(&mut values[cell.output], value));
            }
            for (value, flop) in sampled.iter_mut().zip(&self.flip_flops) {
                *value = values[flop.d];
            }
            for run in 0..runs {
                // The first cycle has no earlier state to differ from.
                activity.toggles[step(run)] = if cycle == 0 { 0 } else { toggles.total(run) };
                for (index, &net) in self.watched.iter().enumerate() {
                    activity.watched[step(run) * self.watched.len() + index] =
                        u8::from(lane(&values[net], run));
                }
            }
        }
    }
}

fn evaluate(cell: &Cell, values: &[Lanes]) -> Lanes {
    cell.products.iter().fold([0; WORDS], |sum, factors| {
        let product = factors
            .iter()
            .fold([!0; WORDS], |product, &net| combine(product, values[net], |a, b| a & b));
        combine(sum, product, |a, b| a ^ b)
    })
}

/// Stores a net's new value, and returns the runs in which it changed.
fn change(net: &mut Lanes, value: Lanes) -> Lanes {
    combine(std::mem::replace(net, value), value, |a, b| a ^ b)
}

fn combine(a: Lanes, b: Lanes, operation: impl Fn(u64, u64) -> u64) -> Lanes {
    std::array::from_fn(|word| operation(a[word], b[word]))
}

fn pack(runs: usize, bit: impl Fn(usize) -> u8) -> Lanes {
    let mut lanes = [0; WORDS];
    for run in 0..runs {
        lanes[run / 64] |= u64::from(bit(run) & 1) << (run % 64);
    }
    lanes
}

fn lane(lanes: &Lanes, run: usize) -> bool {
    lanes[run / 64] >> (run % 64) & 1 == 1
}
