//! The arguments that the tree bindings share. Protocols are read by attribute.

use mpesr_base::{Result, ensure};
use mpesr_tree::model::{
    ClassRisk, Classification, ImpurityKind, Loss, Moments, NodeStatistics, RegressionCriterion,
    Target, TargetStatistics, Task,
};
use mpesr_tree::{Features, SparseRows};
use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::arrays::{Dense, InputMatrix, InputVector, as_row_major, impl_array_extraction};
use crate::errors::{reject_option, to_python_error};
use crate::scoring::parse_scoring;

#[derive(FromPyObject)]
pub enum FeatureInput<'py> {
    Dense(Dense<'py>),
    Sparse {
        starts: InputVector<'py, i64>,
        indices: InputVector<'py, i32>,
        values: InputVector<'py, f64>,
        n_columns: usize,
    },
}

impl FeatureInput<'_> {
    pub fn as_features(&self) -> PyResult<Features<'_>> {
        match self {
            Self::Dense(dense) => dense.as_table().map(Features::Dense),
            Self::Sparse { starts, indices, values, n_columns } => {
                let (starts, indices) = (starts.as_slice()?, indices.as_slice()?);
                SparseRows::new(starts, indices, values.as_slice()?, *n_columns)
                    .map(Features::Sparse)
                    .map_err(to_python_error)
            }
        }
    }
}

#[derive(FromPyObject)]
pub struct ClassificationInput<'py> {
    criterion: String,
    risk: String,
    n_classes: usize,
    loss_matrix: Option<InputMatrix<'py, f64>>,
}

pub enum TaskInput<'py> {
    Classification(ClassificationInput<'py>),
    Regression(RegressionCriterion),
}

impl<'py> FromPyObject<'_, 'py> for TaskInput<'py> {
    type Error = PyErr;

    fn extract(task: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match parse_regression_criterion(&task.getattr("criterion")?.extract::<String>()?) {
            Some(criterion) => Ok(Self::Regression(criterion)),
            None => task.extract().map(Self::Classification),
        }
    }
}

pub enum TargetInput<'py> {
    Labels(InputVector<'py, u16>),
    Values(InputVector<'py, f64>),
}
impl_array_extraction!(TargetInput: Labels, Values);

fn parse_impurity(parameter: &str, name: &str) -> PyResult<ImpurityKind> {
    match name {
        "gini" => Ok(ImpurityKind::Gini),
        "entropy" => Ok(ImpurityKind::Entropy),
        _ => reject_option(parameter, name),
    }
}

fn parse_regression_criterion(name: &str) -> Option<RegressionCriterion> {
    match name {
        "squared_error" => Some(RegressionCriterion::SquaredError),
        "poisson" => Some(RegressionCriterion::Poisson),
        _ => None,
    }
}

pub fn parse_loss(name: &str) -> PyResult<Loss> {
    match parse_regression_criterion(name) {
        Some(criterion) => Ok(Loss::Regression(criterion)),
        None => parse_scoring(name).map(Loss::Classification),
    }
}

fn check_shape(name: &str, shape: &[usize], expected: &[usize]) -> PyResult<()> {
    if shape == expected {
        return Ok(());
    }
    Err(PyValueError::new_err(format!("{name} has shape {shape:?}; expected {expected:?}")))
}

impl TaskInput<'_> {
    pub fn get_regression_criterion(&self) -> RegressionCriterion {
        match self {
            Self::Classification(_) => RegressionCriterion::default(),
            Self::Regression(criterion) => *criterion,
        }
    }

    pub fn as_task(&self) -> PyResult<Task<'_>> {
        let Self::Classification(task) = self else { return Ok(Task::Regression) };
        let class_count = task.n_classes;
        if class_count == 0 {
            return Err(PyValueError::new_err("n_classes must be positive"));
        }
        let loss_matrix = task.loss_matrix.as_ref().map(|matrix| {
            check_shape("loss_matrix", matrix.shape(), &[class_count; 2])?;
            as_row_major(matrix, class_count)
        });
        Ok(Task::Classification(Classification {
            class_count,
            criterion: parse_impurity("criterion", &task.criterion)?,
            risk: match task.risk.as_str() {
                "error" => ClassRisk::Error,
                "error+brier" => ClassRisk::ErrorAndProperLoss(ImpurityKind::Gini),
                "error+log_loss" => ClassRisk::ErrorAndProperLoss(ImpurityKind::Entropy),
                name => ClassRisk::Impurity(parse_impurity("risk", name)?),
            },
            loss_matrix: loss_matrix.transpose()?,
        }))
    }

    pub fn as_target<'a>(&'a self, y: &'a TargetInput) -> PyResult<Target<'a>> {
        match (self.as_task()?, y) {
            (Task::Classification(task), TargetInput::Labels(labels)) => {
                Ok(Target::Classification(task, labels.as_slice()?))
            }
            (Task::Regression, TargetInput::Values(y)) => Ok(Target::Regression(y.as_slice()?)),
            _ => Err(PyTypeError::new_err(
                "y must have dtype uint16 for classification and float64 for regression",
            )),
        }
    }
}

#[derive(FromPyObject)]
pub enum StatisticsInput<'py> {
    Classification {
        class_weights: InputMatrix<'py, f64>,
        n_rows: InputVector<'py, i64>,
    },
    Regression {
        weight: InputVector<'py, f64>,
        mean: InputVector<'py, f64>,
        deviance: InputVector<'py, f64>,
        n_rows: InputVector<'py, i64>,
    },
}

impl StatisticsInput<'_> {
    pub fn as_statistics(&self, task: &TaskInput) -> PyResult<NodeStatistics<'_>> {
        let (Self::Classification { n_rows, .. } | Self::Regression { n_rows, .. }) = self;
        let row_counts = n_rows.as_array().to_vec();
        if row_counts.is_empty() {
            return Err(PyValueError::new_err("n_rows is empty; expected at least one node"));
        }
        let target = match (self, task.as_task()?) {
            (Self::Classification { class_weights, .. }, Task::Classification(task)) => {
                let class_count = task.class_count;
                let expected = [row_counts.len(), class_count];
                check_shape("class_weights", class_weights.shape(), &expected)?;
                let class_weights = as_row_major(class_weights, class_count)?.into();
                TargetStatistics::Classification { class_count, class_weights }
            }
            (Self::Regression { weight, mean, deviance, .. }, Task::Regression) => {
                let arrays = [("weight", weight), ("mean", mean), ("deviance", deviance)];
                for (name, array) in arrays {
                    check_shape(name, array.shape(), n_rows.shape())?;
                }
                let [weight, mean, deviance] = arrays.map(|(_, array)| array.as_array());
                let nodes = (0..row_counts.len()).map(|node| Moments {
                    weight: weight[node],
                    mean: mean[node],
                    deviance: deviance[node],
                });
                TargetStatistics::Regression(task.get_regression_criterion(), nodes.collect())
            }
            _ => return Err(PyTypeError::new_err("statistics does not match the task")),
        };
        Ok(NodeStatistics { row_counts, target })
    }
}

/// Class probabilities with shape (nodes, classes), or means with shape (nodes,).
#[derive(FromPyObject)]
pub struct ValueInput<'py>(PyReadonlyArrayDyn<'py, f64>);

impl ValueInput<'_> {
    pub fn as_row_major(&self) -> PyResult<&[f64]> {
        if !self.0.is_c_contiguous() {
            return Err(PyValueError::new_err("value must be C-contiguous"));
        }
        Ok(self.0.as_slice()?)
    }
}

/// Checks that `y` and `sample_weight` have one entry for each of `leaves`.
pub fn check_row_counts(leaves: &[i64], target: Target, weights: Option<&[f64]>) -> Result<()> {
    let (expected, length) = (leaves.len(), weights.map_or(leaves.len(), <[f64]>::len));
    ensure!(length == expected, "sample_weight has length {length}; expected {expected}");
    target.check_rows(expected)
}
