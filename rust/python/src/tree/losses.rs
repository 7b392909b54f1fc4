//! Bindings for the validation losses of trees and forests, given each row's leaf.

use mpesr_tree::Topology;
use mpesr_tree::forest::{self, ForestMember};
use mpesr_tree::model::{self, LeafRow, NodeEstimates};
use pyo3::prelude::*;

use super::inputs::{TargetInput, TaskInput, ValueInput, check_row_counts, parse_loss};
use crate::arrays::{InputVector, OutputMatrix, as_optional_slice, to_loss_matrix};
use crate::jobs::ExecutionContext;

#[pyfunction]
#[pyo3(signature = (
    context, left, right, leaves, y, *, task, loss, sample_weight, value, predicted_class
))]
#[allow(clippy::too_many_arguments)]
pub fn compute_node_losses<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    left: InputVector<i64>,
    right: InputVector<i64>,
    leaves: InputVector<i64>,
    y: TargetInput,
    task: TaskInput,
    loss: &str,
    sample_weight: Option<InputVector<f64>>,
    value: ValueInput,
    predicted_class: Option<InputVector<i64>>,
) -> PyResult<OutputMatrix<'py, f64>> {
    let (left, right, leaves) = (left.as_slice()?, right.as_slice()?, leaves.as_slice()?);
    let (target, loss) = (task.as_target(&y)?, parse_loss(loss)?);
    let weights = as_optional_slice(sample_weight.as_ref())?;
    let estimates = NodeEstimates {
        value: value.as_row_major()?.into(),
        predicted_class: as_optional_slice(predicted_class.as_ref())?.unwrap_or_default().into(),
    };
    let nanoseconds = 100.0 * leaves.len() as f64 + 10.0 * left.len() as f64;
    let losses = context.run(py, nanoseconds, |_| {
        let topology = Topology::new(left, right)?;
        topology.check_leaves(leaves)?;
        check_row_counts(leaves, target, weights)?;
        let rows = leaves.iter().enumerate().map(|(row, &leaf)| LeafRow {
            row,
            leaf: leaf as usize,
            weight: weights.map_or(1.0, |weights| weights[row]),
        });
        model::compute_node_losses(&topology, target, loss, &estimates, rows)
    })?;
    to_loss_matrix(py, losses)
}

#[derive(FromPyObject)]
pub struct ForestMemberInput<'py> {
    left: InputVector<'py, i64>,
    right: InputVector<'py, i64>,
    first_alpha_index: InputVector<'py, i64>,
    value: ValueInput<'py>,
    leaves: InputVector<'py, i64>,
}

impl ForestMemberInput<'_> {
    fn as_member(&self) -> PyResult<ForestMember<'_>> {
        Ok(ForestMember {
            left: self.left.as_slice()?,
            right: self.right.as_slice()?,
            first_alpha_index: self.first_alpha_index.as_slice()?,
            value: self.value.as_row_major()?,
            leaves: self.leaves.as_slice()?,
        })
    }
}

#[pyfunction]
#[pyo3(signature = (context, members, y, *, task, loss, sample_weight, tree_counts, n_alphas))]
#[allow(clippy::too_many_arguments)]
pub fn compute_forest_losses<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    members: Vec<ForestMemberInput>,
    y: TargetInput,
    task: TaskInput,
    loss: &str,
    sample_weight: InputVector<f64>,
    tree_counts: Vec<usize>,
    n_alphas: usize,
) -> PyResult<OutputMatrix<'py, f64>> {
    let (target, loss, weights) =
        (task.as_target(&y)?, parse_loss(loss)?, sample_weight.as_slice()?);
    let members = members.iter().map(ForestMemberInput::as_member).collect::<PyResult<Vec<_>>>()?;
    let nanoseconds = (weights.len() * members.len() * n_alphas) as f64;
    let losses = context.run(py, nanoseconds, |job| {
        forest::compute_forest_losses(job, &members, &tree_counts, n_alphas, target, loss, weights)
    })?;
    to_loss_matrix(py, losses)
}
