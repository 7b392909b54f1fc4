//! The binding for `mpesr_base::choose_threshold`.

use mpesr_base::{ValueScale, choose_threshold};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::InputVector;

/// Returns the threshold that the kernels choose between each pair of `below` and `above`.
#[pyfunction]
#[pyo3(signature = (below, above, is_temporal, is_ordinal = false))]
pub fn choose_thresholds<'py>(
    py: Python<'py>,
    below: InputVector<f64>,
    above: InputVector<f64>,
    is_temporal: bool,
    is_ordinal: bool,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (below, above) = (below.as_array(), above.as_array());
    let pairs = below.iter().zip(&above);
    if below.len() != above.len() || !pairs.clone().all(|(below, above)| below < above) {
        let message = "below and above must have equal lengths, with below < above at each index";
        return Err(PyValueError::new_err(message));
    }
    let scale = ValueScale::new(is_temporal, is_ordinal);
    Ok(PyArray1::from_iter(py, pairs.map(|(&below, &above)| choose_threshold(below, above, scale))))
}
