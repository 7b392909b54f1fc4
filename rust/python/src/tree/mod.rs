//! `mpesr._core.tree`: growth, pruning and prediction.

mod explain;
mod fit;
mod inputs;
mod losses;
mod nodes;
mod predict;
mod prune;

use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

pub use fit::Splits;
pub use predict::SplitsInput;

/// An array that a result class owns.
pub type OwnedVector<T> = Py<PyArray1<T>>;

pub fn to_owned_vector<T: Element>(py: Python, values: Vec<T>) -> OwnedVector<T> {
    values.into_pyarray(py).unbind()
}

#[pymodule(submodule, name = "tree")]
pub mod tree_module {
    #[pymodule_export]
    use super::explain::{DecisionPaths, compute_contributions, list_paths};
    #[pymodule_export]
    use super::fit::{FittedTree, FittedTrees, Splits, fit_trees};
    #[pymodule_export]
    use super::losses::{compute_forest_losses, compute_node_losses};
    #[pymodule_export]
    use super::nodes::{
        ClassStatistics, NodeEstimates, NodeRisks, RegressionStatistics,
        compute_feature_importances, compute_node_risks, compute_node_statistics,
        compute_smoothed_risks, estimate_nodes, merge_node_statistics, select_smoothing,
    };
    #[pymodule_export]
    use super::predict::TreePredictor;
    #[pymodule_export]
    use super::prune::{PrunedNodes, Pruner, PruningFrontier, PruningPath, compute_depths};
}
