//! Bindings for the projection and subset searches.

use mpesr_base::ensure;
use mpesr_gauss::objective::Objective;
use mpesr_gauss::{Reduction, projection, subset};
use numpy::{PyArray1, ToPyArray};
use pyo3::prelude::*;

use super::moments::Moments;
use crate::arrays::{DatasetArrays, InputVector, OutputVector, as_optional_slice};
use crate::errors::reject_option;
use crate::jobs::ExecutionContext;

/// One "fisher" search in up to this many dimensions is too short to dispatch to the thread pool.
const MAX_INLINE_DIM: usize = 32;

pub fn parse_objective(name: &str) -> PyResult<Objective> {
    match name {
        "fisher" => Ok(Objective::Fisher),
        "gaussian_bound" => Ok(Objective::GaussianBound),
        "pairwise" => Ok(Objective::Pairwise),
        "sample" => Ok(Objective::Sample),
        _ => reject_option("objective", name),
    }
}

#[derive(FromPyObject)]
pub struct SearchSettings<'py> {
    method: String,
    objective: String,
    shrinkage: Option<f64>,
    priors: Option<InputVector<'py, f64>>,
    max_size: usize,
}

/// The row indices of one search, and moments of a partition of them (possibly none).
#[pyclass(frozen, module = "mpesr._core.gauss")]
pub struct TrainingSet {
    moments: Vec<Py<Moments>>,
    rows: Vec<u32>,
}

#[pymethods]
impl TrainingSet {
    #[new]
    fn new(moments: Vec<Py<Moments>>, rows: InputVector<u32>) -> PyResult<Self> {
        Ok(Self { moments, rows: rows.as_slice()?.to_vec() })
    }
}

/// The best reduction of one size, and the Gaussian class model of its output.
#[pyclass(frozen, module = "mpesr._core.gauss")]
pub struct ReducedModel(mpesr_gauss::ReducedModel);

#[pymethods]
impl ReducedModel {
    #[getter]
    fn get_reduction<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        match &self.0.reduction {
            Reduction::Components(components) => components.to_pyarray(py).into_any(),
            Reduction::Columns(columns) => {
                PyArray1::from_iter(py, columns.iter().map(|&column| column as i64)).into_any()
            }
        }
    }

    #[getter]
    fn get_center<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.center.to_pyarray(py)
    }

    #[getter]
    fn get_priors<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.model.priors.to_pyarray(py)
    }

    #[getter]
    fn get_means<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.model.means.to_pyarray(py)
    }

    #[getter]
    fn get_covariances<'py>(&self, py: Python<'py>) -> OutputVector<'py, f64> {
        self.0.model.covariances.to_pyarray(py)
    }

    #[getter]
    fn get_information(&self) -> f64 {
        self.0.information
    }
}

/// Returns, for each training set, the best model of each size.
#[pyfunction]
pub fn search_reductions(
    py: Python,
    context: ExecutionContext,
    data: Option<DatasetArrays>,
    training_sets: Vec<PyRef<TrainingSet>>,
    settings: SearchSettings,
) -> PyResult<Vec<Vec<ReducedModel>>> {
    let data = data.as_ref().map(DatasetArrays::as_view).transpose()?;
    let training_sets: Vec<_> = (training_sets.iter())
        .map(|set| mpesr_gauss::TrainingSet {
            moments: set.moments.iter().map(|moments| &moments.get().0).collect(),
            rows: &set.rows,
        })
        .collect();
    let search = match settings.method.as_str() {
        "subset" => subset::search_subsets,
        "projection" | "full_rank" => projection::search_projections,
        method => return reject_option("method", method),
    };
    let settings = mpesr_gauss::SearchSettings {
        objective: parse_objective(&settings.objective)?,
        shrinkage: settings.shrinkage,
        priors: as_optional_slice(settings.priors.as_ref())?,
        max_size: settings.max_size,
        full_rank: settings.method == "full_rank",
    };
    let runs_inline = settings.is_pooled()
        && training_sets.len() == 1
        && training_sets[0].moments.first().is_some_and(|moments| moments.dim <= MAX_INLINE_DIM);
    context.run(py, if runs_inline { 0.0 } else { f64::MAX }, |job| {
        ensure!(settings.max_size > 0, "max_size is 0; expected at least 1");
        job.add_steps(training_sets.len() * settings.max_size);
        job.map(&training_sets, |training_set| {
            Ok(search(job, data, training_set, settings)?.into_iter().map(ReducedModel).collect())
        })
    })
}
