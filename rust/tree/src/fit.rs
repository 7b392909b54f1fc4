//! Grows the full tree and one tree per fold from one sort or binning, and returns each fold's validation
//! loss at every size (section 4.1). O(folds·rows·features·depth).

use mpesr_base::{Job, Result, Weights, ensure, ensure_memory};

use crate::binned::{BinnedMatrix, GROUP_SIZE};
use crate::grow::{
    GrownTree, GrowthOptions, LeafBound, SortedColumns, TreeColumns, grow_tree, prefers_binned,
};
use crate::model::{
    LeafRow, Loss, NodeRisks, NodeStatistics, RowData, Splits, Target, TreePredictor,
    compute_node_losses, compute_smoothed_risks, estimate_nodes,
};
use crate::prune::{Pruner, PruningFrontier};
use crate::smoothing::{AlphaLosses, select_strength, validate_strengths};
use crate::{Features, Topology};

/// Trees grow concurrently while their copies of the columns fit in this many bytes. At
/// least two do, so that one tree's serial steps overlap the other's growth.
const MAX_CONCURRENT_BYTES: usize = 1 << 27;
/// Split records, node arrays and row lists of a full tree with one leaf per five rows.
const GROWTH_BYTES_PER_ROW: usize = 100;
/// Fold trees stay in memory until the strength is selected, so only the first folds select it:
/// those whose training rows, times max(4, classes), fit in this count. That is all ten folds at
/// 100,000 rows, and about 100 MB.
const MAX_RETAINED_VALUES: usize = 1 << 22;

pub struct TreeTrainer<'a> {
    pub features: Features<'a>,
    pub is_categorical: &'a [bool],
    pub target: Target<'a>,
    pub sample_weight: Option<&'a [f64]>,
    pub options: GrowthOptions<'a>,
    /// Raises `options.min_samples_leaf` to this fraction of a tree's training rows.
    pub min_leaf_fraction: f64,
    /// The smoothing strengths, in rows, among which the folds select. Without folds, the first.
    pub strengths: &'a [f64],
    pub loss: Loss,
    /// Growth and validation cover the prunings of up to this many leaves.
    pub max_leaves: usize,
    /// Those prunings are exact at each of these smoothing strengths.
    pub bound_strengths: &'a [f64],
}

#[derive(Clone, Copy)]
pub struct RowSubset<'a> {
    /// Indices of rows with positive weight.
    pub rows: &'a [u32],
    /// One factor per class, which multiplies the sample weights.
    pub class_weight: Option<&'a [f64]>,
}

pub struct Fold<'a> {
    pub train: RowSubset<'a>,
    pub test: RowSubset<'a>,
}

pub struct FittedTree {
    pub left: Vec<i64>,
    pub right: Vec<i64>,
    pub splits: Splits,
    pub statistics: NodeStatistics<'static>,
    pub risks: NodeRisks,
    pub smoothing: f64,
}

pub struct FitResult {
    pub tree: FittedTree,
    /// For each fold, the training risk and the test rows' loss sums at 1, 2, … leaves.
    pub fold_frontiers: Vec<PruningFrontier>,
}

/// A tree before the smoothing strength is known.
struct UnsmoothedTree {
    left: Vec<i64>,
    right: Vec<i64>,
    /// In integer multiples of `weight_unit`, so that pruning compares errors exactly.
    statistics: NodeStatistics<'static>,
    weight_unit: f64,
}

struct FoldTree {
    tree: UnsmoothedTree,
    /// The leaf index of each test row.
    test_leaves: Vec<u32>,
}

/// The columns that all trees of one fit share.
enum SharedColumns<'a> {
    Sorted(SortedColumns),
    Binned(BinnedMatrix<'a>),
}

enum GrowthResult {
    Full(UnsmoothedTree, Box<Splits>),
    Fold(FoldTree, Vec<AlphaLosses>),
}

impl UnsmoothedTree {
    fn apply_smoothing(self, target: Target, splits: Splits, smoothing: f64) -> Result<FittedTree> {
        let Self { left, right, mut statistics, weight_unit } = self;
        let topology = Topology::new(&left, &right)?;
        let risks = compute_smoothed_risks(&topology, target.get_task(), &statistics, smoothing)?;
        statistics.scale_weights(weight_unit);
        Ok(FittedTree { left, right, splits, statistics, risks, smoothing })
    }
}

impl TreeTrainer<'_> {
    pub fn fit_and_validate(
        &self,
        job: &Job,
        train: RowSubset,
        folds: &[Fold],
    ) -> Result<FitResult> {
        self.check_inputs(folds.iter().flat_map(|fold| [fold.train, fold.test]).chain([train]))?;
        job.add_steps(
            train.rows.len() + folds.iter().map(|fold| fold.train.rows.len()).sum::<usize>(),
        );

        let row_count = self.features.row_count();
        let columns = self.prepare_columns(job, train.rows.len())?;
        let growth_bytes = GROWTH_BYTES_PER_ROW * row_count;
        let copied_bytes = match columns {
            SharedColumns::Sorted(columns) if folds.is_empty() && train.rows.len() == row_count => {
                ensure_memory(growth_bytes as f64, "growing the tree")?;
                let (tree, splits) = self.fit_tree(job, TreeColumns::Sorted(columns), train)?;
                let tree = tree.apply_smoothing(self.target, splits, self.strengths[0])?;
                return Ok(FitResult { tree, fold_frontiers: Vec::new() });
            }
            SharedColumns::Sorted(ref columns) => columns.byte_count(),
            SharedColumns::Binned(ref matrix) => matrix.group_count() * GROUP_SIZE * row_count,
        };
        let max_concurrency = (MAX_CONCURRENT_BYTES / copied_bytes.max(growth_bytes)).max(2);
        let copy_count = max_concurrency.min(job.thread_count()).min(folds.len() + 1);
        ensure_memory((copy_count * (copied_bytes + growth_bytes)) as f64, "growing these trees")?;

        let fit_subset = |subset: RowSubset| {
            let columns = match &columns {
                SharedColumns::Sorted(columns) => {
                    TreeColumns::Sorted(columns.select_rows(job, self.features, subset.rows)?)
                }
                SharedColumns::Binned(matrix) => {
                    TreeColumns::Binned { matrix, is_categorical: self.is_categorical }
                }
            };
            self.fit_tree(job, columns, subset)
        };
        let fit_fold = |fold: &Fold| -> Result<FoldTree> {
            let (tree, splits) = fit_subset(fold.train)?;
            let test_leaves =
                self.find_leaves([&tree.left, &tree.right], &splits, fold.test.rows)?;
            Ok(FoldTree { tree, test_leaves })
        };
        let first_folds = &folds[..self.count_retained_folds(folds)];
        let tasks: Vec<_> = std::iter::once(None).chain(first_folds.iter().map(Some)).collect();
        let results = job.map_bounded(
            max_concurrency,
            tasks,
            || (),
            |(), fold: Option<&Fold>| {
                let Some(fold) = fold else {
                    let (tree, splits) = fit_subset(train)?;
                    return Ok(GrowthResult::Full(tree, Box::new(splits)));
                };
                let tree = fit_fold(fold)?;
                let losses = self.validate_smoothing(&tree, fold.test)?;
                Ok(GrowthResult::Fold(tree, losses))
            },
        )?;
        let (mut full_tree, mut fold_trees, mut strength_losses) = (None, Vec::new(), Vec::new());
        for result in results {
            match result {
                GrowthResult::Full(tree, splits) => full_tree = Some((tree, *splits)),
                GrowthResult::Fold(tree, losses) => {
                    fold_trees.push(tree);
                    strength_losses.push(losses);
                }
            }
        }
        let smoothing = match self.strengths {
            strengths @ [_, _, ..] if !folds.is_empty() => {
                select_strength(strengths, &strength_losses)?
            }
            strengths => strengths[0],
        };

        let mut fold_trees = fold_trees.into_iter();
        let tasks: Vec<_> = folds.iter().map(|fold| (fold, fold_trees.next())).collect();
        let fold_frontiers = job.map_bounded(
            max_concurrency,
            tasks,
            || (),
            |(), (fold, tree)| {
                let FoldTree { tree, test_leaves } = tree.map_or_else(|| fit_fold(fold), Ok)?;
                let tree = tree.apply_smoothing(self.target, Splits::default(), smoothing)?;
                self.validate_sizes(job, &tree, fold.test, &test_leaves)
            },
        )?;
        let (tree, splits) = full_tree.expect("the first task grows the full tree");
        Ok(FitResult {
            tree: tree.apply_smoothing(self.target, splits, smoothing)?,
            fold_frontiers,
        })
    }

    fn prepare_columns(&self, job: &Job, row_count: usize) -> Result<SharedColumns<'_>> {
        let is_binned = prefers_binned(self.target, &self.options, row_count, self.max_leaves);
        Ok(match self.features {
            Features::Dense(table) if is_binned => {
                SharedColumns::Binned(BinnedMatrix::new(job, table)?)
            }
            features => {
                SharedColumns::Sorted(SortedColumns::new(job, features, self.is_categorical)?)
            }
        })
    }

    pub fn check_inputs<'a>(&self, mut subsets: impl Iterator<Item = RowSubset<'a>>) -> Result<()> {
        let row_count = self.features.row_count();
        self.target.check_rows(row_count)?;
        let length = self.sample_weight.map_or(row_count, <[f64]>::len);
        ensure!(length == row_count, "X has {row_count} rows but sample_weight has {length}");
        ensure!(!self.strengths.is_empty(), "strengths is empty; expected at least one value");
        subsets.try_for_each(|subset| self.check_subset(subset))
    }

    /// Returns the number of leading folds that grow beside the full tree and select the strength.
    fn count_retained_folds(&self, folds: &[Fold]) -> usize {
        let values_per_row = self.target.get_task().value_width().max(4);
        let mut value_count = 0;
        let is_within_limit = |fold: &&Fold| {
            value_count += fold.train.rows.len() * values_per_row;
            value_count <= MAX_RETAINED_VALUES
        };
        folds.iter().take_while(is_within_limit).count().max(1).min(folds.len())
    }

    fn check_subset(&self, subset: RowSubset) -> Result<()> {
        let row_count = self.features.row_count();
        let in_range = subset.rows.iter().all(|&row| (row as usize) < row_count);
        ensure!(in_range, "a row index is out of range for {row_count} rows");
        let expected = self.target.get_task().value_width();
        let length = subset.class_weight.map_or(expected, <[f64]>::len);
        ensure!(length == expected, "class_weight has length {length}; expected {expected}");
        Ok(())
    }

    fn get_class_factor(&self, row: usize, factors: Option<&[f64]>) -> f64 {
        match (self.target, factors) {
            (Target::Classification(_, labels), Some(factors)) => factors[usize::from(labels[row])],
            _ => 1.0,
        }
    }

    fn get_row_weight(&self, row: usize, class_weight: Option<&[f64]>) -> f64 {
        self.get_class_factor(row, class_weight)
            * self.sample_weight.map_or(1.0, |weights| weights[row])
    }

    pub fn quantize_weights(&self, subset: RowSubset, priors: Option<&[f64]>) -> Result<Weights> {
        if self.sample_weight.is_none() && subset.class_weight.is_none() && priors.is_none() {
            return Ok(Weights::EQUAL);
        }
        Weights::new(self.features.row_count(), subset.rows, |row| {
            // The lower bound keeps the rows of a class whose altered prior is zero.
            (self.get_row_weight(row, subset.class_weight) * self.get_class_factor(row, priors))
                .max(f64::MIN_POSITIVE)
        })
    }

    pub fn get_row_data<'a>(&'a self, weights: &'a Weights) -> RowData<'a> {
        let GrowthOptions { regression_criterion: criterion, frequencies, .. } = self.options;
        RowData { target: self.target, criterion, weights, frequencies }
    }

    fn aggregate_rows(
        &self,
        topology: &Topology,
        weights: &Weights,
        rows: &[u32],
        leaves: &[u32],
    ) -> Result<NodeStatistics<'static>> {
        let pairs = rows.iter().zip(leaves).map(|(&row, &leaf)| (row as usize, leaf as usize));
        NodeStatistics::from_rows(topology, self.get_row_data(weights), pairs)
    }

    pub fn resolve_options(&self, rows: &[u32]) -> GrowthOptions<'_> {
        let row_count = self.options.frequencies.map_or(rows.len() as f64, |frequencies| {
            rows.iter().map(|&row| frequencies[row as usize]).sum()
        });
        let min_size = (self.min_leaf_fraction * row_count).ceil() as usize;
        GrowthOptions {
            min_samples_leaf: self.options.min_samples_leaf.max(min_size),
            ..self.options
        }
    }

    fn fit_tree(
        &self,
        job: &Job,
        columns: TreeColumns,
        train: RowSubset,
    ) -> Result<(UnsmoothedTree, Splits)> {
        ensure!(!train.rows.is_empty(), "a tree needs at least one row of positive weight");
        let weights = self.quantize_weights(train, None)?;
        let priors = match self.target {
            Target::Classification(task, _) => task.compute_altered_priors(),
            Target::Regression(_) => None,
        };
        let altered_weights =
            priors.map(|priors| self.quantize_weights(train, Some(&priors))).transpose()?;
        let data = self.get_row_data(&weights);
        let leaf_bound =
            LeafBound { max_leaves: self.max_leaves, strengths: self.bound_strengths, data };
        let grown = grow_tree(
            job,
            self.features,
            columns,
            train.rows.to_vec(),
            self.target,
            altered_weights.as_ref().unwrap_or(&weights),
            GrowthOptions { leaf_bound: Some(leaf_bound), ..self.resolve_options(train.rows) },
        )?;
        self.aggregate_tree(grown, &weights)
    }

    fn aggregate_tree(
        &self,
        grown: GrownTree,
        weights: &Weights,
    ) -> Result<(UnsmoothedTree, Splits)> {
        let GrownTree { left, right, splits, rows, leaves } = grown;
        let topology = Topology::new(&left, &right)?;
        let statistics = self.aggregate_rows(&topology, weights, &rows, &leaves)?;
        Ok((UnsmoothedTree { left, right, statistics, weight_unit: weights.unit }, splits))
    }

    /// Adds the statistics and risks to a tree that was grown elsewhere.
    pub fn estimate_tree(
        &self,
        grown: GrownTree,
        weights: &Weights,
        smoothing: f64,
    ) -> Result<FittedTree> {
        let (tree, splits) = self.aggregate_tree(grown, weights)?;
        tree.apply_smoothing(self.target, splits, smoothing)
    }

    /// Returns the training risk, and the losses of `test`, at each size.
    pub fn validate_tree(
        &self,
        job: &Job,
        tree: &FittedTree,
        test: RowSubset,
    ) -> Result<PruningFrontier> {
        let leaves = self.find_leaves([&tree.left, &tree.right], &tree.splits, test.rows)?;
        self.validate_sizes(job, tree, test, &leaves)
    }

    fn find_leaves(
        &self,
        [left, right]: [&[i64]; 2],
        splits: &Splits,
        rows: &[u32],
    ) -> Result<Vec<u32>> {
        let predictor = TreePredictor::new(&Topology::new(left, right)?, splits.as_view())?;
        Ok(predictor
            .find_subset_leaves(self.features, rows)
            .iter()
            .map(|&leaf| leaf as u32)
            .collect())
    }

    /// Returns no losses if there is only one strength.
    fn validate_smoothing(&self, fold: &FoldTree, test: RowSubset) -> Result<Vec<AlphaLosses>> {
        if self.strengths.len() == 1 {
            return Ok(Vec::new());
        }
        let topology = Topology::new(&fold.tree.left, &fold.tree.right)?;
        let weights = self.quantize_weights(test, None)?;
        let mut held_out =
            self.aggregate_rows(&topology, &weights, test.rows, &fold.test_leaves)?;
        held_out.scale_weights(weights.unit);
        let statistics = [&fold.tree.statistics, &held_out];
        validate_strengths(&topology, self.target.get_task(), statistics, self.strengths)
    }

    fn validate_sizes(
        &self,
        job: &Job,
        tree: &FittedTree,
        test: RowSubset,
        test_leaves: &[u32],
    ) -> Result<PruningFrontier> {
        let (topology, task) = (Topology::new(&tree.left, &tree.right)?, self.target.get_task());
        let estimates = estimate_nodes(&topology, task, &tree.statistics, tree.smoothing)?;
        let rows = test.rows.iter().zip(test_leaves).map(|(&row, &leaf)| LeafRow {
            row: row as usize,
            leaf: leaf as usize,
            weight: self.get_row_weight(row as usize, test.class_weight),
        });
        let losses = compute_node_losses(&topology, self.target, self.loss, &estimates, rows)?;
        let pruner = Pruner::new(&topology, &tree.risks.risk, tree.risks.scale)?;
        pruner.compute_frontier(job, self.max_leaves, Some(&losses))
    }
}
