//! Bindings for growing and cross-validating a decision tree.

use mpesr_base::ValueScale;
use mpesr_lookahead::{LOOKAHEAD, SearchTask, THOROUGH, search_trees};
use mpesr_tree::fit::{self, Fold, RowSubset, TreeTrainer};
use mpesr_tree::grow::GrowthOptions;
use mpesr_tree::model;
use numpy::PyArray2;
use pyo3::prelude::*;

use super::inputs::{FeatureInput, TargetInput, TaskInput, parse_loss};
use super::nodes::{NodeRisks, to_python_statistics};
use super::prune::PruningFrontier;
use super::{OwnedVector, to_owned_vector};
use crate::arrays::{InputVector, as_optional_slice, to_matrix};
use crate::errors::reject_option;
use crate::jobs::ExecutionContext;

#[derive(FromPyObject)]
pub struct RowSubsetInput<'py> {
    rows: InputVector<'py, u32>,
    class_weight: Option<InputVector<'py, f64>>,
}

impl RowSubsetInput<'_> {
    fn as_subset(&self) -> PyResult<RowSubset<'_>> {
        let class_weight = as_optional_slice(self.class_weight.as_ref())?;
        Ok(RowSubset { rows: self.rows.as_slice()?, class_weight })
    }
}

#[derive(FromPyObject)]
pub struct FoldInput<'py> {
    train: RowSubsetInput<'py>,
    test: RowSubsetInput<'py>,
}

/// The split condition of each node.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct Splits {
    split_kind: OwnedVector<i8>,
    feature: OwnedVector<i64>,
    threshold: OwnedVector<f64>,
    neighbors: Py<PyArray2<f64>>,
    missing_left: OwnedVector<bool>,
    saw_missing: OwnedVector<bool>,
    n_categories: OwnedVector<i64>,
    categories: OwnedVector<u32>,
}

impl Splits {
    pub fn new(py: Python, splits: model::Splits) -> PyResult<Self> {
        Ok(Self {
            split_kind: to_owned_vector(py, splits.kind.iter().map(|&kind| kind as i8).collect()),
            feature: to_owned_vector(py, splits.feature),
            threshold: to_owned_vector(py, splits.threshold),
            neighbors: to_matrix(py, splits.neighbors.into_flattened(), 2)?.unbind(),
            missing_left: to_owned_vector(py, splits.missing_left),
            saw_missing: to_owned_vector(py, splits.saw_missing),
            n_categories: to_owned_vector(py, splits.category_counts),
            categories: to_owned_vector(py, splits.categories),
        })
    }
}

/// An unpruned tree.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct FittedTree {
    left: OwnedVector<i64>,
    right: OwnedVector<i64>,
    splits: Py<Splits>,
    statistics: Py<PyAny>,
    risks: Py<NodeRisks>,
    smoothing: f64,
}

impl FittedTree {
    fn new(py: Python, tree: fit::FittedTree) -> PyResult<Py<Self>> {
        let tree = Self {
            left: to_owned_vector(py, tree.left),
            right: to_owned_vector(py, tree.right),
            splits: Py::new(py, Splits::new(py, tree.splits)?)?,
            statistics: to_python_statistics(py, tree.statistics)?,
            risks: Py::new(py, NodeRisks::new(py, tree.risks))?,
            smoothing: tree.smoothing,
        };
        Py::new(py, tree)
    }
}

/// The trees of all training rows, and the frontiers of each fold's trees.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct FittedTrees {
    trees: Vec<Py<FittedTree>>,
    fold_frontiers: Vec<Vec<Py<PruningFrontier>>>,
}

#[derive(FromPyObject)]
pub struct OptionsInput<'py> {
    task: TaskInput<'py>,
    loss: String,
    strengths: Vec<f64>,
    max_depth: usize,
    min_samples_leaf: usize,
    min_leaf_fraction: f64,
    discount_all_categorical: bool,
    max_leaves: usize,
    bound_strengths: Vec<f64>,
    search: String,
}

#[pyfunction]
#[pyo3(signature = (
    context, x, y, *, options, is_categorical, is_temporal, is_ordinal, sample_weight,
    has_frequency_weights, train, folds
))]
#[allow(clippy::too_many_arguments)]
pub fn fit_trees(
    py: Python,
    context: ExecutionContext,
    x: FeatureInput,
    y: TargetInput,
    options: OptionsInput,
    is_categorical: InputVector<bool>,
    is_temporal: InputVector<bool>,
    is_ordinal: InputVector<bool>,
    sample_weight: Option<InputVector<f64>>,
    has_frequency_weights: bool,
    train: RowSubsetInput,
    folds: Vec<FoldInput>,
) -> PyResult<FittedTrees> {
    let (features, sample_weight) = (x.as_features()?, as_optional_slice(sample_weight.as_ref())?);
    let scales: Vec<_> = (is_temporal.as_slice()?.iter().zip(is_ordinal.as_slice()?))
        .map(|(&is_temporal, &is_ordinal)| ValueScale::new(is_temporal, is_ordinal))
        .collect();
    let trainer = TreeTrainer {
        features,
        is_categorical: is_categorical.as_slice()?,
        target: options.task.as_target(&y)?,
        sample_weight,
        options: GrowthOptions {
            max_depth: options.max_depth,
            min_samples_leaf: options.min_samples_leaf,
            frequencies: sample_weight.filter(|_| has_frequency_weights),
            regression_criterion: options.task.get_regression_criterion(),
            discount_all_categorical: options.discount_all_categorical,
            scales: &scales,
            ..GrowthOptions::default()
        },
        min_leaf_fraction: options.min_leaf_fraction,
        strengths: &options.strengths,
        loss: parse_loss(&options.loss)?,
        max_leaves: options.max_leaves,
        bound_strengths: &options.bound_strengths,
    };
    let train = train.as_subset()?;
    let folds = (folds.iter())
        .map(|fold| Ok(Fold { train: fold.train.as_subset()?, test: fold.test.as_subset()? }))
        .collect::<PyResult<Vec<_>>>()?;
    let size = features.stored_value_count() + 4 * features.row_count() + features.column_count();
    let effort = match options.search.as_str() {
        "greedy" => None,
        "lookahead" => Some(LOOKAHEAD),
        "thorough" => Some(THOROUGH),
        name => return reject_option("search", name),
    };
    let value_nanoseconds = if effort.is_some() { 3000.0 } else { 30.0 };
    let nanoseconds = value_nanoseconds * size as f64 * (folds.len() + 1) as f64;
    let (trees, fold_frontiers): (_, Vec<Vec<_>>) = context.run(py, nanoseconds, |job| {
        let Some(effort) = effort else {
            let result = trainer.fit_and_validate(job, train, &folds)?;
            let frontiers = result.fold_frontiers.into_iter().map(|frontier| vec![frontier]);
            return Ok((vec![result.tree], frontiers.collect()));
        };
        let mut tasks = vec![SearchTask { train, test: None }];
        tasks.extend(
            folds.iter().map(|fold| SearchTask { train: fold.train, test: Some(fold.test) }),
        );
        let mut results = search_trees(job, &trainer, effort, &tasks)?;
        Ok((results.remove(0).trees, results.into_iter().map(|result| result.frontiers).collect()))
    })?;
    let convert_frontier = |frontier| Py::new(py, PruningFrontier::new(py, frontier)?);
    Ok(FittedTrees {
        trees: trees.into_iter().map(|tree| FittedTree::new(py, tree)).collect::<PyResult<_>>()?,
        fold_frontiers: (fold_frontiers.into_iter())
            .map(|frontiers| frontiers.into_iter().map(convert_frontier).collect())
            .collect::<PyResult<_>>()?,
    })
}
