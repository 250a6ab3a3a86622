//! Orders a netlist into stretches of like gates, so that the gate loop has no branch to guess.

use std::collections::BTreeMap;

const MAX_WIDTH: usize = 4;
/// Gates that are sorted by kind together. Their values fit the second-level cache.
const WINDOW: usize = 4096;

/// A cell's output net, and the products of nets whose XOR it is. The empty product is 1.
pub type Cell = (usize, Vec<Vec<usize>>);
/// The nets d and q, and the initial value.
pub type FlipFlop = (usize, usize, bool);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub width: usize,
    /// Bit k: whether the product of the inputs in the set k is a term.
    pub terms: u16,
    /// Whether its output is a net of the netlist, whose toggles count.
    pub counted: bool,
}

struct Gate {
    kind: Kind,
    inputs: Vec<usize>,
    output: usize,
}

/// One clock cycle. Slots 0 and 1 are the constants, and every operand is below `slots`.
pub struct Circuit {
    pub stretches: Vec<(Kind, usize)>,
    /// For each gate the slots of its inputs and then of its output, which no other gate writes.
    pub keeping: Vec<u32>,
    /// The same with reused slots, which stay in the cache: for cycles whose nets can be lost.
    pub reusing: Vec<u32>,
    pub slots: usize,
    /// The slots that start as 1. Those of inputs and of other flip-flops start as 0.
    pub ones: Vec<usize>,
    /// The slots before this one hold the constants, the inputs and the next state.
    pub first_gate: usize,
    pub inputs: Vec<Vec<usize>>,
    pub outputs: Vec<Vec<usize>>,
}

impl Circuit {
    /// Net 0 is constant 0 and net 1 constant 1. Each cell comes after those that it reads.
    pub fn compile(
        nets: usize,
        cells: &[Cell],
        flip_flops: &[FlipFlop],
        inputs: &[Vec<usize>],
        outputs: &[Vec<usize>],
    ) -> Self {
        // Net `nets + k` holds what flip-flop k has sampled.
        let mut all_nets = nets + flip_flops.len();
        let logic = split_cells(cells, &mut all_nets);
        let logic = depth_first(logic, flip_flops.iter().map(|flop| flop.0), all_nets);
        let flops = || (nets..).zip(flip_flops);
        let mut gates: Vec<Gate> =
            flops().map(|(next, flop)| gate(&[vec![next]], flop.1, true)).collect();
        let mut logic = logic.into_iter().peekable();
        while logic.peek().is_some() {
            gates.extend(by_kind(logic.by_ref().take(WINDOW).collect()));
        }
        let driven = gates.len();
        gates.extend(flops().map(|(next, flop)| gate(&[vec![flop.0]], next, false)));

        // A net that nothing drives reads as 0.
        let mut home = vec![0; all_nets];
        let sources = [0, 1].into_iter().chain(inputs.iter().flatten().copied());
        let sources: Vec<usize> = sources.chain(nets..nets + flip_flops.len()).collect();
        let owners = sources.iter().chain(gates[..driven].iter().map(|gate| &gate.output));
        owners.enumerate().for_each(|(slot, &net)| home[net] = slot);
        let operands = gates.iter().flat_map(|gate| gate.inputs.iter().chain([&gate.output]));
        let keeping = operands.map(|&net| home[net] as u32).collect();
        let mut slots = sources.len() + driven;
        let kept = sources.iter().chain(outputs.iter().flatten());
        let reusing = reuse_slots(&gates, &home, kept.copied(), &mut slots);

        let homes = |ports: &[Vec<usize>]| {
            ports.iter().map(|port| port.iter().map(|&net| home[net]).collect()).collect()
        };
        let set = flops().filter(|(_, flop)| flop.2).map(|(next, _)| home[next]);
        let stretches = gates.chunk_by(|a, b| a.kind == b.kind);
        Self {
            stretches: stretches.map(|like| (like[0].kind, like.len())).collect(),
            keeping,
            reusing,
            slots,
            ones: set.chain([1]).collect(),
            first_gate: sources.len(),
            inputs: homes(inputs),
            outputs: homes(outputs),
        }
    }
}

fn support(products: &[Vec<usize>]) -> Vec<usize> {
    let mut nets = Vec::new();
    for net in products.iter().flatten() {
        if !nets.contains(net) {
            nets.push(*net);
        }
    }
    nets
}

fn gate(products: &[Vec<usize>], output: usize, counted: bool) -> Gate {
    let mut inputs = support(products);
    if inputs.is_empty() {
        inputs.push(0);
    }
    let set = |product: &Vec<usize>| -> usize {
        (0..inputs.len()).map(|k| usize::from(product.contains(&inputs[k])) << k).sum()
    };
    let terms = products.iter().fold(0, |terms, product| terms ^ 1 << set(product));
    Gate { kind: Kind { width: inputs.len(), terms, counted }, inputs, output }
}

fn split_cells(cells: &[Cell], nets: &mut usize) -> Vec<Gate> {
    let mut gates = Vec::new();
    for (output, products) in cells {
        let products = narrowed(products, nets, &mut gates);
        gates.push(gate(&products, *output, true));
    }
    gates
}

/// Rewrites a wide function as f + x g, with new gates for f and g.
fn narrowed(products: &[Vec<usize>], nets: &mut usize, gates: &mut Vec<Gate>) -> Vec<Vec<usize>> {
    let Some(&x) = support(products).get(MAX_WIDTH) else { return products.to_vec() };
    let (mut with, without): (Vec<_>, Vec<_>) =
        products.iter().cloned().partition(|product| product.contains(&x));
    with.iter_mut().for_each(|product| product.retain(|&net| net != x));
    let [f, g] = [without, with].map(|part| {
        let part = narrowed(&part, nets, gates);
        gates.push(gate(&part, *nets, false));
        *nets += 1;
        *nets - 1
    });
    vec![vec![f], vec![x, g]]
}

/// Puts each gate soon after those that it reads.
fn depth_first(gates: Vec<Gate>, roots: impl Iterator<Item = usize>, nets: usize) -> Vec<Gate> {
    let roots: Vec<usize> = roots.chain(gates.iter().map(|gate| gate.output)).collect();
    let mut driver: Vec<Option<Gate>> = (0..nets).map(|_| None).collect();
    for gate in gates {
        let net = gate.output;
        driver[net] = Some(gate);
    }
    let (mut ordered, mut stack) = (Vec::new(), Vec::new());
    for root in roots {
        stack.extend(driver[root].take());
        while let Some(gate) = stack.last() {
            match gate.inputs.iter().find_map(|&net| driver[net].take()) {
                Some(earlier) => stack.push(earlier),
                None => ordered.extend(stack.pop()),
            }
        }
    }
    ordered
}

/// Takes, again and again, all gates of the kind of which most are ready.
fn by_kind(gates: Vec<Gate>) -> Vec<Gate> {
    let place: BTreeMap<usize, usize> = gates.iter().map(|gate| gate.output).zip(0..).collect();
    let mut readers = vec![Vec::new(); gates.len()];
    let mut missing = vec![0; gates.len()];
    let mut ready: BTreeMap<Kind, Vec<usize>> = BTreeMap::new();
    for (index, gate) in gates.iter().enumerate() {
        for &earlier in gate.inputs.iter().filter_map(|net| place.get(net)) {
            readers[earlier].push(index);
            missing[index] += 1;
        }
        if missing[index] == 0 {
            ready.entry(gate.kind).or_default().push(index);
        }
    }
    let kinds: Vec<Kind> = gates.iter().map(|gate| gate.kind).collect();
    let mut gates: Vec<Option<Gate>> = gates.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    while let Some((&kind, _)) = ready.iter().max_by_key(|(_, like)| like.len()) {
        while let Some(like) = ready.remove(&kind) {
            for index in like {
                ordered.extend(gates[index].take());
                for &reader in &readers[index] {
                    missing[reader] -= 1;
                    if missing[reader] == 0 {
                        ready.entry(kinds[reader]).or_default().push(reader);
                    }
                }
            }
        }
    }
    ordered
}

/// Lists the operands with every net but the `kept` ones in a new slot, free after its last use.
fn reuse_slots(
    gates: &[Gate],
    home: &[usize],
    kept: impl Iterator<Item = usize>,
    slots: &mut usize,
) -> Vec<u32> {
    let first_new = *slots;
    let mut slot_of: Vec<_> = home.iter().map(|&slot| (slot == 0).then_some(0)).collect();
    kept.for_each(|net| slot_of[net] = Some(home[net]));
    let (mut operands, mut free) = (Vec::new(), Vec::new());
    for gate in gates.iter().rev() {
        for (position, &net) in gate.inputs.iter().chain([&gate.output]).rev().enumerate() {
            let slot = *slot_of[net].get_or_insert_with(|| {
                free.pop().unwrap_or_else(|| {
                    *slots += 1;
                    *slots - 1
                })
            });
            operands.push(slot as u32);
            if position == 0 && slot >= first_new {
                free.push(slot);
            }
        }
    }
    operands.reverse();
    operands
}
