//! Decides whether the output shares add up to a table.

use std::collections::BTreeMap;

use super::budget::{Argument, Limited, attempt};
use super::frames::{Frames, InFrame, LATEST, Purpose};
use super::net::{Lit, Net, Role, UNNAMED};
use super::problem::{Answer, Problem, Question, Row};
use super::prover::{Failure, failing};
use super::simulate::{Block, Simulator};
use super::solve::{Effort, Solver};
use super::wires::{Circuit, Kind, Values};

pub struct Table {
    /// For each output bit, its value on each input.
    pub columns: Vec<Vec<bool>>,
    /// The secret behind each input bit.
    pub secrets: Vec<usize>,
}

pub fn computes(
    circuit: &Circuit,
    values: &Values,
    table: &Table,
    solver: Solver,
) -> Limited<Option<Failure>> {
    let shortcuts = solver.method.takes_shortcuts();
    let example = |ones: Option<&[u32]>| {
        wrong_sample(circuit, values, table, ones)
            .inspect(|_| solver.budget.note(Argument::Example))
    };
    if shortcuts && let Some(failure) = example(None) {
        return Ok(Some(failure));
    }
    let purpose = if shortcuts { Purpose::Identity } else { Purpose::Inputs };
    let staged = Frames::new(circuit, values, purpose, solver)?;
    let exact = Frames::new(circuit, values, Purpose::Inputs, solver)?;
    let labels: Vec<u32> = table.secrets.iter().map(|&secret| circuit.shares[secret][0]).collect();
    for (shares, column) in circuit.outputs.iter().zip(&table.columns) {
        let error_in = |frames: &Frames| {
            let InFrame { mut net, lits, is_composed, .. } =
                frames.restate(&values.net, &values.of(shares), &labels, LATEST);
            if is_composed {
                solver.budget.note(Argument::Composition);
            }
            let (outputs, inputs) = lits.split_at(shares.len());
            let error = error(&mut net, outputs, inputs, column);
            can_be_one(&net, error)
        };
        let answer = attempt(solver.with(Effort::Medium).solve(error_in(&staged)))?;
        if answer == Some(Answer::Holds) {
            continue;
        }
        // The staged frames allow more than can occur, so their failure is only a lead.
        if let Some(failure) = answer.and_then(failing).and_then(|[ones, _]| example(Some(&ones))) {
            return Ok(Some(failure));
        }
        if let Some([ones, _]) = failing(solver.solve(error_in(&exact))?) {
            return Ok(example(Some(&ones)).or(Some(wrong_bit(circuit, shares, ones))));
        }
    }
    Ok(None)
}

fn wrong_bit(circuit: &Circuit, shares: &[u32], ones: Vec<u32>) -> Failure {
    let (probes, observed, leaking) = (shares.to_vec(), shares.to_vec(), shares.to_vec());
    Failure { probes, observed, leaking, ..Failure::on(circuit, &[ones]) }
}

fn error(net: &mut Net, shares: &[Lit], inputs: &[Lit], column: &[bool]) -> Lit {
    let expected = net.table(column, inputs);
    let (expected, actual) = (net.cut(expected), net.sum(shares.iter().copied()));
    net.xor(expected, actual)
}

/// A signal is always 0 exactly when its product with a new secret is independent of that secret.
fn can_be_one(from: &Net, signal: Lit) -> Problem {
    let mut problem =
        Problem::replacing(Question::Independent, from, &[Row::seen(signal)], |net| {
            let secrets = from.inputs().filter_map(|(node, role)| match role {
                Role::Secret(label) => Some((node, net.input(Role::Public(label)))),
                _ => None,
            });
            secrets.collect()
        });
    let switch = problem.net.input(Role::Secret(UNNAMED));
    let product = problem.net.and(switch, problem.rows[0].lit);
    problem.part(&[Row::seen(product)])
}

/// Looks for a failing sharing among random ones: of any input, or of the one with these `ones`.
fn wrong_sample(
    circuit: &Circuit,
    values: &Values,
    table: &Table,
    ones: Option<&[u32]>,
) -> Option<Failure> {
    let mut net = Net::new();
    let parameter = |net: &mut Net, label: u32| match ones {
        Some(ones) => Lit::ZERO.flipped_if(ones.contains(&label)),
        None => net.input(Role::Mask),
    };
    let secrets: Vec<Lit> =
        circuit.shares.iter().map(|shares| parameter(&mut net, shares[0])).collect();
    let mut inputs = BTreeMap::new();
    for (index, wire) in (0..).zip(&circuit.wires) {
        match wire.kind {
            Kind::Public => inputs.insert(index, parameter(&mut net, index)),
            Kind::Random | Kind::Share { .. } => inputs.insert(index, net.input(Role::Mask)),
            Kind::Gate(_) | Kind::Register => None,
        };
    }
    for (shares, &secret) in circuit.shares.iter().zip(&secrets) {
        let first = net.sum(shares[1..].iter().map(|share| inputs[share]).chain([secret]));
        inputs.insert(shares[0], first);
    }
    let images =
        inputs.iter().map(|(&wire, &lit)| (values.lits[wire as usize].node(), lit)).collect();
    let mut outputs =
        net.import(&values.net, &values.of(&circuit.outputs.concat()), images).into_iter();
    let bits: Vec<Lit> = table.secrets.iter().map(|&secret| secrets[secret]).collect();
    let errors: Vec<Lit> = (circuit.outputs.iter().zip(&table.columns))
        .map(|(shares, column)| {
            let shares: Vec<Lit> = outputs.by_ref().take(shares.len()).collect();
            error(&mut net, &shares, &bits, column)
        })
        .collect();
    let roots: Vec<Lit> = errors.iter().chain(&secrets).chain(inputs.values()).copied().collect();
    let samples = Simulator::sample(&net, &roots);
    let (errors, rest) = samples.split_at(errors.len());
    let (bit, word) = (errors.iter().enumerate())
        .find_map(|(bit, block)| Some((bit, block.iter().position(|&word| word != 0)?)))?;
    let value = |block: &Block| block[word] >> errors[bit][word].trailing_zeros() & 1 == 1;
    let (secrets, sampled) = rest.split_at(secrets.len());
    Some(Failure {
        secrets: vec![secrets.iter().map(value).collect()],
        inputs: inputs.into_keys().zip(sampled.iter().map(value)).collect(),
        ..wrong_bit(circuit, &circuit.outputs[bit], Vec::new())
    })
}
