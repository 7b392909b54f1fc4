//! The sufficient statistics of the rows that reach each node, in O(rows + nodes·classes).

use std::borrow::Cow;

use mpesr_base::{Error, Result, Weights, add_scaled, ensure, ensure_memory};

use super::moments::find_common_offset;
use super::{Moments, RegressionCriterion, Target};
use crate::Topology;

#[derive(Clone, Debug, PartialEq)]
pub enum TargetStatistics<'a> {
    /// `class_weights` is row-major, with shape (nodes, `class_count`).
    Classification {
        class_count: usize,
        class_weights: Cow<'a, [f64]>,
    },
    Regression(RegressionCriterion, Vec<Moments>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeStatistics<'a> {
    pub row_counts: Vec<i64>,
    pub target: TargetStatistics<'a>,
}

pub fn reject_task_mismatch<T>(argument: &str) -> Result<T> {
    Err(Error::Invalid(format!(
        "{argument} does not match the task (classification or regression)"
    )))
}

/// The inputs of [`NodeStatistics::from_rows`] that are indexed by row.
#[derive(Clone, Copy)]
pub struct RowData<'a> {
    pub target: Target<'a>,
    /// Ignored in classification.
    pub criterion: RegressionCriterion,
    pub weights: &'a Weights,
    /// The number of copies that each row represents; one by default.
    pub frequencies: Option<&'a [f64]>,
}

impl NodeStatistics<'_> {
    /// Aggregates (row, leaf) pairs. Weights are in multiples of `weights.unit`, so that sums of
    /// class weights are exact; [`Self::scale_weights`] converts them.
    pub fn from_rows(
        topology: &Topology,
        RowData { target, criterion, weights, frequencies }: RowData,
        rows_and_leaves: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        let mut row_counts = vec![0i64; topology.node_count()];
        let rows_and_leaves = rows_and_leaves.inspect(|&(row, leaf)| {
            let count = frequencies.map_or(1, |frequencies| frequencies[row] as i64);
            row_counts[leaf] = row_counts[leaf].saturating_add(count);
        });
        let target = match target {
            Target::Classification(task, labels) => {
                sum_class_weights(topology, task.class_count, labels, weights, rows_and_leaves)?
            }
            Target::Regression(y) => {
                compute_moments(topology, y, criterion, weights, rows_and_leaves)
            }
        };
        for (node, [left, right]) in topology.iter_splits().rev() {
            row_counts[node] = row_counts[left].saturating_add(row_counts[right]);
        }
        Ok(Self { row_counts, target })
    }

    /// Aggregates `rows` as a tree of one node.
    pub fn from_one_node(
        RowData { target, criterion, weights, frequencies }: RowData,
        rows: &[u32],
    ) -> Self {
        let row_count = frequencies.map_or(rows.len() as f64, |frequencies| {
            rows.iter().map(|&row| frequencies[row as usize]).sum()
        });
        let rows = rows.iter().map(|&row| (row as usize, weights.get_weight(row as usize)));
        let target = match target {
            Target::Classification(task, labels) => {
                let mut sums = vec![0.0; task.class_count];
                rows.for_each(|(row, weight)| sums[usize::from(labels[row])] += weight);
                TargetStatistics::Classification {
                    class_count: task.class_count,
                    class_weights: sums.into(),
                }
            }
            Target::Regression(y) => {
                let values = rows.map(|(row, weight)| (y[row], weight));
                TargetStatistics::Regression(
                    criterion,
                    vec![Moments::from_values(&values, criterion)],
                )
            }
        };
        Self { row_counts: vec![row_count as i64], target }
    }

    /// Appends the nodes of `other`, which must have the same task.
    pub fn append_nodes(&mut self, other: &NodeStatistics) {
        self.row_counts.extend(&other.row_counts);
        match (&mut self.target, &other.target) {
            (
                TargetStatistics::Classification { class_weights, .. },
                TargetStatistics::Classification { class_weights: other_weights, .. },
            ) => class_weights.to_mut().extend_from_slice(other_weights),
            (
                TargetStatistics::Regression(_, nodes),
                TargetStatistics::Regression(_, other_nodes),
            ) => {
                nodes.extend(other_nodes);
            }
            _ => unreachable!("both statistics come from one target"),
        }
    }

    /// Returns whether the first node may be a leaf. The Poisson deviance needs a positive mean.
    pub fn is_valid_leaf(&self, min_samples_leaf: usize) -> bool {
        let has_zero_rate = matches!(
            &self.target,
            TargetStatistics::Regression(RegressionCriterion::Poisson, nodes) if nodes[0].mean <= 0.0
        );
        self.row_counts[0] >= min_samples_leaf as i64 && !has_zero_rate
    }

    pub fn node_count(&self) -> usize {
        self.row_counts.len()
    }

    /// Returns the mean weight of the root's rows, which converts a row count to a weight.
    pub fn compute_mean_row_weight(&self) -> f64 {
        let root_weight = match &self.target {
            TargetStatistics::Classification { class_count, class_weights } => {
                class_weights[..*class_count].iter().sum()
            }
            TargetStatistics::Regression(_, nodes) => nodes[0].weight,
        };
        root_weight / self.row_counts[0].max(1) as f64
    }

    /// Multiplies the weight of every row by `factor`.
    pub fn scale_weights(&mut self, factor: f64) {
        match &mut self.target {
            TargetStatistics::Classification { class_weights, .. } => {
                class_weights.to_mut().iter_mut().for_each(|weight| *weight *= factor);
            }
            TargetStatistics::Regression(_, nodes) => {
                for moments in nodes {
                    moments.weight *= factor;
                    moments.deviance *= factor;
                }
            }
        }
    }

    /// Adds the statistics of other rows in the same tree.
    pub fn merge_with(&mut self, other: &NodeStatistics) -> Result<()> {
        let (node_count, other_count) = (self.node_count(), other.node_count());
        ensure!(node_count == other_count, "cannot merge {node_count} nodes with {other_count}");
        match (&mut self.target, &other.target) {
            (
                TargetStatistics::Classification { class_weights, .. },
                TargetStatistics::Classification { class_weights: other_weights, .. },
            ) if class_weights.len() == other_weights.len() => {
                add_scaled(class_weights.to_mut(), 1.0, other_weights);
            }
            (
                TargetStatistics::Regression(criterion, nodes),
                TargetStatistics::Regression(_, other_nodes),
            ) => {
                nodes
                    .iter_mut()
                    .zip(other_nodes)
                    .for_each(|(node, &other)| node.merge_with(other, *criterion));
            }
            _ => return reject_task_mismatch("statistics"),
        }
        self.row_counts
            .iter_mut()
            .zip(&other.row_counts)
            .for_each(|(sum, count)| *sum = sum.saturating_add(*count));
        Ok(())
    }
}

fn sum_class_weights(
    topology: &Topology,
    class_count: usize,
    labels: &[u16],
    weights: &Weights,
    rows_and_leaves: impl Iterator<Item = (usize, usize)>,
) -> Result<TargetStatistics<'static>> {
    let node_count = topology.node_count();
    let purpose = format!("the weights of {class_count} classes in {node_count} nodes");
    // Two f64 arrays: the class weights, and the probabilities that are estimated from them.
    ensure_memory(16.0 * node_count as f64 * class_count as f64, &purpose)?;
    let mut class_weights = vec![0.0; node_count * class_count];
    for (row, leaf) in rows_and_leaves {
        class_weights[leaf * class_count + usize::from(labels[row])] += weights.get_weight(row);
    }
    for (node, children) in topology.iter_splits().rev() {
        for child in children {
            let ranges = [node, child].map(|node| node * class_count..(node + 1) * class_count);
            let [sums, child_weights] =
                class_weights.get_disjoint_mut(ranges).expect("a node is not its own child");
            add_scaled(sums, 1.0, child_weights);
        }
    }
    Ok(TargetStatistics::Classification { class_count, class_weights: class_weights.into() })
}

fn compute_moments(
    topology: &Topology,
    y: &[f64],
    criterion: RegressionCriterion,
    weights: &Weights,
    rows_and_leaves: impl Iterator<Item = (usize, usize)>,
) -> TargetStatistics<'static> {
    let offset =
        if criterion == RegressionCriterion::SquaredError { find_common_offset(y) } else { 0.0 };
    let mut nodes = vec![Moments::default(); topology.node_count()];
    for (row, leaf) in rows_and_leaves {
        let weight = weights.get_weight(row);
        nodes[leaf].merge_with(Moments { weight, mean: y[row] - offset, deviance: 0.0 }, criterion);
    }
    for (node, children) in topology.iter_splits().rev() {
        for child_moments in children.map(|child| nodes[child]) {
            nodes[node].merge_with(child_moments, criterion);
        }
    }
    if offset != 0.0 {
        nodes.iter_mut().for_each(|moments| moments.mean += offset);
    }
    TargetStatistics::Regression(criterion, nodes)
}
