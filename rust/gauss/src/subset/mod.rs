//! Finds the column subset of each size that maximizes the objective (corollary 2).
//!
//! The basic step scores every candidate for addition to a subset, by bordering the subset's
//! Cholesky factors in O(size²) per candidate and matrix. If the budget allows, all subsets of a
//! size are enumerated. Otherwise the best subset of the previous size is extended by one column,
//! and columns are exchanged while the objective improves.

mod candidates;
mod covariances;
mod extend;
mod factor;
mod sample;

use mpesr_base::{ClassificationDataset, Job, Result};

use crate::{ReducedModel, SearchSettings, TrainingSet};
pub use covariances::ColumnCovariances;
use extend::SubsetExtender;

/// The floating-point operations allowed per subset size for any table: about a millisecond.
const BASE_BUDGET: f64 = 4e6;
/// Additional operations allowed per value in the table.
const BUDGET_PER_VALUE: f64 = 8.0;
/// Smaller gains, in nats, are treated as ties so that rounding does not change the result.
const MIN_GAIN: f64 = 1e-9;

#[derive(Clone)]
pub struct ScoredSubset {
    pub columns: Vec<usize>,
    pub information: f64,
}

fn select_better(best: Option<ScoredSubset>, next: Option<ScoredSubset>) -> Option<ScoredSubset> {
    match (&best, &next) {
        (Some(a), Some(b)) if b.information <= a.information + MIN_GAIN => best,
        _ => next.or(best),
    }
}

/// Returns all subsets of `size` among `column_count` columns, or `None` if there are more than
/// `max_combinations`.
fn list_combinations(
    column_count: usize,
    size: usize,
    max_combinations: f64,
) -> Option<Vec<Vec<usize>>> {
    let total = (0..size).fold(1.0, |total, position| {
        total * (column_count - position) as f64 / (position + 1) as f64
    });
    (total <= max_combinations).then(|| {
        (0..size).fold(vec![Vec::new()], |prefixes, position| {
            let extend_prefix = |subset: &Vec<usize>| {
                let subset = subset.clone();
                (subset.last().map_or(0, |last| last + 1)..=column_count - size + position)
                    .map(move |next| [&subset[..], &[next]].concat())
            };
            prefixes.iter().flat_map(extend_prefix).collect()
        })
    })
}

/// Tries up to `max_attempts` single-column exchanges, in increasing order of removal cost.
fn exchange_columns(
    extender: &SubsetExtender,
    mut subset: ScoredSubset,
    max_attempts: usize,
) -> Result<ScoredSubset> {
    let mut untried = extender.sort_by_removal_cost(&subset.columns)?;
    for _ in 0..max_attempts {
        // The last column is already the best extension of the others.
        untried.retain(|column| subset.columns.last() != Some(column));
        if untried.is_empty() {
            break;
        }
        let removed = untried.remove(0);
        let remaining: Vec<usize> =
            subset.columns.iter().copied().filter(|&column| column != removed).collect();
        if let Some(candidate) = extender.find_best_extension(&remaining, 0, false)?
            && candidate.information > subset.information + MIN_GAIN
        {
            untried = extender.sort_by_removal_cost(&candidate.columns)?;
            subset = candidate;
        }
    }
    Ok(subset)
}

/// Returns the best subset of each size up to `settings.max_size` or the rank of the data.
pub fn search_subsets(
    job: &Job,
    data: Option<ClassificationDataset>,
    training_set: &TrainingSet,
    settings: SearchSettings,
) -> Result<Vec<ReducedModel>> {
    let covariances = ColumnCovariances::new(job, data, training_set, settings)?;
    let extender = SubsetExtender::new(
        job,
        &covariances,
        data.map(|data| (data, training_set)),
        settings.objective,
    )?;
    let budget = BASE_BUDGET
        + BUDGET_PER_VALUE * covariances.effective_row_count.min(1e5) * covariances.dim as f64;
    let exhaustive_budget = if settings.is_pooled() { 1.0 } else { 8.0 } * BASE_BUDGET;
    let (mut models, mut previous_columns) = (Vec::new(), Vec::new());
    for size in 1..=settings.max_size.min(covariances.dim) {
        let mut best = None;
        if let Some(prefixes) = list_combinations(
            covariances.dim - 1,
            size - 1,
            exhaustive_budget / extender.estimate_cost(size, true),
        ) {
            for prefix in prefixes {
                best = select_better(
                    best,
                    extender.find_best_extension(
                        &prefix,
                        prefix.last().map_or(0, |last| last + 1),
                        true,
                    )?,
                );
            }
        } else if let Some(extended) = extender.find_best_extension(&previous_columns, 0, false)? {
            let max_attempts =
                (budget / extender.estimate_cost(size, false)).clamp(2.0, 4.0 * size as f64);
            best = Some(extender.rescore_for_report(exchange_columns(
                &extender,
                extended,
                max_attempts as usize,
            )?)?);
        }
        let Some(best) = best else { break };
        models.push(covariances.build_reduced_model(&best)?);
        previous_columns = best.columns;
        job.complete_steps(1);
    }
    if models.is_empty() {
        models.push(
            covariances
                .build_reduced_model(&ScoredSubset { columns: vec![0], information: 0.0 })?,
        );
    }
    Ok(models)
}
