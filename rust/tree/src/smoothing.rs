//! Selects the smoothing strength of least validation loss. O(nodes·classes) per fold and strength.
//!
//! Each fold's tree is pruned on its smoothed training risk at a grid of alphas, all in one pass.
//! The frontier of every size takes O(nodes·depth), so it is computed only for the selected strength.

use mpesr_base::{Result, Simd, add_scaled, ensure};

use crate::Topology;
use crate::model::{NodeStatistics, Task, estimate_nodes, sum_estimate_losses};

/// Two AVX-512 registers. Consecutive alphas then differ by a factor of 2 at 2,000 rows.
const ALPHA_COUNT: usize = 16;
/// The smallest positive alpha, as a fraction of the root's risk per row. Splits on noise gain
/// several times the risk per row that remains at their node.
const MIN_ALPHA_PER_ROW: f64 = 1.0 / 16.0;
/// Losses within this relative tolerance are tied, because weighted sums round differently.
const TIE_TOLERANCE: f64 = 1e-11;

/// One value per alpha.
pub type AlphaLosses = [f64; ALPHA_COUNT];

/// Returns, for each of `strengths`, the loss of the `test` rows under the optimal pruning at each
/// alpha. The loss is the task's risk, so the scoring of sizes cannot affect the estimates.
pub fn validate_strengths(
    topology: &Topology,
    task: Task,
    [train, test]: [&NodeStatistics; 2],
    strengths: &[f64],
) -> Result<Vec<AlphaLosses>> {
    let validate_strength = |&strength: &f64| {
        let estimates = estimate_nodes(topology, task, train, strength)?;
        let risks = sum_estimate_losses(task, train, &estimates)?;
        let losses = sum_estimate_losses(task, test, &estimates)?;
        let alphas = create_alphas(risks[0], train.row_counts[0] as f64);
        Ok(Simd::detect().run(
            #[inline(always)]
            || sum_pruning_losses(topology, &risks, &losses, &alphas),
        ))
    };
    strengths.iter().map(validate_strength).collect()
}

/// Returns the first strength that attains the least loss, summed over `folds`, at any alpha.
///
/// If no pruning has a lower loss than the root, the splits look like noise, and the result is the
/// last strength. `strengths` must be ascending.
pub fn select_strength(strengths: &[f64], folds: &[Vec<AlphaLosses>]) -> Result<f64> {
    ensure!(!strengths.is_empty(), "strengths is empty; expected at least one value");
    let mut selected = strengths[strengths.len() - 1];
    let mut min_loss: f64 = folds.iter().map(|fold| fold[0][0]).sum();
    for (index, &strength) in strengths.iter().enumerate() {
        let mut sums = [0.0; ALPHA_COUNT];
        for fold in folds {
            add_scaled(&mut sums, 1.0, &fold[index]);
        }
        let loss = sums.into_iter().fold(f64::INFINITY, f64::min);
        if loss * (1.0 + TIE_TOLERANCE) < min_loss {
            (selected, min_loss) = (strength, loss);
        }
    }
    Ok(selected)
}

/// Returns a geometric sequence that starts at `root_risk`, where only the root remains, and then 0.
fn create_alphas(root_risk: f64, row_count: f64) -> AlphaLosses {
    let ratio = (MIN_ALPHA_PER_ROW / row_count).powf(1.0 / (ALPHA_COUNT - 2) as f64);
    let mut alphas = std::array::from_fn(|index| root_risk * ratio.powi(index as i32));
    alphas[ALPHA_COUNT - 1] = 0.0;
    alphas
}

/// Sums `losses` over the leaves of the smallest pruning that minimizes risk + alpha·leaves.
#[inline(always)]
fn sum_pruning_losses(
    topology: &Topology,
    risks: &[f64],
    losses: &[f64],
    alphas: &AlphaLosses,
) -> AlphaLosses {
    // For each subtree whose parent is pending: its minimum cost, and the loss of that pruning.
    let mut stack: Vec<[AlphaLosses; 2]> = Vec::new();
    for (node, children) in topology.iter_splits().rev() {
        // A cost has one alpha per split, which differs from one per leaf by a constant.
        let (mut cost, mut loss) = (*alphas, [0.0; ALPHA_COUNT]);
        for child in children {
            let [child_cost, child_loss] = match topology.get_children(child) {
                Some(_) => stack.pop().expect("children precede their parent"),
                None => [[risks[child]; ALPHA_COUNT], [losses[child]; ALPHA_COUNT]],
            };
            for lane in 0..ALPHA_COUNT {
                cost[lane] += child_cost[lane];
                loss[lane] += child_loss[lane];
            }
        }
        let (leaf_cost, leaf_loss) = (risks[node], losses[node]);
        let max_split_cost = leaf_cost * (1.0 - TIE_TOLERANCE);
        for lane in 0..ALPHA_COUNT {
            let is_split = cost[lane] < max_split_cost;
            loss[lane] = if is_split { loss[lane] } else { leaf_loss };
            cost[lane] = if is_split { cost[lane] } else { leaf_cost };
        }
        stack.push([cost, loss]);
    }
    stack.pop().map_or([losses[0]; ALPHA_COUNT], |[_, loss]| loss)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prune::Pruner;

    #[test]
    fn grid_losses_equal_those_of_pruning_at_each_alpha() {
        let (left, right) = ([1, 3, 5, -1, -1, 7, -1, -1, -1], [2, 4, 6, -1, -1, 8, -1, -1, -1]);
        let topology = Topology::new(&left, &right).unwrap();
        let risks = [20.0, 3.0, 5.0, 1.0, 1.9, 4.9, 0.0, 0.5, 0.5];
        let losses: Vec<f64> = (0..9).map(|node| f64::from(1 << node)).collect();
        let (alphas, pruner) =
            (create_alphas(20.0, 30.0), Pruner::new(&topology, &risks, 1.0).unwrap());
        let expected = alphas.map(|alpha| {
            let pruned = pruner.prune_at_alpha(alpha);
            let leaves =
                pruned.node_indices.iter().zip(&pruned.left).filter(|&(_, &left)| left < 0);
            leaves.map(|(&node, _)| losses[node as usize]).sum::<f64>()
        });
        assert_eq!(sum_pruning_losses(&topology, &risks, &losses, &alphas), expected);
    }
}
