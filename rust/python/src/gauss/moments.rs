//! Bindings for weighted class moments.

use numpy::{PyArrayMethods, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{DatasetArrays, InputVector, OutputVector};
use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;

#[pyclass(frozen, module = "mpesr._core.gauss")]
pub struct Moments(pub mpesr_gauss::Moments);

#[pymethods]
impl Moments {
    #[new]
    fn new(
        weights: InputVector<f64>,
        counts: InputVector<f64>,
        means: InputVector<f64>,
        scatter: InputVector<f64>,
    ) -> PyResult<Self> {
        let (weights, counts, means, scatter) =
            (weights.to_vec()?, counts.to_vec()?, means.to_vec()?, scatter.to_vec()?);
        mpesr_gauss::Moments::new(weights, counts, means, scatter)
            .map(Self)
            .map_err(to_python_error)
    }

    #[getter]
    fn get_weights<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.weights.to_pyarray(py)
    }

    #[getter]
    fn get_counts<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.counts.to_pyarray(py)
    }

    #[getter]
    fn get_means<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.means.to_pyarray(py)
    }

    #[getter]
    fn get_scatter<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.scatter.to_pyarray(py)
    }

    /// Returns the moments of both sets of rows.
    fn merge_with(&self, py: Python, other: &Self) -> PyResult<Self> {
        let mut merged = self.0.clone();
        py.detach(|| merged.merge_with(&other.0)).map_err(to_python_error)?;
        Ok(Self(merged))
    }

    /// Lets pickle send moments between Dask workers.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let arrays = [&self.0.weights, &self.0.counts, &self.0.means, &self.0.scatter];
        PyTuple::new(py, arrays.map(|values| values.to_pyarray(py)))
    }
}

/// Returns the moments of each list of rows.
#[pyfunction]
pub fn compute_moments(
    py: Python,
    context: ExecutionContext,
    data: DatasetArrays,
    row_lists: Vec<InputVector<u32>>,
    pooled: bool,
) -> PyResult<Vec<Moments>> {
    let data = data.as_view()?;
    let row_lists = row_lists.iter().map(InputVector::as_slice).collect::<Result<Vec<_>, _>>()?;
    let (row_count, dim) = (data.table.row_count() as f64, data.table.column_count() as f64);
    context.run(py, row_count * (10.0 + dim + dim * dim / 30.0), |job| {
        job.map(row_lists, |rows| {
            mpesr_gauss::Moments::from_rows(job, data, rows, pooled).map(Moments)
        })
    })
}
