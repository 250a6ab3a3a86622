//! What a run may spend, how far it is, and which methods it has used.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// Why there is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The deadline passed, or the user interrupted.
    Time,
    Memory,
    /// Too many variables, or more work than this attempt was allowed.
    Size,
}

pub type Limited<T> = Result<T, Limit>;

/// Turns a failed attempt into `None`, so that another method can be tried. Time is final.
pub fn attempt<T>(result: Limited<T>) -> Limited<Option<T>> {
    match result {
        Err(Limit::Time) => Err(Limit::Time),
        other => Ok(other.ok()),
    }
}

#[derive(Clone, Copy)]
pub enum Argument {
    Composition,
    MissingShare,
    Elimination,
    Enumeration,
    Bdd,
    Example,
}

const ARGUMENT_NAMES: [&str; 6] = [
    "composition over register layers",
    "non-completeness",
    "elimination of masks",
    "exhaustive enumeration",
    "binary decision diagrams",
    "a failing input",
];

#[derive(Default)]
pub struct Tally {
    pub done: AtomicU64,
    /// Zero while it is unknown.
    pub total: AtomicU64,
}

pub struct Budget<'a> {
    pub tally: &'a Tally,
    pub memory: usize,
    pub threads: usize,
    stop: &'a AtomicBool,
    deadline: Option<Instant>,
    used: AtomicU32,
}

impl<'a> Budget<'a> {
    pub fn new(
        stop: &'a AtomicBool,
        tally: &'a Tally,
        deadline: Option<Instant>,
        memory: usize,
        threads: usize,
    ) -> Self {
        Self { tally, memory, threads, stop, deadline, used: AtomicU32::new(0) }
    }

    pub fn check_time(&self) -> Limited<()> {
        let late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if late || self.stop.load(Relaxed) { Err(Limit::Time) } else { Ok(()) }
    }

    /// What each of the attempts that run side by side may use, however many they are.
    pub fn light_memory(&self) -> usize {
        (self.memory / 16).clamp(1, 16 << 20)
    }

    pub fn check_memory(&self, bytes: usize) -> Limited<()> {
        if bytes > self.memory { Err(Limit::Memory) } else { Ok(()) }
    }

    pub fn note(&self, argument: Argument) {
        let bit = 1 << argument as u32;
        if self.used.load(Relaxed) & bit == 0 {
            self.used.fetch_or(bit, Relaxed);
        }
    }

    /// Replaces the set of methods noted so far, and returns it.
    pub fn swap_noted(&self, noted: u32) -> u32 {
        self.used.swap(noted, Relaxed)
    }

    pub fn arguments(&self) -> Vec<&'static str> {
        let used = self.used.load(Relaxed);
        let named = ARGUMENT_NAMES.into_iter().enumerate();
        named.filter(|(bit, _)| used >> bit & 1 == 1).map(|(_, name)| name).collect()
    }
}

/// Runs `work` on each item, the first on this thread and the others on one new thread each.
pub fn in_parallel<I: Send, T: Send>(
    mut items: impl Iterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let (first, work) = (items.next(), &work);
    std::thread::scope(|scope| {
        let helpers: Vec<_> = items.map(|item| scope.spawn(move || work(item))).collect();
        let joined =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|e| resume_unwind(e)));
        first.map(work).into_iter().chain(joined).collect()
    })
}
