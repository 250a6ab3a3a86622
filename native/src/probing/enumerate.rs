//! Decides a problem by counting over every value of its inputs.

use rustc_hash::FxHashMap;

use super::budget::{Budget, Limit, Limited, in_parallel};
use super::net::{Role, UNNAMED};
use super::problem::{Answer, Problem, Question, lits};
use super::simulate::{BLOCK_BITS, Block, Simulator, WORDS, counter};

const MAX_ROWS: usize = 64;
const MAX_INPUTS: usize = 62;
const MAX_MASKS: usize = 31;
/// Up to this many rows, population counts are faster than transposing.
const FEW_ROWS: usize = 4;
/// From this many masks, one distribution is worth a thread.
const PARALLEL_MASKS: usize = 16;

/// Roughly the nanoseconds that a full count takes, if it can be done at all.
pub fn cost(problem: &Problem) -> Option<f64> {
    let (inputs, masks, rows) = (problem.input_count(), problem.mask_count(), problem.rows.len());
    let counting = if rows <= FEW_ROWS { 0.1 } else { 5.0 };
    let per_case = problem.net.nodes.len() as f64 / 256.0 + counting + 30.0 / (masks as f64).exp2();
    (inputs <= MAX_INPUTS && masks <= MAX_MASKS && rows <= MAX_ROWS)
        .then(|| per_case * (inputs as f64).exp2())
}

/// Either a count for every value of the rows, or the sorted values of all cases.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Distribution {
    Counts(Vec<u32>),
    Values(Vec<u64>),
}

impl Distribution {
    /// Are the lowest `free` rows uniform, given the others?
    fn is_uniform(&self, free: usize) -> bool {
        match self {
            Self::Counts(counts) => {
                counts.chunks(1 << free).all(|group| group.iter().all(|&count| count == group[0]))
            }
            Self::Values(values) => values.chunk_by(|a, b| a >> free == b >> free).all(|group| {
                let mut runs = group.chunk_by(|a, b| a == b);
                runs.all(|run| run.len() << free == group.len())
            }),
        }
    }
}

#[derive(Clone)]
struct Counter {
    simulator: Simulator,
    inputs: usize,
    masks: usize,
    rows: usize,
    block: Option<u64>,
    results: Vec<Block>,
}

impl Counter {
    fn is_dense(&self) -> bool {
        self.rows <= self.masks + 1
    }

    fn bytes(&self) -> usize {
        if self.is_dense() { 4 << self.rows } else { 8 << self.masks }
    }

    fn distribution(&mut self, parameters: u64, budget: &Budget) -> Limited<Distribution> {
        let mut distribution = if self.is_dense() {
            Distribution::Counts(vec![0; 1 << self.rows])
        } else {
            Distribution::Values(Vec::with_capacity(1 << self.masks))
        };
        let width = 1 << self.masks.min(6);
        for case in (parameters << self.masks..(parameters + 1) << self.masks).step_by(64) {
            let block = case >> BLOCK_BITS;
            if self.block != Some(block) {
                budget.check_time()?;
                self.results = self.simulator.run((0..self.inputs).map(|bit| counter(bit, block)));
                self.block = Some(block);
            }
            let word = (case >> 6) as usize % WORDS;
            let bits = self.results.iter().map(|row| row[word] >> (case % 64));
            match &mut distribution {
                Distribution::Counts(counts) if self.rows <= FEW_ROWS => {
                    count_few(bits, u64::MAX >> (64 - width), counts);
                }
                Distribution::Counts(counts) => {
                    transposed(bits)[..width].iter().for_each(|&value| counts[value as usize] += 1);
                }
                Distribution::Values(values) => values.extend(&transposed(bits)[..width]),
            }
        }
        if let Distribution::Values(values) = &mut distribution {
            sort(values, budget)?;
        }
        Ok(distribution)
    }
}

/// Sorts in pieces, so that a long sort can be interrupted.
fn sort(values: &mut [u64], budget: &Budget) -> Limited<()> {
    if values.len() <= 1 << 20 {
        values.sort_unstable();
        return Ok(());
    }
    budget.check_time()?;
    let (low, _, high) = values.select_nth_unstable(values.len() / 2);
    sort(low, budget)?;
    sort(high, budget)
}

fn count_few(rows: impl Iterator<Item = u64>, cases: u64, counts: &mut [u32]) {
    let mut matches = [cases; 1 << FEW_ROWS];
    for (row, bits) in rows.enumerate() {
        for value in 0..1 << row {
            matches[value | 1 << row] = matches[value] & bits;
            matches[value] &= !bits;
        }
    }
    for (count, matched) in counts.iter_mut().zip(matches) {
        *count += matched.count_ones();
    }
}

/// From a word for each row to a word for each case.
fn transposed(rows: impl Iterator<Item = u64>) -> [u64; 64] {
    fn swap_blocks<const SIZE: usize>(matrix: &mut [u64; 64]) {
        let low_halves = u64::MAX / ((1 << SIZE) + 1);
        for pair in matrix.chunks_exact_mut(2 * SIZE) {
            let (upper, lower) = pair.split_at_mut(SIZE);
            for (a, b) in upper.iter_mut().zip(lower) {
                let moved = ((*a >> SIZE) ^ *b) & low_halves;
                *a ^= moved << SIZE;
                *b ^= moved;
            }
        }
    }
    let mut matrix = [0; 64];
    matrix.iter_mut().zip(rows).for_each(|(slot, row)| *slot = row);
    swap_blocks::<32>(&mut matrix);
    swap_blocks::<16>(&mut matrix);
    swap_blocks::<8>(&mut matrix);
    swap_blocks::<4>(&mut matrix);
    swap_blocks::<2>(&mut matrix);
    swap_blocks::<1>(&mut matrix);
    matrix
}

/// Tries at most `tries` values of the parameters: past that, only a failure is an answer.
pub fn decide(
    problem: &Problem,
    tries: u64,
    memory: usize,
    threads: usize,
    budget: &Budget,
) -> Limited<Answer> {
    cost(problem).ok_or(Limit::Size)?;
    let masks = problem.mask_count();
    let free = problem.rows.iter().filter(|row| row.free).count();
    if free > masks {
        return Ok(Answer::Fails(Default::default()));
    }
    let mut inputs: Vec<(usize, Role)> = problem.net.inputs().collect();
    inputs.sort_by_key(|(_, role)| (*role != Role::Mask, matches!(role, Role::Public(_))));
    let nodes: Vec<usize> = inputs.iter().map(|input| input.0).collect();
    let mut rows = problem.rows.clone();
    rows.sort_by_key(|row| !row.free);
    let counter = Counter {
        simulator: Simulator::new(&problem.net, &nodes, &lits(&rows)),
        inputs: inputs.len(),
        masks,
        rows: rows.len(),
        block: None,
        results: Vec::new(),
    };
    let labels: Vec<u32> = inputs[masks..].iter().map(|(_, role)| label(*role)).collect();
    let named = |value: u64| -> Vec<u32> {
        (0..labels.len()).filter(|bit| value >> bit & 1 == 1).map(|bit| labels[bit]).collect()
    };
    let (secrets, bytes) = (problem.secrets().len(), counter.bytes());
    let mut distributions = Distributions::new(counter, memory, threads, budget)?;
    let count = 1u64 << labels.len();
    let mut reference = Distribution::Counts(Vec::new());
    let (mut classes, mut known) = (Vec::new(), FxHashMap::default());
    for value in 0..count.min(tries) {
        let distribution = distributions.next(value, count)?;
        let base = value >> secrets << secrets;
        match problem.question {
            Question::Uniform if distribution.is_uniform(free) => {}
            Question::Uniform => return Ok(Answer::Fails([named(value), Vec::new()])),
            Question::Independent if value == base => reference = distribution,
            Question::Independent if distribution == reference => {}
            Question::Independent => return Ok(Answer::Fails([named(base), named(value)])),
            Question::Needs => {
                let new = known.len() as u32;
                classes.push(*known.entry(distribution).or_insert(new));
                if known.len() * (bytes + 64) + classes.len() * 8 > memory {
                    return Err(Limit::Memory);
                }
            }
        }
    }
    if tries < count {
        return Err(Limit::Size);
    }
    if problem.question != Question::Needs {
        return Ok(Answer::Holds);
    }
    let matters = |bit: &usize| {
        classes.chunks(2 << bit).any(|halves| halves[..1 << bit] != halves[1 << bit..])
    };
    Ok(Answer::Needs((0..secrets).filter(matters).map(|bit| labels[bit]).collect()))
}

pub fn label(role: Role) -> u32 {
    match role {
        Role::Mask => UNNAMED,
        Role::Secret(label) | Role::Public(label) => label,
    }
}

/// Hands out distributions in order, working ahead on several threads where they are large.
struct Distributions<'a> {
    counters: Vec<Counter>,
    ready: Vec<Distribution>,
    budget: &'a Budget<'a>,
}

impl<'a> Distributions<'a> {
    fn new(
        counter: Counter,
        memory: usize,
        threads: usize,
        budget: &'a Budget<'a>,
    ) -> Limited<Self> {
        // One more is kept, to compare with.
        let room = (memory / counter.bytes()).checked_sub(1).filter(|&room| room > 0);
        let wanted = if counter.masks < PARALLEL_MASKS { 1 } else { threads };
        let counters = vec![counter; wanted.min(room.ok_or(Limit::Memory)?)];
        Ok(Self { counters, ready: Vec::new(), budget })
    }

    fn next(&mut self, value: u64, end: u64) -> Limited<Distribution> {
        if let [counter] = &mut self.counters[..] {
            return counter.distribution(value, self.budget);
        }
        if self.ready.is_empty() {
            let workers = self.counters.iter_mut().zip(value..end);
            let found =
                in_parallel(workers, |(counter, value)| counter.distribution(value, self.budget));
            self.ready = found.into_iter().collect::<Limited<_>>()?;
        }
        Ok(self.ready.remove(0))
    }
}
