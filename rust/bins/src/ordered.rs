//! The optimal cuts of an ordered column. O(rows + candidates² · (classes + sizes)) after sorting.
//!
//! The search is exact if at most `max_candidates` cuts can be optimal. Otherwise its candidates
//! are quantiles and the cuts of a greedy tree, and coordinate descent refines the result.

use std::ops::Range;

use mpesr_base::{Job, Result, SortedIndex, choose_threshold};

use crate::cumulative_counts::{CumulativeCounts, Cut};
use crate::segmentation::{self, SegmentCosts};
use crate::training::TrainingSet;
use crate::{BinningPath, Cells, SearchOptions, monotonic};

/// The memory of the monotonic search is quadratic in this: 0.5 MiB per size.
const MAX_MONOTONIC_CANDIDATES: usize = 256;
/// Bounds the time of coordinate descent. A pass skips each cut whose neighbours have not moved.
const MAX_REFINEMENT_PASSES: usize = 3;

/// Returns the entries of positive weight, with their run flags updated. The loop is branchless.
fn filter_training_rows(sorted: &[SortedIndex], training: &TrainingSet) -> Vec<SortedIndex> {
    let mut filtered = vec![SortedIndex::default(); sorted.len()];
    let (mut length, mut starts_run) = (0, false);
    for entry in sorted {
        let is_included = training.get_weight(entry.row()) > 0.0;
        starts_run |= entry.starts_run();
        filtered[length] = SortedIndex::new(entry.row() as u32, starts_run);
        length += usize::from(is_included);
        starts_run &= !is_included;
    }
    filtered.truncate(length);
    filtered
}

/// Returns every position that can be optimal, or `None` if there are more than `max_count`.
///
/// Without constraints, a cut between two runs of the same single class is redundant (Fayyad and
/// Irani 1992). Such cuts are added only to reach `max_bins`.
fn find_boundary_positions(
    column: &CumulativeCounts,
    options: SearchOptions,
    max_count: usize,
) -> Option<Vec<usize>> {
    let is_unconstrained = column.training.min_bin_weight == 0.0 && !options.monotonic;
    let (mut positions, mut redundant_positions) = (Vec::new(), Vec::new());
    let (mut start, mut previous_class) = (0, None);
    while start < column.entries.len() {
        let end = column.find_run_start(start + 1);
        let mut classes =
            column.entries[start..end].iter().map(|entry| column.training.get_class(entry.row()));
        let pure_class =
            classes.next().filter(|&first| is_unconstrained && classes.all(|class| class == first));
        if start > 0 && (pure_class.is_none() || pure_class != previous_class) {
            positions.push(start);
        } else if start > 0 && redundant_positions.len() < options.max_bins {
            redundant_positions.push(start);
        }
        if positions.len() > max_count {
            return None;
        }
        (start, previous_class) = (end, pure_class);
    }
    let padding = (options.max_bins - 1).saturating_sub(positions.len());
    positions.extend(redundant_positions.iter().take(padding));
    Some(positions)
}

/// Returns the cuts of the entropy tree that is grown best-first to `max_bins` leaves.
fn find_greedy_positions(
    job: &Job,
    column: &CumulativeCounts,
    max_bins: usize,
) -> Result<Vec<usize>> {
    struct Split {
        gain: f64,
        position: usize,
        range: Range<usize>,
    }
    let find_split = |range: Range<usize>| {
        let (cut, parent_cost) = column.find_best_cut(range.clone(), range.clone());
        cut.map(|Cut { position, cost }| Split { gain: parent_cost - cost, position, range })
    };
    let mut splits = Vec::from_iter(find_split(0..column.entries.len()));
    let mut positions = Vec::new();
    while positions.len() + 1 < max_bins
        && let Some(best_index) =
            (0..splits.len()).max_by(|&a, &b| splits[a].gain.total_cmp(&splits[b].gain))
    {
        job.check_cancelled()?;
        let Split { position, range, .. } = splits.swap_remove(best_index);
        positions.push(position);
        let children = [range.start..position, position..range.end];
        splits.extend(children.into_iter().filter_map(find_split));
    }
    Ok(positions)
}

/// Coordinate descent: moves each cut to its best position between the adjacent `candidates`.
fn refine_positions(
    job: &Job,
    column: &CumulativeCounts,
    candidates: &[usize],
    positions: &mut [usize],
) -> Result<()> {
    // Padded at both ends: the flag of cut `index` is at `index + 1`.
    let mut is_converged = vec![false; positions.len() + 2];
    for index in (0..positions.len()).cycle().take(MAX_REFINEMENT_PASSES * positions.len()) {
        if std::mem::replace(&mut is_converged[index + 1], true) {
            continue;
        }
        job.check_cancelled()?;
        let position = positions[index];
        let range = index.checked_sub(1).map_or(0, |previous| positions[previous])
            ..positions.get(index + 1).map_or(column.entries.len(), |&next| next);
        let window = candidates[candidates.partition_point(|&other| other < position) - 1]
            ..candidates[candidates.partition_point(|&other| other <= position)];
        if let (Some(cut), _) = column.find_best_cut(range, window)
            && cut.position != position
        {
            positions[index] = cut.position;
            (is_converged[index], is_converged[index + 2]) = (false, false);
        }
    }
    Ok(())
}

/// Returns the distinct `positions`, 0 and `end`, in increasing order.
fn add_endpoints(mut positions: Vec<usize>, end: usize) -> Vec<usize> {
    positions.extend([0, end]);
    positions.sort_unstable();
    positions.dedup();
    positions
}

/// Returns the candidate positions with both endpoints, and whether they contain every optimum.
fn select_candidates(
    job: &Job,
    column: &CumulativeCounts,
    options: SearchOptions,
) -> Result<(Vec<usize>, bool)> {
    let (row_count, mut max_count) = (column.entries.len(), options.max_candidates);
    let quantile_count = if options.monotonic {
        max_count = max_count.min(MAX_MONOTONIC_CANDIDATES);
        max_count
    } else {
        // √rows balances the dynamic programme against the refinement between candidates.
        row_count.isqrt().clamp(max_count.div_ceil(4), max_count)
    };
    let quantiles = (1..=quantile_count)
        .map(|step| column.find_run_start(step * row_count / (quantile_count + 1)));
    let (positions, is_exact) = match find_boundary_positions(column, options, max_count) {
        Some(positions) => (positions, true),
        None if options.monotonic => {
            let isotonic = add_endpoints(monotonic::find_isotonic_positions(column), row_count);
            let is_exact = column.training.min_bin_weight == 0.0 && isotonic.len() <= max_count;
            let subsample = isotonic.iter().step_by(isotonic.len().div_ceil(max_count)).copied();
            (subsample.chain(quantiles.filter(|_| !is_exact)).collect(), is_exact)
        }
        None => {
            let greedy = find_greedy_positions(job, column, options.max_bins)?;
            (quantiles.chain(greedy).collect(), false)
        }
    };
    Ok((add_endpoints(positions, row_count), is_exact))
}

/// Returns the cut positions of each size, and whether they are known to be optimal.
fn find_cut_positions(
    job: &Job,
    column: &CumulativeCounts,
    options: SearchOptions,
) -> Result<(Vec<Vec<usize>>, bool)> {
    if column.entries.is_empty() {
        return Ok((vec![Vec::new()], true));
    }
    let (candidates, is_exact) = select_candidates(job, column, options)?;
    let TrainingSet { class_count, min_bin_weight, .. } = *column.training;
    let segments =
        SegmentCosts::new(&column.count_before(&candidates), class_count, min_bin_weight);
    let segmentations = if options.monotonic {
        monotonic::find_segmentations(job, &segments, options.max_bins)?
    } else {
        segmentation::find_segmentations(job, &segments, options.max_bins)?
    };
    let positions_by_size = job.map(segmentations, |points| {
        let mut positions: Vec<usize> = points.into_iter().map(|point| candidates[point]).collect();
        if !is_exact && !options.monotonic {
            refine_positions(job, column, &candidates, &mut positions)?;
        }
        Ok(positions)
    })?;
    Ok((positions_by_size, is_exact))
}

/// Returns the class counts between the increasing `positions`, in increasing order of value,
/// followed by zeros for the special cells.
fn count_cells(column: &CumulativeCounts, positions: &[usize]) -> Vec<f64> {
    let class_count = column.training.class_count;
    let cumulative = column.count_before(&[&[0], positions, &[column.entries.len()]].concat());
    (0..=positions.len())
        .rev()
        .flat_map(|interval| interval * class_count..(interval + 1) * class_count)
        .map(|index| cumulative[index + class_count] - cumulative[index])
        .chain(vec![0.0; Cells::SPECIAL_COUNT * class_count])
        .collect()
}

/// Returns the bins of each size. `sorted` indexes the non-missing `values` in decreasing order.
pub fn find_bins(
    job: &Job,
    values: &[f64],
    sorted: &[SortedIndex],
    training: &TrainingSet,
    options: SearchOptions,
) -> Result<BinningPath> {
    let filtered = training.weights.is_some().then(|| filter_training_rows(sorted, training));
    let column = CumulativeCounts::new(filtered.as_deref().unwrap_or(sorted), training);
    let (positions_by_size, is_exact) = find_cut_positions(job, &column, options)?;

    let mut all_positions = positions_by_size.concat();
    all_positions.sort_unstable();
    all_positions.dedup();
    let (cell_count, class_count) = (all_positions.len() + 1, training.class_count);
    let mut cell_counts = count_cells(&column, &all_positions);
    if sorted.len() < values.len() {
        let missing_counts = &mut cell_counts[cell_count * class_count..];
        for row in (0..values.len()).filter(|&row| values[row].is_nan()) {
            missing_counts[training.get_class(row)] += training.get_weight(row);
        }
    }

    // Positions count from the largest value, and cells from the smallest.
    let get_value = |position: usize| values[column.entries[position].row()];
    let compute_cut = |&position: &usize| {
        choose_threshold(get_value(position), get_value(position - 1), options.scale)
    };
    let find_cell_above =
        |position| all_positions.len() - all_positions.partition_point(|&other| other < position);
    let create_grouping = |positions: &Vec<usize>| {
        let bin_starts: Vec<usize> = positions.iter().rev().copied().map(find_cell_above).collect();
        (0..cell_count)
            .map(|cell| bin_starts.partition_point(|&start| start <= cell) as u16)
            .collect()
    };
    let groupings = positions_by_size.iter().map(create_grouping).collect();
    let cells = Cells::Intervals(all_positions.iter().rev().map(compute_cut).collect());
    Ok(BinningPath { cells, class_count, cell_counts, groupings, is_exact }
        .truncate_after_maximum())
}
