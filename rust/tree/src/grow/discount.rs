//! The discount of a categorical split's gain for chance. O(entries + categories·classes).
//!
//! On noise, the gain of the best subset grows linearly with the number of categories, so without
//! a discount such a column wins splits from informative ones. A column of high cardinality is
//! always discounted. With `discount_all_categorical`, so is any other column that is not
//! significant at the root. Significant columns are exempt because small nodes lack the power to
//! confirm a real effect: discounting them lowers R² on the diamonds table from 0.945 to 0.916.

use mpesr_base::dot;

use super::GrowthOptions;
use super::columns::{ColumnEntries, ColumnKind};
use super::criterion::Criterion;
use super::histogram::{CategoryHistogram, ROWS, VECTOR, WEIGHT};
use super::partition::Column;

/// Noise exceeds its mean scatter by this many standard deviations in about 5% of nodes.
const NULL_DEVIATIONS: f64 = 2.0;
/// The normal quantile of a one-sided test at 0.5%, the fraction of noise columns left undiscounted.
const SIGNIFICANCE_QUANTILE: f64 = 2.576;
/// Splits that are all consistent with noise are still ranked by gain, not by feature index. With
/// 32 categories this leaves 2% of the gain of one degree of freedom.
const MIN_DISCOUNT_FACTOR: f64 = 0.001;

#[derive(Clone, Copy, PartialEq)]
pub enum Discount {
    None,
    /// The column is not significant at the root.
    Insignificant,
    /// The factor may be zero, and the column loses ties.
    HighCardinality,
}

/// The scatter between the category means of one column in one node.
pub struct CategoryScatter {
    observed: f64,
    /// The expected value under permuted targets.
    null_mean: f64,
    category_count: f64,
    observation_count: f64,
}

impl CategoryScatter {
    /// The row counts of `histogram` must include `frequencies`.
    pub fn new<C: Criterion>(
        criterion: &C,
        node: &C::Summary,
        column: &Column,
        histogram: &CategoryHistogram,
        frequencies: Option<&[f64]>,
    ) -> Self {
        let mean = histogram.compute_mean();
        let mean_square = dot(&mean, &mean);
        let get_vector_entry = criterion.map_vector_entries(node);
        let (mut observed, mut null_mean) = (-mean_square * histogram.total[WEIGHT], 0.0);
        for (run, record) in column.iter_runs().zip(histogram.iter_records()) {
            observed += dot(&record[VECTOR..], &record[VECTOR..]) / record[WEIGHT];
            for entry in run {
                let (index, weight, value) = get_vector_entry(entry.row());
                let deviation = value * value - 2.0 * value * mean[index] + mean_square;
                let observation_weight =
                    frequencies.map_or(weight, |frequencies| weight / frequencies[entry.row()]);
                null_mean += weight * observation_weight * deviation / record[WEIGHT];
            }
        }
        let (category_count, count) = (histogram.category_count as f64, histogram.total[ROWS]);
        null_mean *= (category_count - 1.0) / category_count * count / (count - 1.0);
        Self { observed, null_mean, category_count, observation_count: count }
    }

    /// Returns the factor in [0, 1] that multiplies the gain: the squared fraction of the scatter
    /// that exceeds its null mean plus `NULL_DEVIATIONS` standard deviations.
    pub fn compute_discount_factor(&self, discount: Discount) -> f64 {
        let threshold =
            self.null_mean * (1.0 + NULL_DEVIATIONS * self.compute_null_variance().sqrt());
        let excess = if self.observed > threshold { 1.0 - threshold / self.observed } else { 0.0 };
        let min_factor =
            if discount == Discount::Insignificant { MIN_DISCOUNT_FACTOR } else { 0.0 };
        excess.powi(2).max(min_factor)
    }

    /// Returns the variance of `observed / null_mean` under permutations of a scalar target.
    fn compute_null_variance(&self) -> f64 {
        2.0 / (self.category_count - 1.0) * (1.0 - self.category_count / self.observation_count)
    }

    /// A chi-squared test, by the cube-root approximation of Wilson and Hilferty (1931).
    fn is_significant(&self, target_dimension: f64) -> bool {
        let variance = self.compute_null_variance() / (9.0 * target_dimension);
        let critical_ratio = (1.0 - variance + SIGNIFICANCE_QUANTILE * variance.sqrt()).powi(3);
        self.observed > critical_ratio * self.null_mean
    }
}

/// Returns the degrees of freedom per category, tr(Σ)² / tr(Σ²) (Satterthwaite 1946), where Σ is the
/// covariance of the class indicators. It is 1 for a numeric target or two classes.
fn compute_target_dimension(mean: &[f64]) -> f64 {
    if mean.len() <= 2 {
        return 1.0;
    }
    let [squares, cubes] = [2, 3].map(|power| mean.iter().map(|p| p.powi(power)).sum::<f64>());
    let dimension = (1.0 - squares).powi(2) / (squares - 2.0 * cubes + squares * squares);
    // The bounds absorb the cancellation when one class has nearly all the weight.
    dimension.max(1.0).min((mean.len() - 1) as f64)
}

/// Sets [`Discount::Insignificant`] in `kinds`, if `options.discount_all_categorical` is set.
pub fn mark_insignificant_columns<C: Criterion>(
    criterion: &C,
    kinds: &mut [ColumnKind],
    entries: &mut [ColumnEntries],
    rows: &[u32],
    options: &GrowthOptions,
) {
    let is_candidate =
        |kind: &ColumnKind| matches!(kind, ColumnKind::Categorical { discount: Discount::None });
    if !options.discount_all_categorical || !kinds.iter().any(is_candidate) {
        return;
    }
    let (mut root, mut histogram) = (criterion.create_buffers().0, CategoryHistogram::default());
    if criterion.summarize_rows(rows, &mut root).is_pure {
        return;
    }
    for (feature, (kind, entries)) in kinds.iter_mut().zip(entries).enumerate() {
        if is_candidate(kind)
            && let Some(column) =
                Column::new(&mut entries.rows, feature, entries.missing_count, rows.len())
        {
            histogram.build_histogram(criterion, &root, &column);
            if let Some(frequencies) = options.frequencies {
                histogram.apply_frequencies(&column, frequencies);
            }
            let scatter =
                CategoryScatter::new(criterion, &root, &column, &histogram, options.frequencies);
            if !scatter.is_significant(compute_target_dimension(&histogram.compute_mean())) {
                *kind = ColumnKind::Categorical { discount: Discount::Insignificant };
            }
        }
    }
}
