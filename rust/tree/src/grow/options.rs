//! The options of tree growth. Validating them against the rows is O(rows).

use mpesr_base::{Result, Simd, ValueScale, ensure};

use super::leaf_bound::{LeafBound, is_worth_bounding};
use crate::model::{RegressionCriterion, Target};

/// Up to this total, sums of frequencies are exact in `f64`.
const MAX_TOTAL_FREQUENCY: f64 = (1u64 << 53) as f64;
/// Below this, a node's sorted columns fit in the L2 cache, where partitioning them is as fast as
/// histograms.
const MIN_BINNED_ROWS: usize = 8192;

#[derive(Clone, Copy)]
pub struct GrowthOptions<'a> {
    pub max_depth: usize,
    pub min_samples_leaf: usize,
    /// The number of observations that each row represents: its whole-number sample weight, without
    /// class weights or priors. `min_samples_leaf` and the categorical discount count observations.
    /// Ignored if the total exceeds 2⁵³, where every `f64` is a whole number.
    pub frequencies: Option<&'a [f64]>,
    /// Ignored in classification.
    pub regression_criterion: RegressionCriterion,
    /// Whether the gain of a categorical split is discounted for chance at any number of
    /// categories, or only at high cardinality. Columns that are significant at the root are exempt.
    pub discount_all_categorical: bool,
    /// Determines how each column's thresholds are rounded. Columns without an entry are numbers.
    pub scales: &'a [ValueScale],
    pub leaf_bound: Option<LeafBound<'a>>,
    /// With binned columns and no `leaf_bound`, smaller nodes are sorted. It affects only speed.
    pub min_binned_rows: usize,
    pub simd: Simd,
}

impl Default for GrowthOptions<'_> {
    fn default() -> Self {
        Self {
            max_depth: usize::MAX,
            min_samples_leaf: 1,
            frequencies: None,
            regression_criterion: RegressionCriterion::default(),
            discount_all_categorical: false,
            scales: &[],
            leaf_bound: None,
            min_binned_rows: MIN_BINNED_ROWS,
            simd: Simd::detect(),
        }
    }
}

impl<'a> GrowthOptions<'a> {
    /// Checks the options on `rows`, and drops `frequencies` if they are ignored or all 1.
    pub(super) fn validate_for_rows(
        mut self,
        target: Target,
        row_count: usize,
        rows: &[u32],
    ) -> Result<Self> {
        if let (Target::Regression(y), RegressionCriterion::Poisson) =
            (target, self.regression_criterion)
        {
            let is_valid = rows.iter().all(|&row| y[row as usize] >= 0.0);
            ensure!(is_valid, "criterion='poisson' requires y >= 0, but y has a negative value");
        }
        if let Some(LeafBound { max_leaves, .. }) = self.leaf_bound {
            ensure!(max_leaves > 0, "max_leaves must be positive");
            self.max_depth = self.max_depth.min(max_leaves - 1);
            self.leaf_bound = self.leaf_bound.filter(|_| is_worth_bounding(max_leaves, rows.len()));
        }
        if let Some(frequencies) = self.frequencies {
            let length = frequencies.len();
            ensure!(length == row_count, "frequencies has length {length}; expected {row_count}");
            let selected = rows.iter().map(|&row| frequencies[row as usize]);
            let is_valid = selected.clone().all(|value| value >= 1.0 && value.fract() == 0.0);
            ensure!(is_valid, "frequencies must be whole numbers >= 1 in the training rows");
            let total: f64 = selected.sum();
            if total == rows.len() as f64 || total > MAX_TOTAL_FREQUENCY {
                self.frequencies = None;
            }
        }
        Ok(self)
    }

    /// Returns whether a leaf can be invalid although it has rows.
    pub fn constrains_leaves(&self) -> bool {
        self.min_samples_leaf > 1 || self.regression_criterion == RegressionCriterion::Poisson
    }

    /// Returns `frequencies` if `min_samples_leaf` depends on them.
    #[inline(always)]
    pub(super) fn get_leaf_frequencies(&self) -> Option<&'a [f64]> {
        self.frequencies.filter(|_| self.min_samples_leaf > 1)
    }
}
