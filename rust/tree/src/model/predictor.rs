//! Finds the leaf of each row, in O(depth) per row.
//!
//! A block of rows descends one level at a time, without data-dependent branches, so that the cache
//! misses of different rows overlap. Trees on sparse data consist of long chains of splits, which
//! are stored contiguously (heavy path decomposition) and scanned one row at a time.

use mpesr_base::{Float, Job, Matrix, Result, Simd, ensure, with_matrix};

use super::splits::{check_splits, group_categories};
use super::{SplitKind, SplitsView};
use crate::{Features, Topology};

/// Set in an address that holds a leaf's node index instead of a branch index.
const LEAF_FLAG: u32 = 1 << 31;
/// Positions within a block fit in a `u8`.
const BLOCK_ROWS: usize = 128;
const BLOCKS_PER_TASK: usize = 16;
/// Scanning chains is faster once the paths to the leaves have this many splits per chain change.
const MIN_CHAIN_LENGTH: f64 = 8.0;

#[derive(Clone, Copy)]
struct Branch {
    threshold: f64,
    /// The addresses of the left and right child.
    children: [u32; 2],
    feature: u32,
    is_categorical: bool,
    missing_right: bool,
    /// Whether the right child has more leaves. Unless that heavy child is a leaf, it is the next
    /// branch in memory.
    heavy_right: bool,
}

pub struct TreePredictor {
    root: u32,
    node_count: usize,
    branches: Vec<Branch>,
    /// The codes that go left, by branch. Empty if no split is categorical.
    categories: Vec<Box<[u32]>>,
    min_column_count: usize,
    pub mean_leaf_depth: f64,
    has_long_chains: bool,
}

impl Branch {
    #[inline(always)]
    fn goes_right(&self, value: f64) -> bool {
        (value > self.threshold) | (value.is_nan() & self.missing_right)
    }
}

impl TreePredictor {
    pub fn new(topology: &Topology, splits: SplitsView) -> Result<Self> {
        check_splits(topology, splits)?;
        let (node_count, leaf_counts) = (topology.node_count(), topology.count_leaves());
        let mut addresses: Vec<u32> = (0..node_count as u32).map(|node| LEAF_FLAG | node).collect();
        let (mut split_nodes, mut stack) = (Vec::with_capacity(node_count / 2), vec![0]);
        let (mut depth_sum, mut chain_change_count) = (0.0, 0.0);
        while let Some(node) = stack.pop() {
            let Some([left, right]) = topology.get_children(node) else { continue };
            let heavy_right = leaf_counts[right] > leaf_counts[left];
            addresses[node] = split_nodes.len() as u32;
            split_nodes.push((node, [left, right], heavy_right));
            stack.extend(if heavy_right { [left, right] } else { [right, left] });
            depth_sum += f64::from(leaf_counts[node]);
            chain_change_count += f64::from(leaf_counts[left].min(leaf_counts[right]));
        }
        let branches: Vec<Branch> = (split_nodes.iter())
            .map(|&(node, children, heavy_right)| Branch {
                threshold: match splits.kind[node] {
                    SplitKind::Threshold => splits.threshold[node],
                    _ => f64::INFINITY,
                },
                children: children.map(|child| addresses[child]),
                feature: splits.feature[node] as u32,
                is_categorical: splits.kind[node] == SplitKind::Categories,
                missing_right: !splits.missing_left[node],
                heavy_right,
            })
            .collect();
        let any_categorical = branches.iter().any(|branch| branch.is_categorical);
        let codes_by_node = group_categories(splits)?;
        let categories = (split_nodes.iter().filter(|_| any_categorical))
            .map(|&(node, ..)| codes_by_node.get(node).copied().unwrap_or_default().into())
            .collect();
        let max_feature = branches.iter().map(|branch| branch.feature as usize).max();
        Ok(Self {
            root: addresses[0],
            node_count,
            min_column_count: max_feature.map_or(0, |feature| feature + 1),
            categories,
            mean_leaf_depth: depth_sum / f64::from(leaf_counts[0]),
            has_long_chains: !any_categorical && depth_sum > MIN_CHAIN_LENGTH * chain_change_count,
            branches,
        })
    }

    /// Writes the leaf index of each row to `leaves`. Infinite values are an error.
    pub fn find_leaves(&self, job: &Job, features: Features, leaves: &mut [i64]) -> Result<()> {
        self.predict_blocks(job, features, (leaves, 1), |leaves, out| out.copy_from_slice(leaves))
    }

    /// For each row, copies its leaf's `width` entries of `value` to `out`.
    pub fn predict_values(
        &self,
        job: &Job,
        features: Features,
        value: &[f64],
        width: usize,
        out: &mut [f64],
    ) -> Result<()> {
        ensure!(width > 0, "value must have at least one column");
        let (size, expected) = (value.len(), self.node_count * width);
        ensure!(size == expected, "value has {size} entries; expected {expected}");
        self.predict_blocks(job, features, (out, width), |leaves, out| {
            for (&leaf, out) in leaves.iter().zip(out.chunks_exact_mut(width)) {
                out.copy_from_slice(&value[leaf as usize * width..][..width]);
            }
        })
    }

    fn predict_blocks<T: Send>(
        &self,
        job: &Job,
        features: Features,
        (out, width): (&mut [T], usize),
        write_output: impl Fn(&[i64], &mut [T]) + Sync,
    ) -> Result<()> {
        let (required, column_count) = (self.min_column_count, features.column_count());
        ensure!(
            column_count >= required,
            "X has {column_count} columns; expected at least {required}"
        );
        ensure!(
            self.categories.is_empty() || matches!(features, Features::Dense(_)),
            "categorical splits require a dense X"
        );
        let task_rows = BLOCK_ROWS
            * BLOCKS_PER_TASK
                .min(features.row_count().div_ceil(BLOCK_ROWS * 4 * job.thread_count()))
                .max(1);
        let tasks = out.chunks_mut(task_rows * width).zip((0..).step_by(task_rows));
        job.map_with(tasks, Vec::new, |dense_row, (out, start)| {
            for (first, out) in
                (start..).step_by(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * width))
            {
                let leaves = &mut [0; BLOCK_ROWS][..out.len() / width];
                Simd::detect().run(
                    #[inline(always)]
                    || features.ensure_no_infinity(first..first + leaves.len()),
                )?;
                self.route_block(features, |position| first + position, leaves, dense_row);
                write_output(leaves, out);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Returns the leaf index of each of `rows`. `features` must be the training matrix, which is
    /// not validated again.
    pub fn find_subset_leaves(&self, features: Features, rows: &[u32]) -> Vec<i64> {
        let (mut leaves, mut dense_row) = (vec![0; rows.len()], Vec::new());
        for (rows, leaves) in rows.chunks(BLOCK_ROWS).zip(leaves.chunks_mut(BLOCK_ROWS)) {
            self.route_block(features, |position| rows[position] as usize, leaves, &mut dense_row);
        }
        leaves
    }

    /// `dense_row` is scratch space for one sparse row, and is all zeros between calls.
    fn route_block(
        &self,
        features: Features,
        get_row: impl Fn(usize) -> usize,
        leaves: &mut [i64],
        dense_row: &mut Vec<f64>,
    ) {
        match features {
            Features::Dense(features) => {
                with_matrix!(features, |matrix| self.route_dense_block(&matrix, get_row, leaves));
            }
            Features::Sparse(sparse) => {
                dense_row.resize(sparse.column_count, 0.0);
                for (position, leaf) in leaves.iter_mut().enumerate() {
                    let iter_entries =
                        || sparse.iter_entries(get_row(position)..get_row(position) + 1);
                    iter_entries().for_each(|(column, value)| dense_row[column] = value);
                    *leaf = self.scan_chains(|column| dense_row[column]);
                    iter_entries().for_each(|(column, _)| dense_row[column] = 0.0);
                }
            }
        }
    }

    fn route_dense_block<T: Float>(
        &self,
        matrix: &Matrix<T>,
        get_row: impl Fn(usize) -> usize,
        leaves: &mut [i64],
    ) {
        if !self.has_long_chains {
            return self.descend_levels(matrix, get_row, leaves);
        }
        for (row, leaf) in (0..leaves.len()).map(get_row).zip(leaves) {
            *leaf = match matrix.row(row) {
                Some(values) => self.scan_chains(|column| values[column].into()),
                None => self.scan_chains(|column| matrix.get(row, column)),
            };
        }
    }

    /// Consecutive branches of a chain are loaded without a data dependency.
    #[inline(always)]
    fn scan_chains(&self, get_value: impl Fn(usize) -> f64) -> i64 {
        let mut address = self.root;
        while address & LEAF_FLAG == 0 {
            for branch in &self.branches[address as usize..] {
                let value = get_value(branch.feature as usize);
                // The common case: a non-missing value goes left, to the next branch.
                if value <= branch.threshold
                    && !branch.heavy_right
                    && branch.children[0] & LEAF_FLAG == 0
                {
                    continue;
                }
                let right = branch.goes_right(value);
                address = branch.children[usize::from(right)];
                if right != branch.heavy_right || address & LEAF_FLAG != 0 {
                    break;
                }
            }
        }
        i64::from(address & !LEAF_FLAG)
    }

    fn descend_levels<T: Float>(
        &self,
        matrix: &Matrix<T>,
        get_row: impl Fn(usize) -> usize,
        leaves: &mut [i64],
    ) {
        let mut addresses = [self.root; BLOCK_ROWS];
        let mut active: [u8; BLOCK_ROWS] = std::array::from_fn(|position| position as u8);
        let mut active_count = if self.root & LEAF_FLAG == 0 { leaves.len() } else { 0 };
        let any_categorical = !self.categories.is_empty();
        while active_count > 0 {
            let mut next_active_count = 0;
            for index in 0..active_count {
                let position = active[index % BLOCK_ROWS] as usize % BLOCK_ROWS;
                let branch = &self.branches[addresses[position] as usize];
                let value = matrix.get(get_row(position), branch.feature as usize);
                let mut right = branch.goes_right(value);
                if any_categorical && branch.is_categorical && !value.is_nan() {
                    let left_codes = &self.categories[addresses[position] as usize];
                    right = value < 0.0 || left_codes.binary_search(&(value as u32)).is_err();
                }
                addresses[position] = branch.children[usize::from(right)];
                active[next_active_count % BLOCK_ROWS] = position as u8;
                next_active_count += usize::from(addresses[position] & LEAF_FLAG == 0);
            }
            active_count = next_active_count;
        }
        for (leaf, address) in leaves.iter_mut().zip(addresses) {
            *leaf = i64::from(address & !LEAF_FLAG);
        }
    }
}
