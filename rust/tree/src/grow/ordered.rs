//! The best threshold of one ordered column in one node, by a sweep in descending order.
//! O(entries). With missing values a second sweep runs, so that both directions are tried.

use std::hint::select_unpredictable;
use std::ops::Range;

use mpesr_base::SortedIndex;

use super::GrowthOptions;
use super::criterion::{Criterion, Sweep};
use super::partition::Column;
use super::split_record::{Cut, SplitRecord};
use crate::Features;

const BLOCK_SIZE: usize = 256;
const LANES: usize = 8;

/// Scratch space for a block of consecutive cuts.
pub struct CutBlock<PrefixStatistics> {
    prefixes: [PrefixStatistics; BLOCK_SIZE],
    next: [SortedIndex; BLOCK_SIZE],
    scores: [f64; BLOCK_SIZE],
}

impl<PrefixStatistics: Copy + Default> Default for CutBlock<PrefixStatistics> {
    fn default() -> Self {
        Self {
            prefixes: [PrefixStatistics::default(); BLOCK_SIZE],
            next: [SortedIndex::default(); BLOCK_SIZE],
            scores: [0.0; BLOCK_SIZE],
        }
    }
}

#[derive(Clone, Copy)]
pub struct NodeSize {
    row_count: usize,
    /// The size that `min_samples_leaf` is compared with.
    pub observation_count: usize,
}

impl NodeSize {
    pub fn new(rows: &[u32], options: &GrowthOptions) -> Self {
        let observation_count = options.get_leaf_frequencies().map_or(rows.len(), |frequencies| {
            rows.iter().map(|&row| frequencies[row as usize]).sum::<f64>() as usize
        });
        Self { row_count: rows.len(), observation_count }
    }
}

pub struct OrderedSearch<'a> {
    pub features: Features<'a>,
    pub column: &'a Column<'a>,
    pub min_value: f64,
    pub value_range: f64,
    pub node_size: NodeSize,
    pub options: &'a GrowthOptions<'a>,
}

/// Returns the values on either side of the cut before entry `end`, or `None` if that cut separates
/// only the missing values.
pub fn get_neighbors(
    features: Features,
    column: &Column,
    min_value: f64,
    end: usize,
) -> Option<(f64, f64)> {
    if end == column.missing_count() {
        return None;
    }
    let value = |entry: &SortedIndex| features.get_value(entry.row(), column.feature());
    Some((column.entries.get(end).map_or(min_value, value), value(&column.entries[end - 1])))
}

impl OrderedSearch<'_> {
    #[inline(always)]
    pub fn search_column<C: Criterion>(
        &self,
        criterion: &C,
        node: &C::Summary,
        scratch: &mut C::Scratch,
        block: &mut CutBlock<C::PrefixStatistics>,
        best: &mut SplitRecord,
    ) {
        let missing_count = self.column.missing_count();
        for start in std::iter::once(0).chain((missing_count > 0).then_some(missing_count)) {
            self.scan_cuts(start, criterion.start_sweep(node, scratch), block, best);
        }
    }

    /// Returns the minimum and maximum number of leading `entries` that `min_samples_leaf` allows
    /// in the right child.
    #[inline(always)]
    fn compute_moved_bounds(&self, entries: &[SortedIndex]) -> (usize, usize) {
        let (min_size, size) = (self.options.min_samples_leaf, self.node_size);
        let max_size = size.observation_count - min_size;
        let Some(frequencies) = self.options.get_leaf_frequencies() else {
            return (min_size, max_size);
        };
        let count_entries_within = |limit: usize| {
            let mut total = 0.0;
            let is_within_limit = |entry: &&SortedIndex| {
                total += frequencies[entry.row()];
                total <= limit as f64
            };
            entries.iter().take_while(is_within_limit).count()
        };
        let left_is_large_enough = size.row_count - entries.len() >= min_size;
        let max_moved =
            if left_is_large_enough { entries.len() } else { count_entries_within(max_size) };
        (count_entries_within(min_size - 1) + 1, max_moved)
    }

    /// Tries every cut that sends the entries from `start` up to it right.
    #[inline(always)]
    fn scan_cuts<S: Sweep>(
        &self,
        start: usize,
        mut sweep: S,
        block: &mut CutBlock<S::PrefixStatistics>,
        best: &mut SplitRecord,
    ) {
        let entries = &self.column.entries[start..];
        let (min_moved, max_moved) = self.compute_moved_bounds(entries);
        // Moving all non-missing rows would duplicate the missing-only split.
        let max_moved = max_moved.min(self.node_size.row_count.saturating_sub(start + 1));
        let cut_count = entries.len().min(max_moved);
        if has_long_runs(entries, sweep.get_min_run_length()) {
            return self.scan_runs(start, sweep, min_moved..cut_count + 1, best);
        }
        for first in (0..cut_count).step_by(BLOCK_SIZE) {
            let len = BLOCK_SIZE.min(cut_count - first);
            accumulate_prefixes(&mut sweep, &entries[first..first + len], &mut block.prefixes);
            // Whole vectors are scored; the padding lanes of a short block are masked.
            let padded = len.next_multiple_of(LANES);
            let next = &entries[first + 1..];
            let next = next.get(..padded).unwrap_or_else(|| {
                let available_count = next.len().min(len);
                block.next[..available_count].copy_from_slice(&next[..available_count]);
                block.next[available_count.min(BLOCK_SIZE - 1)].0 |=
                    u32::from(available_count < len);
                &block.next[..padded]
            });
            let allowed = min_moved.saturating_sub(first + 1)..len;
            let max_score =
                score_cuts(&sweep, &block.prefixes, next, first, allowed, &mut block.scores);
            if max_score > best.min_score {
                let min_score = best.get_tie_threshold(max_score);
                for (end, &score) in (start + first + 1..).zip(&block.scores[..len]) {
                    if score > min_score {
                        self.evaluate_cut(score, start, end, best);
                    }
                }
            }
        }
    }

    /// Like [`Self::scan_cuts`], with one histogram and one score per distinct value. `allowed`
    /// holds the numbers of entries that may go right.
    #[inline(never)]
    fn scan_runs(
        &self,
        start: usize,
        mut sweep: impl Sweep,
        allowed: Range<usize>,
        best: &mut SplitRecord,
    ) {
        let (entries, mut moved_count) = (&self.column.entries[start..], 0);
        while moved_count + 1 < allowed.end {
            let (length, prefix) = sweep.move_run(&entries[moved_count..]);
            moved_count += length;
            let score = sweep.compute_score(prefix, moved_count as f64);
            if score > best.min_score && allowed.contains(&moved_count) {
                self.evaluate_cut(score, start, start + moved_count, best);
            }
        }
    }

    #[inline(always)]
    fn evaluate_cut(&self, score: f64, start: usize, end: usize, best: &mut SplitRecord) {
        let gap = get_neighbors(self.features, self.column, self.min_value, end)
            .map_or(1.0, |(below, above)| ((above - below) / self.value_range).min(1.0));
        best.update_best_split(best.quantize_score(score), gap, self.column.feature(), || {
            Cut::Entries { start, end }
        });
    }
}

/// Returns whether the mean run length is at least `min_length`.
#[inline(always)]
fn has_long_runs(entries: &[SortedIndex], min_length: usize) -> bool {
    let mut remaining_runs = (entries.len() / min_length) as isize;
    remaining_runs > 0
        && entries.chunks(BLOCK_SIZE).all(
            #[inline(always)]
            |block| {
                remaining_runs -= block.iter().map(|entry| entry.0 & 1).sum::<u32>() as isize;
                remaining_runs >= 0
            },
        )
}

/// The sequential part of a sweep. Not inlined, so that all registers are available to it.
#[inline(never)]
fn accumulate_prefixes<S: Sweep>(
    sweep: &mut S,
    entries: &[SortedIndex],
    prefixes: &mut [S::PrefixStatistics; BLOCK_SIZE],
) {
    let mut state = *sweep;
    let (pairs, odd) = entries.as_chunks::<2>();
    for (pair, prefixes) in pairs.iter().zip(prefixes.as_chunks_mut().0) {
        *prefixes = state.move_row_pair([pair[0].row(), pair[1].row()]);
    }
    if let [entry] = odd {
        prefixes[entries.len() - 1] = state.move_row(entry.row());
    }
    *sweep = state;
}

/// The vectorized part of a sweep: scores the cut after each prefix where `next` starts a new
/// value, and returns the maximum score.
#[inline(always)]
fn score_cuts<S: Sweep>(
    sweep: &S,
    prefixes: &[S::PrefixStatistics; BLOCK_SIZE],
    next: &[SortedIndex],
    moved_before: usize,
    allowed: Range<usize>,
    scores: &mut [f64; BLOCK_SIZE],
) -> f64 {
    let (low, high) = ((moved_before + allowed.start) as f64, (moved_before + allowed.end) as f64);
    let mut moved: [f64; LANES] =
        std::array::from_fn(|lane| f64::from((moved_before + lane + 1) as i32));
    // Skipping vectors without a cut is predictable only if most vectors have none.
    let long_runs = next.len() > 8 * LANES && next.iter().map(|entry| entry.0 & 1).sum::<u32>() < 8;
    let mut max_score = [f64::NEG_INFINITY; LANES];
    let vectors = prefixes.as_chunks::<LANES>().0.iter().zip(next.as_chunks::<LANES>().0);
    for ((prefixes, next), scores) in vectors.zip(scores.as_chunks_mut::<LANES>().0) {
        if long_runs && next.iter().fold(0, |any, entry| any | entry.0) & 1 == 0 {
            *scores = [f64::NEG_INFINITY; LANES];
            moved = moved.map(|count| count + LANES as f64);
            continue;
        }
        let mut vector = [0.0; LANES];
        for lane in 0..LANES {
            let is_cut = next[lane].starts_run() & (moved[lane] > low) & (moved[lane] <= high);
            let score = sweep.compute_score(prefixes[lane], moved[lane]);
            vector[lane] = select_unpredictable(is_cut, score, f64::NEG_INFINITY);
            max_score[lane] =
                if vector[lane] > max_score[lane] { vector[lane] } else { max_score[lane] };
            moved[lane] += LANES as f64;
        }
        *scores = vector;
    }
    max_score.into_iter().fold(f64::NEG_INFINITY, |a, b| if b > a { b } else { a })
}
