//! The Poisson deviance. A child scores S·ln(S / W) − (S − W), where W is its weight and S its
//! weighted sum of y / (the node's mean). Moving a row is O(1).
//!
//! The terms S − W cancel between the children. They remove the first-order effect of rounding in S.

use mpesr_base::compute_kl_term;

use super::criterion::{Criterion, NodeProperties, Sweep, Weighting};

/// Per unit of node weight. The rounding error of a score is about 2⁻⁵² of that weight, and grows
/// with the square root of the row count.
const RESOLUTION: f64 = 1.0 / (1u64 << 40) as f64;
/// Bounds the additions of a subset enumeration, which add to the rounding error of a child's sum.
const MAX_SUBSET_ADDITIONS: usize = 256;

pub struct Poisson<'a, W> {
    pub y: &'a [f64],
    pub weights: W,
}

#[derive(Clone, Copy, Default)]
pub struct NodeRate {
    /// The reciprocal of the mean of y.
    scale: f64,
    weight: f64,
    /// The weighted sum of y·`scale`, which differs from `weight` only through rounding.
    sum: f64,
    /// A child's sum up to this bound on its rounding error counts as zero.
    zero_tolerance: f64,
}

#[derive(Clone, Copy)]
struct RateSweep<'a, W> {
    y: &'a [f64],
    weights: W,
    node: NodeRate,
    weight: i64,
    sum: f64,
}

#[inline(always)]
fn score_sum(sum: f64, weight: f64) -> f64 {
    compute_kl_term(sum, weight, sum - weight)
}

impl<W: Weighting> Sweep for RateSweep<'_, W> {
    type PrefixStatistics = (f64, W::WeightSum);

    #[inline(always)]
    fn move_row(&mut self, row: usize) -> Self::PrefixStatistics {
        let weight = self.weights.get_weight(row);
        self.weight += weight;
        self.sum += weight as f64 * (self.y[row] * self.node.scale);
        (self.sum, W::make_weight_sum(self.weight))
    }

    #[inline(always)]
    fn compute_score(&self, (right, weight_sum): Self::PrefixStatistics, moved_rows: f64) -> f64 {
        let right_weight = W::get_total_weight(weight_sum, moved_rows);
        let (left, left_weight) = (self.node.sum - right, self.node.weight - right_weight);
        let score = score_sum(left, left_weight) + score_sum(right, right_weight);
        let allowed = (left > self.node.zero_tolerance) & (right > self.node.zero_tolerance);
        if allowed { score } else { f64::NEG_INFINITY }
    }
}

impl<W: Weighting> Criterion for Poisson<'_, W> {
    type Summary = NodeRate;
    type Scratch = ();
    type PrefixStatistics = (f64, W::WeightSum);
    const REQUIRES_POSITIVE_SUM: bool = true;
    const IS_QUADRATIC: bool = false;
    const IS_NUMERIC: bool = true;

    fn create_buffers(&self) -> (NodeRate, ()) {
        (NodeRate::default(), ())
    }

    fn summarize_rows(&self, rows: &[u32], node: &mut NodeRate) -> NodeProperties {
        let first = self.y[rows[0] as usize];
        let (mut weight, mut sum, mut is_constant) = (0.0, 0.0, true);
        for &row in rows {
            let (row_weight, value) =
                (self.weights.get_weight(row as usize) as f64, self.y[row as usize]);
            weight += row_weight;
            sum += row_weight * value;
            is_constant &= value == first;
        }
        let scale = weight / sum;
        let zero_tolerance = (rows.len() + MAX_SUBSET_ADDITIONS) as f64 * f64::EPSILON * weight;
        *node = NodeRate { scale, weight, sum: sum * scale, zero_tolerance };
        NodeProperties {
            weight,
            is_pure: is_constant || !node.sum.is_finite(),
            resolution: weight * RESOLUTION,
        }
    }

    #[inline(always)]
    fn start_sweep<'a>(
        &'a self,
        node: &'a NodeRate,
        (): &'a mut (),
    ) -> impl Sweep<PrefixStatistics = Self::PrefixStatistics> {
        RateSweep { y: self.y, weights: self.weights, node: *node, weight: 0, sum: 0.0 }
    }

    fn vector_len(&self, _: &NodeRate) -> usize {
        1
    }

    #[inline(always)]
    fn map_vector_entries(&self, node: &NodeRate) -> impl Fn(usize) -> (usize, f64, f64) {
        let (y, weights, scale) = (self.y, self.weights, node.scale);
        move |row| (0, weights.get_weight(row) as f64, y[row] * scale)
    }

    #[inline(always)]
    fn score_child(&self, sum: f64, weight: f64) -> f64 {
        score_sum(sum, weight)
    }

    #[inline(always)]
    fn compute_term(&self, sum: f64) -> f64 {
        sum
    }

    fn get_zero_tolerance(&self, node: &NodeRate) -> f64 {
        node.zero_tolerance
    }
}
