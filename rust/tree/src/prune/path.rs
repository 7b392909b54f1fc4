//! The optimal prunings for increasing alpha (eq. 17), in O(T log T).
//!
//! Each subtree has a heap of its collapses. A node absorbs those whose alpha is at least its own,
//! and the collapses that remain at the root form the path.

use std::f64::consts::{E, SQRT_2};

use super::Pruner;
use super::rounding::CompensatedSum;

pub struct PruningPath {
    pub alphas: Vec<f64>,
    pub n_leaves: Vec<i64>,
    pub risk: Vec<f64>,
}

const NO_INDEX: u32 = u32::MAX;

/// A node's collapse, and its links in a skew heap whose top has the largest alpha.
#[derive(Clone, Copy)]
struct Collapse {
    alpha: f64,
    risk_increase: CompensatedSum,
    /// Zero once an ancestor's collapse has absorbed this one.
    removed_leaf_count: u32,
    heap_children: [u32; 2],
}

fn merge_heaps(heap: &mut [Collapse], mut first: u32, mut second: u32) -> u32 {
    let (mut top, mut last) = (NO_INDEX, NO_INDEX);
    loop {
        if first == NO_INDEX
            || (second != NO_INDEX && heap[second as usize].alpha > heap[first as usize].alpha)
        {
            std::mem::swap(&mut first, &mut second);
        }
        *(if last == NO_INDEX { &mut top } else { &mut heap[last as usize].heap_children[0] }) =
            first;
        if second == NO_INDEX {
            return top;
        }
        last = first;
        let heap_children = &mut heap[last as usize].heap_children;
        first = heap_children[1];
        heap_children[1] = heap_children[0];
    }
}

impl Pruner {
    /// Returns the collapse of each of `self.split_nodes`.
    fn compute_collapses(&self) -> Vec<Collapse> {
        let initial = Collapse {
            alpha: 0.0,
            risk_increase: CompensatedSum::default(),
            removed_leaf_count: 0,
            heap_children: [NO_INDEX; 2],
        };
        let mut heap = vec![initial; self.split_nodes.len()];
        for (index, &node) in self.split_nodes.iter().enumerate().rev() {
            let node = node as usize;
            let (left, right) = self.get_children(node);
            // A child's own collapse is the last in its subtree, so it is the top of its heap.
            let get_heap_top =
                |child, offset| if self.is_leaf(child) { NO_INDEX } else { index as u32 + offset };
            let mut top = merge_heaps(
                &mut heap,
                get_heap_top(left, 1),
                get_heap_top(right, self.leaf_counts[left]),
            );
            let mut risk_increase = CompensatedSum::default()
                .add_term(self.risk[node])
                .add_term(-self.risk[left])
                .add_term(-self.risk[right]);
            let mut removed_leaf_count = 1;
            let mut alpha = risk_increase.to_float();
            while top != NO_INDEX && heap[top as usize].alpha >= alpha {
                let descendant = heap[top as usize];
                heap[top as usize].removed_leaf_count = 0;
                risk_increase = risk_increase.add_sum(descendant.risk_increase);
                removed_leaf_count += descendant.removed_leaf_count;
                alpha = risk_increase.to_float() / f64::from(removed_leaf_count);
                top = merge_heaps(
                    &mut heap,
                    descendant.heap_children[0],
                    descendant.heap_children[1],
                );
            }
            heap[index] = Collapse {
                alpha,
                risk_increase,
                removed_leaf_count,
                heap_children: [top, NO_INDEX],
            };
        }
        heap
    }

    /// Returns, in input order, approximately the alpha at which each node stops being split; zero
    /// for a leaf or a split without gain.
    ///
    /// Priorities decrease strictly with depth, and `salt` perturbs ties, so that a threshold can
    /// keep any number of splits, in one tree or across many.
    pub fn compute_priorities(&self, salt: u32) -> Vec<f64> {
        let mut upper_bounds = vec![f64::INFINITY; self.node_count()];
        let mut priorities = vec![0.0; self.node_count()];
        for (collapse, &node) in self.compute_collapses().iter().zip(&self.split_nodes) {
            let perturbation =
                1.0 + 1e-9 * (f64::from(node) * E + f64::from(salt) * SQRT_2).fract();
            let node = node as usize;
            let collapse_alpha = match collapse.removed_leaf_count {
                0 => f64::INFINITY,
                removed_leaf_count => {
                    perturbation
                        * self.compute_collapse_alpha(
                            node,
                            collapse.risk_increase.to_float(),
                            removed_leaf_count,
                        )
                }
            };
            let priority = collapse_alpha.min(upper_bounds[node].next_down()).max(0.0);
            let (left, right) = self.get_children(node);
            (upper_bounds[left], upper_bounds[right]) = (priority, priority);
            priorities[self.original_indices[node] as usize] = priority;
        }
        priorities
    }

    pub fn compute_path(&self) -> PruningPath {
        let collapses = self.compute_collapses();
        let mut order: Vec<(f64, &Collapse)> = (collapses.iter().zip(&self.split_nodes))
            .filter(|(collapse, _)| collapse.removed_leaf_count > 0)
            .map(|(collapse, &node)| {
                (
                    self.compute_collapse_alpha(
                        node as usize,
                        collapse.risk_increase.to_float(),
                        collapse.removed_leaf_count,
                    ),
                    collapse,
                )
            })
            .collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let mut risk = (self.risk.iter().zip(&self.leaf_counts))
            .fold(CompensatedSum::default(), |sum, (&risk, &leaves)| {
                sum.add_term(risk * f64::from(leaves == 1))
            });
        let mut n_leaves = self.leaf_count() as i64;
        let mut path = PruningPath { alphas: Vec::new(), n_leaves: Vec::new(), risk: Vec::new() };
        let mut alpha = 0.0;
        let mut order = order.into_iter().peekable();
        loop {
            while let Some((_, collapse)) = order.next_if(|&(from, _)| from <= alpha) {
                risk = risk.add_sum(collapse.risk_increase);
                n_leaves -= i64::from(collapse.removed_leaf_count);
            }
            path.alphas.push(alpha);
            path.n_leaves.push(n_leaves);
            path.risk.push(risk.to_float() / self.scale);
            let Some((_, next)) = order.peek() else { return path };
            alpha =
                next.risk_increase.to_float() / (f64::from(next.removed_leaf_count) * self.scale);
        }
    }
}
