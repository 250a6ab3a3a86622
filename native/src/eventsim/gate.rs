//! One gate's answer to the waves at its inputs.
//!
//! Delays are inertial: a change that is taken back before it reaches the output never shows.

use super::MAX_INPUTS;
use super::lanes::{Lanes, evaluate};

/// A net in some cycles, one to a lane.
#[derive(Clone)]
pub struct Wave<const WORDS: usize> {
    pub start: Lanes<WORDS>,
    /// When it changes, and in which lanes; in order of time, and once at each time.
    pub changes: Vec<(u32, Lanes<WORDS>)>,
}

/// The lanes that are due to change at one time. It never straddles two lines of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Slot<const WORDS: usize>(pub Lanes<WORDS>);

/// A gate at work. Its arcs go by input, then by falling and rising output.
pub struct Response<'a, const WORDS: usize> {
    pub truth: u64,
    pub inputs: [&'a Wave<WORDS>; MAX_INPUTS],
    pub delays: &'a [u32],
    pub counts: &'a mut [u64],
    /// The pending changes, by time modulo its length, a power of two above every delay.
    /// It is empty before and after.
    pub wheel: &'a mut [Slot<WORDS>],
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
                let lanes = std::mem::replace(&mut wheel[now as usize & last_slot].0, Lanes::NONE);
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
                    let slot = &mut wheel[time as usize & last_slot].0;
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
                let slot = &mut wheel[time as usize & last_slot].0;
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
            _ => self.follow_any(),
        }
    }

    /// Wide gates are rare, and a copy of this for each kernel would be slow to compile.
    #[inline(never)]
    fn follow_any(self) -> &'a Wave<WORDS> {
        let width = self.delays.len() / 2;
        self.follow_pins(width)
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn follow_pins(self, width: usize) -> &'a Wave<WORDS> {
        let Self { truth, inputs, delays, wheel, output, .. } = self;
        let last_slot = wheel.len() - 1;
        let longest = delays.iter().copied().max().unwrap_or(0);
        let mut values = [Lanes::NONE; MAX_INPUTS];
        let never = (u32::MAX, Lanes::NONE);
        let mut ahead: [&[_]; MAX_INPUTS] = [&[]; MAX_INPUTS];
        for pin in 0..width {
            (values[pin], ahead[pin]) = (inputs[pin].start, &inputs[pin].changes);
        }
        output.changes.clear();
        let (mut due, mut pending) = (Lanes::NONE, Lanes::NONE);
        let mut moved = [Lanes::NONE; MAX_INPUTS];
        let (mut now, mut is_first) = (0, true);
        // Which inputs move and whether the output does cannot be guessed, so neither branches.
        loop {
            let new = evaluate(truth, width, &values);
            if std::mem::take(&mut is_first) {
                (output.start, due) = (new, new);
            }
            let changed = new ^ due;
            let (undone, mut fresh) = (changed & pending, changed & !pending);
            (due, pending) = (new, pending ^ changed);
            if undone.any() {
                for time in now + 1..now + longest {
                    let slot = &mut wheel[time as usize & last_slot].0;
                    *slot = *slot & !undone;
                }
            }
            let mut next = u32::MAX;
            for pin in 0..width {
                for edge in 0..2 {
                    let slot = &mut wheel[(now + delays[2 * pin + edge]) as usize & last_slot].0;
                    *slot = *slot | (fresh & moved[pin] & if edge == 0 { !new } else { new });
                }
                fresh = fresh & !moved[pin];
                next = next.min(ahead[pin].first().unwrap_or(&never).0);
            }
            for time in now + 1..next.min(now + longest) + 1 {
                let lanes = std::mem::replace(&mut wheel[time as usize & last_slot].0, Lanes::NONE);
                pending = pending ^ lanes;
                let length = output.changes.len() + usize::from(lanes.any());
                output.changes.push((time, lanes));
                output.changes.truncate(length);
            }
            if next == u32::MAX {
                return output;
            }
            now = next;
            for pin in 0..width {
                let &(time, lanes) = ahead[pin].first().unwrap_or(&never);
                moved[pin] = lanes & Lanes::spread(u64::from(time == now));
                values[pin] = values[pin] ^ moved[pin];
                ahead[pin] = &ahead[pin][usize::from(time == now)..];
            }
        }
    }
}
