//! The statistics of a regression node, in a form that stays accurate under a large offset in the
//! targets. Merging two costs O(1).

use super::RegressionCriterion;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub weight: f64,
    pub mean: f64,
    /// Σ weight·deviance(y, mean).
    pub deviance: f64,
}

impl Moments {
    /// Summarizes (value, weight) pairs in two passes, which need no division per row.
    pub fn from_values(
        values: &(impl Iterator<Item = (f64, f64)> + Clone),
        criterion: RegressionCriterion,
    ) -> Self {
        let origin = values.clone().next().map_or(0.0, |(value, _)| value);
        let (weight, offset) = values.clone().fold((0.0, 0.0), |(total, sum), (value, weight)| {
            (total + weight, sum + weight * (value - origin))
        });
        let mean = origin + offset / weight;
        let deviances =
            values.clone().map(|(value, weight)| weight * criterion.compute_deviance(value, mean));
        Self { weight, mean, deviance: deviances.sum() }
    }

    /// Adds the rows of `other`, by the pairwise update of Chan, Golub and LeVeque.
    #[inline]
    pub fn merge_with(&mut self, other: Self, criterion: RegressionCriterion) {
        if other.weight > 0.0 {
            let fraction = other.weight / (self.weight + other.weight);
            let delta = other.mean - self.mean;
            let mean = self.mean + delta * fraction;
            self.deviance = match criterion {
                RegressionCriterion::SquaredError => {
                    self.deviance + (other.deviance + delta * delta * self.weight * fraction)
                }
                RegressionCriterion::Poisson => {
                    self.sum_deviance(mean, criterion) + other.sum_deviance(mean, criterion)
                }
            };
            self.mean = mean;
            self.weight += other.weight;
        }
    }

    /// Returns Σ weight·deviance(y, `estimate`). The identity holds for any Bregman divergence.
    #[inline(always)]
    pub fn sum_deviance(self, estimate: f64, criterion: RegressionCriterion) -> f64 {
        self.deviance + self.weight * criterion.compute_deviance(self.mean, estimate)
    }
}

/// Returns an offset that subtracts exactly from every value of `y` (Sterbenz's lemma), or zero.
pub fn find_common_offset(y: &[f64]) -> f64 {
    let first = y.first().copied().unwrap_or(0.0);
    if y.iter().all(|value| (value - first).abs() < 0.5 * first.abs()) { first } else { 0.0 }
}
