//! Converts a tree on bins to one on values, in one top-down pass over all rows. O(rows·depth).
//!
//! Each threshold moves, within the neighbouring bins, to where the subtrees below it have the least
//! loss. Its final value then lies between two adjacent training values, as in the greedy tree.

use std::collections::BTreeSet;

use mpesr_base::{Job, Result, choose_threshold, partition_items};
use mpesr_tree::Topology;
use mpesr_tree::fit::TreeTrainer;
use mpesr_tree::grow::{GrownTree, GrowthOptions};
use mpesr_tree::model::{
    NodeStatistics, RowData, Split, SplitCondition, Splits, Target, compute_class_losses_by_node,
    estimate_nodes,
};

use crate::columns::{BinValues, MISSING_BIN};
use crate::graph::{Alternative, Node};
use crate::sample::Sample;
use crate::splitter::BinSplit;

/// Keeps the log loss of a pure leaf finite.
const MIN_SMOOTHING: f64 = 0.01;
/// The rows in the neighbouring bins are thinned to about this many.
const MAX_WINDOW_ROWS: usize = 2048;

pub struct Refiner<'a> {
    pub job: &'a Job,
    pub trainer: &'a TreeTrainer<'a>,
    pub sample: &'a Sample<'a>,
    pub options: GrowthOptions<'a>,
    pub data: RowData<'a>,
}

/// The searched tree, with thresholds at bin edges.
#[derive(Default)]
struct DraftTree {
    left: Vec<i64>,
    right: Vec<i64>,
    /// The `neighbors` of a threshold are the range in which it may move.
    splits: Vec<Option<Split>>,
    /// By node: its mean, or its loss for a row of each class.
    outputs: Vec<f64>,
}

impl Refiner<'_> {
    pub fn refine_tree(&self, tree: &Node, rows: &[u32]) -> Result<GrownTree> {
        let draft = self.create_draft(tree)?;
        let (refined, is_complete) = self.apply_draft(&draft, rows, true)?;
        if is_complete {
            return Ok(refined);
        }
        // A moved threshold made a split below it invalid.
        Ok(self.apply_draft(&draft, rows, false)?.0)
    }

    fn create_draft(&self, root: &Node) -> Result<DraftTree> {
        let (mut draft, mut nodes) = (DraftTree::default(), vec![root]);
        let mut statistics = root.statistics.clone();
        while let Some(node) = nodes.get(draft.splits.len()) {
            let alternative = node.alternatives.first();
            draft.left.push(alternative.map_or(-1, |_| nodes.len() as i64));
            draft.right.push(alternative.map_or(-1, |_| nodes.len() as i64 + 1));
            draft.splits.push(alternative.map(|alternative| self.convert_split(alternative.split)));
            for child in alternative.iter().flat_map(|Alternative { children, .. }| children) {
                statistics.append_nodes(&child.statistics);
                nodes.push(child);
            }
        }
        let (topology, task) =
            (Topology::new(&draft.left, &draft.right)?, self.data.target.get_task());
        let smoothing = self.trainer.strengths[0].max(MIN_SMOOTHING);
        let estimates = estimate_nodes(&topology, task, &statistics, smoothing)?;
        draft.outputs = match self.data.target {
            Target::Classification(task, _) => compute_class_losses_by_node(&task, &estimates),
            Target::Regression(_) => estimates.value.into_owned(),
        };
        Ok(draft)
    }

    fn convert_split(&self, BinSplit { column, left_bins, .. }: BinSplit) -> Split {
        let column = &self.sample.columns[column];
        let condition = match &column.values {
            BinValues::Ordered(maxima) => {
                let last = (left_bins.trailing_ones() as usize).min(maxima.len()) - 1;
                let radius = usize::from(!column.is_exact);
                let low = last.checked_sub(radius).map_or(f64::NEG_INFINITY, |bin| maxima[bin]);
                let neighbors = [low, maxima[(last + radius).min(maxima.len() - 1)]];
                SplitCondition::Threshold { threshold: maxima[last], neighbors }
            }
            BinValues::Categorical(codes) => {
                let left = (0..).zip(codes).filter(|(bin, _)| left_bins >> bin & 1 == 1);
                let codes: BTreeSet<u32> = left.map(|(_, &code)| code).collect();
                SplitCondition::Categories(codes.into_iter().collect())
            }
        };
        let missing_left = left_bins >> MISSING_BIN == 1;
        Split { feature: column.feature, condition, missing_left, saw_missing: false }
    }

    /// Returns the weighted loss of `row` in the subtree of `node`.
    fn compute_row_loss(&self, draft: &DraftTree, mut node: usize, row: usize) -> f64 {
        while let Some(split) = &draft.splits[node] {
            let is_left = split.sends_left(self.trainer.features.get_value(row, split.feature));
            node = draft.left[node] as usize + usize::from(!is_left);
        }
        let loss = match self.data.target {
            Target::Classification(task, labels) => {
                draft.outputs[node * task.class_count + usize::from(labels[row])]
            }
            Target::Regression(y) => {
                self.data.criterion.compute_deviance(y[row], draft.outputs[node])
            }
        };
        loss * self.data.weights.get_weight(row)
    }

    /// Returns the threshold of least loss within `window`. `entries` holds values and their rows.
    fn move_threshold(
        &self,
        draft: &DraftTree,
        node: usize,
        entries: &[(f64, u32)],
        threshold: f64,
        [low, high]: [f64; 2],
    ) -> f64 {
        let mut window: Vec<_> =
            entries.iter().filter(|entry| (entry.0 > low) & (entry.0 <= high)).collect();
        if window.len() > MAX_WINDOW_ROWS {
            window = window.iter().copied().step_by(window.len() / MAX_WINDOW_ROWS).collect();
        }
        window.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        // The cost of a cut is its loss minus that of sending the whole window right.
        let (mut cost, mut costs) = (0.0, vec![(low, 0.0)]);
        for run in window.chunk_by(|a, b| a.0 == b.0) {
            for &&(_, row) in run {
                let [left, right] = [draft.left[node], draft.right[node]]
                    .map(|child| self.compute_row_loss(draft, child as usize, row as usize));
                cost += left - right;
            }
            costs.push((run[0].0, cost));
        }
        let current = (threshold, costs[costs.partition_point(|cut| cut.0 <= threshold) - 1].1);
        costs.into_iter().fold(current, |best, cut| if cut.1 < best.1 { cut } else { best }).0
    }

    /// Also returns whether every split of `draft` was valid. An invalid one becomes a leaf.
    fn apply_draft(
        &self,
        draft: &DraftTree,
        rows: &[u32],
        moves_thresholds: bool,
    ) -> Result<(GrownTree, bool)> {
        let (mut left, mut right, mut splits) = (Vec::new(), Vec::new(), Splits::default());
        let (mut rows, mut is_complete) = (rows.to_vec(), true);
        let mut leaves = vec![0; rows.len()];
        let (mut entries, mut buffer) = (Vec::new(), vec![(0.0, 0); rows.len() + 1]);
        let mut stack = vec![(0, 0..rows.len(), None)];
        while let Some((node, range, parent_of_right_child)) = stack.pop() {
            self.job.check_cancelled()?;
            let index = left.len();
            left.push(-1);
            right.push(-1);
            if let Some(parent) = parent_of_right_child {
                right[parent] = index as i64;
            }
            let applied = draft.splits[node].clone().and_then(|mut split| {
                let rows = &mut rows[range.clone()];
                entries.clear();
                self.trainer.features.extend_with_values(&mut entries, rows, split.feature);
                if let SplitCondition::Threshold { threshold, neighbors } = &mut split.condition
                    && moves_thresholds
                {
                    *threshold = self.move_threshold(draft, node, &entries, *threshold, *neighbors);
                }
                let get_side = |_, entry: (f64, u32)| u8::from(!split.sends_left(entry.0));
                let front_count = partition_items(&mut entries, get_side, &mut buffer);
                rows.iter_mut().zip(&entries).for_each(|(row, entry)| *row = entry.1);
                let result = self.finalize_split(&split, &entries, rows, front_count);
                is_complete &= result.is_some();
                result.map(|(split, swapped)| (split, swapped, range.start + front_count))
            });
            splits.push_node(applied.as_ref().map(|applied| &applied.0));
            let Some((_, swapped, middle)) = applied else {
                leaves[range].fill(index as u32);
                continue;
            };
            left[index] = index as i64 + 1;
            let front = (draft.left[node] as usize, range.start..middle);
            let back = (draft.right[node] as usize, middle..range.end);
            let (first, second) = if swapped { (back, front) } else { (front, back) };
            stack.extend([(second.0, second.1, Some(index)), (first.0, first.1, None)]);
        }
        Ok((GrownTree { left, right, splits, rows, leaves }, is_complete))
    }

    /// Returns the split in the conventions of the greedy tree, and whether its children are
    /// swapped; `None` if a child is not a valid leaf.
    fn finalize_split(
        &self,
        draft: &Split,
        entries: &[(f64, u32)],
        rows: &[u32],
        front_count: usize,
    ) -> Option<(Split, bool)> {
        let (front, back) = entries.split_at(front_count);
        if front.is_empty() || back.is_empty() {
            return None;
        }
        let children = <[_; 2]>::from(rows.split_at(front_count));
        let is_valid = |rows: &[u32]| {
            NodeStatistics::from_one_node(self.data, rows)
                .is_valid_leaf(self.options.min_samples_leaf)
        };
        if self.options.constrains_leaves() && !children.into_iter().all(is_valid) {
            return None;
        }
        let [front_weight, back_weight] = children.map(|rows| self.data.weights.sum_units(rows));
        let front_is_heavier = front_weight > back_weight;
        let ([_, below], front_has_missing) = find_range(front);
        let ([above, _], back_has_missing) = find_range(back);
        let saw_missing = front_has_missing || back_has_missing;
        let (condition, swapped) = if let SplitCondition::Categories(_) = draft.condition {
            let lighter = if front_is_heavier { back } else { front };
            let codes: BTreeSet<u32> = lighter
                .iter()
                .filter(|entry| !entry.0.is_nan())
                .map(|entry| entry.0 as u32)
                .collect();
            (SplitCondition::Categories(codes.into_iter().collect()), front_is_heavier)
        } else if below.is_finite() && above.is_finite() {
            let scale = self.options.scales.get(draft.feature).copied().unwrap_or_default();
            let threshold = choose_threshold(below, above, scale);
            (SplitCondition::Threshold { threshold, neighbors: [below, above] }, false)
        } else {
            (SplitCondition::MissingOnly, !below.is_finite())
        };
        let missing_left =
            if saw_missing { draft.missing_left } else { front_is_heavier } != swapped;
        Some((Split { feature: draft.feature, condition, missing_left, saw_missing }, swapped))
    }
}

/// Returns the minimum and the maximum value, and whether any is NaN.
fn find_range(entries: &[(f64, u32)]) -> ([f64; 2], bool) {
    // Four independent accumulators hide the latency of the comparisons.
    let (mut minima, mut maxima, mut has_missing) =
        ([f64::INFINITY; 4], [f64::NEG_INFINITY; 4], false);
    let (chunks, remainder) = entries.as_chunks::<4>();
    let mut add_value = |lane: usize, value: f64| {
        minima[lane] = if value < minima[lane] { value } else { minima[lane] };
        maxima[lane] = if value > maxima[lane] { value } else { maxima[lane] };
        has_missing |= value.is_nan();
    };
    for chunk in chunks {
        (0..4).for_each(|lane| add_value(lane, chunk[lane].0));
    }
    remainder.iter().for_each(|entry| add_value(0, entry.0));
    let min = minima.into_iter().fold(f64::INFINITY, f64::min);
    ([min, maxima.into_iter().fold(f64::NEG_INFINITY, f64::max)], has_missing)
}
