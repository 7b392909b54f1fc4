//! The best split found so far in one node. Each update is O(1).
//!
//! Splits are ordered by quantized score, then by the gap between the values on either side, then
//! by feature index. This is a total order, so the result is independent of thread scheduling.

use super::partition::Column;

#[derive(Clone)]
pub enum Cut {
    /// These entries of an ordered column go right.
    Entries { start: usize, end: usize },
    /// Which runs of a categorical column go right.
    Runs(Vec<bool>),
}

#[derive(Clone)]
pub struct SplitRecord {
    /// Splits with score <= `min_score` are skipped.
    pub min_score: f64,
    resolution: f64,
    sort_key: (i64, u32, i64),
    pub cut: Option<Cut>,
}

#[inline(always)]
fn make_sort_key(quantized_score: i64, gap: f64, feature: usize) -> (i64, u32, i64) {
    (quantized_score, (gap as f32).to_bits(), -(feature as i64))
}

impl SplitRecord {
    pub fn new(resolution: f64) -> Self {
        Self { min_score: f64::NEG_INFINITY, resolution, sort_key: (i64::MIN, 0, 0), cut: None }
    }

    /// Returns the best split's column, among `columns` in feature order, and its cut.
    pub fn find_column_and_cut<'a, 'b>(
        &self,
        columns: &'a [Column<'b>],
    ) -> Option<(&'a Column<'b>, &Cut)> {
        let (cut, feature) = (self.cut.as_ref()?, -self.sort_key.2 as usize);
        Some((&columns[columns.partition_point(|column| column.feature() < feature)], cut))
    }

    /// A better split has a larger key.
    pub fn get_sort_key(&self) -> (i64, u32, i64) {
        self.sort_key
    }

    /// Returns the best score to within the resolution, or -inf if there is no split.
    pub fn get_score(&self) -> f64 {
        self.min_score + 0.6 * self.resolution
    }

    /// Rounds `score` to a multiple of the resolution. `OFFSET` makes the cast round down.
    #[inline(always)]
    pub fn quantize_score(&self, score: f64) -> i64 {
        const OFFSET: i64 = 1 << 44;
        ((score / self.resolution + (OFFSET as f64 + 0.5)) as i64).saturating_sub(OFFSET)
    }

    /// Returns a lower bound on the scores that may tie with `score`.
    #[inline(always)]
    pub fn get_tie_threshold(&self, score: f64) -> f64 {
        self.min_score.max(score - 1.1 * self.resolution)
    }

    /// Whether a split with score <= `bound` could replace the current best.
    #[inline(always)]
    pub fn can_improve(&self, bound: f64, gap: f64, feature: usize) -> bool {
        // The margin covers the bound's own rounding.
        make_sort_key(self.quantize_score(bound + 0.05 * self.resolution), gap, feature)
            > self.sort_key
    }

    /// `gap` is a fraction of the column's value range.
    #[inline(always)]
    pub fn update_best_split(
        &mut self,
        quantized_score: i64,
        gap: f64,
        feature: usize,
        cut: impl FnOnce() -> Cut,
    ) {
        let sort_key = make_sort_key(quantized_score, gap, feature);
        if sort_key > self.sort_key {
            self.sort_key = sort_key;
            self.min_score = (quantized_score as f64 - 0.6) * self.resolution;
            self.cut = Some(cut());
        }
    }

    pub fn merge_with(&mut self, other: Self) {
        if other.sort_key > self.sort_key {
            *self = other;
        }
    }
}
