//! Explains the predictions of a decision tree.

mod paths;
mod shapley;

pub use paths::PathTable;
pub use shapley::{Quadrature, ShapleyTree};
