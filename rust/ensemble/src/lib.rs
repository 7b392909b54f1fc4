//! Shrinks a forest or a boosted model, so that it matches the large model on training rows.
//!
//! Backfitting visits one tree at a time: it refits the node values to what the other trees leave
//! unexplained, and prunes the tree optimally. Regrowing also replaces splits.

mod backfit;
mod node_fit;
mod regrow;
mod residuals;
mod splitter;
mod tree;

pub use backfit::{ShrinkOptions, SmallEnsemble, shrink_ensemble};
pub use residuals::Link;
pub use tree::Tree;
