//! The Python extension module `maskwright._native`.

use pyo3::prelude::*;

mod apply;
mod batch;
mod buffer;
mod compose;
mod errors;
mod gil;
mod grammar;
mod layout;
mod limits;
mod matcher;
mod recipe;
mod signals;
mod vocabulary;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The version of Unicode behind this Python's `re`. Asking `unicodedata` would slow the import.
    maskwright_frontends::regex::set_unicode_version(match module.py().version_info().minor {
        ..=11 => "14.0",
        12 => "15.0",
        13 => "15.1",
        _ => "16.0",
    });
    module.add_class::<recipe::Recipe>()?;
    module.add_class::<grammar::Grammar>()?;
    module.add_class::<matcher::Matcher>()?;
    module.add_class::<vocabulary::Vocabulary>()?;
    module.add_function(wrap_pyfunction!(limits::set_limits, module)?)?;
    module.add_function(wrap_pyfunction!(apply::apply_mask, module)?)?;
    module.add_function(wrap_pyfunction!(apply::check_mask, module)?)?;
    module.add_function(wrap_pyfunction!(batch::accept_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_draft_masks, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_masks, module)?)?;
    gil::register_fork_hooks(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
