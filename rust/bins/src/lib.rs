//! The bins of a column that maximise mutual information with the class, at every size
//! (section 3.2).
//!
//! A column's *cells* are its categories, or the intervals between all the cuts that any size uses.
//! The bins of each size are a grouping of the cells, so one table of class counts serves all
//! sizes. The *cost* of a bin is its weight times the entropy of its classes; minimising the total
//! cost maximises the mutual information.

mod binning_path;
mod categorical;
mod cells;
mod cumulative_counts;
mod encode;
mod fit;
mod monotonic;
mod ordered;
mod segmentation;
mod smoothing;
mod training;
mod trend;

use mpesr_base::{ValueScale, x_ln_x};

pub use binning_path::BinningPath;
pub use cells::Cells;
pub use encode::{ColumnEncoding, encode_table};
pub use fit::{BinningProblem, BinningResult, ColumnSpec, Settings};
pub use smoothing::SmoothedCounts;

/// The limits and the constraint of one column's search.
#[derive(Clone, Copy)]
struct SearchOptions {
    max_bins: usize,
    max_candidates: usize,
    monotonic: bool,
    scale: ValueScale,
}

/// Returns the cost of a bin with these class counts.
#[inline(always)]
fn compute_cost(class_counts: impl Iterator<Item = f64>) -> f64 {
    let (total, term_sum) = class_counts
        .fold((0.0, 0.0), |(total, term_sum), count| (total + count, term_sum + x_ln_x(count)));
    x_ln_x(total) - term_sum
}

/// Returns the number of rows outside the most frequent class, or 1 if there are fewer.
fn count_minority(class_rows: &[f64]) -> f64 {
    (sum_counts(class_rows) - class_rows.iter().copied().fold(0.0, f64::max)).max(1.0)
}

#[inline(always)]
fn sum_counts(class_counts: &[f64]) -> f64 {
    class_counts.iter().sum()
}
