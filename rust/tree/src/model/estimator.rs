//! Each node's class probabilities or mean: (its totals + λ·its parent's estimate) / (its weight + λ).
//! One pass in preorder, O(nodes·classes).
//!
//! An estimate depends only on the node's path, so risks add over leaves and pruning stays exact.

use std::borrow::Cow;

use mpesr_base::{Result, ensure};

use super::statistics::reject_task_mismatch;
use super::{Classification, Moments, NodeStatistics, TargetStatistics, Task};
use crate::Topology;

/// Along a path of pure nodes the other classes' probabilities fall geometrically. This lower bound
/// keeps them from rounding to 0, and their complement from rounding to 1.
const MIN_PROBABILITY: f64 = 1e-12;
/// The root is pulled towards equal probabilities by at most this many rows, which rules out zeros
/// without inflating a rare class.
const MAX_ROOT_SMOOTHING: f64 = 1.0;
/// Balanced class weights tie at the root up to rounding, which must not decide its label.
const ROOT_TIE_TOLERANCE: f64 = 1e-11;

pub struct NodeEstimates<'a> {
    /// Row-major class probabilities with shape (nodes, classes), or one mean per node.
    pub value: Cow<'a, [f64]>,
    /// The class that minimizes the expected loss. Empty for regression.
    pub predicted_class: Cow<'a, [i64]>,
}

/// `smoothing` is λ, in rows of mean weight. A node without weight inherits its parent's estimate.
pub fn estimate_nodes(
    topology: &Topology,
    task: Task,
    statistics: &NodeStatistics,
    smoothing: f64,
) -> Result<NodeEstimates<'static>> {
    topology.check_length("statistics", statistics.node_count())?;
    ensure!(
        smoothing >= 0.0 && smoothing.is_finite(),
        "smoothing must be non-negative and finite, not {smoothing}"
    );
    let row_weight = statistics.compute_mean_row_weight();
    match (task, &statistics.target) {
        (Task::Classification(task), TargetStatistics::Classification { class_weights, .. }) => {
            Ok(estimate_probabilities(topology, &task, class_weights, smoothing, row_weight))
        }
        (Task::Regression, TargetStatistics::Regression(_, nodes)) => {
            let mut means = vec![nodes[0].mean; nodes.len()];
            for (parent, children) in topology.iter_splits() {
                for node in children {
                    means[node] = estimate_mean(nodes[node], means[parent], smoothing * row_weight);
                }
            }
            Ok(NodeEstimates { value: means.into(), predicted_class: Cow::default() })
        }
        _ => reject_task_mismatch("statistics"),
    }
}

fn estimate_probabilities(
    topology: &Topology,
    task: &Classification,
    class_weights: &[f64],
    smoothing: f64,
    row_weight: f64,
) -> NodeEstimates<'static> {
    let class_count = task.class_count;
    let get_range = |node: usize| node * class_count..(node + 1) * class_count;
    let mut value = vec![0.0; class_weights.len()];
    let mut predicted_class = vec![0; topology.node_count()];
    let mut estimate_node = |node: usize, prior: &[f64], prior_weight: f64, out: &mut [f64]| {
        let mut total = 0.0;
        for ((out, weight), prior) in out.iter_mut().zip(&class_weights[get_range(node)]).zip(prior)
        {
            *out = weight + prior_weight * prior;
            total += *out;
        }
        if total == 0.0 {
            out.copy_from_slice(prior);
            total = 1.0;
        }
        if node == 0 && smoothing > 0.0 {
            equalize_ties(out);
            total = out.iter().sum();
        }
        // Before the division, which could round two different weights to one probability.
        predicted_class[node] = task.predict_class(out) as i64;
        if smoothing > 0.0 {
            // A mixture with the uniform distribution, so the sum remains 1.
            let factor = (1.0 - MIN_PROBABILITY * class_count as f64) / total;
            out.iter_mut().for_each(|weight| *weight = *weight * factor + MIN_PROBABILITY);
        } else {
            out.iter_mut().for_each(|weight| *weight /= total);
        }
    };
    let uniform = vec![1.0 / class_count as f64; class_count];
    let root_prior_weight = smoothing.min(MAX_ROOT_SMOOTHING) * row_weight;
    estimate_node(0, &uniform, root_prior_weight, &mut value[get_range(0)]);
    for (parent, children) in topology.iter_splits() {
        for node in children {
            let [parent_probabilities, out] = value
                .get_disjoint_mut([parent, node].map(get_range))
                .expect("a node is not its own child");
            estimate_node(node, parent_probabilities, smoothing * row_weight, out);
        }
    }
    NodeEstimates { value: value.into(), predicted_class: predicted_class.into() }
}

/// Raises each weight within [`ROOT_TIE_TOLERANCE`] of the maximum to the maximum.
fn equalize_ties(weights: &mut [f64]) {
    let max_weight = weights.iter().copied().fold(0.0, f64::max);
    for weight in weights {
        if *weight >= max_weight * (1.0 - ROOT_TIE_TOLERANCE) {
            *weight = max_weight;
        }
    }
}

#[inline(always)]
fn estimate_mean(moments: Moments, parent_mean: f64, prior_weight: f64) -> f64 {
    if moments.weight == 0.0 {
        return parent_mean;
    }
    moments.mean + prior_weight / (moments.weight + prior_weight) * (parent_mean - moments.mean)
}
