//! The validation loss of a forest for every pair of a tree count and a pruning strength (alpha).
//! O(rows·trees·alphas·classes).

use mpesr_base::{Job, LossSums, Result, RowLosses, Simd, add_loss, add_scaled, ensure};

use crate::Topology;
use crate::model::{Loss, RegressionCriterion, Target, reject_task_mismatch};

/// The prediction sums of one block of rows take 512 KiB, which fits in the L2 cache.
const BLOCK_VALUES: usize = 1 << 16;
/// A fixed number of partial sums bounds memory and makes the result independent of the threads.
const PARTIAL_SUM_COUNT: usize = 64;

pub struct ForestMember<'a> {
    pub left: &'a [i64],
    pub right: &'a [i64],
    /// The first alpha index at which each node is split; at least that of its parent.
    pub first_alpha_index: &'a [i64],
    /// Each node's class probabilities, or its mean.
    pub value: &'a [f64],
    /// The leaf of each validation row.
    pub leaves: &'a [i64],
}

/// Returns the loss sums with shape (`tree_counts.len()`, `alpha_count`), in row-major order. A
/// forest consists of the first trees of `members`; `tree_counts` is ascending.
pub fn compute_forest_losses(
    job: &Job,
    members: &[ForestMember],
    tree_counts: &[usize],
    alpha_count: usize,
    target: Target,
    loss: Loss,
    weights: &[f64],
) -> Result<Vec<LossSums>> {
    target.check_rows(weights.len())?;
    ensure!(alpha_count > 0, "n_alphas must be positive");
    ensure!(
        tree_counts.is_sorted()
            && tree_counts.iter().all(|count| (1..=members.len()).contains(count)),
        "tree_counts must be ascending and between 1 and {}",
        members.len()
    );
    let width = target.get_task().value_width();
    let parents = (members.iter())
        .map(|member| Ok(member.check_arrays(width, weights.len())?.compute_parents()))
        .collect::<Result<_>>()?;
    let grid = LossGrid { members, parents, tree_counts, alpha_count, width, weights };
    match (target, loss) {
        (Target::Regression(y), Loss::Regression(RegressionCriterion::SquaredError)) => grid
            .sum_losses(
                job,
                #[inline(always)]
                |row, sums, tree_count| {
                    RowLosses::from_regression_loss((sums[0] / tree_count - y[row]).powi(2))
                },
            ),
        (Target::Classification(_, labels), Loss::Classification(scoring)) => grid.sum_losses(
            job,
            #[inline(always)]
            |row, sums, tree_count| scoring.compute_losses(sums, tree_count, labels[row].into()),
        ),
        _ => reject_task_mismatch("loss"),
    }
}

struct LossGrid<'a> {
    members: &'a [ForestMember<'a>],
    parents: Vec<Vec<u32>>,
    tree_counts: &'a [usize],
    alpha_count: usize,
    /// The number of entries in one node's value.
    width: usize,
    weights: &'a [f64],
}

impl LossGrid<'_> {
    /// `compute_loss` takes a row, the sum of the trees' predictions and the number of trees.
    fn sum_losses(
        &self,
        job: &Job,
        compute_loss: impl Fn(usize, &[f64], f64) -> RowLosses + Sync,
    ) -> Result<Vec<LossSums>> {
        let &Self { members, tree_counts, alpha_count, width, weights, .. } = self;
        let (row_size, cell_count) = (alpha_count * width, tree_counts.len() * alpha_count);
        let block_rows = (BLOCK_VALUES / row_size).max(1);
        let task_rows = weights.len().div_ceil(PARTIAL_SUM_COUNT).max(1);
        let partial_sums = job.map((0..weights.len()).step_by(task_rows), |start| {
            Simd::detect().run(
                #[inline(always)]
                || {
                    let mut losses = vec![LossSums::default(); cell_count];
                    let end = weights.len().min(start + task_rows);
                    for first_row in (start..end).step_by(block_rows) {
                        job.check_cancelled()?;
                        let rows = first_row..end.min(first_row + block_rows);
                        let mut sums = vec![0.0; rows.len() * row_size];
                        let mut added_count = 0;
                        let by_count = tree_counts.iter().zip(losses.chunks_exact_mut(alpha_count));
                        for (&tree_count, losses) in by_count {
                            for tree in std::mem::replace(&mut added_count, tree_count)..tree_count
                            {
                                for (row, sums) in rows.clone().zip(sums.chunks_exact_mut(row_size))
                                {
                                    members[tree].add_values(&self.parents[tree], row, width, sums);
                                }
                            }
                            for (row, sums) in rows.clone().zip(sums.chunks_exact(row_size)) {
                                for (sums, cell) in sums.chunks_exact(width).zip(&mut *losses) {
                                    let loss = compute_loss(row, sums, tree_count as f64);
                                    add_loss(cell, weights[row], loss);
                                }
                            }
                        }
                    }
                    Ok(losses)
                },
            )
        })?;
        let sum_partials =
            |cell: usize, index: usize| partial_sums.iter().map(|sums| sums[cell][index]).sum();
        Ok((0..cell_count)
            .map(|cell| std::array::from_fn(|index| sum_partials(cell, index)))
            .collect())
    }
}

impl ForestMember<'_> {
    fn check_arrays(&self, width: usize, row_count: usize) -> Result<Topology<'_>> {
        let topology = Topology::new(self.left, self.right)?;
        topology.check_length("first_alpha_index", self.first_alpha_index.len())?;
        let (size, expected) = (self.value.len(), topology.node_count() * width);
        ensure!(size == expected, "value has {size} entries; expected {expected}");
        let length = self.leaves.len();
        ensure!(length == row_count, "leaves has length {length}; expected {row_count}");
        topology.check_leaves(self.leaves)?;
        Ok(topology)
    }

    /// For each alpha, adds the value of the row's leaf in the pruned tree to `sums`.
    #[inline(always)]
    fn add_values(&self, parents: &[u32], row: usize, width: usize, mut sums: &mut [f64]) {
        let mut node = self.leaves[row] as usize;
        while !sums.is_empty() {
            let parent = parents[node] as usize;
            let start = if node == 0 { 0 } else { self.first_alpha_index[parent] as usize * width };
            let (ancestor_sums, node_sums) = sums.split_at_mut(start.min(sums.len()));
            for sums in node_sums.chunks_exact_mut(width) {
                add_scaled(sums, 1.0, &self.value[node * width..]);
            }
            (node, sums) = (parent, ancestor_sums);
        }
    }
}
