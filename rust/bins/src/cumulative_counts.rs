//! Cumulative class counts over a sorted column, and the best single cut in any range of it.
//!
//! Construction is O(rows), and stores a checkpoint after each block of about √rows / 2 entries.
//! The search is branch and bound: it scans only the blocks whose lower bound is below the best
//! cost so far.

use std::ops::Range;

use mpesr_base::{SortedIndex, ln, x_ln_x};

use crate::training::TrainingSet;
use crate::{compute_cost, sum_counts};

/// The length of a sub-block, per class. A bound costs O(classes), so this amortises it.
const SUB_BLOCK_LENGTH_PER_CLASS: usize = 8;

pub struct CumulativeCounts<'a> {
    /// In decreasing order of value. The *position* of a cut is the number of entries before it.
    pub entries: &'a [SortedIndex],
    pub training: &'a TrainingSet<'a>,
    block_length: usize,
    /// The class counts before each block, and after the last.
    checkpoints: Vec<f64>,
    /// For each block, whether a run of equal values starts in it.
    has_run_start: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct Cut {
    pub position: usize,
    /// The total cost of the two bins that the cut creates.
    pub cost: f64,
}

/// The cumulative class counts at the start and at the end of a range of entries.
type EndpointCounts<'a> = (&'a [f64], &'a [f64]);

impl<'a> CumulativeCounts<'a> {
    pub fn new(entries: &'a [SortedIndex], training: &'a TrainingSet<'a>) -> Self {
        let class_count = training.class_count;
        let block_length =
            (entries.len().isqrt() / 2).max(SUB_BLOCK_LENGTH_PER_CLASS * class_count);
        let (mut counts, mut integer_counts) = (vec![0.0; class_count], vec![0u32; class_count]);
        let (mut checkpoints, mut has_run_start) = (counts.clone(), Vec::new());
        for block in entries.chunks(block_length) {
            let rows = block.iter().map(|entry| entry.row());
            if training.weights.is_none() {
                // Integer addition has one cycle of latency, which matters when a class repeats.
                rows.for_each(|row| integer_counts[training.get_class(row)] += 1);
                checkpoints.extend(integer_counts.iter().copied().map(f64::from));
            } else {
                rows.for_each(|row| counts[training.get_class(row)] += training.get_weight(row));
                checkpoints.extend(&counts);
            }
            has_run_start.push(block.iter().any(|entry| entry.starts_run()));
        }
        Self { entries, training, block_length, checkpoints, has_run_start }
    }

    fn get_checkpoint(&self, block: usize) -> &[f64] {
        &self.checkpoints[block * self.training.class_count..][..self.training.class_count]
    }

    /// Returns the class counts before each of the increasing `positions`, concatenated.
    pub fn count_before(&self, positions: &[usize]) -> Vec<f64> {
        let (mut result, mut counts, mut cursor) = (Vec::new(), self.get_checkpoint(0).to_vec(), 0);
        for &position in positions {
            let block = position / self.block_length;
            if block * self.block_length > cursor {
                cursor = block * self.block_length;
                counts.copy_from_slice(self.get_checkpoint(block));
            }
            for entry in &self.entries[cursor..position] {
                let row = entry.row();
                counts[self.training.get_class(row)] += self.training.get_weight(row);
            }
            cursor = position;
            result.extend(&counts);
        }
        result
    }

    /// Returns the first position >= `position` that starts a run, or else the number of entries.
    pub fn find_run_start(&self, mut position: usize) -> usize {
        while position < self.entries.len() && !self.entries[position].starts_run() {
            let block = position / self.block_length;
            position = if self.has_run_start[block] {
                position + 1
            } else {
                (block + 1) * self.block_length
            };
        }
        position.min(self.entries.len())
    }

    /// Returns the feasible cut of `range` with the minimum cost among the positions in `window`,
    /// and the cost of `range` as one bin.
    pub fn find_best_cut(&self, range: Range<usize>, window: Range<usize>) -> (Option<Cut>, f64) {
        let class_count = self.training.class_count;
        let endpoints = self.count_before(&[range.start, range.end]);
        let endpoints = endpoints.split_at(class_count);
        let window = window.start.max(range.start + 1)..window.end.min(range.end);
        // The tangent in the bound requires a positive weight on both sides.
        let compute_bound = |positions: &Range<usize>, low: &[f64], high: &[f64]| {
            if positions.start > range.start && positions.end < range.end {
                compute_lower_bound(endpoints, low, high)
            } else {
                0.0
            }
        };
        let get_span = |block: usize| block * self.block_length..(block + 1) * self.block_length;
        let mut bounded_blocks: Vec<(f64, usize)> = (window.start / self.block_length
            ..window.end.div_ceil(self.block_length))
            .filter(|&block| self.has_run_start[block])
            .map(|block| {
                let (low, high) = (self.get_checkpoint(block), self.get_checkpoint(block + 1));
                (compute_bound(&get_span(block), low, high), block)
            })
            .collect();
        bounded_blocks.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let mut best = Cut { position: 0, cost: f64::INFINITY };
        for (bound, block) in bounded_blocks {
            if bound >= best.cost {
                break;
            }
            // The bound is tighter on sub-blocks, and counting is cheaper than scanning.
            let span = get_span(block);
            let (start, end) = (window.start.max(span.start), window.end.min(span.end));
            let edges: Vec<usize> = (start..end)
                .step_by(SUB_BLOCK_LENGTH_PER_CLASS * class_count)
                .chain([end])
                .collect();
            let edge_counts = self.count_before(&edges);
            for (pair, counts) in
                edges.windows(2).zip(edge_counts.windows(2 * class_count).step_by(class_count))
            {
                let (sub_block, (low, high)) = (pair[0]..pair[1], counts.split_at(class_count));
                if compute_bound(&sub_block, low, high) < best.cost {
                    self.scan_positions(endpoints, sub_block, low.to_vec(), &mut best);
                }
            }
        }
        let range_counts = endpoints.1.iter().zip(endpoints.0).map(|(end, start)| end - start);
        (best.cost.is_finite().then_some(best), compute_cost(range_counts))
    }

    /// Updates `best` with each feasible cut in `positions`. `counts` holds the cumulative class
    /// counts at `positions.start`.
    fn scan_positions(
        &self,
        endpoints @ (start, end): EndpointCounts,
        positions: Range<usize>,
        mut counts: Vec<f64>,
        best: &mut Cut,
    ) {
        let mut terms: Vec<f64> = (0..counts.len())
            .map(|class| compute_class_term(endpoints, class, counts[class]))
            .collect();
        let mut term_sum: f64 = terms.iter().sum();
        let mut left_weight = sum_counts(&counts) - sum_counts(start);
        let mut right_weight = sum_counts(end) - sum_counts(&counts);
        for position in positions {
            let entry = self.entries[position];
            if entry.starts_run() && left_weight.min(right_weight) >= self.training.min_bin_weight {
                let cost = x_ln_x(left_weight) + x_ln_x(right_weight) - term_sum;
                if cost < best.cost {
                    *best = Cut { position, cost };
                }
            }
            let class = self.training.get_class(entry.row());
            let weight = self.training.get_weight(entry.row());
            counts[class] += weight;
            let term = compute_class_term(endpoints, class, counts[class]);
            term_sum += term - std::mem::replace(&mut terms[class], term);
            (left_weight, right_weight) = (left_weight + weight, right_weight - weight);
        }
    }
}

/// Returns what `class` subtracts from the cost of a cut at which its cumulative count is `count`.
#[inline(always)]
fn compute_class_term((start, end): EndpointCounts, class: usize, count: f64) -> f64 {
    x_ln_x(count - start[class]) + x_ln_x(end[class] - count)
}

/// Returns a lower bound on the cost of any cut whose cumulative counts are in `low..=high`.
///
/// The cost is a convex function of the total count minus a convex function of each class's count.
/// The bound replaces the first by its tangent at `low`, and the others by their chords.
fn compute_lower_bound(endpoints @ (start, end): EndpointCounts, low: &[f64], high: &[f64]) -> f64 {
    let left_weight = sum_counts(low) - sum_counts(start);
    let right_weight = sum_counts(end) - sum_counts(low);
    let (ln_left, ln_right) = (ln(left_weight), ln(right_weight));
    (0..low.len()).fold(left_weight * ln_left + right_weight * ln_right, |bound, class| {
        let tangent_change = (ln_left - ln_right) * (high[class] - low[class]);
        bound
            - compute_class_term(endpoints, class, low[class])
                .max(compute_class_term(endpoints, class, high[class]) - tangent_change)
    })
}
