//! The Python extension module `maskwright._native`.

use pyo3::prelude::*;

mod apply;
pub mod buffer;
mod layout;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(apply::apply_mask, module)?)?;
    module.add_function(wrap_pyfunction!(apply::check_mask, module)?)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
