//! Word operations as gates on single bits.

use std::array::from_fn;

use crate::cortex::words::{ADD, AND, BIC, MUL, OR, SHL, SHR, XOR};
use crate::probing::net::{Lit, Net};

pub type Bits = [Lit; 32];

/// A shift's second word is a constant.
pub fn apply(net: &mut Net, op: u32, a: &Bits, b: &Bits) -> Bits {
    let amount = || (0..32).map(|bit| usize::from(b[bit].negated()) << bit).sum::<usize>();
    match op {
        XOR => from_fn(|bit| net.xor(a[bit], b[bit])),
        AND => from_fn(|bit| net.and(a[bit], b[bit])),
        BIC => from_fn(|bit| net.and(a[bit], !b[bit])),
        OR => from_fn(|bit| !net.and(!a[bit], !b[bit])),
        ADD => sum(net, a, b),
        MUL => (0..32).fold([Lit::ZERO; 32], |total, place| {
            let row = shifted_up(a, place).map(|bit| net.and(bit, b[place]));
            sum(net, &total, &row)
        }),
        SHL => shifted_up(a, amount()),
        _ => {
            let (amount, fill) = (amount(), if op == SHR { Lit::ZERO } else { a[31] });
            from_fn(|bit| a.get(bit + amount).copied().unwrap_or(fill))
        }
    }
}

fn shifted_up(word: &Bits, amount: usize) -> Bits {
    from_fn(|bit| bit.checked_sub(amount).map_or(Lit::ZERO, |from| word[from]))
}

fn sum(net: &mut Net, a: &Bits, b: &Bits) -> Bits {
    let mut carry = Lit::ZERO;
    from_fn(|bit| {
        let half = net.xor(a[bit], b[bit]);
        let total = net.xor(half, carry);
        let (both, passed) = (net.and(a[bit], b[bit]), net.and(half, carry));
        carry = net.xor(both, passed);
        total
    })
}
