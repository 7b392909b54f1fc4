//! The smallest pruning that minimises risk + alpha·leaves (eq. 16): one bottom-up pass, O(T).

use std::hint::select_unpredictable;

use mpesr_base::Result;

use super::rounding::RELATIVE_ERROR;
use super::{PrunedNodes, Pruner};

impl Pruner {
    /// Returns the minimum alpha at which `node` collapses. The pruning path uses the same formula,
    /// so that both round identically.
    #[inline(always)]
    pub(super) fn compute_collapse_alpha(
        &self,
        node: usize,
        risk_increase: f64,
        removed_leaf_count: u32,
    ) -> f64 {
        (risk_increase - self.rounding.get_tie_tolerance(self.risk[node]))
            / (f64::from(removed_leaf_count) * self.scale)
    }

    /// Keeps each split for which `keep_split`, in input order, holds for it and all its ancestors.
    pub fn prune_by_mask(&self, keep_split: &[bool]) -> Result<PrunedNodes> {
        self.check_length("keep_split", keep_split.len())?;
        let mut size = vec![1u32; self.node_count()];
        for node in self.split_nodes.iter().rev().map(|&node| node as usize) {
            let (left, right) = self.get_children(node);
            size[node] = if keep_split[self.original_indices[node] as usize] {
                size[left] + size[right]
            } else {
                1
            };
        }
        Ok(self.extract_pruning(|node| size[node]))
    }

    pub fn prune_at_alpha(&self, alpha: f64) -> PrunedNodes {
        // A subtree in which every split gains less than alpha collapses entirely, and is skipped.
        let min_gain = alpha * self.scale * (1.0 - RELATIVE_ERROR);
        let mut candidates = Vec::new();
        let mut index = 0;
        while let Some(&node) = self.split_nodes.get(index) {
            if self.max_subtree_gain[index] < min_gain {
                index += self.leaf_counts[node as usize] as usize - 1;
            } else {
                candidates.push(node);
                index += 1;
            }
        }
        // `size` stays 0 outside the candidates. The stack holds the minimum risks of the candidates
        // whose parent is pending, above one unused entry.
        let mut size = vec![0u32; self.node_count()];
        let (mut stack, mut top) = (vec![0.0; candidates.len() + 1], 0);
        for node in candidates.into_iter().rev().map(|node| node as usize) {
            let (mut kept_size, mut kept_risk) = (0, 0.0);
            for child in <[usize; 2]>::from(self.get_children(node)) {
                let is_candidate = size[child] > 0;
                kept_risk += *select_unpredictable(is_candidate, &stack[top], &self.risk[child]);
                kept_size += size[child].max(1);
                top -= usize::from(is_candidate);
            }
            let risk = self.risk[node];
            let keep = self.compute_collapse_alpha(node, risk - kept_risk, kept_size - 1) > alpha;
            top += 1;
            size[node] = select_unpredictable(keep, kept_size, 1);
            stack[top] = *select_unpredictable(keep, &kept_risk, &risk);
        }
        self.extract_pruning(|node| size[node].max(1))
    }
}
