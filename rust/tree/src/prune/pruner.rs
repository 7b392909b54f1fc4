//! A tree with node risks, stored in preorder so that each subtree is a range. O(T) to build.

use std::hint::select_unpredictable;

use mpesr_base::{Result, ensure};

use super::rounding::Rounding;
use crate::Topology;

/// Sums of this many risks stay finite.
const MAX_RISK: f64 = 1e290;

pub struct Pruner {
    /// Each node's index in the input arrays.
    pub(super) original_indices: Vec<u32>,
    /// The number of leaves in each subtree, which determines the child indices.
    pub(super) leaf_counts: Vec<u32>,
    /// The nodes that are not leaves.
    pub(super) split_nodes: Vec<u32>,
    /// For each of `split_nodes`, the largest risk decrease of a single split in its subtree.
    pub(super) max_subtree_gain: Vec<f64>,
    pub(super) risk: Vec<f64>,
    /// Reported risks and alphas are divided by `scale`, so that stored risks can be integers.
    pub(super) scale: f64,
    pub(super) rounding: Rounding,
}

/// A pruning, numbered in preorder.
#[derive(Debug, Default, PartialEq)]
pub struct PrunedNodes {
    /// Each node's index in the unpruned tree.
    pub node_indices: Vec<i64>,
    pub left: Vec<i64>,
    pub right: Vec<i64>,
}

impl Pruner {
    pub fn new(topology: &Topology, risk: &[f64], scale: f64) -> Result<Self> {
        topology.check_length("risk", risk.len())?;
        let original_indices: Vec<u32> = topology.iter_preorder().map(|node| node as u32).collect();
        let node_count = original_indices.len();
        ensure!(scale > 0.0 && scale.is_finite(), "the total weight must be positive and finite");
        for (node, value) in risk.iter().enumerate() {
            ensure!(
                value.abs() <= MAX_RISK,
                "risk must be finite and within ±{MAX_RISK:e}, but node {node} has {value:e}"
            );
        }
        let mut risk: Vec<f64> = original_indices.iter().map(|&id| risk[id as usize]).collect();
        let mut leaves = vec![1; node_count];
        let mut min_partial_sum: Vec<f64> = risk.iter().map(|risk| risk.min(0.0)).collect();
        let split_nodes: Vec<u32> = (0..node_count as u32)
            .filter(|&node| {
                topology.get_children(original_indices[node as usize] as usize).is_some()
            })
            .collect();
        let get_children =
            |leaves: &[u32], node: usize| (node + 1, node + 2 * leaves[node + 1] as usize);
        for node in split_nodes.iter().rev().map(|&node| node as usize) {
            let (left, right) = get_children(&leaves, node);
            leaves[node] = leaves[left] + leaves[right];
            min_partial_sum[node] =
                min_partial_sum[node].min(min_partial_sum[left] + min_partial_sum[right]);
        }
        // A node whose risk far exceeds an ancestor's is never a leaf of an optimal pruning.
        // Capping its risk prevents loss of precision in the sums that include it.
        let mut risk_caps = vec![f64::INFINITY; node_count];
        for node in split_nodes.iter().map(|&node| node as usize) {
            let cap = risk_caps[node].min(1024.0 * (risk[node].abs() - min_partial_sum[node]));
            for child in <[usize; 2]>::from(get_children(&leaves, node)) {
                (risk_caps[child], risk[child]) = (cap, risk[child].min(cap));
            }
        }
        let mut gain = vec![f64::NEG_INFINITY; node_count];
        for node in split_nodes.iter().rev().map(|&node| node as usize) {
            let (left, right) = get_children(&leaves, node);
            gain[node] = (risk[node] - risk[left] - risk[right]).max(gain[left]).max(gain[right]);
        }
        let rounding = Rounding::new(&risk, min_partial_sum[0]);
        let max_subtree_gain = split_nodes.iter().map(|&node| gain[node as usize]).collect();
        Ok(Self {
            original_indices,
            leaf_counts: leaves,
            split_nodes,
            max_subtree_gain,
            risk,
            scale,
            rounding,
        })
    }

    pub fn node_count(&self) -> usize {
        self.original_indices.len()
    }

    /// Checks that the array called `name` has one entry per node.
    pub(super) fn check_length(&self, name: &str, length: usize) -> Result<()> {
        let expected = self.node_count();
        ensure!(length == expected, "{name} has length {length}; expected {expected}");
        Ok(())
    }

    pub fn leaf_count(&self) -> usize {
        self.leaf_counts[0] as usize
    }

    #[inline(always)]
    pub(super) fn is_leaf(&self, node: usize) -> bool {
        self.leaf_counts[node] == 1
    }

    #[inline(always)]
    pub(super) fn get_children(&self, node: usize) -> (usize, usize) {
        (node + 1, self.get_subtree_end(node + 1))
    }

    /// The first node past this one's subtree.
    #[inline(always)]
    pub(super) fn get_subtree_end(&self, node: usize) -> usize {
        node + 2 * self.leaf_counts[node] as usize - 1
    }

    /// Returns the pruning in which each remaining node has `size(node)` leaves.
    pub(super) fn extract_pruning(&self, size: impl Fn(usize) -> u32) -> PrunedNodes {
        let node_count = 2 * size(0) as usize - 1;
        let mut pruned = PrunedNodes {
            node_indices: vec![0; node_count],
            left: vec![0; node_count],
            right: vec![0; node_count],
        };
        let mut node = 0;
        for new_index in 0..node_count {
            pruned.node_indices[new_index] = self.original_indices[node].into();
            let is_split = size(node) > 1;
            let left_size = size(node + usize::from(is_split));
            pruned.left[new_index] = select_unpredictable(is_split, new_index as i64 + 1, -1);
            pruned.right[new_index] =
                select_unpredictable(is_split, new_index as i64 + 2 * i64::from(left_size), -1);
            node = select_unpredictable(is_split, node + 1, self.get_subtree_end(node));
        }
        pruned
    }
}
