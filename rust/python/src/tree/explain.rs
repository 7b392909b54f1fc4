//! Bindings for Shapley values and decision paths.

use mpesr_explain::{PathTable, Quadrature, ShapleyTree};
use mpesr_tree::Topology;
use numpy::{PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::inputs::FeatureInput;
use super::predict::SplitsInput;
use super::{OwnedVector, to_owned_vector};
use crate::arrays::{InputMatrix, InputVector, OutputMatrix, as_row_major};
use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;

#[derive(FromPyObject)]
pub struct TreeInput<'py> {
    left: InputVector<'py, i64>,
    right: InputVector<'py, i64>,
    splits: SplitsInput<'py>,
    weight: InputVector<'py, f64>,
}

#[pyfunction]
pub fn compute_contributions<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    x: FeatureInput,
    tree: TreeInput,
    value: InputMatrix<f64>,
    points: InputVector<f64>,
    weights: InputVector<f64>,
) -> PyResult<OutputMatrix<'py, f64>> {
    let topology =
        Topology::new(tree.left.as_slice()?, tree.right.as_slice()?).map_err(to_python_error)?;
    let splits =
        tree.splits.with_view(|view| view.to_splits(&topology))?.map_err(to_python_error)?;
    let (features, width, weight) = (x.as_features()?, value.shape()[1], tree.weight.as_slice()?);
    let value = as_row_major(&value, width)?;
    let quadrature = Quadrature { points: points.as_slice()?, weights: weights.as_slice()? };
    let shape = [features.row_count(), (features.column_count() + 1) * width];
    let nanoseconds = shape[0] as f64 * (shape[1] + value.len() * quadrature.points.len()) as f64;
    context.fill_matrix(py, shape, nanoseconds, |job, out| {
        ShapleyTree::new(&topology, &splits, weight, (value, width), quadrature)?
            .compute_contributions(job, features, out)
    })
}

/// The `indices` and `indptr` of a sparse matrix with one row per path.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct DecisionPaths {
    nodes: OwnedVector<i32>,
    starts: OwnedVector<i32>,
}

#[pyfunction]
pub fn list_paths(
    py: Python,
    context: ExecutionContext,
    left: InputVector<i64>,
    right: InputVector<i64>,
    leaves: InputVector<i64>,
) -> PyResult<DecisionPaths> {
    let topology = Topology::new(left.as_slice()?, right.as_slice()?).map_err(to_python_error)?;
    let paths = PathTable::new(&topology, leaves.as_slice()?).map_err(to_python_error)?;
    let length = paths.starts[paths.starts.len() - 1] as usize;
    let nodes = context.fill_matrix(py, [length, 1], 2.0 * length as f64, |job, out| {
        paths.write_nodes(job, out)
    })?;
    Ok(DecisionPaths {
        nodes: nodes.reshape([length])?.unbind(),
        starts: to_owned_vector(py, paths.starts),
    })
}
