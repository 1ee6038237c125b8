//! The Python extension module `maskwright._native`.

use pyo3::prelude::*;

mod apply;
mod buffer;
mod errors;
mod grammar;
mod layout;
mod limits;
mod matcher;
mod vocabulary;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<grammar::Grammar>()?;
    module.add_class::<matcher::Matcher>()?;
    module.add_class::<vocabulary::Vocabulary>()?;
    module.add_function(wrap_pyfunction!(limits::set_limits, module)?)?;
    module.add_function(wrap_pyfunction!(apply::apply_mask, module)?)?;
    module.add_function(wrap_pyfunction!(apply::check_mask, module)?)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
