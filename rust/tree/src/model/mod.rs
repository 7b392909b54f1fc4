//! A decision tree as flat arrays with one entry per node.
//!
//! Four parts vary independently: the [`NodeStatistics`] of the training rows, the split criterion
//! and risk of the [`Task`], the smoothing of the [`NodeEstimates`], and the validation [`Loss`].

mod estimator;
mod losses;
mod moments;
mod predictor;
mod risks;
mod splits;
mod statistics;
mod task;
#[cfg(test)]
mod tests;

pub use estimator::{NodeEstimates, estimate_nodes};
pub use losses::{LeafRow, Loss, compute_node_losses};
pub use moments::Moments;
pub use predictor::TreePredictor;
pub use risks::{
    NodeRisks, compute_class_losses_by_node, compute_feature_importances, compute_node_risks,
    compute_smoothed_risks, sum_estimate_losses,
};
pub use splits::{Split, SplitCondition, SplitKind, Splits, SplitsView};
pub(crate) use statistics::reject_task_mismatch;
pub use statistics::{NodeStatistics, RowData, TargetStatistics};
pub use task::{ClassRisk, Classification, ImpurityKind, RegressionCriterion, Target, Task};
