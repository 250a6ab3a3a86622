//! The interpreter. Each action works on a tile of traces, in loops that the compiler vectorises.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::TILE;
use super::noise::{Noise, NoiseTable};
use super::program::{Action, Binary, Program};
use super::transpose::write_rows;

/// Steps gathered before they get their noise and are turned into rows.
const STRIP: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([u32; TILE]);

impl Lanes {
    #[inline(always)]
    fn bytes(&self) -> &[u8; 4 * TILE] {
        // SAFETY: the sizes are equal, and any byte of a u32 is a valid u8.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// A sample is `gain` times the toggles, plus noise that depends on the seed and the row alone.
pub struct Scope<'a> {
    pub gain: i16,
    pub noise: Option<&'a NoiseTable>,
    pub seed: u64,
}

/// Row-major arrays with one row for each trace.
pub struct Rows<'a> {
    pub inputs: &'a [u32],
    pub samples: &'a mut [i16],
    pub outputs: &'a mut [u32],
}

pub fn simulate(program: &Program, scope: &Scope, rows: Rows) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature that the function was compiled for.
        return unsafe { simulate_avx2(program, scope, rows) };
    }
    simulate_tiles(program, scope, rows)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn simulate_avx2(program: &Program, scope: &Scope, rows: Rows) {
    simulate_tiles(program, scope, rows)
}

#[inline(always)]
fn simulate_tiles(program: &Program, scope: &Scope, rows: Rows) {
    let mut slots = vec![Lanes([0; TILE]); program.slots];
    let mut strip = [[0i16; TILE]; STRIP];
    let mut seeds = Xoshiro256PlusPlus::seed_from_u64(scope.seed);
    for (tile, samples) in rows.samples.chunks_mut(TILE * program.steps).enumerate() {
        let traces = samples.len() / program.steps;
        let inputs = &rows.inputs[tile * TILE * program.inputs..];
        let outputs = &mut rows.outputs[tile * TILE * program.outputs..];
        let mut noise = scope.noise.map(|table| Noise::new(table, &mut seeds));
        let mut step = 0;
        for action in &program.actions {
            match *action {
                Action::Fill { into, value } => slots[into as usize].0 = [value; TILE],
                Action::Input { into, index } => {
                    for (trace, lane) in slots[into as usize].0[..traces].iter_mut().enumerate() {
                        *lane = inputs[trace * program.inputs + index as usize];
                    }
                }
                Action::Compute { op, into, first, second } => {
                    slots[into as usize] =
                        compute(op, &slots[first as usize], &slots[second as usize]);
                }
                Action::Toggles(ref pairs) => {
                    add_toggles(&mut strip[step % STRIP], pairs, &slots, scope.gain);
                }
                Action::EndStep => {
                    step += 1;
                    if step % STRIP == 0 || step == program.steps {
                        let filled = (step - 1) % STRIP + 1;
                        if let Some(noise) = &mut noise {
                            noise.add(&mut strip[..filled.next_multiple_of(2)]);
                        }
                        write_rows(&strip[..filled], samples, program.steps, step - filled);
                        strip.fill([0; TILE]);
                    }
                }
                Action::Output { from, index } => {
                    for (trace, &lane) in slots[from as usize].0[..traces].iter().enumerate() {
                        outputs[trace * program.outputs + index as usize] = lane;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn compute(op: Binary, first: &Lanes, second: &Lanes) -> Lanes {
    #[inline(always)]
    fn each(first: &Lanes, second: &Lanes, op: impl Fn(u32, u32) -> u32) -> Lanes {
        let mut result = *first;
        for lane in 0..TILE {
            result.0[lane] = op(first.0[lane], second.0[lane]);
        }
        result
    }
    match op {
        Binary::Xor => each(first, second, |a, b| a ^ b),
        Binary::And => each(first, second, |a, b| a & b),
        Binary::Bic => each(first, second, |a, b| a & !b),
        Binary::Or => each(first, second, |a, b| a | b),
        Binary::Add => each(first, second, u32::wrapping_add),
        Binary::Mul => each(first, second, u32::wrapping_mul),
        Binary::Shl => each(first, second, u32::wrapping_shl),
        Binary::Shr => each(first, second, u32::wrapping_shr),
        Binary::Sar => each(first, second, |a, b| (a as i32).wrapping_shr(b) as u32),
    }
}

/// Counts byte by byte, which vectorises best, and adds up each word's bytes once at the end.
#[inline(always)]
fn add_toggles(samples: &mut [i16; TILE], pairs: &[[u32; 2]], slots: &[Lanes], gain: i16) {
    let mut counts = [0u8; 4 * TILE];
    for &[old, new] in pairs {
        let (old, new) = (slots[old as usize].bytes(), slots[new as usize].bytes());
        for byte in 0..4 * TILE {
            counts[byte] += (old[byte] ^ new[byte]).count_ones() as u8;
        }
    }
    for (sample, &bytes) in samples.iter_mut().zip(counts.as_chunks::<4>().0) {
        let total = u32::from_ne_bytes(bytes).wrapping_mul(0x0101_0101) >> 24;
        *sample = sample.wrapping_add((total as i16).wrapping_mul(gain));
    }
}
