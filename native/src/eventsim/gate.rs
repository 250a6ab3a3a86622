//! One gate's answer to the waves at its inputs.
//!
//! Delays are inertial: a change that is taken back before it reaches the output never shows.

use super::MAX_INPUTS;
use super::lanes::{Lanes, evaluate};

/// A net in some cycles, one to a lane.
#[derive(Clone)]
pub struct Wave<const WORDS: usize> {
    pub start: Lanes<WORDS>,
    /// When it changes, and in which lanes; in order of time.
    pub changes: Vec<(u32, Lanes<WORDS>)>,
}

/// A gate at work. Its arcs go by input, then by falling and rising output.
pub struct Response<'a, const WORDS: usize> {
    pub truth: u64,
    pub inputs: [&'a Wave<WORDS>; MAX_INPUTS],
    pub delays: &'a [u32],
    pub counts: &'a mut [u64],
    /// The pending changes, by time modulo its length, a power of two above every delay.
    /// It is empty before and after.
    pub wheel: &'a mut [Lanes<WORDS>],
    pub output: &'a mut Wave<WORDS>,
}

impl<'a, const WORDS: usize> Response<'a, WORDS> {
    /// Fills in the output and the counts. Returns the lanes that end on another value.
    #[inline(always)]
    pub fn play(self) -> Lanes<WORDS> {
        match self.delays.len() / 2 {
            1 => self.play_pins(1),
            2 => self.play_pins(2),
            3 => self.play_pins(3),
            4 => self.play_pins(4),
            width => self.play_pins(width),
        }
    }

    #[inline(always)]
    fn play_pins(self, width: usize) -> Lanes<WORDS> {
        let Self { truth, inputs, delays, counts, wheel, output } = self;
        let last_slot = wheel.len() - 1;
        let mut values = inputs.map(|wave| wave.start);
        let mut ahead = inputs.map(|wave| &wave.changes[..]);
        output.start = evaluate(truth, width, &values);
        output.changes.clear();
        // The output as it will be and as it is. They differ where a change is pending.
        let (mut due, mut shown) = (output.start, output.start);
        // The lanes whose latest change came through each pin.
        let mut causes = [Lanes::NONE; MAX_INPUTS];
        let mut sums = [[0; WORDS]; 2 * MAX_INPUTS];
        let (mut now, mut horizon) = (0, 0);
        loop {
            let mut next = u64::MAX;
            for (pin, changes) in ahead[..width].iter().enumerate() {
                if let Some(&(time, _)) = changes.first() {
                    next = next.min(u64::from(time) << 8 | pin as u64);
                }
            }
            let (time, pin) = ((next >> 8) as u32, usize::from(next as u8));
            while now < time.min(horizon) {
                now += 1;
                let lanes = std::mem::replace(&mut wheel[now as usize & last_slot], Lanes::NONE);
                if lanes.any() {
                    shown = shown ^ lanes;
                    output.changes.push((now, lanes));
                    for pin in 0..width {
                        (lanes & causes[pin] & !shown).count_into(&mut sums[2 * pin]);
                        (lanes & causes[pin] & shown).count_into(&mut sums[2 * pin + 1]);
                    }
                }
            }
            if next == u64::MAX {
                break;
            }
            now = time;
            values[pin] = values[pin] ^ ahead[pin][0].1;
            ahead[pin] = &ahead[pin][1..];
            let new = evaluate(truth, width, &values);
            let (changed, pending) = (new ^ due, due ^ shown);
            let (undone, fresh) = (changed & pending, changed & !pending);
            due = new;
            if undone.any() {
                for time in now + 1..horizon + 1 {
                    let slot = &mut wheel[time as usize & last_slot];
                    *slot = *slot & !undone;
                }
            }
            for cause in &mut causes[..width] {
                *cause = *cause & !fresh;
            }
            causes[pin] = causes[pin] | fresh;
            for edge in 0..2 {
                let lanes = fresh & if edge == 0 { !new } else { new };
                let time = now + delays[2 * pin + edge];
                let slot = &mut wheel[time as usize & last_slot];
                *slot = *slot | lanes;
                horizon = horizon.max(if lanes.any() { time } else { 0 });
            }
        }
        for (count, sum) in counts.iter_mut().zip(sums) {
            *count = sum.iter().sum();
        }
        output.start ^ shown
    }

    /// Fills in the output alone, and returns it.
    ///
    /// With no arc to charge, inputs that change in the same step are taken together, as Verilog
    /// takes them. The delay is that of the first of them.
    #[inline(always)]
    pub fn follow(self) -> &'a Wave<WORDS> {
        match self.delays.len() / 2 {
            1 => self.follow_pins(1),
            2 => self.follow_pins(2),
            3 => self.follow_pins(3),
            4 => self.follow_pins(4),
            width => self.follow_pins(width),
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn follow_pins(self, width: usize) -> &'a Wave<WORDS> {
        let Self { truth, inputs, delays, wheel, output, .. } = self;
        let last_slot = wheel.len() - 1;
        let longest = delays.iter().copied().max().unwrap_or(0);
        let mut values = [Lanes::NONE; MAX_INPUTS];
        let mut ahead: [&[_]; MAX_INPUTS] = [&[]; MAX_INPUTS];
        for pin in 0..width {
            (values[pin], ahead[pin]) = (inputs[pin].start, &inputs[pin].changes);
        }
        output.start = evaluate(truth, width, &values);
        output.changes.clear();
        let (mut due, mut pending) = (output.start, Lanes::NONE);
        let mut now = 0;
        loop {
            let mut time = u32::MAX;
            for pin in 0..width {
                time = time.min(ahead[pin].first().map_or(u32::MAX, |change| change.0));
            }
            while now < time && pending.any() {
                now += 1;
                let lanes = std::mem::replace(&mut wheel[now as usize & last_slot], Lanes::NONE);
                if lanes.any() {
                    pending = pending ^ lanes;
                    output.changes.push((now, lanes));
                }
            }
            if time == u32::MAX {
                return output;
            }
            now = time;
            let mut moved = [Lanes::NONE; MAX_INPUTS];
            for pin in 0..width {
                while let [(at, lanes), later @ ..] = ahead[pin]
                    && *at == time
                {
                    (moved[pin], ahead[pin]) = (moved[pin] | *lanes, later);
                }
                values[pin] = values[pin] ^ moved[pin];
            }
            let new = evaluate(truth, width, &values);
            let changed = new ^ due;
            let (undone, mut fresh) = (changed & pending, changed & !pending);
            (due, pending) = (new, pending ^ changed);
            if undone.any() {
                for time in now + 1..now + longest {
                    let slot = &mut wheel[time as usize & last_slot];
                    *slot = *slot & !undone;
                }
            }
            for pin in 0..width {
                for edge in 0..2 {
                    let slot = &mut wheel[(now + delays[2 * pin + edge]) as usize & last_slot];
                    *slot = *slot | (fresh & moved[pin] & if edge == 0 { !new } else { new });
                }
                fresh = fresh & !moved[pin];
            }
        }
    }
}
