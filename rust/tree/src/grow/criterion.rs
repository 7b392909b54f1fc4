//! The interface between the tree builder and a split criterion.
//!
//! A split's *score* is its impurity decrease plus a constant that depends only on the node.

use std::ops::{Add, Sub};

use mpesr_base::SortedIndex;

/// Integer row weights, whose total is below 2⁵².
pub trait Weighting: Copy + Sync {
    /// Wide enough for the square of a total.
    type Square: Copy + Default + Add<Output = Self::Square> + Sub<Output = Self::Square>;

    /// A running sum of weights, or `()` if it equals the row count.
    type WeightSum: Copy + Default;

    fn get_weight(self, row: usize) -> i64;
    fn make_weight_sum(weight: i64) -> Self::WeightSum;
    fn get_total_weight(weight_sum: Self::WeightSum, rows: f64) -> f64;
    fn multiply_weights(a: i64, b: i64) -> Self::Square;
    fn to_float(square: Self::Square) -> f64;
}

#[derive(Clone, Copy)]
pub struct UniformWeights;

impl Weighting for UniformWeights {
    type Square = i64;
    type WeightSum = ();

    #[inline(always)]
    fn make_weight_sum(_: i64) {}

    #[inline(always)]
    fn get_total_weight((): (), rows: f64) -> f64 {
        rows
    }

    #[inline(always)]
    fn get_weight(self, _: usize) -> i64 {
        1
    }

    #[inline(always)]
    fn multiply_weights(a: i64, b: i64) -> i64 {
        a * b
    }

    #[inline(always)]
    fn to_float(square: i64) -> f64 {
        square as f64
    }
}

impl Weighting for &[i64] {
    type Square = i128;
    type WeightSum = i64;

    #[inline(always)]
    fn make_weight_sum(weight: i64) -> i64 {
        weight
    }

    #[inline(always)]
    fn get_total_weight(weight_sum: i64, _: f64) -> f64 {
        weight_sum as f64
    }

    #[inline(always)]
    fn get_weight(self, row: usize) -> i64 {
        self[row]
    }

    #[inline(always)]
    fn multiply_weights(a: i64, b: i64) -> i128 {
        i128::from(a) * i128::from(b)
    }

    /// In two exact halves, because `as f64` on an `i128` is a library call.
    #[inline(always)]
    fn to_float(square: i128) -> f64 {
        const SPLIT: i64 = 1 << 52;
        (square >> 52) as i64 as f64 * SPLIT as f64 + (square as i64 & (SPLIT - 1)) as f64
    }
}

/// The part of a node's summary that every criterion has.
#[derive(Clone, Copy, Default)]
pub struct NodeProperties {
    pub weight: f64,
    pub is_pure: bool,
    /// Scores closer than this are tied. It lies well above their rounding errors.
    pub resolution: f64,
}

/// Moves a node's rows to the right child, one at a time.
pub trait Sweep: Copy {
    /// The statistics from which a cut is scored, apart from the number of rows moved.
    type PrefixStatistics: Copy;

    fn move_row(&mut self, row: usize) -> Self::PrefixStatistics;
    #[inline(always)]
    fn move_row_pair(&mut self, rows: [usize; 2]) -> [Self::PrefixStatistics; 2] {
        [self.move_row(rows[0]), self.move_row(rows[1])]
    }
    /// Returns the mean run length from which [`Sweep::move_run`] is faster than scoring each row.
    #[inline(always)]
    fn get_min_run_length(&self) -> usize {
        16
    }
    /// Moves the first run of `entries`, which is not empty. Returns its length too.
    #[inline(always)]
    fn move_run(&mut self, entries: &[SortedIndex]) -> (usize, Self::PrefixStatistics) {
        let mut prefix = self.move_row(entries[0].row());
        let mut length = 1;
        for entry in entries[1..].iter().take_while(|entry| !entry.starts_run()) {
            (length, prefix) = (length + 1, self.move_row(entry.row()));
        }
        (length, prefix)
    }
    /// Must vectorize, and must not panic on a stale `prefix`.
    fn compute_score(&self, prefix: Self::PrefixStatistics, moved_rows: f64) -> f64;
}

/// Categories are compared through vectors: the weight of each class, or a weighted sum.
pub trait Criterion: Sync {
    type Summary: Sync;
    type Scratch;
    type PrefixStatistics: Copy + Default;
    /// Whether a child is allowed only if its vector's single entry exceeds the zero tolerance.
    const REQUIRES_POSITIVE_SUM: bool = false;
    /// Whether a child scores |vector|² / weight, which histograms can bound.
    const IS_QUADRATIC: bool;
    /// Whether the vector is one sum of targets, and not the class weights.
    const IS_NUMERIC: bool;

    fn create_buffers(&self) -> (Self::Summary, Self::Scratch);
    fn summarize_rows(&self, rows: &[u32], summary: &mut Self::Summary) -> NodeProperties;
    fn start_sweep<'a>(
        &'a self,
        node: &'a Self::Summary,
        scratch: &'a mut Self::Scratch,
    ) -> impl Sweep<PrefixStatistics = Self::PrefixStatistics>;

    fn vector_len(&self, node: &Self::Summary) -> usize;
    /// Returns a function from a row to the vector index that it adds to, its weight, and its value
    /// per unit of weight.
    fn map_vector_entries(&self, node: &Self::Summary) -> impl Fn(usize) -> (usize, f64, f64);
    /// Returns one child's part of a score. `terms` sums [`Criterion::compute_term`] over its
    /// vector.
    #[inline(always)]
    fn score_child(&self, terms: f64, weight: f64) -> f64 {
        terms / weight
    }
    #[inline(always)]
    fn compute_term(&self, sum: f64) -> f64 {
        sum * sum
    }
    /// See [`Criterion::REQUIRES_POSITIVE_SUM`].
    fn get_zero_tolerance(&self, _: &Self::Summary) -> f64 {
        0.0
    }
}
