//! The minimum-cost partition of a sequence into 1, 2, … segments, by dynamic programming.
//! O(points² · (classes + sizes)), vectorised.

use mpesr_base::{Job, Result, Simd, x_ln_x};

use crate::sum_counts;

/// The rounding error of a cost, relative to x ln x of the total weight.
const RELATIVE_TOLERANCE: f64 = 1e-14;

/// The costs of the segments between *points*: the candidate cuts and both ends of the sequence.
pub struct SegmentCosts {
    /// `class_counts[class][point]` is the class's weight before the point.
    class_counts: Vec<Vec<f64>>,
    /// The total weight before each point.
    total_counts: Vec<f64>,
    min_weight: f64,
}

impl SegmentCosts {
    /// `cumulative_counts` is a row-major (points, classes) matrix.
    pub fn new(cumulative_counts: &[f64], class_count: usize, min_weight: f64) -> Self {
        let points = cumulative_counts.chunks_exact(class_count);
        Self {
            class_counts: (0..class_count)
                .map(|class| points.clone().map(|counts| counts[class]).collect())
                .collect(),
            total_counts: points.map(sum_counts).collect(),
            min_weight,
        }
    }

    pub fn count_points(&self) -> usize {
        self.total_counts.len()
    }

    /// Returns the fraction of class 0 in the segment from `start` to `end`.
    pub fn compute_rate(&self, start: usize, end: usize) -> f64 {
        let get_weight = |cumulative: &[f64]| cumulative[end] - cumulative[start];
        get_weight(&self.class_counts[0]) / get_weight(&self.total_counts)
    }

    /// Sets `costs[start]` to the cost of the segment from `start` to `end`, for each
    /// `start < end`. A segment whose weight is below `min_weight` has infinite cost.
    #[inline(always)]
    pub fn fill_costs(&self, end: usize, costs: &mut Vec<f64>) {
        let totals = &self.total_counts[..];
        costs.resize(end, 0.0);
        for (cost, start_total) in costs.iter_mut().zip(totals) {
            let weight = totals[end] - start_total;
            *cost = if weight < self.min_weight { f64::INFINITY } else { x_ln_x(weight) };
        }
        for counts in &self.class_counts {
            let end_count = counts[end];
            // Segments that start later do not contain this class.
            let start_counts = &counts[..counts.partition_point(|&count| count < end_count)];
            for (cost, start_count) in costs.iter_mut().zip(start_counts) {
                *cost -= x_ln_x(end_count - start_count);
            }
        }
    }

    /// Returns the difference below which two costs are tied.
    pub fn compute_tolerance(&self) -> f64 {
        RELATIVE_TOLERANCE * x_ln_x(self.total_counts[self.count_points() - 1])
    }
}

/// Returns the interior points of the optimal segmentation of each feasible size up to `max_size`.
pub fn find_segmentations(
    job: &Job,
    segments: &SegmentCosts,
    max_size: usize,
) -> Result<Vec<Vec<usize>>> {
    let (point_count, tolerance) = (segments.count_points(), segments.compute_tolerance());
    let last_point = point_count - 1;
    let mut costs = Vec::new();
    // `min_costs[size][end]` is the minimum cost of `size` segments that end at `end`.
    let mut min_costs = vec![vec![f64::INFINITY; point_count]; max_size.min(last_point) + 1];
    // The offset keeps every sum positive, so that its bit pattern has the order of its value.
    min_costs[0][0] = 1.0 + tolerance * point_count as f64;
    // The first `end` at which each size is feasible. A minimum weight excludes most earlier ones.
    let mut first_ends = vec![point_count; min_costs.len()];
    first_ends[0] = 0;
    Simd::detect().run(
        #[inline(always)]
        || {
            for end in 1..point_count {
                job.check_cancelled()?;
                segments.fill_costs(end, &mut costs);
                for size in 1..min_costs.len().min(end + 1) {
                    let first_start = first_ends[size - 1];
                    if first_start >= end {
                        break;
                    }
                    let sums = min_costs[size - 1][first_start..]
                        .iter()
                        .zip(&costs[first_start..])
                        .map(|(prefix_cost, cost)| (prefix_cost + cost).to_bits());
                    min_costs[size][end] = f64::from_bits(sums.fold(u64::MAX, u64::min));
                    if min_costs[size][end].is_finite() {
                        first_ends[size] = first_ends[size].min(end);
                    }
                }
            }
            let mut segmentations = vec![Vec::new()];
            for size in
                (2..min_costs.len()).take_while(|&size| min_costs[size][last_point].is_finite())
            {
                job.check_cancelled()?;
                let (mut points, mut end) = (vec![0; size - 1], last_point);
                for prefix_size in (1..size).rev() {
                    segments.fill_costs(end, &mut costs);
                    let max_cost = min_costs[prefix_size + 1][end] + tolerance;
                    end = min_costs[prefix_size]
                        .iter()
                        .zip(&costs)
                        .position(|(prefix_cost, cost)| prefix_cost + cost <= max_cost)
                        .expect("some start attains the minimum cost");
                    points[prefix_size - 1] = end;
                }
                segmentations.push(points);
            }
            Ok(segmentations)
        },
    )
}
