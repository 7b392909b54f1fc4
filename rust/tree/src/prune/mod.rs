//! Optimal pruning of any binary tree with an additive node risk.
//!
//! All kernels break ties by fewest leaves, then by fewest leaves in the left child. Integer risks
//! are compared exactly, and others up to [`rounding::RELATIVE_ERROR`].

mod alpha;
mod convolve;
mod frontier;
mod hull;
mod max_leaves;
mod path;
mod pruner;
mod rounding;
#[cfg(test)]
mod tests;

pub use frontier::PruningFrontier;
pub use hull::{Envelope, compute_envelope};
pub use path::PruningPath;
pub use pruner::{PrunedNodes, Pruner};
