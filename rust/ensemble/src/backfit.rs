//! The sweeps over the trees that reach each leaf budget. A sweep is O(trees·rows·width), and each
//! removes about a third of the leaves.

use mpesr_base::{Job, Result, Table, ensure, ensure_memory};

use crate::node_fit::FittedTree;
use crate::regrow::Regrower;
use crate::residuals::{Link, Residuals};
use crate::splitter::Columns;
use crate::tree::Tree;

/// One sweep keeps at least this fraction of the leaves, and of the trees.
const KEPT_FRACTION: f64 = 0.65;
/// For the first budget; later ones get one. A single round adds 0.3 points of error at 1% of the leaves.
const REGROW_ROUNDS: usize = 2;
/// Regrown trees keep splits down to this fraction of alpha, and so exceed the budget for a while.
const REGROW_GAIN_FRACTION: f64 = 0.6;
/// Regrowing continues while less of the budget is used, up to `MAX_EXTRA_ROUNDS` more times.
const MIN_USED_FRACTION: f64 = 0.95;
const MAX_EXTRA_ROUNDS: usize = 12;
/// A smaller gain, relative to that of the best split, is a rounding error.
const MIN_RELATIVE_ALPHA: f64 = 1e-9;

pub struct ShrinkOptions<'a> {
    pub link: Link,
    /// For each output of a boosted model, a constant that its trees add to; one 0 for a forest.
    pub offsets: &'a [f64],
    pub is_categorical: &'a [bool],
    /// Positive, with one entry per row.
    pub weights: &'a [f64],
    /// The maximum leaf count of each result, descending.
    pub budgets: &'a [usize],
    pub max_trees: usize,
}

pub struct SmallEnsemble {
    /// A boosted model has equally many for each output, in rounds.
    pub trees: Vec<Tree>,
    /// By tree and node: the weight of the rows, and the risk as a leaf.
    pub weights: Vec<Vec<f64>>,
    pub risks: Vec<Vec<f64>>,
    /// See [`Residuals::compute_loss`].
    pub loss: f64,
}

struct Backfitter<'a> {
    job: &'a Job,
    options: &'a ShrinkOptions<'a>,
    columns: Columns<'a>,
    residuals: Residuals<'a>,
    trees: Vec<FittedTree>,
    /// By output, the sum of the constants of the trees that were dropped.
    biases: Vec<f64>,
    original_mean_leaves: f64,
    terms: Vec<f64>,
    scratch: Vec<f64>,
    regrown_count: u64,
}

/// Returns one ensemble per budget, each derived from the one before.
pub fn shrink_ensemble(
    job: &Job,
    table: Table,
    trees: Vec<Tree>,
    options: &ShrinkOptions,
) -> Result<Vec<SmallEnsemble>> {
    let output_count = options.offsets.len();
    ensure!(!trees.is_empty() && table.row_count() > 0, "the ensemble has no trees, or X no rows");
    ensure!(
        options.weights.len() == table.row_count()
            && options.is_categorical.len() == table.column_count(),
        "weights or is_categorical does not match the shape of X"
    );
    let width = if options.link.is_forest() { trees[0].value_width() } else { 1 };
    let is_valid = |tree: &Tree| {
        tree.output < output_count
            && tree.values.len() == width * tree.node_count()
            && tree.splits.iter().flatten().all(|split| split.feature < table.column_count())
    };
    ensure!(trees.iter().all(is_valid), "a tree has an output, values or a feature out of range");
    ensure!(
        options.budgets.iter().chain([&options.max_trees]).all(|&limit| limit >= output_count),
        "the model needs at least {output_count} trees and leaves"
    );
    let mut backfitter = Backfitter::new(job, table, trees, options)?;
    job.add_steps(options.budgets.len());
    let mut results = Vec::new();
    for (index, &budget) in options.budgets.iter().enumerate() {
        backfitter.reach_budget(budget, if index == 0 { REGROW_ROUNDS } else { 1 })?;
        results.push(backfitter.create_result()?);
        job.complete_steps(1);
    }
    Ok(results)
}

impl<'a> Backfitter<'a> {
    fn new(
        job: &'a Job,
        table: Table<'a>,
        trees: Vec<Tree>,
        options: &'a ShrinkOptions,
    ) -> Result<Self> {
        let (width, output_count) = (trees[0].value_width(), options.offsets.len());
        let row_bytes = 4 * trees.len() + 32 * (width * output_count + 2);
        ensure_memory(table.row_count() as f64 * row_bytes as f64, "the leaves of every tree")?;
        let leaf_count: usize = trees.iter().map(|tree| tree.split_count() + 1).sum();
        let original_mean_leaves = leaf_count as f64 / trees.len() as f64;
        let trees = job.map(trees, |tree| {
            let leaves = tree.find_leaves(table)?;
            Ok(FittedTree::new(tree, leaves))
        })?;
        let mut residuals = Residuals::new(options.link, options.weights, width, options.offsets);
        for fitted in &trees {
            job.check_cancelled()?;
            residuals.add_values(&fitted.tree, &fitted.leaves, 1.0);
        }
        residuals.tree_count = trees.len();
        residuals.fix_targets();
        Ok(Self {
            job,
            options,
            columns: Columns::new(job, table, options.is_categorical)?,
            residuals,
            trees,
            biases: vec![0.0; output_count],
            original_mean_leaves,
            terms: Vec::new(),
            scratch: Vec::new(),
            regrown_count: 0,
        })
    }

    fn reach_budget(&mut self, budget: usize, regrow_rounds: usize) -> Result<()> {
        if self.options.link.is_forest() {
            self.limit_forest(budget);
        }
        if self.trees[0].risks.is_empty() {
            self.prune_trees(0.0, 0)?;
        }
        self.shrink_trees(budget)?;
        for round in 0..regrow_rounds + MAX_EXTRA_ROUNDS {
            let used_fraction = self.count_leaves() as f64 / budget as f64;
            let (mut priorities, previous_count) = (self.list_priorities(), self.count_leaves());
            if round >= regrow_rounds && used_fraction >= MIN_USED_FRACTION {
                break;
            }
            let max_priority = priorities.iter().copied().fold(0.0, f64::max);
            let rank = priorities.len() / 20;
            let alpha = match priorities[..] {
                // Without any split, the loss is the only scale.
                [] => {
                    self.residuals.compute_loss() * self.options.weights.iter().sum::<f64>() / 100.0
                }
                _ => find_rank(&mut priorities, rank).max(MIN_RELATIVE_ALPHA * max_priority),
            };
            if alpha < f64::MIN_POSITIVE {
                break;
            }
            self.regrow_trees(
                alpha,
                alpha * REGROW_GAIN_FRACTION * used_fraction.max(0.25),
                budget,
            )?;
            self.shrink_trees(budget)?;
            if round >= regrow_rounds && self.count_leaves() <= previous_count {
                break;
            }
        }
        // Only the values change in this sweep.
        self.prune_trees(f64::NEG_INFINITY, 0)
    }

    /// Keeps the first √budget / 3 trees, or 0.7·√budget in regression; more if they are too small.
    fn limit_forest(&mut self, budget: usize) {
        let factor = if self.options.link == Link::Mean { 0.7 } else { 1.0 / 3.0 };
        let count =
            (factor * (budget as f64).sqrt()).max(1.25 * budget as f64 / self.original_mean_leaves);
        let count = (count.round() as usize).clamp(1, budget.min(self.options.max_trees));
        for fitted in self.trees.drain(count.min(self.trees.len())..) {
            self.residuals.add_values(&fitted.tree, &fitted.leaves, -1.0);
        }
        self.residuals.tree_count = self.trees.len();
    }

    fn count_leaves(&self) -> usize {
        self.trees.iter().map(|fitted| fitted.tree.split_count() + 1).sum()
    }

    fn list_priorities(&self) -> Vec<f64> {
        self.trees.iter().flat_map(FittedTree::iter_priorities).collect()
    }

    fn shrink_trees(&mut self, budget: usize) -> Result<()> {
        // Pruning one tree raises the gains of the others, so a sweep may remove too little.
        let mut pressure = 1;
        loop {
            let has_dropped = !self.options.link.is_forest() && self.drop_rounds()?;
            let count = self.count_leaves();
            if count <= budget && !has_dropped && self.trees.len() <= self.options.max_trees {
                return Ok(());
            }
            let excess = count.saturating_sub(budget.max((KEPT_FRACTION * count as f64) as usize));
            let mut priorities = self.list_priorities();
            let alpha = match excess * pressure {
                0 => 0.0,
                rank if rank > priorities.len() => f64::INFINITY,
                rank => find_rank(&mut priorities, rank - 1),
            };
            self.prune_trees(alpha, excess)?;
            pressure = if 2 * (count - self.count_leaves()) < excess { 2 * pressure } else { 1 };
        }
    }

    /// Refits every tree, and prunes at `alpha` until `max_removed` leaves are gone.
    fn prune_trees(&mut self, alpha: f64, mut max_removed: usize) -> Result<()> {
        self.residuals.reset_denominators();
        let frees_root = self.biases.len() == 1 && !self.options.link.is_forest();
        for index in 0..self.trees.len() {
            let split_count = self.trees[index].tree.split_count();
            self.refit_tree(index, |_, mut fitted| {
                let mut priorities: Vec<f64> = fitted.iter_priorities().collect();
                let limit = match max_removed {
                    0 => 0.0,
                    rank if rank >= split_count => f64::INFINITY,
                    rank => find_rank(&mut priorities, rank - 1),
                };
                fitted.prune_at_alpha(alpha.min(limit));
                // A boosted tree without splits is dropped, so its first leaf has a cost too.
                if frees_root
                    && max_removed > split_count
                    && fitted.compute_net_gain(alpha.min(f64::MAX)) < alpha
                {
                    fitted.prune_at_alpha(f64::INFINITY);
                }
                Ok(fitted)
            })?;
            let remaining = self.trees[index].tree.split_count();
            let is_dropped = frees_root && remaining == 0 && split_count > 0;
            max_removed =
                max_removed.saturating_sub(split_count - remaining + usize::from(is_dropped));
        }
        Ok(())
    }

    /// Fits the tree's nodes to what the others leave, and replaces it by the result of `modify`.
    fn refit_tree(
        &mut self,
        index: usize,
        modify: impl FnOnce(&Self, FittedTree) -> Result<FittedTree>,
    ) -> Result<()> {
        self.job.check_cancelled()?;
        let previous = &self.trees[index];
        self.residuals.compute_terms(
            &previous.tree,
            &previous.leaves,
            &mut self.terms,
            &mut self.scratch,
        );
        let mut fitted = previous.clone();
        fitted.fit_nodes(self.options.link, &self.terms)?;
        let fitted = modify(self, fitted)?;
        self.residuals.update_output(fitted.tree.output, |residuals| {
            residuals.add_values(&previous.tree, &previous.leaves, -1.0);
            residuals.add_values(&fitted.tree, &fitted.leaves, 1.0);
        });
        self.trees[index] = fitted;
        Ok(())
    }

    /// Gives every output of a boosted model the mean number of trees with splits, by dropping those
    /// of least gain. Returns whether any of them had a split.
    fn drop_rounds(&mut self) -> Result<bool> {
        let output_count = self.biases.len();
        let round_count = self.trees.len() / output_count;
        let useful_count = self.trees.iter().filter(|fitted| fitted.tree.split_count() > 0).count();
        let limit = (self.options.max_trees / output_count)
            .max((KEPT_FRACTION * round_count as f64) as usize);
        let kept_count = useful_count.div_ceil(output_count).min(limit).max(1);
        let mut order: Vec<_> =
            self.trees.iter().map(|fitted| fitted.compute_net_gain(0.0)).zip(0..).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut counts, mut is_kept, mut has_dropped) =
            (vec![0; output_count], vec![true; order.len()], false);
        for (_, index) in order {
            let output = self.trees[index].tree.output;
            counts[output] += 1;
            if counts[output] > kept_count {
                if self.trees[index].tree.split_count() > 0 {
                    has_dropped = true;
                    self.refit_tree(index, |_, mut fitted| {
                        fitted.prune_at_alpha(f64::INFINITY);
                        Ok(fitted)
                    })?;
                }
                self.biases[output] += self.trees[index].tree.values[0];
                is_kept[index] = false;
            }
        }
        let mut is_kept = is_kept.into_iter();
        self.trees.retain(|_| is_kept.next() == Some(true));
        Ok(has_dropped && self.trees.len() > self.options.max_trees)
    }

    /// Replaces each tree by the regrown one of most gain at `alpha`, with its splits down to `min_gain`.
    fn regrow_trees(&mut self, alpha: f64, min_gain: f64, budget: usize) -> Result<()> {
        self.residuals.reset_denominators();
        let max_splits = 8 * budget.div_ceil(self.trees.len());
        for index in 0..self.trees.len() {
            self.regrown_count += 2;
            self.refit_tree(index, |this, current| {
                let (job, columns, link) = (this.job, &this.columns, this.options.link);
                let candidates = job.map([false, true], |keeps_structure| {
                    let seed = this.regrown_count + u64::from(keeps_structure);
                    let regrower = Regrower {
                        job,
                        columns,
                        link,
                        terms: &this.terms,
                        min_gain,
                        max_splits,
                        seed,
                    };
                    let mut fitted = regrower.regrow_tree(&current, keeps_structure)?;
                    fitted.prune_at_alpha(min_gain);
                    Ok(fitted)
                })?;
                let compute_gain = |fitted: &FittedTree| {
                    fitted
                        .iter_priorities()
                        .map(|priority| (priority - alpha).max(0.0))
                        .sum::<f64>()
                };
                let best = candidates
                    .into_iter()
                    .max_by(|a, b| compute_gain(a).total_cmp(&compute_gain(b)));
                Ok(best.unwrap_or(current))
            })?;
        }
        Ok(())
    }

    fn create_result(&mut self) -> Result<SmallEnsemble> {
        // Each tree's position among those of its output is its round.
        let mut counts = vec![0; self.biases.len()];
        let mut rounds: Vec<_> = (self.trees.iter())
            .map(|fitted| {
                counts[fitted.tree.output] += 1;
                ((counts[fitted.tree.output], fitted.tree.output), fitted)
            })
            .collect();
        rounds.sort_by_key(|entry| entry.0);
        let mut trees: Vec<Tree> = rounds.iter().map(|entry| entry.1.tree.clone()).collect();
        for (tree, bias) in trees.iter_mut().zip(&self.biases) {
            tree.values.iter_mut().for_each(|value| *value += bias);
        }
        let weights = self.job.map(&rounds, |entry| entry.1.sum_terms(self.options.weights, 1))?;
        let risks = rounds.iter().map(|entry| entry.1.risks.clone()).collect();
        Ok(SmallEnsemble { trees, weights, risks, loss: self.residuals.compute_loss() })
    }
}

/// Returns the value that has `rank` smaller ones.
fn find_rank(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
