//! Validation losses of class probabilities.

use crate::{dot, ln};

/// Weighted sums over validation rows: of the loss that selects the size, of its square, of the
/// classification error, and of the proper loss.
pub type LossSums = [f64; LOSS_SUM_COUNT];
pub const LOSS_SUM_COUNT: usize = 4;

/// The losses of one validation row.
#[derive(Clone, Copy)]
pub struct RowLosses {
    /// The loss that selects the size.
    pub selection: f64,
    pub error: f64,
    pub proper: f64,
}

impl RowLosses {
    #[inline(always)]
    pub fn from_regression_loss(loss: f64) -> Self {
        Self { selection: loss, error: 0.0, proper: loss }
    }
}

#[inline(always)]
pub fn add_loss(sums: &mut LossSums, weight: f64, losses: RowLosses) {
    sums[0] += weight * losses.selection;
    sums[1] += weight * losses.selection * losses.selection;
    sums[2] += weight * losses.error;
    sums[3] += weight * losses.proper;
}

/// Returns positive pseudo-counts that sum to `row_weight`, in proportion to the smoothed
/// `class_totals`. Adding them to a leaf or bin prevents zero probabilities.
pub fn compute_pseudo_counts(class_totals: &[f64], row_weight: f64) -> Vec<f64> {
    let (weight, uniform_count) =
        (class_totals.iter().sum::<f64>(), row_weight / class_totals.len() as f64);
    class_totals
        .iter()
        .map(|total| row_weight * (total + uniform_count) / (weight + row_weight))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scoring {
    Error,
    LogLoss,
    Brier,
    ErrorAndLogLoss,
    ErrorAndBrier,
}

impl Scoring {
    /// Clips `probability` at machine epsilon, as scikit-learn does, so that the loss is finite.
    #[inline(always)]
    pub fn log_loss(probability: f64) -> f64 {
        -ln(probability.max(f64::EPSILON))
    }

    /// `probability` is that of the true class; `sum_of_squares` is over all class probabilities.
    #[inline(always)]
    pub fn compute_brier(probability: f64, sum_of_squares: f64) -> f64 {
        (1.0 - 2.0 * probability + sum_of_squares).max(0.0)
    }

    /// Whether the proper loss is the log loss; otherwise it is the Brier score.
    #[inline(always)]
    pub fn uses_log_loss(self) -> bool {
        matches!(self, Self::LogLoss | Self::ErrorAndLogLoss)
    }

    /// `cost` is the loss of the predicted class: `error` itself unless there is a loss matrix.
    #[inline(always)]
    pub fn combine_losses(self, error: f64, cost: f64, proper: f64) -> RowLosses {
        let selection = match self {
            Self::Error => cost,
            Self::LogLoss | Self::Brier => proper,
            Self::ErrorAndLogLoss | Self::ErrorAndBrier => cost + proper,
        };
        RowLosses { selection, error, proper }
    }

    /// Returns the losses of probabilities `votes / total`. A tie predicts the first class.
    #[inline(always)]
    pub fn compute_losses(self, votes: &[f64], total: f64, label: usize) -> RowLosses {
        let label_votes = votes[label];
        let error = f64::from(
            votes[..label].iter().fold(false, |any, &other| any | (other >= label_votes))
                | votes[label..].iter().fold(false, |any, &other| any | (other > label_votes)),
        );
        let proper = if self.uses_log_loss() {
            Self::log_loss(label_votes / total)
        } else {
            Self::compute_brier(label_votes / total, dot(votes, votes) / (total * total))
        };
        self.combine_losses(error, error, proper)
    }
}
