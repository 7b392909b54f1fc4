//! Maps kernel errors to Python exceptions.

use mpesr_base::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(mpesr._base.errors, NotFiniteError);
pyo3::import_exception!(mpesr._base.errors, TooLargeError);

pub fn to_python_error(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::TooLarge(message) => TooLargeError::new_err(message),
        Error::NotFinite { column, what } => NotFiniteError::new_err((column, what)),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

pub fn reject_option<T>(parameter: &str, value: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("unknown {parameter} {value:?}")))
}

#[pyfunction]
pub fn ensure_memory(n_bytes: f64, purpose: &str) -> PyResult<()> {
    mpesr_base::ensure_memory(n_bytes, purpose).map_err(to_python_error)
}
