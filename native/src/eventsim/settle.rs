//! The settled values of up to 64 runs, cycle by cycle: one run to a bit.

use std::sync::atomic::{AtomicBool, Ordering};

use super::lanes::{Lanes, evaluate};
use super::{Gate, MAX_INPUTS};

pub struct Machine {
    pub nets: usize,
    pub gates: Vec<Gate>,
    /// The input, output and first value of each.
    pub flip_flops: Vec<(usize, usize, bool)>,
    pub inputs: Vec<usize>,
    pub watched: Vec<usize>,
}

impl Machine {
    /// Takes a word for each cycle and input; returns one for each cycle and watched net.
    pub fn run(&self, stimulus: &[u64], stop: &AtomicBool) -> Vec<u64> {
        let mut values = vec![0; self.nets];
        values[1] = !0;
        let mut sampled: Vec<u64> =
            self.flip_flops.iter().map(|&(_, _, first)| values[usize::from(first)]).collect();
        let mut seen = Vec::with_capacity(stimulus.len() / self.inputs.len() * self.watched.len());
        let mut operands = [Lanes::NONE; MAX_INPUTS];
        let gates = self.by_depth_and_width();
        for words in stimulus.chunks(self.inputs.len()) {
            if stop.load(Ordering::Relaxed) {
                break;
            }
            for (&net, &word) in self.inputs.iter().zip(words) {
                values[net] = word;
            }
            for (&(_, q, _), &word) in self.flip_flops.iter().zip(&sampled) {
                values[q] = word;
            }
            for gate in &gates {
                for (pin, &net) in gate.inputs.iter().enumerate() {
                    operands[pin] = Lanes([values[net]]);
                }
                values[gate.output] = evaluate(gate.truth, gate.inputs.len(), &operands).0[0];
            }
            for (word, &(d, _, _)) in sampled.iter_mut().zip(&self.flip_flops) {
                *word = values[d];
            }
            seen.extend(self.watched.iter().map(|&net| values[net]));
        }
        seen
    }

    /// In this order neighbours take the same branches, and do not wait for each other.
    fn by_depth_and_width(&self) -> Vec<Gate> {
        let mut depths = vec![0; self.nets];
        for gate in &self.gates {
            depths[gate.output] = 1 + gate.inputs.iter().map(|&net| depths[net]).max().unwrap_or(0);
        }
        let mut gates: Vec<&Gate> = self.gates.iter().collect();
        gates.sort_by_key(|gate| (depths[gate.output], gate.inputs.len()));
        gates.into_iter().map(|gate| Gate { inputs: gate.inputs.clone(), ..*gate }).collect()
    }
}
