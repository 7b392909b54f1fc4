//! Bindings for `Frontier`.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::InputVector;

/// The lower convex hull of (penalty, risk) points.
#[pyclass(frozen, get_all, module = "mpesr._core")]
pub struct Envelope {
    /// The indices of the hull's points, from alpha zero upwards.
    indices: Py<numpy::PyArray1<i64>>,
    /// The alpha at which the optimum moves from each point to the next.
    alphas: Py<numpy::PyArray1<f64>>,
    /// Each of `alphas`, less its rounding tolerance.
    min_alphas: Py<numpy::PyArray1<f64>>,
}

#[pyfunction]
pub fn compute_envelope(
    py: Python,
    penalty: InputVector<f64>,
    risk: InputVector<f64>,
) -> PyResult<Envelope> {
    let (penalty, risk) = (penalty.as_slice()?, risk.as_slice()?);
    let envelope = py.detach(|| mpesr_tree::prune::compute_envelope(penalty, risk));
    Ok(Envelope {
        indices: envelope.indices.into_pyarray(py).unbind(),
        alphas: envelope.alphas.into_pyarray(py).unbind(),
        min_alphas: envelope.min_alphas.into_pyarray(py).unbind(),
    })
}
