//! The transitions of each run in each slice of a cycle: one run to a bit.

use std::sync::atomic::{AtomicBool, Ordering};

use super::events::Circuit;
use super::gate::Wave;
use super::lanes::Lanes;
use crate::gatesim::lanes::{LaneCounter, RUNS_PER_GROUP, WORDS};
#[cfg(target_arch = "x86_64")]
use crate::simd::InstructionSet;
use crate::simd::Kernel;

/// So many groups of runs go through the gates together. Their changes fall on much the same
/// times, so they share the work of finding those.
const GROUPS: usize = 2;
const WIDE: usize = GROUPS * WORDS;
pub const RUNS_AT_ONCE: usize = GROUPS * RUNS_PER_GROUP;

/// What all groups of runs share.
pub struct Plan<'a> {
    pub circuit: &'a Circuit,
    /// The settled values by cycle, source and word, from the cycle before the first.
    pub values: &'a [u64],
    pub words: usize,
    /// So many sources come first whose own changes are not counted.
    pub inputs: usize,
    /// A cycle has `slices` samples of `steps` each. The last also takes all that comes later.
    pub slices: usize,
    pub steps: u32,
}

impl Plan<'_> {
    pub fn cycles(&self) -> usize {
        self.values.len() / (self.words * self.circuit.sources.len()) - 1
    }

    /// Fills in the samples of `RUNS_AT_ONCE` runs, by run, cycle and slice.
    pub fn record(&self, kernel: Kernel, group: usize, samples: &mut [u32], stop: &AtomicBool) {
        match kernel.instruction_set() {
            // SAFETY: the processor has the features that the function was compiled for.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { self.record_avx512(group, samples, stop) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { self.record_avx2(group, samples, stop) },
            _ => self.record_any(group, samples, stop),
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    fn record_avx512(&self, group: usize, samples: &mut [u32], stop: &AtomicBool) {
        self.record_any(group, samples, stop)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn record_avx2(&self, group: usize, samples: &mut [u32], stop: &AtomicBool) {
        self.record_any(group, samples, stop)
    }

    #[inline(always)]
    fn record_any(&self, group: usize, samples: &mut [u32], stop: &AtomicBool) {
        let (circuit, cycles) = (self.circuit, self.cycles());
        let mut counters: Vec<_> = (0..self.slices * GROUPS).map(|_| LaneCounter::new()).collect();
        let mut unused = vec![0; circuit.delays.len()];
        let mut before = self.sources(0, group);
        for cycle in (0..cycles).take_while(|_| !stop.load(Ordering::Relaxed)) {
            let after = self.sources(cycle + 1, group);
            let waves = circuit.launch(&before, &after, &mut unused);
            for &net in &circuit.sources[self.inputs..] {
                self.count(&waves[net], &mut counters);
            }
            circuit.propagate(
                waves,
                &mut unused,
                stop,
                #[inline(always)]
                |response| self.count(response.follow(), &mut counters),
            );
            for (index, counter) in counters.iter_mut().enumerate() {
                let (slice, first) = (index / GROUPS, index % GROUPS * RUNS_PER_GROUP);
                let rows = samples.chunks_mut(cycles * self.slices).skip(first);
                for (row, total) in rows.zip(&counter.take()) {
                    row[cycle * self.slices + slice] = *total;
                }
            }
            before = after;
        }
    }

    #[inline(always)]
    fn count(&self, wave: &Wave<WIDE>, counters: &mut [LaneCounter]) {
        // A quotient by multiplication, which is exact while time times steps fits in 48 bits.
        let inverse = (1u64 << 48) / u64::from(self.steps) + 1;
        for (time, lanes) in &wave.changes {
            let slice = ((u128::from(*time) * u128::from(inverse)) >> 48) as usize;
            let first = slice.min(self.slices - 1) * GROUPS;
            for (group, words) in lanes.0.as_chunks::<WORDS>().0.iter().enumerate() {
                counters[first + group].room(1)[0].0 = *words;
            }
        }
    }

    fn sources(&self, cycle: usize, group: usize) -> Vec<Lanes<WIDE>> {
        let size = self.words * self.circuit.sources.len();
        let rows = self.values[cycle * size..][..size].chunks(self.words);
        let word = |row: &[u64], index| row.get(group * WIDE + index).copied().unwrap_or(0);
        rows.map(|row| Lanes(std::array::from_fn(|index| word(row, index)))).collect()
    }
}
