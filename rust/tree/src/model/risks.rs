//! Node risks, impurities and feature importances from node statistics, in O(nodes·classes).
//!
//! No risk formula subtracts nearly equal numbers, because pruning detects ties by relative error.

use std::f64::consts::{LN_2, LOG2_E};

use mpesr_base::{Result, ensure, ln};

use super::statistics::reject_task_mismatch;
use super::{
    ClassRisk, Classification, ImpurityKind, NodeEstimates, NodeStatistics, TargetStatistics, Task,
    estimate_nodes,
};
use crate::Topology;

#[derive(Default)]
pub struct NodeRisks {
    /// Each node's risk as a leaf, summed over its rows.
    pub risk: Vec<f64>,
    /// The root's weight, in the unit of `risk`.
    pub scale: f64,
    /// The split criterion times the node's fraction of the root's weight.
    pub impurity: Vec<f64>,
}

/// Returns the risks of the raw frequencies or means.
pub fn compute_node_risks(task: Task, statistics: &NodeStatistics) -> Result<NodeRisks> {
    match (task, &statistics.target) {
        (Task::Classification(task), TargetStatistics::Classification { class_weights, .. }) => {
            Ok(compute_class_risks(&task, class_weights))
        }
        (Task::Regression, TargetStatistics::Regression(_, nodes)) => {
            let scale = nodes[0].weight;
            let risk: Vec<f64> = nodes.iter().map(|moments| moments.deviance).collect();
            Ok(NodeRisks { impurity: risk.iter().map(|risk| risk / scale).collect(), risk, scale })
        }
        _ => reject_task_mismatch("statistics"),
    }
}

/// Returns the risks of the estimates that [`estimate_nodes`] gives for `smoothing`.
pub fn compute_smoothed_risks(
    topology: &Topology,
    task: Task,
    statistics: &NodeStatistics,
    smoothing: f64,
) -> Result<NodeRisks> {
    let mut risks = compute_node_risks(task, statistics)?;
    if smoothing != 0.0 {
        let estimates = estimate_nodes(topology, task, statistics, smoothing)?;
        risks.risk = sum_estimate_losses(task, statistics, &estimates)?;
    }
    Ok(risks)
}

/// Returns the task's risk of each node's estimate, summed over the rows of `statistics`. These may
/// be training or validation rows.
pub fn sum_estimate_losses(
    task: Task,
    statistics: &NodeStatistics,
    estimates: &NodeEstimates,
) -> Result<Vec<f64>> {
    let (size, expected) = (estimates.value.len(), statistics.node_count() * task.value_width());
    ensure!(size == expected, "value has {size} entries; expected {expected}");
    match (task, &statistics.target) {
        (Task::Classification(task), TargetStatistics::Classification { class_weights, .. }) => {
            Ok(sum_class_losses(&task, class_weights, &statistics.row_counts, estimates))
        }
        (Task::Regression, TargetStatistics::Regression(criterion, nodes)) => Ok((nodes.iter())
            .zip(estimates.value.iter())
            .map(|(moments, &estimate)| moments.sum_deviance(estimate, *criterion))
            .collect()),
        _ => reject_task_mismatch("statistics"),
    }
}

/// Returns the risk of each node's estimate on one row of each class, with shape (nodes, classes).
pub fn compute_class_losses_by_node(task: &Classification, estimates: &NodeEstimates) -> Vec<f64> {
    let (class_count, node_count) = (task.class_count, estimates.predicted_class.len());
    let (mut losses, mut weights) =
        (vec![0.0; estimates.value.len()], vec![0.0; estimates.value.len()]);
    for class in 0..class_count {
        weights[class..].iter_mut().step_by(class_count).for_each(|weight| *weight = 1.0);
        let by_node = sum_class_losses(task, &weights, &vec![1; node_count], estimates);
        for (index, loss) in (class..).step_by(class_count).zip(by_node) {
            (losses[index], weights[index]) = (loss, 0.0);
        }
    }
    losses
}

fn sum_class_losses(
    task: &Classification,
    class_weights: &[f64],
    row_counts: &[i64],
    estimates: &NodeEstimates,
) -> Vec<f64> {
    let priors = task.compute_altered_priors();
    let (mut altered_weights, mut altered_probabilities) = (Vec::new(), Vec::new());
    let nodes = (class_weights.chunks_exact(task.class_count))
        .zip(estimates.value.chunks_exact(task.class_count))
        .zip(estimates.predicted_class.iter().zip(row_counts));
    let mut sum_node_losses =
        |weights: &[f64], probabilities: &[f64], class: i64, row_count: i64| {
            if row_count == 0 {
                return 0.0;
            }
            let total = weights.iter().sum();
            match (task.risk, &priors) {
                (ClassRisk::Error, _) => sum_errors(task, weights, total, class as usize),
                (ClassRisk::ErrorAndProperLoss(kind), _) => {
                    sum_errors(task, weights, total, class as usize)
                        + sum_proper_losses(kind, weights, total, probabilities)
                }
                (ClassRisk::Impurity(kind), None) => {
                    sum_proper_losses(kind, weights, total, probabilities) / get_impurity_unit(kind)
                }
                (ClassRisk::Impurity(kind), Some(priors)) => {
                    let total = apply_priors(priors, weights, &mut altered_weights);
                    let sum = apply_priors(priors, probabilities, &mut altered_probabilities);
                    altered_probabilities.iter_mut().for_each(|probability| *probability /= sum);
                    sum_proper_losses(kind, &altered_weights, total, &altered_probabilities)
                        / get_impurity_unit(kind)
                }
            }
        };
    nodes
        .map(|((weights, probabilities), (&class, &row_count))| {
            sum_node_losses(weights, probabilities, class, row_count)
        })
        .collect()
}

/// Returns the error or the expected loss of predicting `class`. `total` is the sum of `weights`.
#[inline(always)]
fn sum_errors(task: &Classification, weights: &[f64], total: f64, class: usize) -> f64 {
    // Integer class weights make this difference exact.
    if task.loss_matrix.is_none() {
        total - weights[class]
    } else {
        task.sum_losses(weights, class)
    }
}

/// Returns the Brier score, or the log loss in nats. `total` is the sum of `weights`.
#[inline(always)]
fn sum_proper_losses(
    kind: ImpurityKind,
    weights: &[f64],
    total: f64,
    probabilities: &[f64],
) -> f64 {
    let pairs = weights.iter().zip(probabilities);
    match kind {
        ImpurityKind::Gini => {
            pairs.map(|(weight, p)| weight * (1.0 - p) * (1.0 - p) + (total - weight) * p * p).sum()
        }
        ImpurityKind::Entropy => pairs
            .filter(|&(&weight, _)| weight > 0.0)
            .map(|(weight, p)| -weight * ln(p.max(f64::MIN_POSITIVE)))
            .sum(),
    }
}

/// Returns the proper loss per unit of impurity, which for entropy is one bit.
fn get_impurity_unit(kind: ImpurityKind) -> f64 {
    if kind == ImpurityKind::Entropy { LN_2 } else { 1.0 }
}

/// Writes the products of `priors` and `weights` to `out`, and returns their sum.
fn apply_priors(priors: &[f64], weights: &[f64], out: &mut Vec<f64>) -> f64 {
    out.clear();
    out.extend(weights.iter().zip(priors).map(|(weight, prior)| weight * prior));
    out.iter().sum()
}

/// Sums `term(weight)` in four independent accumulators.
fn sum_terms(weights: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, remainder) = weights.as_chunks::<4>();
    let sums = (chunks.iter())
        .fold([0.0; 4], |sums, chunk| [0, 1, 2, 3].map(|lane| sums[lane] + term(chunk[lane])));
    let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    remainder.iter().fold(sum, |sum, &weight| sum + term(weight))
}

/// Returns the impurity times `total`, which is the sum of `class_weights`.
fn compute_impurity(kind: ImpurityKind, class_weights: &[f64], total: f64) -> f64 {
    if total == 0.0 {
        return 0.0;
    }
    match kind {
        ImpurityKind::Gini => sum_terms(class_weights, |weight| weight * (total - weight)) / total,
        ImpurityKind::Entropy => {
            let nonzero = class_weights.iter().filter(|&&weight| weight > 0.0);
            nonzero.fold(0.0, |sum, &weight| sum + weight * ((total - weight) / weight).ln_1p())
                * LOG2_E
        }
    }
}

fn compute_class_risks(task: &Classification, class_weights: &[f64]) -> NodeRisks {
    let priors = task.compute_altered_priors();
    let (root, mut scratch) = (&class_weights[..task.class_count], Vec::new());
    let root_weight: f64 = root.iter().sum();
    let altered_root_weight = priors
        .as_ref()
        .map(|priors| apply_priors(priors, root, &mut scratch))
        .filter(|&sum| sum > 0.0)
        .unwrap_or(root_weight);
    let uses_priors = matches!(task.risk, ClassRisk::Impurity(_));
    let scale = if uses_priors { altered_root_weight } else { root_weight };
    let mut risks = NodeRisks { scale, ..NodeRisks::default() };
    for weights in class_weights.chunks_exact(task.class_count) {
        let (total, altered_weights) = match &priors {
            Some(priors) => (apply_priors(priors, weights, &mut scratch), &scratch[..]),
            None => (sum_terms(weights, |weight| weight), weights),
        };
        let impurity = compute_impurity(task.criterion, altered_weights, total);
        risks.impurity.push(impurity / altered_root_weight);
        risks.risk.push(match task.risk {
            ClassRisk::Error => sum_errors(task, weights, total, task.predict_class(weights)),
            ClassRisk::ErrorAndProperLoss(kind) => {
                let total = weights.iter().sum();
                sum_errors(task, weights, total, task.predict_class(weights))
                    + compute_impurity(kind, weights, total) * get_impurity_unit(kind)
            }
            ClassRisk::Impurity(kind) if kind == task.criterion => impurity,
            ClassRisk::Impurity(kind) => compute_impurity(kind, altered_weights, total),
        });
    }
    risks
}

/// Returns each feature's fraction of the total impurity decrease.
pub fn compute_feature_importances(
    [left, right]: [&[i64]; 2],
    feature: &[i64],
    impurity: &[f64],
    feature_count: usize,
) -> Result<Vec<f64>> {
    let lengths = [left.len(), right.len(), feature.len(), impurity.len()];
    ensure!(
        lengths == [left.len(); 4],
        "left, right, feature and impurity have lengths {lengths:?}; expected equal lengths"
    );
    // Leaves and splits alternate unpredictably, so the splits are listed without a branch.
    let (mut split_nodes, mut split_count) = (vec![0u32; left.len()], 0);
    for (node, &child) in (0..).zip(left) {
        split_nodes[split_count] = node;
        split_count += usize::from(child >= 0);
    }
    let mut gains = vec![0.0; feature_count];
    for node in split_nodes[..split_count].iter().map(|&node| node as usize) {
        let [left, right, feature] = [left, right, feature].map(|array| array[node] as usize);
        ensure!(
            left.max(right) < impurity.len() && feature < feature_count,
            "node {node} has a child or feature index out of range"
        );
        gains[feature] += (impurity[node] - (impurity[left] + impurity[right])).max(0.0);
    }
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    Ok(gains.iter().map(|gain| gain / total).collect())
}
