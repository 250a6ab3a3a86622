//! Runs long work away from the interpreter, so that Ctrl-C and progress stay responsive.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use pyo3::prelude::*;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` on its own thread and calls `poll` on this one until it ends.
///
/// A signal, or an error from `poll`, raises the flag that `work` is given. `work` must then
/// return soon; its result is dropped and the error goes to Python.
pub fn run_interruptibly<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&AtomicBool) -> T + Send,
    mut poll: impl FnMut() -> PyResult<()>,
) -> PyResult<T> {
    let stop = AtomicBool::new(false);
    let (finished, waiter) = mpsc::channel::<()>();
    let waiter = Mutex::new(waiter);
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            // Dropped on return and on panic alike, which wakes the waiter.
            let _finished = finished;
            work(&stop)
        });
        let still_running = || {
            let waiter = waiter.lock().expect("only this thread locks it");
            waiter.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout)
        };
        let mut polled = Ok(());
        while py.detach(still_running) {
            polled = polled.and_then(|()| py.check_signals()).and_then(|()| poll());
            if polled.is_err() {
                stop.store(true, Ordering::Relaxed);
            }
        }
        let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        polled.map(|()| result)
    })
}
