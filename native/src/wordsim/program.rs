//! Compiles words and transitions into actions on a few reused slots, which stay in the cache.

/// The numbers are those of `masked_c/lift/words.py`.
const CONSTANT: u32 = 0;
const PUBLIC: u32 = 1;
const INPUT: u32 = 2;
const BINARY: [Binary; 9] = [
    Binary::Xor,
    Binary::And,
    Binary::Bic,
    Binary::Or,
    Binary::Add,
    Binary::Mul,
    Binary::Shl,
    Binary::Shr,
    Binary::Sar,
];

#[derive(Clone, Copy)]
pub enum Binary {
    Xor,
    And,
    Bic,
    Or,
    Add,
    Mul,
    Shl,
    Shr,
    Sar,
}

pub enum Action {
    Fill {
        into: u32,
        value: u32,
    },
    Input {
        into: u32,
        index: u32,
    },
    Compute {
        op: Binary,
        into: u32,
        first: u32,
        second: u32,
    },
    /// Ends a step, whose sample is the toggles of the next few of the program's pairs.
    Step {
        pairs: u32,
    },
    Output {
        from: u32,
        index: u32,
    },
}

pub struct Program {
    pub actions: Vec<Action>,
    /// The old and the new slot of each transition.
    pub pairs: Vec<[u32; 2]>,
    pub slots: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub steps: usize,
}

impl Program {
    /// `words` holds (operation, first, second); `transitions` holds (step, old, new), by step.
    pub fn compile(
        words: &[[u32; 3]],
        transitions: &[[u32; 3]],
        outputs: &[u32],
        inputs: usize,
        steps: usize,
    ) -> Result<Self, &'static str> {
        validate(words, transitions, outputs, inputs, steps)?;
        let mut line = Line { words, defined: vec![false; words.len()], actions: Vec::new() };
        let mut pending = transitions.iter().peekable();
        let mut pairs = Vec::new();
        for step in 0..steps as u32 {
            let before = pairs.len();
            while let Some(&[_, old, new]) = pending.next_if(|transition| transition[0] == step) {
                line.define(old);
                line.define(new);
                pairs.push([old, new]);
            }
            line.actions.push(Action::Step { pairs: (pairs.len() - before) as u32 });
        }
        for (index, &from) in (0..).zip(outputs) {
            line.define(from);
            line.actions.push(Action::Output { from, index });
        }
        let mut actions = line.actions;
        let slots = assign_slots(&mut actions, &mut pairs, words.len());
        Ok(Self { actions, pairs, slots, inputs, outputs: outputs.len(), steps })
    }
}

fn validate(
    words: &[[u32; 3]],
    transitions: &[[u32; 3]],
    outputs: &[u32],
    inputs: usize,
    steps: usize,
) -> Result<(), &'static str> {
    let sound = |(position, &[op, first, second]): (u32, &[u32; 3])| match op {
        CONSTANT | PUBLIC => true,
        INPUT => (first as usize) < inputs,
        _ => ((op - INPUT) as usize) <= BINARY.len() && first.max(second) < position,
    };
    if !(0..).zip(words).all(sound) {
        return Err("a word has an unknown operation, or reads what does not precede it");
    }
    let mut read = transitions.iter().flat_map(|transition| &transition[1..]).chain(outputs);
    if read.any(|&word| word as usize >= words.len()) {
        return Err("a transition or an output names a word that does not exist");
    }
    let in_order = transitions.is_sorted_by_key(|transition| transition[0]);
    if steps == 0 || !in_order || transitions.last().is_some_and(|last| last[0] as usize >= steps) {
        return Err("the transitions are not in the order of the steps");
    }
    Ok(())
}

/// Actions on words, each defined just before its first use.
struct Line<'a> {
    words: &'a [[u32; 3]],
    defined: Vec<bool>,
    actions: Vec<Action>,
}

impl Line<'_> {
    fn define(&mut self, word: u32) {
        let (mut stack, mut missing) = (vec![word], Vec::new());
        while let Some(word) = stack.pop() {
            if !std::mem::replace(&mut self.defined[word as usize], true) {
                missing.push(word);
                let [op, first, second] = self.words[word as usize];
                if op > INPUT {
                    stack.extend([first, second]);
                }
            }
        }
        // In the order of the code, few words are live at once, however far back they reach.
        missing.sort_unstable();
        self.actions.extend(missing.into_iter().map(|into| match self.words[into as usize] {
            [CONSTANT | PUBLIC, value, _] => Action::Fill { into, value },
            [INPUT, index, _] => Action::Input { into, index },
            [op, first, second] => {
                Action::Compute { op: BINARY[(op - INPUT - 1) as usize], into, first, second }
            }
        }));
    }
}

/// Replaces words by slots, walking backwards from each word's last use. Returns the slot count.
fn assign_slots(actions: &mut [Action], pairs: &mut [[u32; 2]], words: usize) -> usize {
    let mut slot_of: Vec<Option<u32>> = vec![None; words];
    let mut free = Vec::new();
    let mut count = 0;
    let mut pairs = pairs.iter_mut().rev();
    for action in actions.iter_mut().rev() {
        let (written, read) = match action {
            Action::Fill { into, .. } | Action::Input { into, .. } => (Some(into), vec![]),
            Action::Compute { into, first, second, .. } => (Some(into), vec![first, second]),
            Action::Step { pairs: taken } => {
                (None, pairs.by_ref().take(*taken as usize).flatten().collect())
            }
            Action::Output { from, .. } => (None, vec![from]),
        };
        if let Some(word) = written {
            *word = slot_of[*word as usize].expect("only words in use are defined");
            free.push(*word);
        }
        for word in read {
            *word = *slot_of[*word as usize].get_or_insert_with(|| {
                free.pop().unwrap_or_else(|| {
                    count += 1;
                    count - 1
                })
            });
        }
    }
    count as usize
}
