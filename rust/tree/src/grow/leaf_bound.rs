//! Grows only the nodes that an optimal pruning of at most `max_leaves` leaves can reach.
//!
//! This is the AO* search of Nilsson (1980). A node that is not split yet is assumed to reach a
//! risk of zero with one split, which no real subtree can beat. The nodes whose assumed split is in
//! the best pruning of some size are then really split. When there are none, the best prunings are
//! those of the full tree. A round costs O(nodes·max_leaves), besides its splits.

use mpesr_base::{Result, convolve_min_plus};

use super::builder::NodeSplit;
use super::layout::AppliedSplit;
use crate::Topology;
use crate::model::{NodeStatistics, RowData, compute_smoothed_risks};

/// The assumed risk is negative by this fraction of the root's risk, so that it wins ties and
/// rounding errors.
const TIE_TOLERANCE: f64 = 1e-9;
/// Above this, or with fewer rows per leaf, the rounds cost more than growing the whole tree.
const MAX_BOUNDED_LEAVES: usize = 512;
const MIN_ROWS_PER_LEAF: usize = 16;

#[derive(Clone, Copy)]
pub struct LeafBound<'a> {
    pub max_leaves: usize,
    /// The prunings are exact for the risk at each of these smoothing strengths.
    pub strengths: &'a [f64],
    /// With the weights of the risk, which may differ from those of growth.
    pub data: RowData<'a>,
}

/// Returns whether bounded growth is faster than limiting the depth alone.
pub fn is_worth_bounding(max_leaves: usize, row_count: usize) -> bool {
    max_leaves <= MAX_BOUNDED_LEAVES.min(row_count / MIN_ROWS_PER_LEAF)
}

/// Children come after their parent.
struct PartialTree<N> {
    left: Vec<i64>,
    right: Vec<i64>,
    depths: Vec<usize>,
    /// The nodes that may still be split.
    open: Vec<Option<N>>,
}

impl LeafBound<'_> {
    pub(super) fn summarize_rows(&self, rows: &[u32]) -> NodeStatistics<'static> {
        NodeStatistics::from_one_node(self.data, rows)
    }

    /// `split_nodes` returns each node's split, if it has one, with its children's statistics.
    pub(super) fn grow_tree<N>(
        &self,
        root: Option<N>,
        mut statistics: NodeStatistics<'static>,
        split_nodes: impl Fn(Vec<N>) -> Result<Vec<Option<NodeSplit<N, NodeStatistics<'static>>>>>,
    ) -> Result<Vec<AppliedSplit>> {
        let mut tree =
            PartialTree { left: vec![-1], right: vec![-1], depths: vec![0], open: vec![root] };
        let mut records = Vec::new();
        for &strength in self.strengths {
            loop {
                let (topology, task) =
                    (Topology::new(&tree.left, &tree.right)?, self.data.target.get_task());
                let risks = compute_smoothed_risks(&topology, task, &statistics, strength)?.risk;
                let indices = tree.find_needed_nodes(&risks, self.max_leaves);
                if indices.is_empty() {
                    break;
                }
                let nodes = indices.iter().filter_map(|&index| tree.open[index].take()).collect();
                for (parent, split) in indices.into_iter().zip(split_nodes(nodes)?) {
                    let Some(NodeSplit { record, children, summaries }) = split else { continue };
                    records.push(record);
                    summaries.iter().for_each(|child| statistics.append_nodes(child));
                    tree.add_children(parent, children);
                }
            }
        }
        Ok(records)
    }
}

impl<N> PartialTree<N> {
    fn add_children(&mut self, parent: usize, children: [Option<N>; 2]) {
        let first = self.open.len() as i64;
        (self.left[parent], self.right[parent]) = (first, first + 1);
        self.left.extend([-1; 2]);
        self.right.extend([-1; 2]);
        self.depths.extend([self.depths[parent] + 1; 2]);
        self.open.extend(children);
    }

    /// Returns the open nodes whose assumed split is in the best pruning of some size.
    fn find_needed_nodes(&self, risks: &[f64], max_leaves: usize) -> Vec<usize> {
        // For each node, a range of `min_risks`: its minimum risk with 1, 2, … leaves.
        let mut ranges = vec![0..0; risks.len()];
        let mut min_risks: Vec<f64> = Vec::new();
        for node in (0..risks.len()).rev() {
            let (start, max_size) = (min_risks.len(), max_leaves - self.depths[node]);
            min_risks.push(risks[node]);
            if self.left[node] >= 0 {
                let [left, right] =
                    [self.left[node], self.right[node]].map(|child| &ranges[child as usize]);
                min_risks.resize(start + max_size.min(left.len() + right.len()), f64::INFINITY);
                let (children, table) = min_risks.split_at_mut(start + 1);
                convolve_min_plus(&children[left.clone()], &children[right.clone()], table);
            } else if self.open[node].is_some() && max_size > 1 && risks[node] > 0.0 {
                min_risks.push(-TIE_TOLERANCE * risks[0]);
            }
            ranges[node] = start..min_risks.len();
        }

        let (mut is_used, mut needed) = (vec![false; min_risks.len()], Vec::new());
        is_used[ranges[0].clone()].fill(true);
        for (node, range) in ranges.iter().enumerate() {
            for (size_index, entry) in range.clone().skip(1).enumerate() {
                if !is_used[entry] {
                    continue;
                }
                if self.left[node] < 0 {
                    needed.push(node);
                    continue;
                }
                let [left, right] =
                    [self.left[node], self.right[node]].map(|child| &ranges[child as usize]);
                let first = (size_index + 1).saturating_sub(right.len());
                let best_pair = (first..left.len().min(size_index + 1))
                    .map(|index| (left.start + index, right.start + size_index - index))
                    .find(|&(left, right)| min_risks[left] + min_risks[right] == min_risks[entry]);
                if let Some((left, right)) = best_pair {
                    (is_used[left], is_used[right]) = (true, true);
                }
            }
        }
        needed
    }
}
