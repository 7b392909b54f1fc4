//! Bindings for node statistics, and for the risks and estimates that are computed from them.

use mpesr_base::Weights;
use mpesr_tree::Topology;
use mpesr_tree::model::{self, Moments, NodeStatistics, RowData, TargetStatistics, Task};
use mpesr_tree::smoothing::{select_strength, validate_strengths};
use numpy::{IntoPyArray, PyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::inputs::{StatisticsInput, TargetInput, TaskInput, check_row_counts};
use super::{OwnedVector, to_owned_vector};
use crate::arrays::{InputVector, OutputVector, as_optional_slice, to_matrix};
use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;

/// The row count and the weight of each class in each node.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct ClassStatistics {
    n_rows: OwnedVector<i64>,
    class_weights: Py<PyArray2<f64>>,
}

/// The row count and the weighted moments of the target in each node.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct RegressionStatistics {
    n_rows: OwnedVector<i64>,
    weight: OwnedVector<f64>,
    mean: OwnedVector<f64>,
    deviance: OwnedVector<f64>,
}

/// Returns a `ClassStatistics` or a `RegressionStatistics`.
pub fn to_python_statistics(py: Python, statistics: NodeStatistics) -> PyResult<Py<PyAny>> {
    let n_rows = to_owned_vector(py, statistics.row_counts);
    match statistics.target {
        TargetStatistics::Classification { class_count, class_weights } => {
            let class_weights = to_matrix(py, class_weights.into_owned(), class_count)?.unbind();
            ClassStatistics { n_rows, class_weights }.into_py_any(py)
        }
        TargetStatistics::Regression(_, nodes) => {
            let collect_field =
                |field: fn(&Moments) -> f64| to_owned_vector(py, nodes.iter().map(field).collect());
            RegressionStatistics {
                n_rows,
                weight: collect_field(|moments| moments.weight),
                mean: collect_field(|moments| moments.mean),
                deviance: collect_field(|moments| moments.deviance),
            }
            .into_py_any(py)
        }
    }
}

/// The pruning risk and the split criterion of each node.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct NodeRisks {
    risk: OwnedVector<f64>,
    scale: f64,
    impurity: OwnedVector<f64>,
}

impl NodeRisks {
    pub fn new(py: Python, risks: model::NodeRisks) -> Self {
        Self {
            risk: to_owned_vector(py, risks.risk),
            scale: risks.scale,
            impurity: to_owned_vector(py, risks.impurity),
        }
    }
}

/// Each node's class probabilities and predicted class, or its mean.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct NodeEstimates {
    value: Py<PyAny>,
    predicted_class: Option<OwnedVector<i64>>,
}

#[pyfunction]
#[pyo3(signature = (context, left, right, leaves, y, *, task, sample_weight, frequencies))]
#[allow(clippy::too_many_arguments)]
pub fn compute_node_statistics(
    py: Python,
    context: ExecutionContext,
    left: InputVector<i64>,
    right: InputVector<i64>,
    leaves: InputVector<i64>,
    y: TargetInput,
    task: TaskInput,
    sample_weight: Option<InputVector<f64>>,
    frequencies: Option<InputVector<f64>>,
) -> PyResult<Py<PyAny>> {
    let (left, right, leaves) = (left.as_slice()?, right.as_slice()?, leaves.as_slice()?);
    let (target, weights) = (task.as_target(&y)?, as_optional_slice(sample_weight.as_ref())?);
    let (criterion, frequencies) =
        (task.get_regression_criterion(), as_optional_slice(frequencies.as_ref())?);
    let nanoseconds = 10.0 * (leaves.len() + left.len()) as f64;
    let statistics = context.run(py, nanoseconds, |_| {
        let topology = Topology::new(left, right)?;
        topology.check_leaves(leaves)?;
        check_row_counts(leaves, target, weights)?;
        check_row_counts(leaves, target, frequencies)?;
        let rows: Vec<u32> = (0..leaves.len() as u32)
            .filter(|&row| weights.is_none_or(|weights| weights[row as usize] > 0.0))
            .collect();
        let weights = match weights.filter(|_| !rows.is_empty()) {
            Some(weights) => Weights::new(leaves.len(), &rows, |row| weights[row])?,
            None => Weights::EQUAL,
        };
        let rows_and_leaves = rows.iter().map(|&row| (row as usize, leaves[row as usize] as usize));
        let data = RowData { target, criterion, weights: &weights, frequencies };
        let mut statistics = NodeStatistics::from_rows(&topology, data, rows_and_leaves)?;
        statistics.scale_weights(weights.unit);
        Ok(statistics)
    })?;
    to_python_statistics(py, statistics)
}

#[pyfunction]
pub fn merge_node_statistics(
    py: Python,
    task: TaskInput,
    first: StatisticsInput,
    second: StatisticsInput,
) -> PyResult<Py<PyAny>> {
    let mut merged = first.as_statistics(&task)?;
    merged.merge_with(&second.as_statistics(&task)?).map_err(to_python_error)?;
    to_python_statistics(py, merged)
}

#[pyfunction]
pub fn compute_node_risks(
    py: Python,
    task: TaskInput,
    statistics: StatisticsInput,
) -> PyResult<NodeRisks> {
    let (statistics, task) = (statistics.as_statistics(&task)?, task.as_task()?);
    let risks = py.detach(|| model::compute_node_risks(task, &statistics));
    Ok(NodeRisks::new(py, risks.map_err(to_python_error)?))
}

#[pyfunction]
#[pyo3(signature = (left, right, *, task, statistics, smoothing))]
pub fn compute_smoothed_risks(
    py: Python,
    left: InputVector<i64>,
    right: InputVector<i64>,
    task: TaskInput,
    statistics: StatisticsInput,
    smoothing: f64,
) -> PyResult<NodeRisks> {
    let (left, right) = (left.as_slice()?, right.as_slice()?);
    let (statistics, task) = (statistics.as_statistics(&task)?, task.as_task()?);
    let risks = py.detach(|| {
        model::compute_smoothed_risks(&Topology::new(left, right)?, task, &statistics, smoothing)
    });
    Ok(NodeRisks::new(py, risks.map_err(to_python_error)?))
}

#[derive(FromPyObject)]
pub struct FoldStatisticsInput<'py> {
    left: InputVector<'py, i64>,
    right: InputVector<'py, i64>,
    train: StatisticsInput<'py>,
    test: StatisticsInput<'py>,
}

#[pyfunction]
pub fn select_smoothing(
    py: Python,
    task: TaskInput,
    folds: Vec<FoldStatisticsInput>,
    strengths: Vec<f64>,
) -> PyResult<f64> {
    let validate_fold = |fold: &FoldStatisticsInput| {
        let (left, right) = (fold.left.as_slice()?, fold.right.as_slice()?);
        let statistics = [&fold.train.as_statistics(&task)?, &fold.test.as_statistics(&task)?];
        let task = task.as_task()?;
        py.detach(|| validate_strengths(&Topology::new(left, right)?, task, statistics, &strengths))
            .map_err(to_python_error)
    };
    let losses = folds.iter().map(validate_fold).collect::<PyResult<Vec<_>>>()?;
    select_strength(&strengths, &losses).map_err(to_python_error)
}

#[pyfunction]
#[pyo3(signature = (left, right, *, task, statistics, smoothing))]
pub fn estimate_nodes(
    py: Python,
    left: InputVector<i64>,
    right: InputVector<i64>,
    task: TaskInput,
    statistics: StatisticsInput,
    smoothing: f64,
) -> PyResult<NodeEstimates> {
    let (left, right) = (left.as_slice()?, right.as_slice()?);
    let (statistics, task) = (statistics.as_statistics(&task)?, task.as_task()?);
    let estimates = py
        .detach(|| {
            model::estimate_nodes(&Topology::new(left, right)?, task, &statistics, smoothing)
        })
        .map_err(to_python_error)?;
    let value = estimates.value.into_owned();
    Ok(match task {
        Task::Classification(task) => NodeEstimates {
            value: to_matrix(py, value, task.class_count)?.into_any().unbind(),
            predicted_class: Some(to_owned_vector(py, estimates.predicted_class.into_owned())),
        },
        Task::Regression => {
            NodeEstimates { value: to_owned_vector(py, value).into_any(), predicted_class: None }
        }
    })
}

#[pyfunction]
pub fn compute_feature_importances<'py>(
    py: Python<'py>,
    left: InputVector<i64>,
    right: InputVector<i64>,
    feature: InputVector<i64>,
    impurity: InputVector<f64>,
    n_features: usize,
) -> PyResult<OutputVector<'py, f64>> {
    let children = [left.as_slice()?, right.as_slice()?];
    let (feature, impurity) = (feature.as_slice()?, impurity.as_slice()?);
    let importances = model::compute_feature_importances(children, feature, impurity, n_features);
    Ok(importances.map_err(to_python_error)?.into_pyarray(py))
}
