//! The Gini index. A child's score is Σ weight² / Σ weight over its classes. Moving a row updates
//! the sums of squares exactly, in O(1) for any number of classes.

use super::class_criterion::{ClassWeights, Impurity};
use super::criterion::Weighting;

pub struct Gini;

/// Returns the sum over both children of `squares / weights`, with one division.
#[inline(always)]
pub fn combine_squares(squares: [f64; 2], [left, right]: [f64; 2]) -> f64 {
    (squares[0] * right + squares[1] * left) / (left * right)
}

impl<W: Weighting<Square: Sync>> Impurity<W> for Gini {
    const RESOLUTION: f64 = 1.0 / (1u64 << 42) as f64;
    const IS_QUADRATIC: bool = true;
    type Sums = (W::Square, W::Square);

    fn initialize_sums(&self, node: &ClassWeights) -> Self::Sums {
        let weights = node.present.iter().map(|&class| node.weight_by_class[usize::from(class)]);
        let zero = W::Square::default();
        (weights.fold(zero, |sum, weight| sum + W::multiply_weights(weight, weight)), zero)
    }

    #[inline(always)]
    fn update_sums(&self, sums: &mut Self::Sums, left: i64, right: i64, weight: i64) {
        sums.0 = sums.0 - W::multiply_weights(weight, 2 * left - weight);
        sums.1 = sums.1 + W::multiply_weights(weight, 2 * right + weight);
    }

    #[inline(always)]
    fn compute_score(sums: Self::Sums, left: f64, right: f64) -> f64 {
        combine_squares([W::to_float(sums.0), W::to_float(sums.1)], [left, right])
    }

    #[inline(always)]
    fn score_child(&self, terms: f64, weight: f64) -> f64 {
        terms / weight
    }

    #[inline(always)]
    fn compute_term(&self, count: f64) -> f64 {
        count * count
    }
}
