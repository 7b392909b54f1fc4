//! Bindings for formulas of normal distributions. Matrices are flattened in row-major order.

use mpesr_base::ensure;
use mpesr_gauss::{QuadraticForm, cholesky};
use numpy::{IntoPyArray, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{InputVector, OutputVector};
use crate::jobs::ExecutionContext;

fn estimate_factorization_cost(matrix: &[f64]) -> f64 {
    (matrix.len() as f64).powf(1.5) / 20.0
}

#[pyfunction]
pub fn compute_cholesky_factor<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    name: &str,
    matrix: InputVector<f64>,
) -> PyResult<OutputVector<'py, f64>> {
    let matrix = matrix.as_slice()?;
    let factor = context.run(py, estimate_factorization_cost(matrix), |_| {
        cholesky::compute_factor(name, matrix, matrix.len().isqrt())
    })?;
    Ok(factor.into_pyarray(py))
}

#[pyfunction]
pub fn compute_kl_divergence(
    py: Python,
    context: ExecutionContext,
    mean_difference: InputVector<f64>,
    cov0: InputVector<f64>,
    cov1: InputVector<f64>,
) -> PyResult<f64> {
    let (difference, cov0, cov1) =
        (mean_difference.as_slice()?, cov0.as_slice()?, cov1.as_slice()?);
    context.run(py, estimate_factorization_cost(cov0), |_| {
        let factor0 = cholesky::compute_factor("cov0", cov0, difference.len())?;
        let factor1 = cholesky::compute_factor("cov1", cov1, difference.len())?;
        Ok(cholesky::compute_kl_divergence(difference, &factor0, &factor1))
    })
}

#[pyfunction]
pub fn compute_bhattacharyya_distance(
    py: Python,
    context: ExecutionContext,
    mean_difference: InputVector<f64>,
    cov0: InputVector<f64>,
    cov1: InputVector<f64>,
) -> PyResult<f64> {
    let (difference, cov0, cov1) =
        (mean_difference.as_slice()?, cov0.as_slice()?, cov1.as_slice()?);
    context.run(py, estimate_factorization_cost(cov0), |_| {
        let factor0 = cholesky::compute_factor("cov0", cov0, difference.len())?;
        let factor1 = cholesky::compute_factor("cov1", cov1, difference.len())?;
        cholesky::compute_bhattacharyya_distance(difference, [cov0, cov1], [&factor0, &factor1])
    })
}

#[pyfunction]
pub fn apply_class_distributions(
    py: Python,
    context: ExecutionContext,
    mut values: PyReadwriteArray1<f64>,
    labels: InputVector<i64>,
    means: InputVector<f64>,
    cholesky_factors: InputVector<f64>,
) -> PyResult<()> {
    let (values, labels) = (values.as_slice_mut()?, labels.as_slice()?);
    let (means, factors) = (means.as_slice()?, cholesky_factors.as_slice()?);
    let dim = factors.len() / means.len();
    context.run(py, (values.len() * (2 + dim / 4)) as f64, |job| {
        let (actual, expected) = (values.len(), labels.len() * dim);
        ensure!(actual == expected, "values has length {actual}; expected {expected}");
        cholesky::apply_class_distributions(job, values, labels, means, factors)
    })
}

#[pyfunction]
pub fn compute_positive_probability(
    py: Python,
    quadratic_coefficients: Vec<f64>,
    linear_coefficients: Vec<f64>,
    constant: f64,
) -> PyResult<f64> {
    let (actual, expected) = (linear_coefficients.len(), quadratic_coefficients.len());
    if actual != expected {
        let message = format!("linear_coefficients has length {actual}; expected {expected}");
        return Err(PyValueError::new_err(message));
    }
    let terms = quadratic_coefficients.into_iter().zip(linear_coefficients).collect();
    Ok(py.detach(|| QuadraticForm { terms, constant }.compute_positive_probability()))
}
