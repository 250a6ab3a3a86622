//! Spreads independent tasks over threads.

use std::sync::Mutex;

/// Threads of its own, not a pool: a pool outlives a change of affinity and hangs after a fork.
pub fn run_all<Task: Send>(tasks: Vec<Task>, threads: usize, run: impl Fn(Task) + Sync) {
    let queue = Mutex::new(tasks.into_iter());
    let next = || queue.lock().expect("taking a task cannot panic").next();
    let work = || std::iter::from_fn(next).for_each(&run);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work);
        }
        work();
    });
}
