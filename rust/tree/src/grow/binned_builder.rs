//! Splits large nodes without sorted columns, and finds the same splits as with them.
//! O(rows·columns) per node.
//!
//! Histograms bound the gain in each bin. Only a column with a bin whose bound reaches the best bin
//! edge is searched, by the sorted splitter, and only those bins of it are sorted.

use std::cmp::Reverse;

use mpesr_base::{ColumnSorter, Result, SortedIndex};

use super::binned_node::BinnedNode;
use super::builder::{NodeSplit, SplittableNode, TreeBuilder, Worker, mark_right_rows};
use super::columns::{ColumnEntries, SortedColumns};
use super::criterion::Criterion;
use super::gain_bounds::{ColumnBounds, GroupHistograms, NodeRows};
use super::layout::AppliedSplit;
use super::partition::Column;
use super::split_record::SplitRecord;
use crate::binned::{BIN_COUNT, BinnedMatrix, GROUP_SIZE};

/// A bin is searched if its bound is within this many score resolutions of the best gain. The
/// margin covers ties and the rounding errors of the bounds.
const MARGIN_RESOLUTIONS: f64 = 1024.0;
/// Below this many values, the overhead of parallelizing one node exceeds the gain.
const MIN_PARALLEL_VALUES: usize = 1 << 18;

/// A split, with the partly sorted column that its cut refers to.
struct ColumnSplit {
    best: SplitRecord,
    feature: usize,
    entries: ColumnEntries,
}

/// Scratch space to order a node's rows by one column.
#[derive(Default)]
struct PartialSorter {
    /// Positions in the node's rows.
    inner_positions: Vec<u32>,
    values: Vec<f64>,
    sorter: ColumnSorter,
    sorted: Vec<SortedIndex>,
}

/// Consecutive bins that are ordered together.
#[derive(Clone, Copy, PartialEq)]
enum Segment {
    /// No cut inside or beside it can be the best, so it forms one run.
    Skipped,
    /// The missing values, or a bin of one value.
    Constant,
    Sorted,
}

impl<C: Criterion> TreeBuilder<'_, C> {
    /// Grows large nodes from histograms, and then sorts the rows of each remaining subtree.
    pub(super) fn grow_binned(
        &self,
        binned: &BinnedMatrix,
        root: BinnedNode,
    ) -> Result<Vec<AppliedSplit>> {
        let (mut records, mut subtrees) = (Vec::new(), Vec::new());
        let mut nodes = vec![root];
        while !nodes.is_empty() {
            subtrees.extend(
                nodes.extract_if(.., |node| node.rows.len() < self.options.min_binned_rows),
            );
            nodes.sort_by_key(|node| Reverse(node.rows.len()));
            let splits = self.job.map_with(
                std::mem::take(&mut nodes),
                || self.create_worker(),
                |worker, node| self.split_binned_node(binned, node, worker, |_| ()),
            )?;
            for split in splits.into_iter().flatten() {
                records.push(split.record);
                nodes.extend(split.children.into_iter().flatten());
            }
        }
        subtrees.sort_by_key(|node| Reverse(node.rows.len()));
        let subtree_records = self.job.map_with(
            subtrees,
            || self.create_worker(),
            |worker, BinnedNode { start, depth, rows, .. }| {
                let columns = SortedColumns::from_rows(self.job, binned.table, self.kinds, rows)?;
                let (kinds, mut entries) = columns.into_parts();
                let builder = TreeBuilder { kinds: &kinds, ..*self };
                let root = builder.create_root(&mut entries, start, depth, rows, worker, 1)?;
                builder.grow_subtree(root, worker)
            },
        )?;
        records.extend(subtree_records.into_iter().flatten());
        Ok(records)
    }

    /// Applies the node's best split, if it has one. `summarize` receives each child's rows.
    pub(super) fn split_binned_node<'a, S>(
        &self,
        binned: &BinnedMatrix,
        node: BinnedNode<'a>,
        Worker { summaries: [summary, _], goes_right, .. }: &mut Worker<C>,
        summarize: impl Fn(&[u32]) -> S,
    ) -> Result<Option<NodeSplit<BinnedNode<'a>, S>>> {
        let (start, row_count) = (node.start, node.rows.len());
        let found = match self.summarize_node(node.rows, node.depth, summary) {
            (Some(summary), weight) => self.search_bins(binned, &summary, weight, &node)?,
            (None, _) => None,
        };
        let Some(ColumnSplit { best, feature, mut entries }) = found else {
            self.job.complete_steps(row_count);
            return Ok(None);
        };
        let column = Column::new(&mut entries.rows, feature, entries.missing_count, row_count)
            .expect("a column with a cut is not constant");
        let cut = best.cut.as_ref().expect("the search found a cut");
        mark_right_rows(&column, cut, goes_right);
        let sides: Vec<u8> =
            node.rows.iter().map(|&row| std::mem::take(&mut goes_right[row as usize])).collect();
        let needs_bins = node.depth + 1 < self.options.max_depth;
        let thread_count = self.count_threads(&node);
        let children = node.partition_rows(self.job, &sides, needs_bins, thread_count)?;
        let get_entry = self.criterion.map_vector_entries(summary);
        let [front_weight, back_weight] = children.each_ref().map(|child| {
            child.rows.iter().map(|&row| get_entry(row as usize).1 as i64).sum::<i64>()
        });
        let (split, swapped) = self.convert_cut(&column, cut, front_weight > back_weight);
        let front_row_count = children[0].rows.len();
        Ok(Some(NodeSplit {
            record: AppliedSplit {
                rows: start..start + row_count,
                front_row_count,
                swapped,
                split,
            },
            summaries: children.each_ref().map(|child| summarize(child.rows)),
            children: children.map(Some),
        }))
    }

    fn count_threads(&self, node: &BinnedNode) -> usize {
        let is_large = node.rows.len() * self.kinds.len() >= MIN_PARALLEL_VALUES;
        if is_large { self.job.thread_count() } else { 1 }
    }

    fn search_bins(
        &self,
        binned: &BinnedMatrix,
        node: &SplittableNode<C>,
        weight: f64,
        binned_node: &BinnedNode,
    ) -> Result<Option<ColumnSplit>> {
        let (rows, thread_count) = (&*binned_node.rows, self.count_threads(binned_node));
        // Under unequal weights this only estimates which edges `min_samples_leaf` allows.
        let min_fraction =
            (self.options.min_samples_leaf - 1) as f64 / node.size.observation_count as f64;
        let min_weight = min_fraction * weight + 0.5;
        let node_rows = NodeRows {
            criterion: self.criterion,
            summary: node.summary,
            rows,
            min_weight,
            simd: self.options.simd,
        };
        let groups = self.job.map_bounded(
            thread_count,
            binned_node.bins.iter().enumerate(),
            GroupHistograms::default,
            |histograms, (group, bins)| {
                Ok(histograms.compute_bounds(&node_rows, binned, self.kinds, group, bins))
            },
        )?;
        let bounds: Vec<ColumnBounds> = groups.into_iter().flatten().collect();

        let margin = MARGIN_RESOLUTIONS * node.resolution;
        let mut min_gain =
            bounds.iter().map(|column| column.max_edge_gain).fold(f64::NEG_INFINITY, f64::max);
        loop {
            let mut features: Vec<usize> = (0..bounds.len())
                .filter(|&feature| bounds[feature].max_bound > min_gain - margin)
                .collect();
            features.sort_by(|&a, &b| bounds[b].max_bound.total_cmp(&bounds[a].max_bound));
            let task_count = thread_count.min(features.len());
            let splits = self.job.map(0..task_count, |task| {
                let features = features[task..].iter().step_by(task_count);
                let columns = features.map(|&feature| (feature, &bounds[feature]));
                self.search_candidates(binned, node, binned_node, columns, min_gain)
            })?;
            let split = splits.into_iter().flatten().max_by_key(|split| split.best.get_sort_key());
            let gain = split
                .as_ref()
                .map_or(f64::NEG_INFINITY, |split| split.best.get_score() - bounds[0].parent_score);
            if gain >= min_gain - margin / 2.0 {
                return Ok(split);
            }
            // The best edge was not allowed, so the search may have skipped the best allowed cut.
            min_gain = gain;
        }
    }

    /// Returns the best split of `columns`, if its gain is at least `min_gain`.
    fn search_candidates<'a>(
        &self,
        binned: &BinnedMatrix,
        node: &SplittableNode<C>,
        binned_node: &BinnedNode,
        columns: impl Iterator<Item = (usize, &'a ColumnBounds)>,
        min_gain: f64,
    ) -> Result<Option<ColumnSplit>> {
        let (mut scratch, mut sorter) = (self.create_search_scratch(), PartialSorter::default());
        let (mut best, mut best_column) = (SplitRecord::new(node.resolution), None);
        for (feature, bounds) in columns {
            self.job.check_cancelled()?;
            let best_gain = min_gain.max(best.get_score() - bounds.parent_score);
            let min_bound = best_gain - MARGIN_RESOLUTIONS * node.resolution;
            if bounds.max_bound <= min_bound {
                break;
            }
            let is_candidate = |bin: usize| bounds.by_bin[bin] > min_bound;
            let mut entries =
                self.order_rows(binned, feature, binned_node, is_candidate, &mut sorter)?;
            let previous_key = best.get_sort_key();
            if let Some(column) = Column::new(
                &mut entries.rows,
                feature,
                entries.missing_count,
                binned_node.rows.len(),
            ) {
                self.options.simd.run(
                    #[inline(always)]
                    || self.search_column(&column, node, &mut scratch, &mut best),
                );
            }
            if best.get_sort_key() != previous_key {
                best_column = Some((feature, entries));
            }
        }
        Ok(best_column.map(|(feature, entries)| ColumnSplit { best, feature, entries }))
    }

    /// Returns the rows in the order of a sorted column, except within skipped segments. The rows
    /// below the last candidate bin are omitted, as the rows at a sorted column's minimum are.
    fn order_rows(
        &self,
        binned: &BinnedMatrix,
        feature: usize,
        BinnedNode { rows, bins, .. }: &BinnedNode,
        is_candidate: impl Fn(usize) -> bool,
        PartialSorter { inner_positions, values, sorter, sorted }: &mut PartialSorter,
    ) -> Result<ColumnEntries> {
        let edges = &binned.columns[feature];
        let (mut segments, mut segment_by_bin) = (vec![Segment::Constant], [0u8; BIN_COUNT]);
        for bin in (0..edges.bin_count).rev() {
            let segment = match (is_candidate(bin), edges.is_single_value(bin)) {
                (false, _) => Segment::Skipped,
                (true, true) => Segment::Constant,
                (true, false) => Segment::Sorted,
            };
            if segment == Segment::Constant || segments.last() != Some(&segment) {
                segments.push(segment);
            }
            segment_by_bin[bin] = (segments.len() - 1) as u8;
        }

        let (bins, offset) = (&*bins[feature / GROUP_SIZE], feature % GROUP_SIZE);
        segments.pop_if(|segment| *segment == Segment::Skipped);
        // Most rows are in the skipped segments above and below all candidates. Filtering those
        // first avoids the dependent counter updates of a counting sort.
        let top = if segments.get(1) == Some(&Segment::Skipped) { 1 } else { segments.len() + 1 };
        let mut entries = vec![SortedIndex::default(); rows.len()];
        inner_positions.resize(rows.len(), 0);
        let get_segment = |position: u32| {
            usize::from(segment_by_bin[usize::from(bins[position as usize][offset])])
        };
        let (mut top_count, mut inner_count) = (0, 0);
        for (position, &row) in (0..).zip(&**rows) {
            let index = get_segment(position);
            (entries[top_count], inner_positions[inner_count]) =
                (SortedIndex::new(row, false), position);
            top_count += usize::from(index == top);
            inner_count += usize::from((index != top) & (index < segments.len()));
        }
        let mut ends = [0u32; BIN_COUNT];
        inner_positions[..inner_count]
            .iter()
            .for_each(|&position| ends[get_segment(position)] += 1);
        if ends[0] > 0 {
            entries.copy_within(..top_count, ends[0] as usize);
        }
        ends[1] += top_count as u32;
        let mut total = 0;
        ends[..segments.len()].iter_mut().for_each(|end| total += std::mem::replace(end, total));
        ends[1] += top_count as u32;
        for &position in &inner_positions[..inner_count] {
            let end = &mut ends[get_segment(position)];
            entries[*end as usize] = SortedIndex::new(rows[position as usize], false);
            *end += 1;
        }

        let mut start = 0;
        for (&segment, &end) in segments.iter().zip(&ends) {
            let entries = &mut entries[std::mem::replace(&mut start, end as usize)..end as usize];
            if segment == Segment::Sorted && entries.len() > 1 {
                values.clear();
                values.extend(entries.iter().map(|entry| binned.table.get(entry.row(), feature)));
                sorted.clear();
                sorter.sort_at_least(self.job, values, f64::NEG_INFINITY, sorted)?;
                for entry in &mut *sorted {
                    *entry =
                        SortedIndex::new(entries[entry.row()].row() as u32, entry.starts_run());
                }
                entries.copy_from_slice(sorted);
            } else if let Some(first) = entries.first_mut() {
                *first = SortedIndex::new(first.row() as u32, true);
            }
        }
        entries.truncate(start);
        Ok(ColumnEntries { rows: entries, missing_count: ends[0] as usize })
    }
}
