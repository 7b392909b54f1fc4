//! Bindings for pruning.

use mpesr_tree::{Topology, prune};
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use super::{OwnedVector, to_owned_vector};
use crate::arrays::{InputMatrix, InputVector, OutputVector, as_row_major, to_loss_matrix};
use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;

/// A pruned tree, numbered in preorder.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct PrunedNodes {
    node_indices: OwnedVector<i64>,
    left: OwnedVector<i64>,
    right: OwnedVector<i64>,
}

impl PrunedNodes {
    fn new(py: Python, nodes: prune::PrunedNodes) -> Self {
        Self {
            node_indices: to_owned_vector(py, nodes.node_indices),
            left: to_owned_vector(py, nodes.left),
            right: to_owned_vector(py, nodes.right),
        }
    }
}

/// The optimal prunings for increasing alpha.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct PruningPath {
    alphas: OwnedVector<f64>,
    n_leaves: OwnedVector<i64>,
    risk: OwnedVector<f64>,
}

/// The minimum risk, and its validation loss sums, within 1, 2, ... leaves.
#[pyclass(frozen, get_all, module = "mpesr._core.tree")]
pub struct PruningFrontier {
    risk: OwnedVector<f64>,
    losses: Py<PyArray2<f64>>,
}

impl PruningFrontier {
    pub(super) fn new(py: Python, frontier: prune::PruningFrontier) -> PyResult<Self> {
        Ok(Self {
            risk: to_owned_vector(py, frontier.risk),
            losses: to_loss_matrix(py, frontier.losses)?.unbind(),
        })
    }
}

/// A validated tree with node risks, which can be pruned repeatedly.
#[pyclass(frozen, module = "mpesr._core.tree")]
pub struct Pruner(prune::Pruner);

impl Pruner {
    /// Assumes the worst case, a chain, which takes quadratic time and must be interruptible.
    fn estimate_nanoseconds(&self, max_leaves: usize) -> f64 {
        self.0.node_count() as f64 * (20.0 + self.0.leaf_count().min(max_leaves) as f64 / 100.0)
    }
}

#[pymethods]
impl Pruner {
    #[new]
    fn new(
        py: Python,
        left: InputVector<i64>,
        right: InputVector<i64>,
        risk: InputVector<f64>,
        scale: f64,
    ) -> PyResult<Self> {
        let (left, right, risk) = (left.as_slice()?, right.as_slice()?, risk.as_slice()?);
        py.detach(|| prune::Pruner::new(&Topology::new(left, right)?, risk, scale))
            .map(Self)
            .map_err(to_python_error)
    }

    fn prune_at_alpha(&self, py: Python, alpha: f64) -> PrunedNodes {
        PrunedNodes::new(py, py.detach(|| self.0.prune_at_alpha(alpha)))
    }

    fn prune_to_size(
        &self,
        py: Python,
        context: ExecutionContext,
        max_leaves: usize,
    ) -> PyResult<PrunedNodes> {
        let nanoseconds = self.estimate_nanoseconds(max_leaves);
        let nodes = context.run(py, nanoseconds, |job| self.0.prune_to_size(job, max_leaves))?;
        Ok(PrunedNodes::new(py, nodes))
    }

    fn prune_by_mask(&self, py: Python, keep_split: InputVector<bool>) -> PyResult<PrunedNodes> {
        let keep_split = keep_split.as_slice()?;
        let nodes = py.detach(|| self.0.prune_by_mask(keep_split)).map_err(to_python_error)?;
        Ok(PrunedNodes::new(py, nodes))
    }

    fn compute_priorities<'py>(&self, py: Python<'py>, salt: u32) -> OutputVector<'py, f64> {
        py.detach(|| self.0.compute_priorities(salt)).into_pyarray(py)
    }

    fn compute_path(&self, py: Python) -> PruningPath {
        let path = py.detach(|| self.0.compute_path());
        PruningPath {
            alphas: to_owned_vector(py, path.alphas),
            n_leaves: to_owned_vector(py, path.n_leaves),
            risk: to_owned_vector(py, path.risk),
        }
    }

    #[pyo3(signature = (context, max_leaves, node_losses=None))]
    fn compute_frontier(
        &self,
        py: Python,
        context: ExecutionContext,
        max_leaves: usize,
        node_losses: Option<InputMatrix<f64>>,
    ) -> PyResult<PruningFrontier> {
        let losses = node_losses
            .as_ref()
            .map(|losses| as_row_major(losses, mpesr_base::LOSS_SUM_COUNT))
            .transpose()?;
        let losses = losses.map(|losses| losses.as_chunks().0);
        let frontier = context.run(py, self.estimate_nanoseconds(max_leaves), |job| {
            self.0.compute_frontier(job, max_leaves, losses)
        })?;
        PruningFrontier::new(py, frontier)
    }
}

#[pyfunction]
pub fn compute_depths<'py>(
    py: Python<'py>,
    left: InputVector<i64>,
    right: InputVector<i64>,
) -> PyResult<OutputVector<'py, i64>> {
    let (left, right) = (left.as_slice()?, right.as_slice()?);
    let depths = py.detach(|| Topology::new(left, right).map(|tree| tree.compute_depths()));
    Ok(depths.map_err(to_python_error)?.into_pyarray(py))
}
