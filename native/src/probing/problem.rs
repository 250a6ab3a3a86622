//! A question about the joint distribution of some signals, and its exact reductions on the graph.

use super::net::{Images, Lit, Net, Node, Role, UNNAMED};

/// The distribution is over the masks, for each value of the parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// Is it the same for all secrets?
    Independent,
    /// On which secrets does it depend?
    Needs,
    /// Are the free rows uniform, whatever the other rows show?
    Uniform,
}

/// Parameters are given by their labels.
#[derive(PartialEq, Eq)]
pub enum Answer {
    Holds,
    /// The parameters that are 1 in two assignments with different distributions. For uniformity,
    /// the first is one on which it fails.
    Fails([Vec<u32>; 2]),
    Needs(Vec<u32>),
}

#[derive(Clone, Copy)]
pub struct Row {
    pub lit: Lit,
    pub free: bool,
}

impl Row {
    pub fn seen(lit: Lit) -> Row {
        Row { lit, free: false }
    }
}

pub struct Problem {
    pub question: Question,
    /// Holds the cones of the rows, and little else.
    pub net: Net,
    pub rows: Vec<Row>,
}

impl Problem {
    pub fn new(question: Question, from: &Net, rows: &[Row]) -> Problem {
        Self::replacing(question, from, rows, |_| Images::default())
    }

    /// `replace` makes signals in the new net to stand for some nodes of the old.
    pub fn replacing(
        question: Question,
        from: &Net,
        rows: &[Row],
        replace: impl FnOnce(&mut Net) -> Images,
    ) -> Problem {
        let mut net = Net::new();
        let images = replace(&mut net);
        let lits = net.import(from, &lits(rows), images);
        let rows = rows.iter().zip(lits).map(|(row, lit)| Row { lit, ..*row }).collect();
        Problem { question, net, rows }
    }

    /// The same question with some nodes turned into new inputs.
    pub fn with_inputs(&self, rows: &[Row], inputs: &[(usize, Role)]) -> Problem {
        let replaced = Self::replacing(self.question, &self.net, rows, |net| {
            inputs.iter().map(|&(node, role)| (node, net.input(role))).collect()
        });
        replaced.part(&replaced.rows)
    }

    pub fn part(&self, rows: &[Row]) -> Problem {
        Self::new(self.question, &self.net, rows)
    }

    pub fn input_count(&self) -> usize {
        self.net.inputs().count()
    }

    pub fn mask_count(&self) -> usize {
        self.net.inputs().filter(|(_, role)| *role == Role::Mask).count()
    }

    pub fn secrets(&self) -> Vec<u32> {
        let labels = self.net.inputs().filter_map(|(_, role)| match role {
            Role::Secret(label) => Some(label),
            _ => None,
        });
        labels.collect()
    }

    /// The answer, where it shows in what the rows read.
    pub fn evident(&self) -> Option<Answer> {
        let mut rows = self.rows.iter();
        if self.question != Question::Uniform {
            rows.all(|row| !self.net.reads_secret(row.lit.node())).then_some(Answer::Holds)
        } else if rows.clone().any(|row| row.free && !self.net.reads_mask(row.lit.node())) {
            Some(Answer::Fails(Default::default()))
        } else {
            rows.all(|row| !row.free).then_some(Answer::Holds)
        }
    }

    /// Parts that share no mask are independent, given the parameters, so each can be asked alone.
    pub fn split(&self) -> Option<impl Iterator<Item = Problem>> {
        let groups = self.net.independent_groups(&lits(&self.rows));
        (groups.len() > 1).then(|| {
            groups.into_iter().map(|group| {
                self.part(&group.into_iter().map(|row| self.rows[row]).collect::<Vec<_>>())
            })
        })
    }

    /// Applies two changes of variable, or returns `None` if neither applies.
    ///
    /// A mask whose only reader is an XOR makes that XOR a mask. A row that is a mask is uniform,
    /// so the other rows can be asked for each of its values: it becomes public.
    pub fn absorb_masks(&self) -> Option<Problem> {
        let nodes = &self.net.nodes;
        let (mut readers, mut under_seen) = (vec![0u32; nodes.len()], vec![false; nodes.len()]);
        for row in &self.rows {
            readers[row.lit.node()] += 1;
            under_seen[row.lit.node()] |= !row.free;
        }
        for (index, node) in nodes.iter().enumerate().rev() {
            if readers[index] > 0 {
                for operand in node.operands() {
                    readers[operand] += 1;
                    under_seen[operand] |= under_seen[index];
                }
            }
        }
        let mut is_mask = vec![false; nodes.len()];
        let mut inputs = Vec::new();
        for (index, &node) in nodes.iter().enumerate().filter(|(index, _)| readers[*index] > 0) {
            is_mask[index] = node == Node::Input(Role::Mask);
            if matches!(node, Node::Xor(..) | Node::Cut(_))
                && node.operands().any(|operand| is_mask[operand] && readers[operand] == 1)
            {
                is_mask[index] = true;
                inputs.push((index, Role::Mask));
            }
        }
        let mut rows = Vec::new();
        for &row in &self.rows {
            let node = row.lit.node();
            // A free row is uniform given the seen rows only if they do not read it.
            if is_mask[node] && !(row.free && under_seen[node]) {
                is_mask[node] = false;
                // This comes later in the list, and so overrides the role of mask.
                inputs.push((node, Role::Public(UNNAMED)));
            } else {
                rows.push(row);
            }
        }
        (!inputs.is_empty()).then(|| self.with_inputs(&rows, &inputs))
    }
}

pub fn lits(rows: &[Row]) -> Vec<Lit> {
    rows.iter().map(|row| row.lit).collect()
}
