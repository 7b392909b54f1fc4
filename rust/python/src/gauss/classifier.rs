//! Bindings for prediction and scoring with a fitted Gaussian classifier.

use mpesr_base::{Job, Result, Table, ensure};
use mpesr_gauss::{Calibration, GaussianModel, ReducedModel, Reduction};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use super::search::parse_objective;
use crate::arrays::{
    DatasetArrays, Dense, InputVector, OutputMatrix, as_optional_slice, impl_array_extraction,
    to_loss_matrix,
};
use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;
use crate::scoring::parse_scoring;

/// A reduction followed by the plug-in Bayes classifier.
#[pyclass(frozen, module = "mpesr._core.gauss")]
pub struct GaussianClassifier(ReducedModel);

pub enum ReductionArray<'py> {
    Components(InputVector<'py, f64>),
    Columns(InputVector<'py, i64>),
}
impl_array_extraction!(ReductionArray: Components, Columns);

/// An objective in nats, and its gradient with respect to the projection (empty unless requested).
#[pyclass(frozen, get_all, module = "mpesr._core.gauss")]
pub struct ObjectiveValue {
    value: f64,
    gradient: Py<PyArray1<f64>>,
}

/// The calibration of minimum mean log loss, and that loss.
#[pyclass(frozen, get_all, module = "mpesr._core.gauss")]
pub struct CalibrationFit {
    likelihood_power: f64,
    prior_weight: f64,
    log_loss: f64,
}

impl GaussianClassifier {
    /// Runs `kernel` on `x`, into a new array with `width` values per row.
    fn run_kernel<'py, T: Element + Send>(
        &self,
        py: Python<'py>,
        context: &ExecutionContext,
        x: &Dense,
        width: usize,
        kernel: fn(&ReducedModel, &Job, Table, &mut [T]) -> Result<()>,
    ) -> PyResult<OutputMatrix<'py, T>> {
        let table = x.as_table()?;
        let cost =
            table.row_count() as f64 * (table.column_count() + self.0.model.means.len()) as f64;
        context.fill_matrix(py, [table.row_count(), width], cost, |job, out| {
            kernel(&self.0, job, table, out)
        })
    }
}

#[pymethods]
impl GaussianClassifier {
    #[new]
    #[pyo3(signature = (reduction, center, priors, means, covariances, likelihood_power=1.0, prior_weight=0.0))]
    fn new(
        reduction: ReductionArray,
        center: InputVector<f64>,
        priors: InputVector<f64>,
        means: InputVector<f64>,
        covariances: InputVector<f64>,
        likelihood_power: f64,
        prior_weight: f64,
    ) -> PyResult<Self> {
        let reduction = match reduction {
            ReductionArray::Components(components) => Reduction::Components(components.to_vec()?),
            ReductionArray::Columns(columns) => Reduction::Columns(
                columns.as_slice()?.iter().map(|&column| column as usize).collect(),
            ),
        };
        let model = GaussianModel::new(priors.to_vec()?, means.to_vec()?, covariances.to_vec()?)
            .map_err(to_python_error)?;
        let calibration =
            Calibration::new(likelihood_power, prior_weight).map_err(to_python_error)?;
        Ok(Self(ReducedModel {
            reduction,
            center: center.to_vec()?,
            model,
            calibration,
            information: 0.0,
        }))
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        context: ExecutionContext,
        x: Dense,
    ) -> PyResult<OutputMatrix<'py, f64>> {
        self.run_kernel(py, &context, &x, self.0.model.dim, ReducedModel::transform)
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        context: ExecutionContext,
        x: Dense,
    ) -> PyResult<OutputMatrix<'py, f64>> {
        self.run_kernel(py, &context, &x, self.0.model.class_count(), ReducedModel::predict_proba)
    }

    /// Returns class indices with shape (n_rows, 1).
    fn predict<'py>(
        &self,
        py: Python<'py>,
        context: ExecutionContext,
        x: Dense,
    ) -> PyResult<OutputMatrix<'py, i64>> {
        self.run_kernel(py, &context, &x, 1, ReducedModel::predict)
    }

    /// Evaluates a moment objective of the model after a further row-major `projection`.
    fn evaluate_objective(
        &self,
        py: Python,
        context: ExecutionContext,
        objective: &str,
        projection: Option<InputVector<f64>>,
        with_gradient: bool,
    ) -> PyResult<ObjectiveValue> {
        let objective = parse_objective(objective)?;
        let projection = as_optional_slice(projection.as_ref())?;
        let (value, gradient) =
            context.run(py, self.0.model.covariances.len() as f64 / 2.0, |_| {
                objective.evaluate_projection(&self.0.model, projection, with_gradient)
            })?;
        Ok(ObjectiveValue { value, gradient: gradient.into_pyarray(py).unbind() })
    }
}

/// Returns the weighted sums of loss and squared loss of `classifiers[i]` on `row_lists[i]`.
#[pyfunction]
pub fn compute_loss_sums<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    data: DatasetArrays,
    classifiers: Vec<PyRef<GaussianClassifier>>,
    row_lists: Vec<InputVector<u32>>,
    scoring: &str,
) -> PyResult<OutputMatrix<'py, f64>> {
    let (data, scoring) = (data.as_view()?, parse_scoring(scoring)?);
    let tasks = (classifiers.iter().zip(&row_lists))
        .map(|(classifier, rows)| Ok((&classifier.0, rows.as_slice()?)))
        .collect::<PyResult<Vec<_>>>()?;
    let cost = (tasks.iter())
        .map(|(classifier, rows)| {
            (rows.len() * (data.table.column_count() + 10 * classifier.model.means.len())) as f64
        })
        .sum();
    let (actual, expected) = (row_lists.len(), classifiers.len());
    let sums = context.run(py, cost, |job| {
        ensure!(actual == expected, "row_lists has length {actual}; expected {expected}");
        job.map(tasks, |(classifier, rows)| {
            data.check_rows(rows)
                .and_then(|()| classifier.compute_loss_sums(job, data, rows, scoring))
        })
    })?;
    to_loss_matrix(py, sums)
}

/// Fits one calibration per group of classifiers, whose item i is evaluated on `row_lists[i]`.
#[pyfunction]
pub fn fit_calibrations(
    py: Python,
    context: ExecutionContext,
    data: DatasetArrays,
    classifier_groups: Vec<Vec<PyRef<GaussianClassifier>>>,
    row_lists: Vec<InputVector<u32>>,
    min_prior_weight: f64,
) -> PyResult<Vec<CalibrationFit>> {
    let data = data.as_view()?;
    let row_lists =
        row_lists.iter().map(InputVector::as_slice).collect::<std::result::Result<Vec<_>, _>>()?;
    let groups: Vec<Vec<&ReducedModel>> = (classifier_groups.iter())
        .map(|group| group.iter().map(|classifier| &classifier.0).collect())
        .collect();
    context.run(py, f64::MAX, |job| {
        job.map(groups, |models| {
            let (actual, expected) = (row_lists.len(), models.len());
            ensure!(actual == expected, "row_lists has length {actual}; expected {expected}");
            let mut blocks = Vec::new();
            for (model, rows) in models.iter().zip(&row_lists) {
                blocks.extend(model.compute_logit_blocks(job, data, rows)?);
            }
            let (Calibration { likelihood_power, prior_weight }, log_loss) =
                Calibration::from_logits(job, &blocks, min_prior_weight)?;
            Ok(CalibrationFit { likelihood_power, prior_weight, log_loss })
        })
    })
}
