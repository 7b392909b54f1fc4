//! The validation loss that each node would have as a leaf, in O(rows·depth + nodes·classes).

use mpesr_base::{LossSums, Result, RowLosses, Scoring, add_loss, ensure};

use super::statistics::reject_task_mismatch;
use super::{Classification, NodeEstimates, RegressionCriterion, Target};
use crate::Topology;

/// A validation loss. It has no effect on the estimates that it scores.
#[derive(Clone, Copy)]
pub enum Loss {
    Classification(Scoring),
    Regression(RegressionCriterion),
}

/// A validation row and the leaf that it reaches.
#[derive(Clone, Copy)]
pub struct LeafRow {
    pub row: usize,
    pub leaf: usize,
    pub weight: f64,
}

pub fn compute_node_losses(
    topology: &Topology,
    target: Target,
    loss: Loss,
    estimates: &NodeEstimates,
    rows: impl Iterator<Item = LeafRow>,
) -> Result<Vec<LossSums>> {
    let value = &estimates.value[..];
    let (size, expected) = (value.len(), topology.node_count() * target.get_task().value_width());
    ensure!(size == expected, "value has {size} entries; expected {expected}");
    match (target, loss) {
        (Target::Regression(y), Loss::Regression(criterion)) => {
            Ok(sum_path_losses(topology, rows, |node, row| {
                RowLosses::from_regression_loss(criterion.compute_deviance(y[row], value[node]))
            }))
        }
        (Target::Classification(task, labels), Loss::Classification(scoring)) => {
            compute_class_losses(topology, &task, labels, scoring, estimates, rows)
        }
        _ => reject_task_mismatch("loss"),
    }
}

fn compute_class_losses(
    topology: &Topology,
    task: &Classification,
    labels: &[u16],
    scoring: Scoring,
    estimates: &NodeEstimates,
    rows: impl Iterator<Item = LeafRow>,
) -> Result<Vec<LossSums>> {
    let (value, class_count) = (&estimates.value[..], task.class_count);
    let classes = &estimates.predicted_class[..];
    topology.check_length("predicted_class", classes.len())?;
    ensure!(
        classes.iter().all(|&class| (class as usize) < class_count),
        "predicted_class has an index out of range for {class_count} classes"
    );
    let squared_norms: Vec<f64> = (value.chunks_exact(class_count))
        .map(|node| node.iter().map(|probability| probability.powi(2)).sum())
        .collect();
    Ok(sum_path_losses(topology, rows, |node, row| {
        let (label, predicted) = (usize::from(labels[row]), classes[node] as usize);
        let probability = value[node * class_count + label];
        let proper = if scoring.uses_log_loss() {
            Scoring::log_loss(probability)
        } else {
            Scoring::compute_brier(probability, squared_norms[node])
        };
        scoring.combine_losses(
            f64::from(label != predicted),
            task.get_loss(label, predicted),
            proper,
        )
    }))
}

/// Adds `compute_loss(node, row)` to each node on the path from a row's leaf to the root.
fn sum_path_losses(
    topology: &Topology,
    rows: impl Iterator<Item = LeafRow>,
    compute_loss: impl Fn(usize, usize) -> RowLosses,
) -> Vec<LossSums> {
    let parents = topology.compute_parents();
    let mut sums = vec![LossSums::default(); topology.node_count()];
    for LeafRow { row, leaf: mut node, weight } in rows {
        loop {
            add_loss(&mut sums[node], weight, compute_loss(node, row));
            if node == 0 {
                break;
            }
            node = parents[node] as usize;
        }
    }
    sums
}
