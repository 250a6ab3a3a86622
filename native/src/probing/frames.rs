//! Composition: restates the signals after each register layer in simpler variables.
//!
//! Frame k describes the joint distribution of everything that is live after layer k, for each
//! value of the secrets and publics. Frame 0 writes share 0 as the secret plus the other shares.
//! For the next frame, the sums of live signals in which the masks cancel are found; each is a
//! function of the secrets. If the remaining signals are proved jointly uniform, they are renamed
//! as new masks, and the stage drops out of every later question. If not, only those under a
//! one-time pad are, and the others keep their definitions.
//! Either way a frame is exact, so a failure found in it is a real one.

use super::algebra::cut_depths;
use super::budget::{Limited, attempt};
use super::layer::{self, Restated, Uniformity};
use super::net::{Images, Lit, Net, Node, Role};

use super::simulate::{BLOCK_BITS, Simulator, ones};
use super::solve::{Effort, Solver};
use super::wires::{Circuit, Values};

/// No limit on the frame that a question is stated in.
pub const LATEST: u32 = u32::MAX;
/// Graph nodes visited, after which later layers get no frames of their own.
const MAX_WORK: usize = 1 << 25;
/// Proofs that may run out of effort, after which the others get little.
const MAX_SETBACKS: usize = 2;
/// Six standard deviations of the ones in a block of fair bits.
const CLEAR_BIAS: u32 = 3 << (BLOCK_BITS / 2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Frame 0 alone.
    Inputs,
    Distribution,
    /// Renames without proving uniformity. Such frames allow more values than can occur, which is
    /// enough to prove an identity, and nothing else.
    Identity,
}

pub struct Frames {
    /// A secret has the label of its share 0.
    world: Net,
    /// For each leaf, the first and the last frame that it is in.
    spans: Vec<(u32, u32)>,
    /// For each leaf, its signal in `world` from each frame on.
    history: Vec<Vec<(u32, Lit)>>,
    top: u32,
    first_renamed: u32,
    setbacks: usize,
}

pub struct InFrame {
    pub net: Net,
    /// The signals, and then the secrets.
    pub lits: Vec<Lit>,
    pub frame: u32,
    /// Whether a renamed layer was relied on.
    pub is_composed: bool,
}

impl Frames {
    pub fn new(
        circuit: &Circuit,
        values: &Values,
        purpose: Purpose,
        solver: Solver,
    ) -> Limited<Self> {
        let net = &values.net;
        let mut frames = Frames {
            world: Net::new(),
            spans: spans(circuit, values),
            history: vec![Vec::new(); net.nodes.len()],
            top: 0,
            first_renamed: u32::MAX,
            setbacks: 0,
        };
        frames.share_inputs(circuit, values);
        let mut leaves: Vec<usize> = (0..net.nodes.len()).collect();
        leaves.retain(|&node| net.nodes[node].is_leaf());
        let layers = leaves.iter().map(|&leaf| frames.spans[leaf].0).max().unwrap_or(0);
        let mut work = 0;
        while purpose != Purpose::Inputs && frames.top < layers && work < MAX_WORK {
            solver.budget.check_time()?;
            if solver
                .budget
                .check_memory(2 * frames.world.nodes.len() * Net::BYTES_PER_NODE)
                .is_err()
            {
                break;
            }
            leaves.retain(|&leaf| frames.spans[leaf].1 > frames.top);
            frames.add_layer(net, &leaves, purpose, solver)?;
            work += leaves.len() + frames.world.nodes.len();
        }
        Ok(frames)
    }

    fn share_inputs(&mut self, circuit: &Circuit, values: &Values) {
        for (node, role) in values.net.inputs() {
            let role = if matches!(role, Role::Secret(_)) { Role::Mask } else { role };
            self.history[node] = vec![(0, self.world.input(role))];
        }
        for shares in &circuit.shares {
            let nodes: Vec<usize> = values.of(shares).into_iter().map(Lit::node).collect();
            let mut terms = vec![self.world.input(Role::Secret(shares[0]))];
            terms.extend(nodes[1..].iter().map(|&node| self.signal(node, 0)));
            self.history[nodes[0]] = vec![(0, self.world.sum(terms))];
        }
    }

    fn signal(&self, leaf: usize, frame: u32) -> Lit {
        let known = self.history[leaf].iter().rev().find(|(since, _)| *since <= frame);
        known.expect("a leaf has a signal from its first frame on").1
    }

    /// The leaves of a frame, or of earlier ones, that the roots read.
    fn leaves(&self, net: &Net, roots: &[Lit], frame: u32) -> Vec<usize> {
        let stop = |node: usize| net.nodes[node].is_leaf() && self.spans[node].0 <= frame;
        let mut cone = net.cone(roots, stop);
        cone.retain(|&node| stop(node));
        cone
    }

    fn add_layer(
        &mut self,
        net: &Net,
        leaves: &[usize],
        purpose: Purpose,
        solver: Solver,
    ) -> Limited<()> {
        let (previous, frame) = (self.top, self.top + 1);
        let live: Vec<usize> =
            leaves.iter().copied().filter(|&leaf| self.spans[leaf].0 <= frame).collect();
        let is_new = |leaf: usize| self.spans[leaf].0 == frame;
        let roots: Vec<Lit> = (live.iter())
            .map(|&leaf| match net.nodes[leaf] {
                Node::Cut(input) if is_new(leaf) => input,
                _ => Lit::of(leaf),
            })
            .collect();
        let read = self.leaves(net, &roots, previous).into_iter();
        let images = read.map(|leaf| (leaf, self.signal(leaf, previous))).collect();
        let signals = self.world.import(net, &roots, images);
        let samples = Simulator::sample(&self.world, &signals);
        for group in self.world.independent_groups(&signals) {
            if group.iter().all(|&row| self.spans[live[row]].0 < frame) {
                continue;
            }
            let rows: Vec<Lit> = group.iter().map(|&row| signals[row]).collect();
            // A sample cannot prove uniformity, but it saves trying where there is none.
            let biased =
                |&row: &usize| ones(&samples[row]).abs_diff(1 << (BLOCK_BITS - 1)) > CLEAR_BIAS;
            let uniformity = match purpose {
                Purpose::Identity => Uniformity::Assume,
                _ if group.iter().any(biased) => Uniformity::Skip,
                _ => Uniformity::Prove,
            };
            let effort = if self.setbacks < MAX_SETBACKS { Effort::Medium } else { Effort::Light };
            let masked = self.world.reads_mask(rows[0].node());
            let restated = masked
                .then(|| layer::restate(&mut self.world, &rows, uniformity, solver.with(effort)));
            let restated =
                restated.map(attempt).transpose()?.flatten().unwrap_or_else(|| Restated {
                    signals: rows.iter().map(|&row| self.world.cut(row)).collect(),
                    renamed: false,
                    gave_up: masked,
                });
            self.setbacks += usize::from(restated.gave_up);
            if restated.renamed {
                self.first_renamed = self.first_renamed.min(frame);
            }
            for (row, signal) in group.into_iter().zip(restated.signals) {
                self.history[live[row]].push((frame, signal));
            }
        }
        self.top = frame;
        Ok(())
    }

    /// States signals of `net`, and the `secrets` with these labels, in the latest frame up to
    /// `last` that holds all they read.
    pub fn restate(&self, net: &Net, roots: &[Lit], secrets: &[u32], last: u32) -> InFrame {
        let mut frame = self.top.min(last);
        let leaves = loop {
            let leaves = self.leaves(net, roots, frame);
            let born = leaves.iter().map(|&leaf| self.spans[leaf].0).max().unwrap_or(0);
            let gone = leaves.iter().map(|&leaf| self.spans[leaf].1).min().unwrap_or(0);
            frame = born.min(gone);
            if born <= gone {
                break leaves;
            }
        };
        let mut signals: Vec<Lit> = leaves.iter().map(|&leaf| self.signal(leaf, frame)).collect();
        signals.extend(secrets.iter().map(|&label| {
            let secret = self.world.inputs().find(|(_, role)| *role == Role::Secret(label));
            Lit::of(secret.expect("every secret is in the world").0)
        }));
        let mut restated = Net::new();
        let signals = restated.import(&self.world, &signals, Images::default());
        let images = leaves.iter().copied().zip(signals.iter().copied()).collect();
        let mut lits = restated.import(net, roots, images);
        lits.extend(&signals[leaves.len()..]);
        InFrame { net: restated, lits, frame, is_composed: frame >= self.first_renamed }
    }
}

/// Puts each register in the last layer that its readers allow, and keeps it until they are done.
///
/// Logic that leads nowhere keeps alive only what nothing else reads. Any choice here is sound as
/// long as what a layer reads is in the frame before it.
fn spans(circuit: &Circuit, values: &Values) -> Vec<(u32, u32)> {
    let net = &values.net;
    let depths = cut_depths(net);
    const UNREAD: (u32, u32) = (u32::MAX, 0);
    let mut spans = vec![UNREAD; net.nodes.len()];
    let widen =
        |span: &mut (u32, u32), by: (u32, u32)| *span = (span.0.min(by.0), span.1.max(by.1));
    let outputs = values.of(&circuit.outputs.concat());
    let end = outputs.iter().map(|lit| depths[lit.node()]).max().unwrap_or(0);
    for lit in outputs {
        widen(&mut spans[lit.node()], (end, end));
    }
    let mut loose = depths;
    for (index, node) in net.nodes.iter().enumerate().rev() {
        if node.is_leaf() && spans[index] == UNREAD {
            spans[index] = (loose[index], loose[index]);
        }
        let layer = spans[index].0;
        match node {
            Node::Input(Role::Public(_)) => spans[index] = (0, u32::MAX),
            Node::Input(_) => spans[index].0 = 0,
            Node::Cut(input) => {
                widen(&mut spans[input.node()], (layer - 1, layer - 1));
                loose[input.node()] = loose[input.node()].max(layer - 1);
            }
            _ => {
                let span = spans[index];
                for operand in node.operands() {
                    widen(&mut spans[operand], span);
                    loose[operand] = loose[operand].max(loose[index]);
                }
            }
        }
    }
    spans
}
