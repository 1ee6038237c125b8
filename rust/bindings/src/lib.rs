//! The Python extension module `maskwright._native`.

use pyo3::prelude::*;

/// An attribute of a Python object, as whatever type is wanted.
macro_rules! field {
    ($object:expr, $name:literal) => {
        $object.getattr(pyo3::intern!($object.py(), $name))?.extract()?
    };
}

mod apply;
mod batch;
mod buffer;
mod captures;
mod dlpack;
mod errors;
mod follower;
mod gil;
mod grammar;
mod layout;
mod limits;
mod llama;
mod matcher;
mod signals;
mod source;
mod step;
mod vocabulary;

// Matchers and the hooks around `fork` rely on the GIL, so a free-threaded Python must turn it on.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The version of Unicode behind this Python's `re`. Asking `unicodedata` would slow the import.
    maskwright::set_unicode_version(match module.py().version_info().minor {
        ..=11 => "14.0",
        12 => "15.0",
        13 => "15.1",
        _ => "16.0",
    });
    module.add_class::<follower::Follower>()?;
    module.add_class::<grammar::Grammar>()?;
    module.add_class::<llama::LlamaSampler>()?;
    module.add_class::<matcher::Matcher>()?;
    module.add_class::<vocabulary::Vocabulary>()?;
    module.add_function(wrap_pyfunction!(limits::built_in_limits, module)?)?;
    module.add_function(wrap_pyfunction!(apply::apply_mask, module)?)?;
    module.add_function(wrap_pyfunction!(apply::apply_over_bans, module)?)?;
    module.add_function(wrap_pyfunction!(apply::check_mask, module)?)?;
    module.add_function(wrap_pyfunction!(batch::accept_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_draft_masks, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_masks, module)?)?;
    module.add_function(wrap_pyfunction!(follower::shared_length, module)?)?;
    module.add_function(wrap_pyfunction!(step::copy_masked, module)?)?;
    module.add_function(wrap_pyfunction!(step::extend_rows, module)?)?;
    gil::register_hooks(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
