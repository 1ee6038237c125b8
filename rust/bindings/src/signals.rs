//! Lets Ctrl-C, or any signal whose Python handler raises, stop long work.

use std::cell::RefCell;

use pyo3::prelude::*;

thread_local! {
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Runs `work`, which must hold no lock that a signal handler could ask for. What a handler raises cuts the
/// work short and takes the place of its result.
pub fn interruptible<R>(work: impl FnOnce() -> R) -> PyResult<R> {
    let result = maskwright::interruptible(has_handler_raised, work);
    RAISED.take().map_or(Ok(result), Err)
}

fn has_handler_raised() -> bool {
    let raised = RAISED.take().or_else(|| Python::try_attach(|py| py.check_signals().err())?);
    let has_raised = raised.is_some();
    RAISED.set(raised);
    has_raised
}
