//! The search for sharings, and the minimisation of their logic.

use rand::Rng;

mod chains;
mod factor;
mod gadget;
mod graph;
mod layout;
mod mapping;
mod minimise;
mod product;
mod program;
pub mod python;
mod rewire;
mod search;
mod shared;
mod signature;
mod space;
mod uniform;

type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// Draws how much worse an annealing step may make things and still be taken.
fn tolerance(temperature: f64, random: &mut Random) -> mapping::Area {
    (-temperature * (1.0 - random.random::<f64>()).ln()) as mapping::Area
}
