//! Releases the GIL in a way that is safe across `fork`.
//!
//! A child gets a copy of every lock, but only the thread that forked. Python forks with the GIL held, so the
//! engine's locks are free then unless a thread works without the GIL. `os.fork` is made to wait for those.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Threads that are inside `release`, without the GIL.
static WORKING: AtomicUsize = AtomicUsize::new(0);
/// Threads that are about to fork.
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread's share of `WORKING`. A signal handler can fork from inside `release`.
    static OWN_WORK: Cell<usize> = const { Cell::new(0) };
    static HOLD: Cell<Hold> = const { Cell::new(Hold::Needed) };
}

/// What this thread may do with the GIL when its work turns out to be long.
#[derive(Clone, Copy)]
enum Hold {
    Needed,
    /// It is inside `release_if_long`, and still has the GIL.
    Spare,
    Released(*mut ffi::PyThreadState),
}

/// Counts this thread in `WORKING`, unless a fork is waiting. Then it keeps the GIL, which holds the fork
/// back, and unlike waiting for the fork cannot deadlock.
fn begin_work() -> bool {
    let may_release = FORKING.load(SeqCst) == 0;
    if may_release {
        OWN_WORK.set(OWN_WORK.get() + 1);
        WORKING.fetch_add(1, SeqCst);
    }
    may_release
}

fn end_work() {
    OWN_WORK.set(OWN_WORK.get() - 1);
    WORKING.fetch_sub(1, SeqCst);
}

/// Runs `work` with the GIL until it turns out to be long, and from then on without. Giving the GIL up would
/// cost more than a usual step, and up to 5 ms if another thread then takes it.
///
/// `work` must not use Python in any way, not even through `Python::attach`.
#[inline]
pub fn release_if_long<R: Send>(_: Python<'_>, work: impl FnOnce() -> R + Send) -> R {
    struct Restore;

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            if let Hold::Released(state) = HOLD.replace(Hold::Needed) {
                end_work();
                // SAFETY: this thread saved `state` in `on_long_call`, and has not restored it since.
                unsafe { ffi::PyEval_RestoreThread(state) };
            }
        }
    }

    HOLD.set(Hold::Spare);
    let _restore = Restore;
    work()
}

fn on_long_call() {
    if matches!(HOLD.get(), Hold::Spare) && begin_work() {
        // SAFETY: only `release_if_long` sets `Spare`. Its caller holds the GIL, its `work` uses no Python
        // object, and it takes the GIL back before it returns or unwinds.
        HOLD.set(Hold::Released(unsafe { ffi::PyEval_SaveThread() }));
    }
}

/// Runs `work` without the GIL. Use this, never `Python::detach`, around anything that takes a lock.
pub fn release<R: Send>(py: Python<'_>, work: impl FnOnce() -> R + Send) -> R {
    struct Working;

    impl Drop for Working {
        fn drop(&mut self) {
            end_work();
        }
    }

    if !begin_work() {
        return work();
    }
    py.detach(|| {
        let _working = Working;
        work()
    })
}

pub fn register_hooks(module: &Bound<'_, PyModule>) -> PyResult<()> {
    maskwright::on_long_call(on_long_call);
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
