//! Decides whether the output shares add up to a table.

use super::budget::{Argument, Limited, attempt};
use super::frames::{Frames, Purpose};
use super::net::{Lit, Net, Role, UNNAMED};
use super::problem::{Answer, Problem, Question, Row};
use super::prover::{Failure, failing};
use super::simulate::{Block, Simulator, ones};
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
    if shortcuts && let Some(failure) = wrong_sample(circuit, values, table) {
        solver.budget.note(Argument::Example);
        return Ok(Some(failure));
    }
    let purpose = if shortcuts { Purpose::Identity } else { Purpose::Inputs };
    let staged = Frames::new(circuit, values, purpose, solver)?;
    let exact = Frames::new(circuit, values, Purpose::Inputs, solver)?;
    let labels: Vec<u32> = table.secrets.iter().map(|&secret| circuit.shares[secret][0]).collect();
    for (shares, column) in circuit.outputs.iter().zip(&table.columns) {
        let error_in = |frames: &Frames| {
            let (mut net, lits, composed) =
                frames.restate(&values.net, &values.of(shares), &labels);
            if composed {
                solver.budget.note(Argument::Composition);
            }
            let (outputs, inputs) = lits.split_at(shares.len());
            let error = error(&mut net, outputs, inputs, column);
            can_be_one(&net, error)
        };
        if attempt(solver.with(Effort::Medium).solve(error_in(&staged)))? != Some(Answer::Holds)
            && let Some([ones, _]) = failing(solver.solve(error_in(&exact))?)
        {
            return Ok(Some(wrong_bit(circuit, shares, ones)));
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

/// Most wrong circuits are wrong on many sharings, and a sample gives one in full.
fn wrong_sample(circuit: &Circuit, values: &Values, table: &Table) -> Option<Failure> {
    let mut net = values.net.clone();
    let secrets: Vec<Lit> =
        circuit.shares.iter().map(|shares| net.sum(values.of(shares))).collect();
    let inputs: Vec<Lit> = table.secrets.iter().map(|&secret| secrets[secret]).collect();
    let is_input =
        |&wire: &u32| !matches!(circuit.wires[wire as usize].kind, Kind::Gate(_) | Kind::Register);
    let wires: Vec<u32> = (0..circuit.wires.len() as u32).filter(is_input).collect();
    let errors: Vec<Lit> = (circuit.outputs.iter().zip(&table.columns))
        .map(|(shares, column)| error(&mut net, &values.of(shares), &inputs, column))
        .collect();
    let samples = Simulator::sample(&net, &[&errors[..], &secrets, &values.of(&wires)].concat());
    let (errors, rest) = samples.split_at(errors.len());
    let bit = errors.iter().position(|block| ones(block) > 0)?;
    let word = errors[bit].iter().position(|&word| word != 0)?;
    let value = |block: &Block| block[word] >> errors[bit][word].trailing_zeros() & 1 == 1;
    let (secrets, inputs) = rest.split_at(secrets.len());
    Some(Failure {
        secrets: vec![secrets.iter().map(value).collect()],
        inputs: wires.into_iter().zip(inputs.iter().map(value)).collect(),
        ..wrong_bit(circuit, &circuit.outputs[bit], Vec::new())
    })
}
