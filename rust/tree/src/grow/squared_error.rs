//! Squared error. A child scores (Σ residual)² / weight. Residuals are taken from the node's own
//! mean, so a large offset in the targets costs no accuracy.

use super::criterion::{Criterion, NodeProperties, Sweep, Weighting};
use super::gini::combine_squares;

const RESOLUTION: f64 = 1.0 / (1u64 << 32) as f64;

pub struct SquaredError<'a, W> {
    pub y: &'a [f64],
    pub weights: W,
}

#[derive(Clone, Copy, Default)]
pub struct NodeMean {
    mean: f64,
    weight: f64,
    /// The sum of weighted residuals, which is nonzero only through rounding of `mean`.
    residual: f64,
}

#[derive(Clone, Copy)]
struct ResidualSweep<'a, W> {
    y: &'a [f64],
    weights: W,
    node: NodeMean,
    weight: i64,
    residual: f64,
}

impl<W: Weighting> Sweep for ResidualSweep<'_, W> {
    type PrefixStatistics = (f64, W::WeightSum);

    #[inline(always)]
    fn move_row(&mut self, row: usize) -> Self::PrefixStatistics {
        let weight = self.weights.get_weight(row);
        self.weight += weight;
        self.residual += weight as f64 * (self.y[row] - self.node.mean);
        (self.residual, W::make_weight_sum(self.weight))
    }

    #[inline(always)]
    fn compute_score(&self, (right, weight_sum): Self::PrefixStatistics, moved_rows: f64) -> f64 {
        let right_weight = W::get_total_weight(weight_sum, moved_rows);
        let (left, left_weight) = (self.node.residual - right, self.node.weight - right_weight);
        combine_squares([left * left, right * right], [left_weight, right_weight])
    }
}

impl<W: Weighting> Criterion for SquaredError<'_, W> {
    type Summary = NodeMean;
    type Scratch = ();
    type PrefixStatistics = (f64, W::WeightSum);
    const IS_QUADRATIC: bool = true;
    const IS_NUMERIC: bool = true;

    fn create_buffers(&self) -> (NodeMean, ()) {
        (NodeMean::default(), ())
    }

    fn summarize_rows(&self, rows: &[u32], node: &mut NodeMean) -> NodeProperties {
        let sum_moments = |origin: f64| {
            rows.iter().fold([0.0; 3], |sums, &row| {
                let (weight, residual) =
                    (self.weights.get_weight(row as usize) as f64, self.y[row as usize] - origin);
                [
                    sums[0] + weight,
                    sums[1] + weight * residual,
                    sums[2] + weight * residual * residual,
                ]
            })
        };
        let first = self.y[rows[0] as usize];
        let [weight, offset, squares_about_first] = sum_moments(first);
        let mean = first + offset / weight;
        let [_, residual, squares] = sum_moments(mean);
        *node = NodeMean { mean, weight, residual };
        // A power of two, so that ties do not depend on the order of summation.
        let magnitude = f64::from_bits((squares * 1.1).to_bits() >> 52 << 52);
        NodeProperties {
            weight,
            is_pure: squares_about_first == 0.0,
            resolution: (magnitude * RESOLUTION).max(f64::MIN_POSITIVE),
        }
    }

    #[inline(always)]
    fn start_sweep<'a>(
        &'a self,
        node: &'a NodeMean,
        (): &'a mut (),
    ) -> impl Sweep<PrefixStatistics = Self::PrefixStatistics> {
        ResidualSweep { y: self.y, weights: self.weights, node: *node, weight: 0, residual: 0.0 }
    }

    fn vector_len(&self, _: &NodeMean) -> usize {
        1
    }

    #[inline(always)]
    fn map_vector_entries(&self, node: &NodeMean) -> impl Fn(usize) -> (usize, f64, f64) {
        let (y, weights, mean) = (self.y, self.weights, node.mean);
        move |row| (0, weights.get_weight(row) as f64, y[row] - mean)
    }
}
