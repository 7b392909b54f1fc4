//! The kernels against enumeration on small trees, and against each other on large ones.

use mpesr_base::{Job, Simd};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng};

use super::frontier::KernelOptions;
use super::{PrunedNodes, Pruner};
use crate::Topology;

/// A tree with integer risks, numbered in order of creation.
#[derive(Debug)]
struct RandomTree {
    left: Vec<i64>,
    right: Vec<i64>,
    risk: Vec<i64>,
}

impl RandomTree {
    /// With `is_monotone`, a node's risk is at least the sum of its children's risks.
    fn generate_random(seed: u8, leaves: usize, risk_range: i64, is_monotone: bool) -> Self {
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let (mut left, mut right, mut leaf_nodes) = (vec![-1], vec![-1], vec![0]);
        while leaf_nodes.len() < leaves {
            let node = leaf_nodes.swap_remove(rng.next_u32() as usize % leaf_nodes.len());
            (left[node], right[node]) = (left.len() as i64, left.len() as i64 + 1);
            leaf_nodes.extend([left.len(), left.len() + 1]);
            left.extend([-1, -1]);
            right.extend([-1, -1]);
        }
        let mut risk = vec![0; left.len()];
        for node in (0..left.len()).rev() {
            let get_child_risk =
                |child: i64| if is_monotone && child >= 0 { risk[child as usize] } else { 0 };
            let offset = if is_monotone { 0 } else { -2 };
            risk[node] = get_child_risk(left[node])
                + get_child_risk(right[node])
                + i64::from(rng.next_u32()) % risk_range
                + offset;
        }
        Self { left, right, risk }
    }

    /// Dividing by 3 makes the risks inexact and leaves the ties in place.
    fn build_pruner(&self, divisor: f64) -> Pruner {
        let risk: Vec<f64> = self.risk.iter().map(|&risk| risk as f64 / divisor).collect();
        Pruner::new(&Topology::new(&self.left, &self.right).unwrap(), &risk, 1.0).unwrap()
    }

    /// Every pruning as (risk, leaves, the left child's leaves at each split, nodes).
    fn enumerate_prunings(&self, node: usize) -> Vec<(i64, i64, Vec<i64>, Vec<i64>)> {
        let mut all = vec![(self.risk[node], 1, vec![], vec![node as i64])];
        if self.left[node] >= 0 {
            let rights = self.enumerate_prunings(self.right[node] as usize);
            for a in self.enumerate_prunings(self.left[node] as usize) {
                all.extend(rights.iter().map(|b| {
                    let left_sizes = [&[a.1], &a.2[..], &b.2[..]].concat();
                    (
                        a.0 + b.0,
                        a.1 + b.1,
                        left_sizes,
                        [&[node as i64], &a.3[..], &b.3[..]].concat(),
                    )
                }));
            }
        }
        all
    }
}

fn sum_leaf_indices(pruned: &PrunedNodes) -> f64 {
    (pruned.node_indices.iter().zip(&pruned.left))
        .filter(|pair| *pair.1 < 0)
        .map(|pair| *pair.0 as f64)
        .sum()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn pruning_matches_exhaustive_enumeration(
        seed: u8, leaves in 1usize..13, risk_range in 1i64..9, is_monotone: bool, inexact: bool, banded: bool,
    ) {
        let random_tree = RandomTree::generate_random(seed, leaves, risk_range, is_monotone);
        let divisor = if inexact { 3.0 } else { 1.0 };
        let (pruner, all, job) = (random_tree.build_pruner(divisor), random_tree.enumerate_prunings(0), Job::default());
        let kernel = KernelOptions { max_dense_length: if banded { 0 } else { 99 }, ..KernelOptions::default() };
        let original_indices: Vec<_> = (0..pruner.node_count()).map(|id| [id as f64; 4]).collect();
        let frontier = pruner.compute_frontier_with(&job, kernel, usize::MAX, Some(&original_indices)).unwrap();
        for max_leaves in 1..=leaves {
            let best = all.iter().filter(|pruning| pruning.1 <= max_leaves as i64).min().unwrap();
            let pruned = pruner.prune_to_size_with(&job, kernel, max_leaves, 0).unwrap();
            prop_assert_eq!(&pruned.node_indices, &best.3);
            prop_assert!((frontier.risk[max_leaves - 1] * divisor - best.0 as f64).abs() < 1e-9);
            prop_assert_eq!(frontier.losses[max_leaves.min(frontier.losses.len()) - 1][0], sum_leaf_indices(&pruned));
        }
        let path = pruner.compute_path();
        prop_assert!(path.alphas.is_sorted_by(|a, b| a < b));
        for twelfths in 0..120 {
            let best = all.iter().min_by_key(|pruning| (12 * pruning.0 + twelfths * pruning.1, pruning.1)).unwrap();
            let alpha = twelfths as f64 / 12.0 / divisor;
            prop_assert_eq!(&pruner.prune_at_alpha(alpha).node_indices, &best.3);
            let entry = path.alphas.partition_point(|&from| from <= alpha + 1e-9) - 1;
            prop_assert_eq!(path.n_leaves[entry], best.1);
            prop_assert!((path.risk[entry] * divisor - best.0 as f64).abs() < 1e-9);
        }
    }
}

#[test]
fn banded_and_dense_kernels_agree_at_each_simd_level() {
    let job = Job::default();
    for (seed, risk_range, is_monotone, divisor) in [
        (1, 2, true, 1.0),
        (2, 3, true, 3.0),
        (3, 1000, true, 7.0),
        (4, 9, false, 1.0),
        (5, 9, false, 3.0),
    ] {
        let pruner =
            RandomTree::generate_random(seed, 4000, risk_range, is_monotone).build_pruner(divisor);
        let original_indices: Vec<_> =
            (0..pruner.node_count()).map(|id| [id as f64, (id * id) as f64, 0.0, 1.0]).collect();
        let dense = KernelOptions {
            max_dense_length: usize::MAX,
            simd: Simd::get_supported_instruction_sets()[0],
        };
        let expected =
            pruner.compute_frontier_with(&job, dense, usize::MAX, Some(&original_indices)).unwrap();
        for simd in Simd::get_supported_instruction_sets() {
            for max_dense_length in [0, 20, usize::MAX] {
                let kernel = KernelOptions { simd, max_dense_length };
                let frontier = pruner
                    .compute_frontier_with(&job, kernel, usize::MAX, Some(&original_indices))
                    .unwrap();
                assert_eq!(frontier.losses, expected.losses);
                for max_leaves in [7, 333, 2500] {
                    let pruned = pruner.prune_to_size_with(&job, kernel, max_leaves, 0).unwrap();
                    assert_eq!(
                        pruned,
                        pruner
                            .prune_to_size_with(&job, dense, max_leaves, usize::MAX >> 40)
                            .unwrap()
                    );
                    assert_eq!(
                        sum_leaf_indices(&pruned),
                        expected.losses[max_leaves.min(expected.losses.len()) - 1][0]
                    );
                }
            }
        }
    }
}

#[test]
fn prune_at_alpha_reproduces_the_path() {
    for divisor in [1.0, 3.0, 0.1] {
        let pruner = RandomTree::generate_random(9, 3000, 50, true).build_pruner(divisor);
        let path = pruner.compute_path();
        for (&alpha, &leaves) in path.alphas.iter().zip(&path.n_leaves) {
            assert_eq!(pruner.prune_at_alpha(alpha).node_indices.len() as i64, 2 * leaves - 1);
        }
    }
}
