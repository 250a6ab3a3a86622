//! Decides a problem with decision diagrams whose leaves are exact probabilities.
//!
//! Each row gets a variable for its value. The diagram of "every row has its value", averaged over
//! the masks, is the joint distribution. It is canonical, so it depends on a variable exactly when
//! that variable occurs in it.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::budget::{Budget, Limit, Limited};
use super::enumerate::label;
use super::net::{Lit, Node, Role};
use super::problem::{Answer, Problem, Question, lits};

/// With the unique table as it doubles, and the caches.
const BYTES_PER_NODE: usize = 96;
/// Bounds the depth of recursion.
const MAX_VARIABLES: usize = 4096;
const CERTAIN: u128 = 1 << 126;
const LEAF: u32 = u32::MAX;
const FALSE: u32 = 0;
const TRUE: u32 = 1;

/// In a leaf, `low` is the index of its probability.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Branch {
    variable: u32,
    low: u32,
    high: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    And,
    Xor,
    Mean,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variable {
    Input(Role),
    Row { free: bool },
}

struct Diagrams<'a> {
    branches: Vec<Branch>,
    unique: FxHashMap<Branch, u32>,
    probabilities: Vec<u128>,
    leaves: FxHashMap<u128, u32>,
    cache: Vec<((Operation, u32, u32), u32)>,
    variables: Vec<Variable>,
    max_nodes: usize,
    steps: usize,
    max_steps: usize,
    budget: &'a Budget<'a>,
}

impl Diagrams<'_> {
    fn intern(&mut self, branch: Branch) -> Limited<u32> {
        let index = *self.unique.entry(branch).or_insert(self.branches.len() as u32);
        if index as usize == self.branches.len() {
            if self.branches.len() >= self.max_nodes {
                return Err(Limit::Memory);
            }
            self.branches.push(branch);
            if self.branches.len() > 2 * self.cache.len() {
                self.cache = vec![self.cache[0]; 2 * self.cache.len()];
            }
        }
        Ok(index)
    }

    fn branch(&mut self, variable: u32, low: u32, high: u32) -> Limited<u32> {
        if low == high { Ok(low) } else { self.intern(Branch { variable, low, high }) }
    }

    fn leaf(&mut self, probability: u128) -> Limited<u32> {
        let low = *self.leaves.entry(probability).or_insert_with(|| {
            self.probabilities.push(probability);
            self.probabilities.len() as u32 - 1
        });
        self.intern(Branch { variable: LEAF, low, high: 0 })
    }

    fn variable(&mut self, meaning: Variable) -> Limited<u32> {
        self.variables.push(meaning);
        self.branch(self.variables.len() as u32 - 1, FALSE, TRUE)
    }

    /// The first variable of two diagrams, and the pairs of their cofactors at 0 and at 1.
    fn cofactors(&self, a: u32, b: u32) -> (u32, [u32; 2], [u32; 2]) {
        let (x, y) = (self.branches[a as usize], self.branches[b as usize]);
        let top = x.variable.min(y.variable);
        let (a0, a1) = if x.variable == top { (x.low, x.high) } else { (a, a) };
        let (b0, b1) = if y.variable == top { (y.low, y.high) } else { (b, b) };
        (top, [a0, b0], [a1, b1])
    }

    fn apply(&mut self, operation: Operation, a: u32, b: u32) -> Limited<u32> {
        let (a, b) = (a.min(b), a.max(b));
        match operation {
            Operation::And if a == FALSE => return Ok(FALSE),
            Operation::And if a == TRUE || a == b => return Ok(b),
            Operation::Xor if a == b => return Ok(FALSE),
            Operation::Xor if a == FALSE => return Ok(b),
            Operation::Mean if a == b => return Ok(a),
            _ => {}
        }
        let key = (operation, a, b);
        let hash = FxBuildHasher.hash_one(key) as usize;
        let (cached, result) = self.cache[hash & (self.cache.len() - 1)];
        if cached == key {
            return Ok(result);
        }
        self.steps += 1;
        if self.steps.is_multiple_of(4096) {
            self.budget.check_time()?;
            if self.steps > self.max_steps {
                return Err(Limit::Size);
            }
        }
        let (top, low, high) = self.cofactors(a, b);
        let result = if top == LEAF {
            let sum: u128 = low.iter().map(|&index| self.probabilities[index as usize]).sum();
            if sum % 2 == 1 {
                return Err(Limit::Size);
            }
            self.leaf(sum / 2)?
        } else {
            let low = self.apply(operation, low[0], low[1])?;
            let high = self.apply(operation, high[0], high[1])?;
            self.branch(top, low, high)?
        };
        let place = hash & (self.cache.len() - 1);
        self.cache[place] = (key, result);
        Ok(result)
    }

    fn read(&mut self, values: &[u32], lit: Lit) -> Limited<u32> {
        self.apply(Operation::Xor, values[lit.node()], u32::from(lit.negated()))
    }

    /// The diagram of "every row has its value".
    fn relation(&mut self, problem: &Problem) -> Limited<u32> {
        let net = &problem.net;
        let mut values = vec![FALSE; net.nodes.len()];
        let mut waiting = problem.rows.iter().peekable();
        let mut built = vec![false; net.nodes.len()];
        let mut relation = TRUE;
        // Depth-first order keeps related inputs close, and each row's variable near its inputs.
        for node in net.cone(&lits(&problem.rows), |_| false) {
            values[node] = match net.nodes[node] {
                Node::Zero => FALSE,
                Node::Input(role) => self.variable(Variable::Input(role))?,
                Node::Cut(a) => self.read(&values, a)?,
                gate @ (Node::And(a, b) | Node::Xor(a, b)) => {
                    let is_and = matches!(gate, Node::And(..));
                    let (a, b) = (self.read(&values, a)?, self.read(&values, b)?);
                    self.apply(if is_and { Operation::And } else { Operation::Xor }, a, b)?
                }
            };
            built[node] = true;
            while let Some(row) = waiting.next_if(|row| built[row.lit.node()]) {
                let claimed = self.variable(Variable::Row { free: row.free })?;
                let opposite = self.read(&values, !row.lit)?;
                let agree = self.apply(Operation::Xor, claimed, opposite)?;
                relation = self.apply(Operation::And, relation, agree)?;
            }
        }
        Ok(relation)
    }

    fn average_masks(&mut self, root: u32, done: &mut FxHashMap<u32, u32>) -> Limited<u32> {
        let Branch { variable, low, high } = self.branches[root as usize];
        if variable == LEAF {
            return Ok(root);
        }
        if let Some(&result) = done.get(&root) {
            return Ok(result);
        }
        if done.len().is_multiple_of(4096) {
            self.budget.check_time()?;
        }
        let (low, high) = (self.average_masks(low, done)?, self.average_masks(high, done)?);
        let result = if self.variables[variable as usize] == Variable::Input(Role::Mask) {
            self.apply(Operation::Mean, low, high)?
        } else {
            self.branch(variable, low, high)?
        };
        done.insert(root, result);
        Ok(result)
    }

    /// Calls `visit` once on each branch, with the variables that are 1 on some path to it.
    fn walk(
        &self,
        root: u32,
        ones: &mut Vec<u32>,
        seen: &mut FxHashSet<u32>,
        visit: &mut impl FnMut(Branch, &[u32]),
    ) {
        let branch = self.branches[root as usize];
        if branch.variable != LEAF && seen.insert(root) {
            visit(branch, ones);
            self.walk(branch.low, ones, seen, visit);
            ones.push(branch.variable);
            self.walk(branch.high, ones, seen, visit);
            ones.pop();
        }
    }

    /// Completes a path to a branch into two assignments that its variable tells apart.
    fn witness(&self, branch: Branch, mut ones: Vec<u32>) -> [Vec<u32>; 2] {
        let mut pair = [branch.low, branch.high];
        while let (top, low, high) = self.cofactors(pair[0], pair[1])
            && top != LEAF
        {
            pair = if low[0] == low[1] { high } else { low };
            ones.extend((low[0] == low[1]).then_some(top));
        }
        let first = self.labels(&ones);
        ones.push(branch.variable);
        [first, self.labels(&ones)]
    }

    fn labels(&self, variables: &[u32]) -> Vec<u32> {
        let labels = variables.iter().filter_map(|&index| match self.variables[index as usize] {
            Variable::Input(role) => Some(label(role)),
            Variable::Row { .. } => None,
        });
        labels.collect()
    }
}

pub fn decide(problem: &Problem, steps: usize, memory: usize, budget: &Budget) -> Limited<Answer> {
    if problem.input_count() + problem.rows.len() > MAX_VARIABLES {
        return Err(Limit::Size);
    }
    let mut diagrams = Diagrams {
        branches: Vec::new(),
        unique: FxHashMap::default(),
        probabilities: Vec::new(),
        leaves: FxHashMap::default(),
        cache: vec![((Operation::And, FALSE, FALSE), FALSE); 256],
        variables: Vec::new(),
        max_nodes: (memory / BYTES_PER_NODE).min(LEAF as usize),
        steps: 0,
        max_steps: steps,
        budget,
    };
    diagrams.leaf(0)?;
    diagrams.leaf(CERTAIN)?;
    let relation = diagrams.relation(problem)?;
    let distribution = diagrams.average_masks(relation, &mut FxHashMap::default())?;
    let mut found: Vec<(Branch, Vec<u32>)> = Vec::new();
    let mut wanted: Vec<bool> = (diagrams.variables.iter())
        .map(|variable| match problem.question {
            Question::Uniform => *variable == Variable::Row { free: true },
            _ => matches!(variable, Variable::Input(Role::Secret(_))),
        })
        .collect();
    diagrams.walk(distribution, &mut Vec::new(), &mut FxHashSet::default(), &mut |branch, ones| {
        if std::mem::take(&mut wanted[branch.variable as usize]) {
            found.push((branch, ones.to_vec()));
        }
    });
    if problem.question == Question::Needs {
        let variables: Vec<u32> = found.iter().map(|(branch, _)| branch.variable).collect();
        return Ok(Answer::Needs(diagrams.labels(&variables)));
    }
    let first = found.into_iter().next();
    Ok(first.map_or(Answer::Holds, |(branch, ones)| Answer::Fails(diagrams.witness(branch, ones))))
}
