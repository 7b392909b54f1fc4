//! `mpesr._core.ensemble`: shrinking forests and boosted models.

use mpesr_ensemble::{self as ensemble, Link, ShrinkOptions, Tree};
use mpesr_tree::Topology;
use numpy::{PyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Dense, InputMatrix, InputVector, as_row_major, to_matrix};
use crate::errors::{reject_option, to_python_error};
use crate::jobs::ExecutionContext;
use crate::tree::{OwnedVector, Splits, SplitsInput, to_owned_vector};

#[derive(FromPyObject)]
struct TreeInput<'py> {
    left: InputVector<'py, i64>,
    right: InputVector<'py, i64>,
    splits: SplitsInput<'py>,
    value: InputMatrix<'py, f64>,
    output: usize,
}

impl TreeInput<'_> {
    fn to_tree(&self) -> PyResult<Tree> {
        let (left, right) = (self.left.as_slice()?.to_vec(), self.right.as_slice()?.to_vec());
        let splits =
            self.splits.with_view(|view| view.to_splits(&Topology::new(&left, &right)?))?;
        let values = as_row_major(&self.value, self.value.shape()[1])?.to_vec();
        Ok(Tree {
            left,
            right,
            splits: splits.map_err(to_python_error)?,
            values,
            output: self.output,
        })
    }
}

#[derive(FromPyObject)]
pub struct OptionsInput<'py> {
    link: String,
    offsets: InputVector<'py, f64>,
    is_categorical: InputVector<'py, bool>,
    weights: InputVector<'py, f64>,
    budgets: Vec<usize>,
    max_trees: usize,
}

/// One tree of a shrunk ensemble.
#[pyclass(frozen, get_all, module = "mpesr._core.ensemble")]
pub struct SmallTree {
    left: OwnedVector<i64>,
    right: OwnedVector<i64>,
    splits: Py<Splits>,
    value: Py<PyArray2<f64>>,
    weight: OwnedVector<f64>,
    risk: OwnedVector<f64>,
    output: usize,
}

/// The trees within one leaf budget, and their loss against the large model.
#[pyclass(frozen, get_all, module = "mpesr._core.ensemble")]
pub struct SmallEnsemble {
    trees: Vec<Py<SmallTree>>,
    loss: f64,
}

impl SmallEnsemble {
    fn new(py: Python, result: ensemble::SmallEnsemble) -> PyResult<Self> {
        let convert_tree = |(tree, (weights, risks)): (Tree, _)| {
            let (splits, width) = (Splits::new(py, tree.flatten_splits())?, tree.value_width());
            let tree = SmallTree {
                left: to_owned_vector(py, tree.left),
                right: to_owned_vector(py, tree.right),
                splits: Py::new(py, splits)?,
                value: to_matrix(py, tree.values, width)?.unbind(),
                weight: to_owned_vector(py, weights),
                risk: to_owned_vector(py, risks),
                output: tree.output,
            };
            Py::new(py, tree)
        };
        let trees = result.trees.into_iter().zip(result.weights.into_iter().zip(result.risks));
        Ok(Self { trees: trees.map(convert_tree).collect::<PyResult<_>>()?, loss: result.loss })
    }
}

/// `trees` is any iterable, so that only one imported tree at a time is held in Python.
#[pyfunction]
pub fn shrink_ensemble(
    py: Python,
    context: ExecutionContext,
    x: Dense,
    trees: Bound<PyAny>,
    options: OptionsInput,
) -> PyResult<Vec<SmallEnsemble>> {
    let trees = trees.try_iter()?.map(|tree| tree?.extract::<TreeInput>()?.to_tree());
    let (table, trees) = (x.as_table()?, trees.collect::<PyResult<Vec<_>>>()?);
    let options = ShrinkOptions {
        link: match options.link.as_str() {
            "mean" => Link::Mean,
            "mean_probability" => Link::MeanProbability,
            "sum" => Link::Sum,
            "sigmoid" => Link::Sigmoid,
            "softmax" => Link::Softmax,
            name => return reject_option("link", name),
        },
        offsets: options.offsets.as_slice()?,
        is_categorical: options.is_categorical.as_slice()?,
        weights: options.weights.as_slice()?,
        budgets: &options.budgets,
        max_trees: options.max_trees,
    };
    let nanoseconds = 1000.0 * (table.row_count() * trees.len()) as f64;
    let results = context
        .run(py, nanoseconds, |job| ensemble::shrink_ensemble(job, table, trees, &options))?;
    results.into_iter().map(|result| SmallEnsemble::new(py, result)).collect()
}

#[pymodule(submodule, name = "ensemble")]
pub mod ensemble_module {
    #[pymodule_export]
    use super::{SmallEnsemble, SmallTree, shrink_ensemble};
}
