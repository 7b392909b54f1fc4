//! Exact CART growth (Breiman, Friedman, Olshen and Stone 1984), in O(rows·columns·depth).
//!
//! Each column is sorted once, and a stable partition keeps it sorted in every node. Large nodes
//! of a large table are searched from histograms instead, which gives the same splits.

mod binned_builder;
mod binned_node;
mod builder;
mod categorical;
mod class_criterion;
mod columns;
mod criterion;
mod discount;
mod entropy;
mod gain_bounds;
mod gini;
mod histogram;
mod layout;
mod leaf_bound;
mod options;
mod ordered;
mod packed_gini;
mod partition;
mod poisson;
mod split_record;
mod squared_error;
mod subset_columns;
#[cfg(test)]
mod tests;

use mpesr_base::{Job, Result, Weights, ensure};

use crate::Features;
use crate::binned::BinnedMatrix;
use crate::fit::TreeTrainer;

use binned_node::{BinnedNode, copy_bins};
use builder::TreeBuilder;
use class_criterion::ClassCriterion;
pub use columns::SortedColumns;
use columns::{ColumnEntries, ColumnKind};
use criterion::{Criterion, UniformWeights};
use discount::{Discount, mark_insignificant_columns};
use entropy::Entropy;
use gini::Gini;
pub use layout::GrownTree;
use layout::{AppliedSplit, assemble_tree};
pub use leaf_bound::LeafBound;
use leaf_bound::is_worth_bounding;
pub use options::GrowthOptions;
use packed_gini::{MAX_PACKED_CLASSES, PackedGini};
use poisson::Poisson;
use squared_error::SquaredError;

use crate::model::{ImpurityKind, RegressionCriterion, Split, Target};

/// Evaluates `$body` with `$criterion` bound to the monomorphized criterion of the target.
macro_rules! with_criterion {
    ($target:expr, $weights:expr, $options:expr, $row_count:expr, |$criterion:ident| $body:expr) => {
        match ($target, $weights.units.as_deref()) {
            (Target::Regression(y), units) => match ($options.regression_criterion, units) {
                (RegressionCriterion::SquaredError, None) => {
                    let $criterion = SquaredError { y, weights: UniformWeights };
                    $body
                }
                (RegressionCriterion::SquaredError, Some(weights)) => {
                    let $criterion = SquaredError { y, weights };
                    $body
                }
                (RegressionCriterion::Poisson, None) => {
                    let $criterion = Poisson { y, weights: UniformWeights };
                    $body
                }
                (RegressionCriterion::Poisson, Some(weights)) => {
                    let $criterion = Poisson { y, weights };
                    $body
                }
            },
            (Target::Classification(task, labels), units) => match (task.criterion, units) {
                (ImpurityKind::Entropy, None) => {
                    let entropy = Entropy::with_lookup_table($row_count);
                    let $criterion =
                        ClassCriterion::new(labels, task.class_count, UniformWeights, entropy);
                    $body
                }
                (ImpurityKind::Entropy, Some(units)) => {
                    let entropy = Entropy::default();
                    let $criterion = ClassCriterion::new(labels, task.class_count, units, entropy);
                    $body
                }
                (ImpurityKind::Gini, None) if task.class_count <= MAX_PACKED_CLASSES => {
                    let $criterion = PackedGini::new(labels, task.class_count);
                    $body
                }
                (ImpurityKind::Gini, None) => {
                    let $criterion =
                        ClassCriterion::new(labels, task.class_count, UniformWeights, Gini);
                    $body
                }
                (ImpurityKind::Gini, Some(units)) => {
                    let $criterion = ClassCriterion::new(labels, task.class_count, units, Gini);
                    $body
                }
            },
        }
    };
}

/// Without a leaf bound, the shared sort of smaller tables is faster than binning.
const MIN_BINNED_TABLE_ROWS: usize = 50_000;
/// With a leaf bound, nodes are too small for histograms unless there are this many rows per leaf.
const MIN_BINNED_ROWS_PER_LEAF: usize = 500;
/// The histograms of a group of columns take 17 kB per class, and must stay in the L2 cache.
const MAX_BINNED_CLASSES: usize = 32;

/// The representation of the columns that growth searches.
pub enum TreeColumns<'a> {
    /// Holds exactly the tree's rows.
    Sorted(SortedColumns),
    Binned {
        matrix: &'a BinnedMatrix<'a>,
        is_categorical: &'a [bool],
    },
}

/// Returns whether [`TreeColumns::Binned`] supports the criterion, and is faster.
pub fn prefers_binned(
    target: Target,
    options: &GrowthOptions,
    row_count: usize,
    max_leaves: usize,
) -> bool {
    let is_supported = match target {
        Target::Classification(task, _) => {
            matches!(task.criterion, ImpurityKind::Gini) && task.class_count <= MAX_BINNED_CLASSES
        }
        Target::Regression(_) => options.regression_criterion == RegressionCriterion::SquaredError,
    };
    let min_rows = if is_worth_bounding(max_leaves, row_count) {
        MIN_BINNED_ROWS_PER_LEAF * max_leaves
    } else {
        MIN_BINNED_TABLE_ROWS
    };
    is_supported && row_count >= min_rows
}

/// Splits `rows` until every leaf is pure or a limit applies.
pub fn grow_tree(
    job: &Job,
    features: Features,
    columns: TreeColumns,
    mut rows: Vec<u32>,
    target: Target,
    weights: &Weights,
    options: GrowthOptions,
) -> Result<GrownTree> {
    let options = options.validate_for_rows(target, features.row_count(), &rows)?;
    let (columns, binned) = match columns {
        TreeColumns::Sorted(columns) => (columns, None),
        TreeColumns::Binned { matrix, is_categorical } => {
            let (length, expected) = (is_categorical.len(), matrix.columns.len());
            ensure!(length == expected, "is_categorical has length {length}; expected {expected}");
            (SortedColumns::describe_rows(job, matrix.table, is_categorical, &rows)?, Some(matrix))
        }
    };
    let (mut kinds, mut entries) = columns.into_parts();
    let records = with_criterion!(target, weights, options, rows.len(), |criterion| {
        mark_insignificant_columns(&criterion, &mut kinds, &mut entries, &rows, &options);
        let builder = TreeBuilder { job, features, kinds: &kinds, criterion: &criterion, options };
        apply_splits(&builder, entries, binned, &mut rows)
    })?;
    Ok(assemble_tree(&records, rows))
}

/// Grows the tree with the builder's criterion, and groups `rows` by leaf.
fn apply_splits<C: Criterion>(
    builder: &TreeBuilder<C>,
    mut entries: Vec<ColumnEntries>,
    binned: Option<&BinnedMatrix>,
    rows: &mut [u32],
) -> Result<Vec<AppliedSplit>> {
    let (job, create_worker) = (builder.job, || builder.create_worker());
    if C::IS_QUADRATIC
        && let Some(binned) = binned
    {
        drop(entries);
        let mut bins = copy_bins(job, binned, rows)?;
        let root = BinnedNode::create_root(rows, &mut bins);
        let Some(bound) = builder.options.leaf_bound else {
            return builder.grow_binned(binned, root);
        };
        let statistics = bound.summarize_rows(root.rows);
        return bound.grow_tree(Some(root), statistics, |nodes| {
            job.map_with(nodes, create_worker, |worker, node| {
                builder.split_binned_node(binned, node, worker, |rows| bound.summarize_rows(rows))
            })
        });
    }
    ensure!(binned.is_none(), "binned columns require the Gini index or squared error");
    let Some(bound) = builder.options.leaf_bound else {
        return builder.grow_sorted(&mut entries, rows);
    };
    let statistics = bound.summarize_rows(rows);
    let root =
        builder.create_root(&mut entries, 0, 0, rows, &mut create_worker(), job.thread_count())?;
    bound.grow_tree(root, statistics, |nodes| {
        job.map_with(nodes, create_worker, |worker, node| {
            let thread_count = if node.is_large() { job.thread_count() } else { 1 };
            builder
                .split_node(node, worker, thread_count, |rows| bound.summarize_rows(rows))
                .map(Some)
        })
    })
}

/// Returns, by column, whether it has many categories and no significant association with the target
/// in `rows`. Growth discounts such a column's gains.
pub fn find_noise_columns(
    job: &Job,
    trainer: &TreeTrainer,
    rows: &[u32],
    weights: &Weights,
) -> Result<Vec<bool>> {
    /// Fewer categories gain little by chance, and may matter only in an interaction.
    const MIN_CATEGORIES: usize = 5;
    let TreeTrainer { features, is_categorical, target, options, .. } = *trainer;
    let (Features::Dense(table), true) = (features, is_categorical.contains(&true)) else {
        return Ok(vec![false; is_categorical.len()]);
    };
    let options = options.validate_for_rows(target, table.row_count(), rows)?;
    let (mut kinds, mut entries) =
        SortedColumns::describe_rows(job, table, is_categorical, rows)?.into_parts();
    let mut is_tested = vec![false; kinds.len()];
    for ((kind, entries), is_tested) in kinds.iter_mut().zip(&entries).zip(&mut is_tested) {
        if let ColumnKind::Categorical { discount } = kind {
            let count = entries.rows.iter().filter(|entry| entry.starts_run()).count();
            *is_tested = std::mem::replace(discount, Discount::None) == Discount::HighCardinality
                || (options.discount_all_categorical && count >= MIN_CATEGORIES);
        }
    }
    let options = GrowthOptions { discount_all_categorical: true, ..options };
    with_criterion!(target, weights, options, rows.len(), |criterion| {
        mark_insignificant_columns(&criterion, &mut kinds, &mut entries, rows, &options);
    });
    let is_noise = |(kind, is_tested): (ColumnKind, bool)| {
        is_tested && matches!(kind, ColumnKind::Categorical { discount: Discount::Insignificant })
    };
    Ok(kinds.into_iter().zip(is_tested).map(is_noise).collect())
}

/// Returns the split of `rows` with the largest impurity decrease, or `None` if they are pure or no
/// split is allowed. `columns` holds these rows, and may hold others. O(entries of `columns`).
pub fn find_best_split(
    job: &Job,
    features: Features,
    columns: &SortedColumns,
    rows: &[u32],
    target: Target,
    weights: &Weights,
    options: GrowthOptions,
) -> Result<Option<Split>> {
    target.check_rows(features.row_count())?;
    if rows.is_empty() {
        return Ok(None);
    }
    let (mut kinds, mut entries) = columns.select_rows(job, features, rows)?.into_parts();
    let options = options.validate_for_rows(target, features.row_count(), rows)?;
    with_criterion!(target, weights, options, rows.len(), |criterion| {
        mark_insignificant_columns(&criterion, &mut kinds, &mut entries, rows, &options);
        TreeBuilder { job, features, kinds: &kinds, criterion: &criterion, options }
            .find_best_split(&mut entries, rows)
    })
}
