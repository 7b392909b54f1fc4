//! The best value of each node of one tree, its risk, and the optimal pruning of the tree.
//! O((rows + nodes)·width + nodes·log nodes).

use mpesr_base::{Result, Simd, add_scaled};
use mpesr_tree::prune::Pruner;

use crate::residuals::Link;
use crate::tree::Tree;

/// A tree, and what its last fit found.
#[derive(Clone)]
pub struct FittedTree {
    pub tree: Tree,
    /// By row.
    pub leaves: Vec<u32>,
    /// By node: the loss as a leaf, up to a constant that adds over rows.
    pub risks: Vec<f64>,
    /// By node: the alpha at which its split is pruned.
    pub priorities: Vec<f64>,
    has_rows: Vec<bool>,
}

/// Returns the penalty on a node's squared distance from the tree's mean, in units of H.
pub fn get_ridge(link: Link) -> f64 {
    match link {
        Link::Sigmoid | Link::Softmax => 2.0,
        Link::Sum => 0.5,
        Link::Mean | Link::MeanProbability => 0.0,
    }
}

/// Replaces `values` by the nearest probability vector (Michelot 1986).
#[inline(always)]
fn project_onto_simplex(values: &mut [f64]) {
    let (mut shift, mut previous_count) = (f64::NEG_INFINITY, 0);
    loop {
        let (mut sum, mut count) = (0.0, 0);
        for &value in &*values {
            sum += if value > shift { value } else { 0.0 };
            count += usize::from(value > shift);
        }
        if count == previous_count || count == 0 {
            break;
        }
        (shift, previous_count) = (shift.max((sum - 1.0) / count as f64), count);
    }
    for value in values {
        *value = (*value - shift).clamp(0.0, 1.0);
    }
}

impl FittedTree {
    pub fn new(tree: Tree, leaves: Vec<u32>) -> Self {
        Self { tree, leaves, risks: Vec::new(), priorities: Vec::new(), has_rows: Vec::new() }
    }

    /// Returns the sums of `terms`, which has `width` entries per row, in every node.
    pub fn sum_terms(&self, terms: &[f64], width: usize) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.tree.node_count() * width];
        let topology = self.tree.create_topology()?;
        Simd::detect().run(
            #[inline(always)]
            || {
                if width == 2 {
                    let sums = sums.as_chunks_mut::<2>().0;
                    for (terms, &leaf) in terms.as_chunks::<2>().0.iter().zip(&self.leaves) {
                        let sum = &mut sums[leaf as usize];
                        *sum = [sum[0] + terms[0], sum[1] + terms[1]];
                    }
                } else {
                    for (terms, &leaf) in terms.chunks_exact(width).zip(&self.leaves) {
                        add_scaled(&mut sums[leaf as usize * width..][..width], 1.0, terms);
                    }
                }
                for (node, [left, right]) in topology.iter_splits().rev() {
                    for field in 0..width {
                        sums[node * width + field] =
                            sums[left * width + field] + sums[right * width + field];
                    }
                }
            },
        );
        Ok(sums)
    }

    /// Sets the values, risks and priorities from the rows' terms.
    pub fn fit_nodes(&mut self, link: Link, terms: &[f64]) -> Result<()> {
        let (width, ridge) = (self.tree.value_width(), get_ridge(link));
        let sums = self.sum_terms(terms, 1 + width)?;
        // Risks are relative to the root's value, so that a large offset costs no precision.
        let center: Vec<f64> = sums[1..=width].iter().map(|sum| sum / sums[0]).collect();
        self.has_rows = sums.iter().step_by(1 + width).map(|&hessian| hessian > 0.0).collect();
        self.risks.clear();
        for (sums, values) in
            sums.chunks_exact(1 + width).zip(self.tree.values.chunks_exact_mut(width))
        {
            let (hessian, curvature) = (sums[0], (sums[0] + ridge).max(f64::MIN_POSITIVE));
            for ((value, sum), center) in values.iter_mut().zip(&sums[1..]).zip(&center) {
                *value = center + (sum - hessian * center) / curvature;
            }
            if link == Link::MeanProbability {
                project_onto_simplex(values);
            }
            let losses =
                values.iter().zip(&sums[1..]).zip(&center).map(|((value, sum), center)| {
                    (value - center)
                        * (curvature * (value - center) / 2.0 - (sum - hessian * center))
                });
            self.risks.push(losses.sum());
        }
        self.priorities =
            Pruner::new(&self.tree.create_topology()?, &self.risks, 1.0)?.compute_priorities(0);
        Ok(())
    }

    /// Keeps the splits whose priority exceeds `alpha`.
    pub fn prune_at_alpha(&mut self, alpha: f64) {
        let is_kept = |node: usize| self.priorities[node] > alpha;
        if self.has_rows.iter().all(|&has_rows| has_rows)
            && self.iter_priorities().all(|priority| priority > alpha)
        {
            return;
        }
        let (old_indices, new_indices) =
            self.tree.prune_splits(is_kept, |node| !self.has_rows[node]);
        self.leaves.iter_mut().for_each(|leaf| *leaf = new_indices[*leaf as usize]);
        for values in [&mut self.risks, &mut self.priorities] {
            *values = old_indices.iter().map(|&node| values[node]).collect();
        }
        self.has_rows = vec![true; old_indices.len()];
    }

    pub fn iter_priorities(&self) -> impl Iterator<Item = f64> {
        self.priorities
            .iter()
            .zip(&self.tree.left)
            .filter(|entry| *entry.1 >= 0)
            .map(|entry| *entry.0)
    }

    /// Returns the decrease of the risk from the root to the leaves, less `alpha` per split.
    pub fn compute_net_gain(&self, alpha: f64) -> f64 {
        let leaf_risks = self.risks.iter().zip(&self.tree.left).filter(|entry| *entry.1 < 0);
        self.risks[0]
            - leaf_risks.map(|entry| entry.0).sum::<f64>()
            - alpha * self.tree.split_count() as f64
    }
}
