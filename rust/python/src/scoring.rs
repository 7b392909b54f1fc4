//! Bindings for validation losses.

use mpesr_base::Scoring;
use numpy::{IntoPyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{InputMatrix, InputVector, OutputVector, as_row_major};
use crate::errors::reject_option;

pub fn parse_scoring(name: &str) -> PyResult<Scoring> {
    match name {
        "error" => Ok(Scoring::Error),
        "log_loss" => Ok(Scoring::LogLoss),
        "brier" => Ok(Scoring::Brier),
        "error+log_loss" => Ok(Scoring::ErrorAndLogLoss),
        "error+brier" => Ok(Scoring::ErrorAndBrier),
        _ => reject_option("scoring", name),
    }
}

/// Returns each row's loss, from its class probabilities.
#[pyfunction]
pub fn compute_row_losses<'py>(
    py: Python<'py>,
    probabilities: InputMatrix<f64>,
    labels: InputVector<u16>,
    loss: &str,
) -> PyResult<OutputVector<'py, f64>> {
    let (class_count, scoring) = (probabilities.shape()[1], parse_scoring(loss)?);
    let rows = as_row_major(&probabilities, class_count)?
        .chunks_exact(class_count)
        .zip(labels.as_slice()?);
    Ok(rows
        .map(|(probabilities, &label)| {
            scoring.compute_losses(probabilities, 1.0, label.into()).selection
        })
        .collect::<Vec<_>>()
        .into_pyarray(py))
}
