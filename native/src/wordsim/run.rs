//! The interpreter. Each action works on a tile of traces, in loops that the compiler vectorises.

use std::array::from_fn;

use rand::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::program::{Action, Binary, Program};

const TILE: usize = 64;
/// Steps gathered before they are turned into rows of the traces.
const STRIP: usize = 256;

/// Equally likely values of the noise, indexed by 16 random bits.
pub type NoiseTable = [i16; 1 << 16];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([u32; TILE]);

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
    {
        if is_x86_feature_detected!("avx512vpopcntdq") && is_x86_feature_detected!("avx512bw") {
            // SAFETY: the processor has the features that the function was compiled for.
            return unsafe { simulate_avx512(program, scope, rows) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: as above.
            return unsafe { simulate_avx2(program, scope, rows) };
        }
    }
    simulate_tiles(program, scope, rows)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vpopcntdq,avx512bw")]
fn simulate_avx512(program: &Program, scope: &Scope, rows: Rows) {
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
    let mut strip = vec![[0i16; TILE]; STRIP];
    let mut seeds = Xoshiro256PlusPlus::seed_from_u64(scope.seed);
    for (tile, samples) in rows.samples.chunks_mut(TILE * program.steps).enumerate() {
        let traces = samples.len() / program.steps;
        let inputs = &rows.inputs[tile * TILE * program.inputs..];
        let outputs = &mut rows.outputs[tile * TILE * program.outputs..];
        let mut generators: Vec<_> =
            (0..traces).map(|_| Xoshiro256PlusPlus::seed_from_u64(seeds.next_u64())).collect();
        let mut toggles = [0u32; TILE];
        let mut step = 0;
        for &action in &program.actions {
            match action {
                Action::Fill { into, value } => slots[into as usize].0 = [value; TILE],
                Action::Input { into, index } => {
                    for (trace, lane) in slots[into as usize].0[..traces].iter_mut().enumerate() {
                        *lane = inputs[trace * program.inputs + index as usize];
                    }
                }
                Action::Compute { op, into, first, second } => {
                    let result = compute(op, &slots[first as usize].0, &slots[second as usize].0);
                    slots[into as usize].0 = result;
                }
                Action::Toggle { old, new } => {
                    let (old, new) = (&slots[old as usize].0, &slots[new as usize].0);
                    for lane in 0..TILE {
                        toggles[lane] += (old[lane] ^ new[lane]).count_ones();
                    }
                }
                Action::EndStep => {
                    for (sample, count) in strip[step % STRIP].iter_mut().zip(&mut toggles) {
                        *sample = (*count as i16).wrapping_mul(scope.gain);
                        *count = 0;
                    }
                    step += 1;
                    if step % STRIP == 0 || step == program.steps {
                        let start = (step - 1) / STRIP * STRIP;
                        let rows = samples.chunks_exact_mut(program.steps).zip(&mut generators);
                        for (trace, (row, generator)) in rows.enumerate() {
                            write_row(&mut row[start..step], &strip, trace, scope, generator);
                        }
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
fn compute(op: Binary, a: &[u32; TILE], b: &[u32; TILE]) -> [u32; TILE] {
    match op {
        Binary::Xor => from_fn(|lane| a[lane] ^ b[lane]),
        Binary::And => from_fn(|lane| a[lane] & b[lane]),
        Binary::Bic => from_fn(|lane| a[lane] & !b[lane]),
        Binary::Or => from_fn(|lane| a[lane] | b[lane]),
        Binary::Add => from_fn(|lane| a[lane].wrapping_add(b[lane])),
        Binary::Mul => from_fn(|lane| a[lane].wrapping_mul(b[lane])),
        Binary::Shl => from_fn(|lane| a[lane].wrapping_shl(b[lane])),
        Binary::Shr => from_fn(|lane| a[lane].wrapping_shr(b[lane])),
        Binary::Sar => from_fn(|lane| (a[lane] as i32).wrapping_shr(b[lane]) as u32),
    }
}

#[inline(always)]
fn write_row(
    row: &mut [i16],
    strip: &[[i16; TILE]],
    trace: usize,
    scope: &Scope,
    generator: &mut Xoshiro256PlusPlus,
) {
    let lane = trace % TILE; // tells the compiler that no bounds check is needed
    let Some(table) = scope.noise else {
        row.iter_mut().zip(strip).for_each(|(sample, levels)| *sample = levels[lane]);
        return;
    };
    let mut add_noise = |samples: &mut [i16], levels: &[[i16; TILE]]| {
        let mut bits = generator.next_u64();
        for (sample, levels) in samples.iter_mut().zip(levels) {
            *sample = levels[lane].wrapping_add(table[bits as u16 as usize]);
            bits >>= 16;
        }
    };
    let (fours, rest) = row.as_chunks_mut::<4>();
    for (samples, levels) in fours.iter_mut().zip(strip.as_chunks::<4>().0) {
        add_noise(samples, levels);
    }
    add_noise(rest, &strip[4 * fours.len()..]);
}
