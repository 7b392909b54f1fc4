//! The learning task and its target. The decision for one node costs O(classes), or O(classes²)
//! with a loss matrix.

use std::hint::select_unpredictable;

use mpesr_base::{Result, ensure};

/// Expected losses within this relative tolerance are tied, and the first class is predicted.
const TIE_TOLERANCE: f64 = 1e-13;
/// Keeps the Poisson deviance finite if every training target is zero.
const MIN_POISSON_MEAN: f64 = 1e-100;

#[derive(Clone, Copy, PartialEq)]
pub enum ImpurityKind {
    Gini,
    /// In bits.
    Entropy,
}

/// The node risk that pruning minimizes.
#[derive(Clone, Copy, PartialEq)]
pub enum ClassRisk {
    /// The misclassified weight, or the expected loss if there is a loss matrix.
    Error,
    /// The proper loss that equals this impurity on raw frequencies: Brier score or log loss.
    Impurity(ImpurityKind),
    /// The sum of the error and that proper loss, with the log loss in nats.
    ErrorAndProperLoss(ImpurityKind),
}

/// The deviance that regression minimizes, in growth and in pruning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RegressionCriterion {
    #[default]
    SquaredError,
    /// The Poisson deviance. Requires y >= 0, and a positive sum of y in each child.
    Poisson,
}

impl RegressionCriterion {
    #[inline(always)]
    pub fn compute_deviance(self, y: f64, mean: f64) -> f64 {
        if self == Self::SquaredError {
            return (y - mean) * (y - mean);
        }
        if y == 0.0 {
            return 2.0 * mean;
        }
        let mean = mean.max(MIN_POISSON_MEAN);
        let log_ratio = if y > 0.5 * mean {
            ((y - mean) / mean).ln_1p()
        } else {
            (y / mean).max(f64::MIN_POSITIVE).ln()
        };
        2.0 * (y * log_ratio - (y - mean)).max(0.0)
    }
}

#[derive(Clone, Copy)]
pub struct Classification<'a> {
    pub class_count: usize,
    pub criterion: ImpurityKind,
    pub risk: ClassRisk,
    /// Row-major, indexed by (true class, predicted class). `None` is the 0-1 loss.
    pub loss_matrix: Option<&'a [f64]>,
}

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Classification(Classification<'a>),
    /// The statistics hold the [`RegressionCriterion`].
    Regression,
}

/// A task with the class index or target value of each row.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Classification(Classification<'a>, &'a [u16]),
    Regression(&'a [f64]),
}

impl Classification<'_> {
    #[inline]
    pub fn get_loss(&self, true_class: usize, predicted_class: usize) -> f64 {
        self.loss_matrix.map_or(f64::from(true_class != predicted_class), |matrix| {
            matrix[true_class * self.class_count + predicted_class]
        })
    }

    /// Returns CART's altered priors: the sum of each class's regrets over all predictions. `None`
    /// if there is no loss matrix or every regret is zero.
    pub fn compute_altered_priors(&self) -> Option<Vec<f64>> {
        let sum_regrets = |losses: &[f64]| {
            let min_loss = losses.iter().copied().fold(f64::INFINITY, f64::min);
            losses.iter().map(|loss| loss - min_loss).sum()
        };
        let priors: Vec<f64> =
            self.loss_matrix?.chunks_exact(self.class_count).map(sum_regrets).collect();
        priors.iter().any(|&prior| prior > 0.0).then_some(priors)
    }

    /// Returns the class that minimizes the expected loss.
    pub(super) fn predict_class(&self, class_weights: &[f64]) -> usize {
        if self.loss_matrix.is_none() {
            // Non-negative floats are ordered like their bits, which compare in one cycle.
            let bits = class_weights.iter().map(|weight| weight.abs().to_bits());
            let keep_first_max = |max: (usize, u64), next: (usize, u64)| {
                select_unpredictable(next.1 > max.1, next, max)
            };
            return bits.enumerate().fold((0, 0), keep_first_max).0;
        }
        let losses: Vec<f64> =
            (0..self.class_count).map(|class| self.sum_losses(class_weights, class)).collect();
        let min_loss = losses.iter().copied().fold(f64::INFINITY, f64::min);
        losses.iter().position(|&loss| loss <= min_loss * (1.0 + TIE_TOLERANCE)).unwrap_or(0)
    }

    pub(super) fn sum_losses(&self, class_weights: &[f64], predicted_class: usize) -> f64 {
        (class_weights.iter().enumerate())
            .map(|(true_class, weight)| weight * self.get_loss(true_class, predicted_class))
            .sum()
    }
}

impl Task<'_> {
    /// The number of entries in one node's estimate: a probability per class, or one mean.
    pub fn value_width(&self) -> usize {
        match self {
            Self::Classification(task) => task.class_count,
            Self::Regression => 1,
        }
    }
}

impl<'a> Target<'a> {
    pub fn get_task(&self) -> Task<'a> {
        match *self {
            Self::Classification(task, _) => Task::Classification(task),
            Self::Regression(_) => Task::Regression,
        }
    }

    /// Checks that there are `row_count` rows and that each class index is in range.
    pub fn check_rows(&self, row_count: usize) -> Result<()> {
        let length = match self {
            Self::Classification(Classification { class_count, .. }, labels) => {
                let in_range = labels.iter().all(|&label| usize::from(label) < *class_count);
                ensure!(in_range, "y has a class index out of range for {class_count} classes");
                labels.len()
            }
            Self::Regression(values) => values.len(),
        };
        ensure!(length == row_count, "X has {row_count} rows but y has {length}");
        Ok(())
    }
}
