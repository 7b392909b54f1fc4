//! Code shared by all kernels: errors, matrix views, SIMD dispatch and the job handle.

mod dataset;
mod error;
mod hash;
mod job;
mod math;
mod matrix;
mod memory;
mod partition;
mod scoring;
mod simd;
mod sort;
mod threshold;
mod weights;

pub use dataset::ClassificationDataset;
pub use error::{Error, Result, ensure_limit};
pub use hash::{hash_rows, mix_bits};
pub use job::{Job, REDUCTION_CHUNKS};
pub use math::{add_scaled, compute_kl_term, convolve_min_plus, dot, exp, ln, sum_pairs, x_ln_x};
pub use matrix::{Float, Matrix, Table};
pub use memory::ensure_memory;
pub use partition::partition_items;
pub use scoring::{LOSS_SUM_COUNT, LossSums, RowLosses, Scoring, add_loss, compute_pseudo_counts};
pub use simd::Simd;
pub use sort::{ColumnSorter, SortedIndex};
pub use threshold::{ValueScale, choose_threshold};
pub use weights::Weights;
