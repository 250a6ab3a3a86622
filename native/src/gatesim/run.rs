//! The gate loop, for one group of runs.

use std::ops::Range;

use rand::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::compile::{Circuit, Kind};
use super::lanes::{LaneCounter, Lanes, WORDS};
#[cfg(target_arch = "x86_64")]
use crate::simd::InstructionSet;
use crate::simd::Kernel;

pub enum Drive<'a> {
    /// The same bits in every run.
    Public(&'a [u8]),
    /// For each bit of the port, a row of words with 64 runs each.
    Sliced(&'a [u64]),
    Random,
}

/// What all groups do. Drives and probes name a cycle and a port, and are sorted by cycle.
pub struct Plan<'a> {
    pub cycles: usize,
    pub recorded: Range<usize>,
    pub drives: Vec<(usize, usize, Drive<'a>)>,
    pub probes: Vec<(usize, usize)>,
    pub seed: u64,
}

pub struct Group<'a> {
    pub index: usize,
    /// How many cell and flip-flop outputs changed, by run and recorded cycle.
    pub toggles: &'a mut [u32],
    /// The value of each bit of each probe.
    pub probed: &'a mut [[u64; WORDS]],
}

/// `values` has the circuit's slots, and may hold anything.
pub fn simulate(
    kernel: Kernel,
    circuit: &Circuit,
    plan: &Plan,
    values: &mut [Lanes],
    group: Group,
) {
    match kernel.instruction_set() {
        // SAFETY: the processor has the features that the function was compiled for.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx512 => unsafe { avx512(circuit, plan, values, group) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx2 => unsafe { avx2(circuit, plan, values, group) },
        _ => run_cycles(circuit, plan, values, group),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn avx512(circuit: &Circuit, plan: &Plan, values: &mut [Lanes], group: Group) {
    run_cycles(circuit, plan, values, group)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(circuit: &Circuit, plan: &Plan, values: &mut [Lanes], group: Group) {
    run_cycles(circuit, plan, values, group)
}

#[inline(always)]
fn run_cycles(circuit: &Circuit, plan: &Plan, values: &mut [Lanes], group: Group) {
    assert_eq!(values.len(), circuit.slots);
    values[..circuit.first_gate].fill(Lanes::all(false));
    circuit.ones.iter().for_each(|&slot| values[slot] = Lanes::all(true));
    // Hashed first, so that neighbouring seeds share no group.
    let base = Xoshiro256PlusPlus::seed_from_u64(plan.seed).next_u64();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(base.wrapping_add(group.index as u64));
    let (mut drives, mut probes) = (plan.drives.iter().peekable(), plan.probes.iter().peekable());
    let mut probed = group.probed.iter_mut();
    let mut counter = LaneCounter::new();
    for cycle in 0..plan.cycles {
        while let Some((_, port, drive)) = drives.next_if(|drive| drive.0 == cycle) {
            let port = &circuit.inputs[*port];
            for (bit, &slot) in port.iter().enumerate() {
                values[slot] = match drive {
                    Drive::Public(bits) => Lanes::all(bits[bit] != 0),
                    Drive::Random => Lanes::from_words(|_| random.next_u64()),
                    Drive::Sliced(words) => {
                        let length = words.len() / port.len();
                        let row = &words[bit * length..][group.index * WORDS..length];
                        Lanes::from_words(|word| row.get(word).copied().unwrap_or(0))
                    }
                };
            }
        }
        // The first cycle has no earlier state to differ from.
        let counts = cycle > 0 && plan.recorded.contains(&cycle);
        let keeps = counts || plan.recorded.contains(&(cycle + 1));
        let mut operands = if keeps { &circuit.keeping[..] } else { &circuit.reusing[..] };
        for &(kind, gates) in &circuit.stretches {
            let (these, later) = operands.split_at(gates * (kind.width + 1));
            operands = later;
            let counter = (counts && kind.counted).then_some(&mut counter);
            match kind.width {
                1 => run_stretch::<2>(kind, these, values, counter),
                2 => run_stretch::<3>(kind, these, values, counter),
                3 => run_stretch::<4>(kind, these, values, counter),
                _ => run_stretch::<5>(kind, these, values, counter),
            }
        }
        if counts {
            let rows = group.toggles.chunks_mut(plan.recorded.len());
            for (row, total) in rows.zip(&counter.take()) {
                row[cycle - plan.recorded.start] = *total;
            }
        }
        while let Some(&(_, port)) = probes.next_if(|probe| probe.0 == cycle) {
            for (&slot, words) in circuit.outputs[port].iter().zip(&mut probed) {
                *words = values[slot].0;
            }
        }
    }
}

#[inline(always)]
fn run_stretch<const OPERANDS: usize>(
    kind: Kind,
    operands: &[u32],
    values: &mut [Lanes],
    counter: Option<&mut LaneCounter>,
) {
    let mut terms = [Lanes::all(false); 16];
    for (set, term) in terms[..1 << (OPERANDS - 1)].iter_mut().enumerate() {
        *term = Lanes::all(kind.terms >> set & 1 == 1);
    }
    let mut gates = operands.as_chunks::<OPERANDS>().0;
    let Some(counter) = counter else {
        for gate in gates {
            evaluate(gate, &terms, values);
        }
        return;
    };
    while !gates.is_empty() {
        let changes = counter.room(gates.len());
        let (these, later) = gates.split_at(changes.len());
        gates = later;
        for index in 0..these.len() {
            changes[index] = evaluate(&these[index], &terms, values);
        }
    }
}

/// Stores a gate's value, by Horner's rule on its terms, and returns the runs in which it changed.
#[inline(always)]
fn evaluate<const OPERANDS: usize>(
    gate: &[u32; OPERANDS],
    terms: &[Lanes; 16],
    values: &mut [Lanes],
) -> Lanes {
    // SAFETY: a circuit's operands are below its count of slots, which `run_cycles` checked.
    let input = |k: usize| *unsafe { values.get_unchecked(gate[k.min(OPERANDS - 2)] as usize) };
    let (a, b, c, d) = (input(0), input(1), input(2), input(3));
    macro_rules! of {
        ($at:expr;) => { terms[$at] };
        ($at:expr; $x:ident $step:literal $($rest:tt)*) => {
            of!($at; $($rest)*).xor($x.and(of!($at + $step; $($rest)*)))
        };
    }
    let value = match OPERANDS {
        2 => of!(0; a 1),
        3 => of!(0; b 2 a 1),
        4 => of!(0; c 4 b 2 a 1),
        _ => of!(0; d 8 c 4 b 2 a 1),
    };
    // SAFETY: as above.
    let output = unsafe { values.get_unchecked_mut(gate[OPERANDS - 1] as usize) };
    std::mem::replace(output, value).xor(value)
}
