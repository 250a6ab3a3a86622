//! Goes through all subsets of one size, on all threads, with a result that depends on neither.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::budget::{Budget, Limit, Limited, in_parallel};
use super::solve::Effort;

/// Hard sets wait for a second pass. With more than this, that pass could never end.
const MAX_DEFERRED: usize = 1 << 18;
const SETS_PER_TICK: u64 = 256;

/// Whether hard sets before a known failure get another attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    AnyFailure,
    FirstFailure,
}

pub fn subsets_up_to(items: usize, size: usize) -> u64 {
    let mut subsets = 1f64;
    let counts = (0..size.min(items)).map(|chosen| {
        subsets = subsets * (items - chosen) as f64 / (chosen + 1) as f64;
        subsets
    });
    counts.sum::<f64>().round() as u64
}

/// Every set gets a light attempt, and what is left the full effort, one set at a time.
pub fn find_failure<S: Default, T: Send>(
    items: usize,
    size: usize,
    wanted: Wanted,
    budget: &Budget,
    check: impl Fn(&[usize], &mut S, Effort) -> Limited<Option<T>> + Sync,
) -> Limited<Option<(Vec<usize>, T)>> {
    let deferred: Mutex<Vec<Vec<usize>>> = Mutex::default();
    let earliest = AtomicUsize::new(usize::MAX);
    let sets_from = |first: usize| -> Limited<Option<(Vec<usize>, T)>> {
        let mut set: Vec<usize> = (first..first + size).collect();
        let (mut scratch, mut done) = (S::default(), 0);
        loop {
            if done % SETS_PER_TICK == 0 {
                budget.check_time()?;
                budget.tally.done.fetch_add(std::mem::take(&mut done), Relaxed);
                if earliest.load(Relaxed) < first {
                    return Ok(None);
                }
            }
            match check(&set, &mut scratch, Effort::Light) {
                Ok(None) => done += 1,
                Ok(Some(failure)) => {
                    earliest.fetch_min(first, Relaxed);
                    return Ok(Some((set, failure)));
                }
                Err(Limit::Time) => return Err(Limit::Time),
                Err(limit) => {
                    let mut deferred = deferred.lock().expect("no holder panics");
                    if deferred.len() >= MAX_DEFERRED {
                        return Err(limit);
                    }
                    deferred.push(set.clone());
                }
            }
            if !advance(&mut set[1..], items) {
                budget.tally.done.fetch_add(done, Relaxed);
                return Ok(None);
            }
        }
    };
    // Threads take first elements in order, so an early failure is found early.
    let (next, starts) = (AtomicUsize::new(0), (items + 1).saturating_sub(size));
    let threads = budget.threads.min(starts).min((budget.memory / budget.light_memory()).max(1));
    let ends = in_parallel(0..threads, |_| {
        let firsts = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        (firsts.take_while(|&first| first < starts.min(earliest.load(Relaxed))))
            .find_map(|first| Some((first, sets_from(first).transpose()?)))
    });
    let found = ends
        .into_iter()
        .flatten()
        .min_by_key(|(first, end)| (end.is_err(), *first))
        .map(|(_, end)| end);
    let found = found.transpose()?;
    if found.is_some() && wanted == Wanted::AnyFailure {
        return Ok(found);
    }
    let mut deferred = deferred.into_inner().expect("no holder panics");
    deferred.retain(|set| found.as_ref().is_none_or(|(failing, _)| set < failing));
    deferred.sort_unstable();
    let mut limit = None;
    for effort in [Effort::Medium].into_iter().chain(found.is_none().then_some(Effort::Full)) {
        for set in std::mem::take(&mut deferred) {
            match check(&set, &mut S::default(), effort) {
                Ok(None) => _ = budget.tally.done.fetch_add(1, Relaxed),
                Ok(Some(failure)) => return Ok(Some((set, failure))),
                Err(reason) if reason == Limit::Time || effort == Effort::Full => {
                    limit = Some(reason);
                    break;
                }
                Err(_) => deferred.push(set),
            }
        }
    }
    match limit {
        Some(limit) if found.is_none() => Err(limit),
        _ => Ok(found),
    }
}

/// Steps increasing indices below `items` to the next such list, or returns false.
fn advance(set: &mut [usize], items: usize) -> bool {
    let size = set.len();
    let Some(place) = (0..size).rev().find(|&place| set[place] + size - place < items) else {
        return false;
    };
    let start = set[place] + 1;
    set[place..].iter_mut().zip(start..).for_each(|(index, value)| *index = value);
    true
}
