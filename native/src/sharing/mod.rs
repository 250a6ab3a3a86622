//! The search for sharings, and the minimisation of their logic.

use rand::Rng;

mod factor;
mod graph;
mod mapping;
mod minimise;
pub mod python;
mod rewire;
mod signature;

type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// Draws how much worse an annealing step may make things and still be taken.
fn tolerance(temperature: f64, random: &mut Random) -> mapping::Area {
    (-temperature * (1.0 - random.random::<f64>()).ln()) as mapping::Area
}
