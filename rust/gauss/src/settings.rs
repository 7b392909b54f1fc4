//! The settings and the training set of a search, and the constants that both searches share.

use std::borrow::Cow;

use mpesr_base::{ClassificationDataset, Error, Result};

use crate::Moments;
use crate::objective::Objective;

/// A variance below this fraction of its scale is treated as rounding error.
pub const VARIANCE_TOLERANCE: f64 = 1e-10;
/// Above this ratio of dimensions to rows, the pooled covariance needs a ridge.
pub const MAX_DIM_PER_ROW: f64 = 0.1;
/// The "sample" objective subsamples to about this many rows, which bounds its cost.
const MAX_SAMPLE_ROWS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct SearchSettings<'a> {
    pub objective: Objective,
    /// The weight of the pooled covariance in each class covariance; `None` estimates it from the
    /// data.
    pub shrinkage: Option<f64>,
    pub priors: Option<&'a [f64]>,
    pub max_size: usize,
    /// Skips the projection search and keeps every direction.
    pub full_rank: bool,
}

/// The row indices of one search, and the moments of a partition of them (possibly none).
pub struct TrainingSet<'a, 'm> {
    pub moments: Vec<&'m Moments>,
    pub rows: &'a [u32],
}

impl<'m> TrainingSet<'_, 'm> {
    pub fn merge_moments(&self) -> Result<Option<Cow<'m, Moments>>> {
        let Some((&first, rest)) = self.moments.split_first() else { return Ok(None) };
        let mut merged = Cow::Borrowed(first);
        rest.iter().try_for_each(|part| merged.to_mut().merge_with(part))?;
        Ok(Some(merged))
    }

    /// Returns the rows for the "sample" objective, with weights that sum to each class's prior.
    pub fn subsample_rows(
        &self,
        data: ClassificationDataset,
        priors: &[f64],
    ) -> (Vec<u32>, Vec<f64>) {
        let mut counts = vec![0; data.classes];
        self.rows.iter().for_each(|&row| counts[data.get_label(row)] += 1);
        // Systematic sampling within each class, at a rate that keeps at least 64 of its rows.
        let sampling_rate = MAX_SAMPLE_ROWS as f64 / self.rows.len() as f64;
        let sampling_rates: Vec<f64> =
            counts.iter().map(|&count| sampling_rate.max(64.0 / f64::from(count))).collect();
        let mut credits = vec![0.0; data.classes];
        let mut totals = vec![0.0; data.classes];
        let mut rows = Vec::new();
        for &row in self.rows {
            let class = data.get_label(row);
            if credits[class] >= 0.0 && priors[class] > 0.0 {
                rows.push(row);
                totals[class] += data.get_weight(row);
                credits[class] -= 1.0;
            }
            credits[class] += sampling_rates[class];
        }
        let weight = |&row: &u32| {
            data.get_weight(row) * priors[data.get_label(row)] / totals[data.get_label(row)]
        };
        let weights = rows.iter().map(weight).collect();
        (rows, weights)
    }
}

impl SearchSettings<'_> {
    pub fn is_pooled(&self) -> bool {
        self.objective == Objective::Fisher
    }

    /// Returns normalized priors, which default to the class `weights`. A class of zero weight gets
    /// a prior of zero.
    pub fn compute_priors(&self, weights: &[f64]) -> Vec<f64> {
        let unnormalized = self.priors.unwrap_or(weights).iter().zip(weights);
        let masses: Vec<f64> =
            unnormalized.map(|(&prior, &weight)| if weight > 0.0 { prior } else { 0.0 }).collect();
        let masses = if masses.iter().any(|&mass| mass > 0.0) { &masses[..] } else { weights };
        let total: f64 = masses.iter().sum();
        masses.iter().map(|mass| mass / total).collect()
    }
}

/// Returns `data`, which a search without moments requires.
pub fn require_dataset(data: Option<ClassificationDataset>) -> Result<ClassificationDataset> {
    data.ok_or_else(|| Error::Invalid("data is required when a training set has no moments".into()))
}

/// Returns the effective row count of each class: `weights` if they are frequencies, that is whole
/// numbers whose sum exceeds that of `counts`, and otherwise `counts`. Relative weights have a mean
/// of 1, so a comparison of the sums alone would depend on rounding.
pub fn compute_effective_row_counts(weights: &[f64], counts: &[f64]) -> Vec<f64> {
    let are_frequencies = weights.iter().all(|weight| weight.fract() == 0.0)
        && weights.iter().sum::<f64>() > counts.iter().sum();
    if are_frequencies { weights } else { counts }.to_vec()
}

/// Returns the ridge added to each standardized variance; zero if `dim / row_count` is at most
/// [`MAX_DIM_PER_ROW`].
pub fn compute_default_ridge(dim: usize, row_count: f64) -> f64 {
    (dim as f64 / row_count - MAX_DIM_PER_ROW).max(0.0)
}
