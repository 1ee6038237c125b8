//! Releases the GIL in a way that is safe across `fork`.
//!
//! A child gets a copy of every lock, but only the thread that forked. Python forks with the GIL held, so the
//! engine's locks are free then unless a thread works without the GIL. `os.fork` is made to wait for those.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Threads that are inside `release`, without the GIL.
static WORKING: AtomicUsize = AtomicUsize::new(0);
/// Threads that are about to fork.
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread's share of `WORKING`. A signal handler can fork from inside `release`.
    static OWN_WORK: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work` without the GIL. Use this, never `Python::detach`, around anything that takes a lock.
pub fn release<R: Send>(py: Python<'_>, work: impl FnOnce() -> R + Send) -> R {
    struct Working;

    impl Drop for Working {
        fn drop(&mut self) {
            OWN_WORK.set(OWN_WORK.get() - 1);
            WORKING.fetch_sub(1, SeqCst);
        }
    }

    // Keeping the GIL holds the fork back, and unlike waiting for the fork it cannot deadlock.
    if FORKING.load(SeqCst) > 0 {
        return work();
    }
    OWN_WORK.set(OWN_WORK.get() + 1);
    WORKING.fetch_add(1, SeqCst);
    py.detach(|| {
        let _working = Working;
        work()
    })
}

pub fn register_fork_hooks(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Windows has no `fork`.
    let Some(register) = module.py().import("os")?.getattr_opt("register_at_fork")? else {
        return Ok(());
    };
    let hooks = PyDict::new(module.py());
    hooks.set_item("before", wrap_pyfunction!(before_fork, module)?)?;
    hooks.set_item("after_in_parent", wrap_pyfunction!(after_fork_in_parent, module)?)?;
    hooks.set_item("after_in_child", wrap_pyfunction!(after_fork_in_child, module)?)?;
    register.call((), Some(&hooks)).map(drop)
}

#[pyfunction]
fn before_fork(py: Python<'_>) {
    FORKING.fetch_add(1, SeqCst);
    // Polled, since a condition variable would be one more lock for the child to inherit.
    while WORKING.load(SeqCst) > OWN_WORK.get() {
        py.detach(|| std::thread::sleep(Duration::from_micros(100)));
    }
}

#[pyfunction]
fn after_fork_in_parent() {
    // It is 0 already if this module was imported after the fork had begun.
    FORKING.store(FORKING.load(SeqCst).saturating_sub(1), SeqCst);
}

#[pyfunction]
fn after_fork_in_child() {
    FORKING.store(0, SeqCst);
}
