//! Binary trees: growth, optimal pruning and prediction.

pub mod binned;
mod features;
pub mod fit;
pub mod forest;
pub mod grow;
pub mod model;
pub mod prune;
pub mod smoothing;
mod topology;

pub use features::{Features, SparseRows};
pub use topology::Topology;
