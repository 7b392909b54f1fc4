//! The minimum risk at every size (eq. 18; Bohanec and Bratko 1994, Scott 2005).
//!
//! A node's table holds the minimum risk of its subtree with exactly 1, 2, … leaves. Time is
//! proportional to the tables' total length: O(T·depth), or O(T·K) for at most K leaves. A table is
//! freed once its parent's is computed, so memory is O(T).

use mpesr_base::{Job, LossSums, Result, Simd, ensure_limit};

use super::Pruner;
use super::convolve::{Convolver, PaddedRisks};

/// About a minute's work; a chain of 370,000 leaves reaches it.
const MAX_TABLE_ENTRIES: f64 = 7e10;

/// Entry k − 1 describes the smallest pruning that has the least risk within k leaves.
#[derive(Debug, PartialEq)]
pub struct PruningFrontier {
    pub risk: Vec<f64>,
    /// Empty unless node losses were given. It ends where the risk stops falling.
    pub losses: Vec<LossSums>,
}

#[derive(Clone, Copy)]
pub(super) struct KernelOptions {
    pub simd: Simd,
    pub max_dense_length: usize,
}

impl Default for KernelOptions {
    fn default() -> Self {
        Self { simd: Simd::detect(), max_dense_length: 96 }
    }
}

/// A node whose table is to be computed.
#[derive(Clone, Copy)]
pub(super) struct TableStep {
    pub node: u32,
    pub len: u32,
    /// False if the table has one entry or is stored at a checkpoint.
    pub needs_children: bool,
}

#[derive(Clone, Default)]
pub(super) struct RiskTable {
    pub risks: PaddedRisks,
    losses: Vec<LossSums>,
}

impl Pruner {
    /// Lists in preorder the nodes under `root` that a pruning of at most `max_leaves` leaves can
    /// contain, without descending below checkpoints.
    pub(super) fn plan_tables(
        &self,
        root: usize,
        max_leaves: usize,
        is_checkpoint: impl Fn(usize) -> bool,
    ) -> Result<Vec<TableStep>> {
        let mut steps = Vec::new();
        let mut stack = vec![(root, max_leaves.min(self.leaf_count()) as u32)];
        let mut entries = 0;
        while let Some((node, max_leaves)) = stack.pop() {
            let len = self.leaf_counts[node].min(max_leaves);
            let needs_children = len > 1 && (node == root || !is_checkpoint(node));
            steps.push(TableStep { node: node as u32, len, needs_children });
            entries += len as usize;
            if needs_children {
                let (left, right) = self.get_children(node);
                stack.extend([(right, max_leaves - 1), (left, max_leaves - 1)]);
            }
        }
        let advice =
            "; the tree is too deep for every size, so ask for fewer leaves, or prune by alpha";
        ensure_limit("table entries", entries as f64, MAX_TABLE_ENTRIES, advice)?;
        Ok(steps)
    }

    /// Computes the planned tables bottom-up, passes each to `visit`, and returns the root's.
    pub(super) fn compute_tables<'a>(
        &self,
        job: &Job,
        kernel: KernelOptions,
        steps: &[TableStep],
        node_losses: Option<&[LossSums]>,
        get_checkpoint: impl Fn(usize) -> &'a RiskTable,
        mut visit: impl FnMut(usize, &RiskTable),
    ) -> Result<RiskTable> {
        let mut convolver = Convolver::new(self.rounding, kernel.max_dense_length);
        let mut left_indices = Vec::new();
        // Entries from `stack_size` on are reusable buffers.
        let mut stack: Vec<RiskTable> = Vec::new();
        let mut stack_size = 0;
        kernel.simd.run(
            #[inline(always)]
            || {
                for step in steps.iter().rev() {
                    let (node, len) = (step.node as usize, step.len as usize);
                    if stack.len() == stack_size {
                        stack.push(RiskTable::default());
                    }
                    let (completed, unused) = stack.split_at_mut(stack_size);
                    let out = &mut unused[0];
                    out.losses.clear();
                    if let Some(losses) = node_losses {
                        out.losses.push(losses[self.original_indices[node] as usize]);
                    }
                    if step.needs_children {
                        job.check_cancelled()?;
                        let (left, right) =
                            (&completed[stack_size - 1], &completed[stack_size - 2]);
                        let argmin_output = node_losses.map(|_| &mut left_indices);
                        let children = [&left.risks, &right.risks];
                        convolver.convolve_children(
                            self.risk[node],
                            children,
                            len,
                            &mut out.risks,
                            argmin_output,
                        );
                        if node_losses.is_some() {
                            out.losses.extend(left_indices[1..len].iter().zip(0..).map(
                                |(&i, sum)| {
                                    let (a, b) =
                                        (left.losses[i as usize], right.losses[sum - i as usize]);
                                    std::array::from_fn(|index| a[index] + b[index])
                                },
                            ));
                        }
                        stack.swap(stack_size, stack_size - 2);
                        stack_size -= 2;
                    } else if len == 1 {
                        out.risks.assign_risks(&[self.risk[node]]);
                    } else {
                        out.risks.assign_risks(&get_checkpoint(node).risks.as_slice()[..len]);
                    }
                    visit(node, &stack[stack_size]);
                    stack_size += 1;
                }
                Ok(stack.swap_remove(0))
            },
        )
    }

    /// For each size limit, yields the index of the smallest size that ties for the minimum risk.
    pub(super) fn iter_best_indices(&self, risks: &[f64]) -> impl Iterator<Item = usize> {
        (0..risks.len()).scan(0, move |best, index| {
            if risks[index] + self.rounding.get_tie_tolerance(risks[index]) < risks[*best] {
                *best = index;
            }
            Some(*best)
        })
    }

    /// `node_losses`, in input order, are summed per size and do not affect pruning.
    pub fn compute_frontier(
        &self,
        job: &Job,
        max_leaves: usize,
        node_losses: Option<&[LossSums]>,
    ) -> Result<PruningFrontier> {
        if let Some(losses) = node_losses {
            self.check_length("node_losses", losses.len())?;
        }
        self.compute_frontier_with(job, KernelOptions::default(), max_leaves, node_losses)
    }

    pub(super) fn compute_frontier_with(
        &self,
        job: &Job,
        kernel: KernelOptions,
        max_leaves: usize,
        node_losses: Option<&[LossSums]>,
    ) -> Result<PruningFrontier> {
        let steps = self.plan_tables(0, max_leaves.max(1), |_| false)?;
        let unknown = |_| unreachable!("the plan has no checkpoint");
        let table = self.compute_tables(job, kernel, &steps, node_losses, unknown, |_, _| ())?;
        let risks = table.risks.as_slice();
        let best: Vec<usize> = self.iter_best_indices(risks).collect();
        let loss_count = if node_losses.is_some() { best[best.len() - 1] + 1 } else { 0 };
        Ok(PruningFrontier {
            risk: best.iter().map(|&index| risks[index] / self.scale).collect(),
            losses: best[..loss_count].iter().map(|&index| table.losses[index]).collect(),
        })
    }
}
