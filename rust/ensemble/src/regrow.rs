//! Two replacements for one tree: a fresh greedy tree, and the tree with its leaves split further.
//! O(rows·columns·depth).
//!
//! Choosing each existing split again doubles the time, and does not lower the test error.

use std::ops::Range;

use mpesr_base::{Job, Result, mix_bits, partition_items};
use mpesr_tree::model::Split;

use crate::node_fit::{FittedTree, get_ridge};
use crate::residuals::Link;
use crate::splitter::{Columns, Splitter};
use crate::tree::Tree;

/// Splits are proposed from this many terms at most: H, and the entries of G that vary most.
const MAX_TERMS: usize = 32;
/// Exceeds the relative rounding error of the `f32` sums.
const ROUNDING_ERROR: f32 = 1e-5;
/// A node searches this many times the square root of the number of columns.
const FOREST_COLUMN_FACTOR: f64 = 1.25;
const BOOSTING_COLUMN_FACTOR: f64 = 8.0;

pub struct Regrower<'a> {
    pub job: &'a Job,
    pub columns: &'a Columns<'a>,
    pub link: Link,
    pub terms: &'a [f64],
    /// A split is added only if it gains this much.
    pub min_gain: f64,
    pub max_splits: usize,
    /// Determines the columns that each node searches.
    pub seed: u64,
}

/// Every row, grouped by leaf, and each leaf's range.
struct LeafRows {
    rows: Vec<u32>,
    ranges: Vec<(usize, Range<usize>)>,
}

impl LeafRows {
    /// A counting sort.
    fn new(fitted: &FittedTree) -> Self {
        let mut starts = vec![0; fitted.tree.node_count() + 1];
        fitted.leaves.iter().for_each(|&leaf| starts[leaf as usize + 1] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let leaves = (0..fitted.tree.node_count()).filter(|&node| fitted.tree.left[node] < 0);
        let ranges = leaves.map(|node| (node, starts[node]..starts[node + 1])).collect();
        let mut rows = vec![0; fitted.leaves.len()];
        for (row, &leaf) in (0..).zip(&fitted.leaves) {
            rows[starts[leaf as usize]] = row;
            starts[leaf as usize] += 1;
        }
        Self { rows, ranges }
    }
}

impl Regrower<'_> {
    /// With `keeps_structure`, the result starts from `current`.
    pub fn regrow_tree(&self, current: &FittedTree, keeps_structure: bool) -> Result<FittedTree> {
        let (width, row_count) = (current.tree.value_width(), current.leaves.len());
        let (mut tree, leaf_rows) = if keeps_structure {
            (current.tree.clone(), LeafRows::new(current))
        } else {
            let rows =
                LeafRows { rows: (0..row_count as u32).collect(), ranges: vec![(0, 0..row_count)] };
            (Tree::create_leaf(vec![0.0; width], current.tree.output), rows)
        };
        let leaves = match width + 1 {
            ..=2 => self.split_leaves::<2>(&mut tree, leaf_rows),
            3..=4 => self.split_leaves::<4>(&mut tree, leaf_rows),
            5..=8 => self.split_leaves::<8>(&mut tree, leaf_rows),
            9..=16 => self.split_leaves::<16>(&mut tree, leaf_rows),
            _ => self.split_leaves::<MAX_TERMS>(&mut tree, leaf_rows),
        }?;
        let mut fitted = FittedTree::new(tree, leaves);
        fitted.fit_nodes(self.link, self.terms)?;
        Ok(fitted)
    }

    /// Returns the columns that `node` searches. A random subset keeps a forest's trees diverse.
    fn select_features(&self, node: usize) -> Vec<usize> {
        let count = self.columns.binned.columns.len();
        let mut features: Vec<usize> = (0..count).collect();
        let factor =
            if self.link.is_forest() { FOREST_COLUMN_FACTOR } else { BOOSTING_COLUMN_FACTOR };
        let kept_count = (factor * (count as f64).sqrt()).ceil() as usize;
        if kept_count < count {
            let seed = mix_bits(self.seed ^ (node as u64) << 32);
            features
                .select_nth_unstable_by_key(kept_count, |&feature| mix_bits(seed ^ feature as u64));
            features.truncate(kept_count);
            features.sort_unstable();
        }
        features
    }

    /// Moves the rows that `split` sends left to the front of `range`, and returns both ranges.
    fn partition_rows(
        &self,
        split: &Split,
        rows: &mut [u32],
        range: Range<usize>,
        buffer: &mut [u32],
    ) -> [Range<usize>; 2] {
        let table = self.columns.binned.table;
        let get_side =
            |_, row: u32| u8::from(!split.sends_left(table.get(row as usize, split.feature)));
        let middle = range.start + partition_items(&mut rows[range.clone()], get_side, buffer);
        [range.start..middle, middle..range.end]
    }

    /// Returns the terms, centred, and scaled so that a gain of `min_gain` is 1.
    fn convert_terms<const W: usize>(&self, width: usize) -> Vec<[f32; W]> {
        let rows = || self.terms.chunks_exact(1 + width);
        let mut totals = vec![0.0; 1 + width];
        rows().for_each(|terms| mpesr_base::add_scaled(&mut totals, 1.0, terms));
        let mut fields: Vec<usize> = (1..=width).collect();
        fields.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        let means: Vec<(usize, f64)> =
            fields.iter().map(|&field| (field, totals[field] / totals[0])).collect();
        let scale = (2.0 * self.min_gain).sqrt().recip();
        let convert_row = |terms: &[f64]| {
            let mut converted = [0.0; W];
            converted[0] = (terms[0] as f32).max(f32::MIN_POSITIVE);
            for (out, &(field, mean)) in converted[1..].iter_mut().zip(&means) {
                *out = ((terms[field] - mean * terms[0]) * scale) as f32;
            }
            converted
        };
        rows().map(convert_row).collect()
    }

    /// Splits the leaves greedily, breadth first, and returns each row's leaf.
    fn split_leaves<const W: usize>(
        &self,
        tree: &mut Tree,
        LeafRows { mut rows, ranges }: LeafRows,
    ) -> Result<Vec<u32>> {
        let (terms, ridge) =
            (self.convert_terms::<W>(tree.value_width()), get_ridge(self.link) as f32);
        let (mut leaves, mut buffer) = (vec![0; rows.len()], vec![0; rows.len() + 1]);
        let (mut splitter, mut queue) =
            (Splitter::new(self.columns), std::collections::VecDeque::from(ranges));
        while let Some((node, range)) = queue.pop_front() {
            self.job.check_cancelled()?;
            let (node_rows, mut total, mut max_score) = (&rows[range.clone()], [0.0f32; W], 0.0);
            for row_terms in node_rows.iter().map(|&row| &terms[row as usize]) {
                (0..W).for_each(|lane| total[lane] += row_terms[lane]);
                max_score += sum_squares(row_terms) / row_terms[0];
            }
            let (min_weight, parent_score) =
                (ROUNDING_ERROR * total[0], sum_squares(&total) / (total[0] + ridge));
            let min_score = parent_score * (1.0 + ROUNDING_ERROR) + 1.0;
            let mut split = None;
            if max_score > min_score && tree.split_count() < self.max_splits {
                split = splitter.find_split(
                    (node_rows, &terms),
                    &self.select_features(node),
                    min_score,
                    #[inline(always)]
                    |left, right| {
                        let score = sum_squares(left) / (left[0] + ridge)
                            + sum_squares(right) / (right[0] + ridge);
                        if right[0] > min_weight { score } else { 0.0 }
                    },
                );
            }
            if let Some(split) = split {
                let ranges = self.partition_rows(&split, &mut rows, range, &mut buffer);
                queue.extend(tree.split_leaf(node, split).into_iter().zip(ranges));
            } else {
                rows[range].iter().for_each(|&row| leaves[row as usize] = node as u32);
            }
        }
        Ok(leaves)
    }
}

/// Sums the squares of all terms but the first, pairwise, so that the loop vectorizes.
#[inline(always)]
fn sum_squares<const W: usize>(terms: &[f32; W]) -> f32 {
    let mut squares = [0.0; W];
    for lane in 0..W {
        squares[lane] = if lane == 0 { 0.0 } else { terms[lane] * terms[lane] };
    }
    let mut length = W;
    while length > 1 {
        length /= 2;
        for lane in 0..length {
            squares[lane] += squares[lane + length];
        }
    }
    squares[0]
}
