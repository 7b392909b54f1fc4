//! Nodes with alternative splits, and the best tree of each size among them.
//!
//! Adding an alternative costs one convolution, O(leaves²).

use std::sync::Arc;

use mpesr_base::convolve_min_plus;
use mpesr_tree::model::NodeStatistics;

use crate::splitter::BinSplit;

/// A lower risk must differ by this fraction of the root's, which exceeds rounding errors.
const TIE_TOLERANCE: f64 = 1e-11;

#[derive(Clone)]
pub struct Alternative {
    pub split: BinSplit,
    pub children: [Arc<Node>; 2],
}

#[derive(Clone)]
pub struct Node {
    pub statistics: NodeStatistics<'static>,
    /// The minimum risk with exactly 1, 2, … leaves.
    pub risks: Vec<f64>,
    /// The first is the greedy split, if there is one.
    pub alternatives: Vec<Alternative>,
}

impl Node {
    pub fn create_leaf(statistics: NodeStatistics<'static>, risk: f64) -> Self {
        Self { statistics, risks: vec![risk], alternatives: Vec::new() }
    }

    pub fn add_alternative(&mut self, alternative: Alternative, max_leaves: usize) {
        let [left, right] = alternative.children.each_ref().map(|child| &child.risks[..]);
        let length = (left.len() + right.len()).min(max_leaves).max(self.risks.len());
        self.risks.resize(length, f64::INFINITY);
        convolve_min_plus(left, right, &mut self.risks[1..]);
        self.alternatives.push(alternative);
    }

    /// Returns the splits of the greedy subtree.
    pub fn list_greedy_splits(&self) -> Vec<BinSplit> {
        let (mut splits, mut stack) = (Vec::new(), vec![self]);
        while let Some(node) = stack.pop() {
            if let Some(Alternative { split, children }) = node.alternatives.first() {
                splits.push(*split);
                stack.extend(children.iter().map(Arc::as_ref));
            }
        }
        splits
    }

    /// Returns trees whose prunings attain `risks` at every size, to a relative `tolerance`. Their
    /// nodes have at most one alternative.
    pub fn extract_trees(&self, tolerance: f64) -> Vec<Self> {
        let margin = TIE_TOLERANCE * self.risks[0];
        let mut trees: Vec<Self> = Vec::new();
        for index in (1..self.risks.len()).rev() {
            let limit = self.risks[index] * (1.0 + tolerance) + margin;
            let is_attained = self.risks[..index]
                .iter()
                .any(|&risk| risk <= self.risks[index] + margin)
                || trees.iter().any(|tree| tree.risks[..=index].iter().any(|&risk| risk <= limit));
            if !is_attained {
                trees.push(self.extract_tree(index + 1));
            }
        }
        trees
    }

    fn extract_tree(&self, leaf_count: usize) -> Self {
        let mut tree = Self::create_leaf(self.statistics.clone(), self.risks[0]);
        let best = self.alternatives.iter().find_map(|Alternative { split, children }| {
            let [left, right] = children;
            let left_count = (1..leaf_count.min(left.risks.len() + 1)).find(|&count| {
                let right_risk = right.risks.get(leaf_count - count - 1);
                right_risk
                    .is_some_and(|risk| left.risks[count - 1] + risk == self.risks[leaf_count - 1])
            })?;
            let trees =
                [left.extract_tree(left_count), right.extract_tree(leaf_count - left_count)];
            Some(Alternative { split: *split, children: trees.map(Arc::new) })
        });
        if let Some(alternative) = best {
            tree.add_alternative(alternative, leaf_count);
        }
        tree
    }
}
