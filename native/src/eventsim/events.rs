//! The events of a whole circuit in a stretch of cycles.
//!
//! There is no global queue. Each gate in turn merges the whole waveforms of its inputs.

use std::mem::{replace, take};
use std::sync::atomic::{AtomicBool, Ordering};

use super::Gate;
use super::gate::{Response, Slot, Wave};
use super::lanes::Lanes;

/// The most cycles of a stretch.
pub const MAX_CYCLES: usize = 64 * WIDE;
const WIDE: usize = 4;

/// An arc is one way for a net to change. Each source has two, the falling one first; then each
/// input of each gate has two, by what the gate's output does.
pub struct Circuit {
    pub nets: usize,
    /// The nets that inputs and flip-flops drive.
    pub sources: Vec<usize>,
    pub gates: Vec<Gate>,
    /// By arc, in steps of time. A gate's are at least 1.
    pub delays: Vec<u32>,
}

/// Some cycles of one run. `rows` has a word for each source, from the cycle before the first.
pub struct Stretch<'a> {
    pub rows: &'a [u64],
    pub run: usize,
}

pub struct Transitions {
    pub by_arc: Vec<u64>,
    /// How many the gates would have made without glitches.
    pub settled: u64,
}

impl Circuit {
    pub fn simulate(&self, stretch: &Stretch, stop: &AtomicBool) -> Transitions {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
            // SAFETY: the processor has both.
            return unsafe { self.simulate_avx2(stretch, stop) };
        }
        self.simulate_any(stretch, stop)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,popcnt")]
    fn simulate_avx2(&self, stretch: &Stretch, stop: &AtomicBool) -> Transitions {
        self.simulate_any(stretch, stop)
    }

    #[inline(always)]
    fn simulate_any(&self, stretch: &Stretch, stop: &AtomicBool) -> Transitions {
        if stretch.rows.len() / self.sources.len() <= 1 + 64 {
            self.sweep::<1>(stretch, stop)
        } else {
            self.sweep::<WIDE>(stretch, stop)
        }
    }

    #[inline(always)]
    fn sweep<const WORDS: usize>(&self, stretch: &Stretch, stop: &AtomicBool) -> Transitions {
        let width = self.sources.len();
        let mut before = vec![Lanes::<WORDS>::NONE; width];
        let mut after = before.clone();
        let pairs = stretch.rows.chunks(width).zip(stretch.rows.chunks(width).skip(1));
        for (cycle, (old, new)) in pairs.enumerate() {
            for (values, row) in [(&mut before, old), (&mut after, new)] {
                for (lanes, word) in values.iter_mut().zip(row) {
                    lanes.0[cycle / 64] |= (word >> stretch.run & 1) << (cycle % 64);
                }
            }
        }
        let (mut by_arc, mut settled) = (vec![0; self.delays.len()], 0);
        let waves = self.launch(&before, &after, &mut by_arc);
        self.propagate(
            waves,
            &mut by_arc,
            stop,
            #[inline(always)]
            |response| settled += response.play().count(),
        );
        Transitions { by_arc, settled }
    }

    /// Hands each gate in turn to `answer`, which must fill in its output.
    #[inline(always)]
    pub fn propagate<const WORDS: usize>(
        &self,
        mut waves: Vec<Wave<WORDS>>,
        counts: &mut [u64],
        stop: &AtomicBool,
        mut answer: impl FnMut(Response<WORDS>),
    ) {
        let mut readers = vec![0u32; self.nets];
        for &net in self.gates.iter().flat_map(|gate| &gate.inputs) {
            readers[net] += 1;
        }
        let mut first = 2 * self.sources.len();
        let longest = self.delays[first..].iter().max().map_or(0, |&delay| delay as usize);
        let mut wheel = vec![Slot(Lanes::NONE); (longest + 1).next_power_of_two()];
        let mut output = waves[0].clone();
        // The memory of waves that nothing reads any more, which is still in the cache.
        let mut spare = Vec::new();
        for gate in &self.gates {
            if stop.load(Ordering::Relaxed) {
                break;
            }
            let arcs = first..first + 2 * gate.inputs.len();
            first = arcs.end;
            answer(Response {
                truth: gate.truth,
                inputs: std::array::from_fn(|pin| &waves[*gate.inputs.get(pin).unwrap_or(&0)]),
                delays: &self.delays[arcs.clone()],
                counts: &mut counts[arcs],
                wheel: &mut wheel,
                output: &mut output,
            });
            for &net in &gate.inputs {
                readers[net] -= 1;
                if readers[net] == 0 {
                    spare.push(take(&mut waves[net].changes));
                }
            }
            if readers[gate.output] > 0 {
                let changes = replace(&mut output.changes, spare.pop().unwrap_or_default());
                waves[gate.output] = Wave { start: output.start, changes };
            }
        }
    }

    /// Returns a wave for every net, in which only the constants and the sources are filled in.
    #[inline(always)]
    pub fn launch<const WORDS: usize>(
        &self,
        before: &[Lanes<WORDS>],
        after: &[Lanes<WORDS>],
        counts: &mut [u64],
    ) -> Vec<Wave<WORDS>> {
        let mut waves: Vec<_> =
            (0..self.nets).map(|_| Wave { start: Lanes::NONE, changes: Vec::new() }).collect();
        waves[1].start = !Lanes::NONE;
        for (index, &net) in self.sources.iter().enumerate() {
            let (old, new) = (before[index], after[index]);
            let mut changes = Vec::new();
            for (arc, lanes) in [(2 * index, old & !new), (2 * index + 1, new & !old)] {
                counts[arc] = lanes.count();
                changes.extend(lanes.any().then_some((self.delays[arc], lanes)));
            }
            changes.sort_by_key(|&(time, _)| time);
            if changes.len() == 2 && changes[0].0 == changes[1].0 {
                changes.pop();
                changes[0].1 = old ^ new;
            }
            waves[net] = Wave { start: old, changes };
        }
        waves
    }
}
