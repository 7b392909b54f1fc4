//! The growth loop. Splitting a node partitions each column and searches both children's parts
//! while they are in cache. Large nodes are parallelized over columns, the rest over subtrees.

use std::cmp::Reverse;

use mpesr_base::{Job, Result, SortedIndex, choose_threshold, partition_items};

use super::GrowthOptions;
use super::categorical::SubsetSearch;
use super::columns::{ColumnEntries, ColumnKind};
use super::criterion::Criterion;
use super::layout::AppliedSplit;
use super::ordered::{CutBlock, NodeSize, OrderedSearch, get_neighbors};
use super::partition::{Column, VECTOR_PADDING};
use super::split_record::{Cut, SplitRecord};
use crate::Features;
use crate::model::{Split, SplitCondition};

/// Below this many entries, the overhead of parallelizing over columns exceeds the gain.
const MIN_PARALLEL_ENTRIES: usize = 1 << 14;
const SUBTREES_PER_THREAD: usize = 8;

pub struct TreeBuilder<'a, C> {
    pub job: &'a Job,
    pub features: Features<'a>,
    pub kinds: &'a [ColumnKind],
    pub criterion: &'a C,
    pub options: GrowthOptions<'a>,
}

/// A node that has been searched and not yet split.
pub struct StackRecord<'a> {
    start: usize,
    depth: usize,
    rows: &'a mut [u32],
    result: SearchResult<'a>,
}

impl StackRecord<'_> {
    /// Whether parallelizing over the node's columns is worth its overhead.
    pub fn is_large(&self) -> bool {
        self.rows.len() * self.result.columns.len() > MIN_PARALLEL_ENTRIES
    }
}

/// A split, with the front and back children that may be split, and a summary of each one's rows.
pub struct NodeSplit<N, S> {
    pub record: AppliedSplit,
    pub children: [Option<N>; 2],
    pub summaries: [S; 2],
}

/// The columns that still vary in a node, and the best split among them.
struct SearchResult<'a> {
    columns: Vec<Column<'a>>,
    best: SplitRecord,
}

#[derive(Clone, Copy)]
struct RowPartition<'a> {
    goes_right: &'a [u8],
    row_counts: [usize; 2],
}

/// A node that may be split.
pub struct SplittableNode<'a, C: Criterion> {
    pub summary: &'a C::Summary,
    pub size: NodeSize,
    pub resolution: f64,
}

pub struct SearchScratch<C: Criterion> {
    sweep: C::Scratch,
    block: CutBlock<C::PrefixStatistics>,
    subsets: SubsetSearch,
    partition_buffer: Vec<SortedIndex>,
}

pub struct Worker<C: Criterion> {
    scratch: SearchScratch<C>,
    pub summaries: [C::Summary; 2],
    /// Zero between splits.
    pub goes_right: Vec<u8>,
    row_buffer: Vec<u32>,
}

impl<C: Criterion> TreeBuilder<'_, C> {
    pub fn grow_sorted(
        &self,
        entries: &mut [ColumnEntries],
        rows: &mut [u32],
    ) -> Result<Vec<AppliedSplit>> {
        let (row_count, thread_count) = (rows.len(), self.job.thread_count());
        let mut worker = self.create_worker();
        let mut stack =
            Vec::from_iter(self.create_root(entries, 0, 0, rows, &mut worker, thread_count)?);
        let mut records = Vec::new();
        let mut subtrees = Vec::new();
        while let Some(node) = stack.pop() {
            if thread_count > 1
                && node.rows.len() * SUBTREES_PER_THREAD * thread_count > row_count
                && node.is_large()
            {
                let split = self.split_node(node, &mut worker, thread_count, |_| ())?;
                records.push(split.record);
                stack.extend(split.children.into_iter().rev().flatten());
            } else {
                subtrees.push(node);
            }
        }
        subtrees.sort_by_key(|node| Reverse(node.rows.len()));
        let subtree_records = self.job.map_with(
            subtrees,
            || self.create_worker(),
            |worker, root| self.grow_subtree(Some(root), worker),
        )?;
        records.extend(subtree_records.into_iter().flatten());
        Ok(records)
    }

    /// Grows a whole subtree on the current thread.
    pub(super) fn grow_subtree(
        &self,
        root: Option<StackRecord>,
        worker: &mut Worker<C>,
    ) -> Result<Vec<AppliedSplit>> {
        let (mut records, mut stack) = (Vec::new(), Vec::from_iter(root));
        while let Some(node) = stack.pop() {
            let NodeSplit { record, children: [front, back], .. } =
                self.split_node(node, worker, 1, |_| ())?;
            records.push(record);
            stack.extend(back);
            stack.extend(front);
        }
        Ok(records)
    }

    /// Returns the split that growth would apply to the root.
    pub fn find_best_split(
        &self,
        entries: &mut [ColumnEntries],
        rows: &[u32],
    ) -> Result<Option<Split>> {
        let mut worker = self.create_worker();
        let (mut rows, thread_count) = (rows.to_vec(), self.job.thread_count());
        let root = self.create_root(entries, 0, 0, &mut rows, &mut worker, thread_count)?;
        root.map(|root| Ok(self.split_node(root, &mut worker, 1, |_| ())?.record.split)).transpose()
    }

    /// Searches the node that holds `entries`, whose rows are at `start` in the tree's row list.
    pub(super) fn create_root<'a>(
        &self,
        entries: &'a mut [ColumnEntries],
        start: usize,
        depth: usize,
        rows: &'a mut [u32],
        worker: &mut Worker<C>,
        thread_count: usize,
    ) -> Result<Option<StackRecord<'a>>> {
        let columns = (entries.iter_mut().enumerate())
            .filter_map(|(feature, column)| {
                Column::new(&mut column.rows, feature, column.missing_count, rows.len())
            })
            .collect();
        let root = [self.summarize_node(rows, depth, &mut worker.summaries[0]).0, None];
        let [result, _] =
            self.search_columns(columns, &root, &mut worker.scratch, thread_count, None)?;
        Ok(self.make_stack_record(start, depth, rows, result))
    }

    pub(super) fn create_search_scratch(&self) -> SearchScratch<C> {
        SearchScratch {
            sweep: self.criterion.create_buffers().1,
            block: CutBlock::default(),
            subsets: SubsetSearch::default(),
            partition_buffer: Vec::new(),
        }
    }

    pub(super) fn create_worker(&self) -> Worker<C> {
        let summaries = [self.criterion.create_buffers().0, self.criterion.create_buffers().0];
        Worker {
            scratch: self.create_search_scratch(),
            summaries,
            goes_right: vec![0; self.features.row_count()],
            row_buffer: Vec::new(),
        }
    }

    /// Returns the node, or `None` if it must be a leaf, and its weight.
    pub(super) fn summarize_node<'a>(
        &self,
        rows: &[u32],
        depth: usize,
        summary: &'a mut C::Summary,
    ) -> (Option<SplittableNode<'a, C>>, f64) {
        let properties = self.criterion.summarize_rows(rows, summary);
        let size = NodeSize::new(rows, &self.options);
        let may_split = !properties.is_pure
            && depth < self.options.max_depth
            && size.observation_count / 2 >= self.options.min_samples_leaf;
        let candidate = SplittableNode { summary, size, resolution: properties.resolution };
        (may_split.then_some(candidate), properties.weight)
    }

    fn make_stack_record<'a>(
        &self,
        start: usize,
        depth: usize,
        rows: &'a mut [u32],
        result: SearchResult<'a>,
    ) -> Option<StackRecord<'a>> {
        if result.best.cut.is_none() {
            self.job.complete_steps(rows.len());
            return None;
        }
        Some(StackRecord { start, depth, rows, result })
    }

    /// Partitions each column between the two `nodes`, and finds the best split of each node.
    /// Without `partition`, the first node gets the whole column.
    #[inline(never)]
    fn search_columns<'a>(
        &self,
        mut columns: Vec<Column<'a>>,
        nodes: &[Option<SplittableNode<C>>; 2],
        scratch: &mut SearchScratch<C>,
        thread_count: usize,
        partition: Option<RowPartition>,
    ) -> Result<[SearchResult<'a>; 2]> {
        let create_results = |columns: usize| {
            nodes.each_ref().map(|node| SearchResult {
                columns: Vec::with_capacity(node.as_ref().map_or(0, |_| columns)),
                best: SplitRecord::new(node.as_ref().map_or(1.0, |node| node.resolution)),
            })
        };
        let search_chunk = |scratch: &mut SearchScratch<C>, columns: Vec<Column<'a>>| {
            self.options.simd.run(
                #[inline(always)]
                || {
                    let mut result = create_results(columns.len());
                    for column in columns {
                        self.job.check_cancelled()?;
                        let child_columns = match partition {
                            None => [Some(column), None],
                            Some(RowPartition { goes_right, row_counts }) => {
                                let length = row_counts[0] + row_counts[1] + VECTOR_PADDING;
                                let buffer = reserve_scratch(&mut scratch.partition_buffer, length);
                                column.partition_entries(
                                    self.options.simd,
                                    goes_right,
                                    buffer,
                                    row_counts,
                                )
                            }
                        };
                        for ((child_column, node), result) in
                            child_columns.into_iter().zip(nodes).zip(&mut result)
                        {
                            if let (Some(column), Some(node)) = (child_column, node) {
                                self.search_column(&column, node, scratch, &mut result.best);
                                result.columns.push(column);
                            }
                        }
                    }
                    Ok(result)
                },
            )
        };
        if nodes.iter().all(Option::is_none) {
            return Ok(create_results(0));
        } else if thread_count == 1 {
            return search_chunk(scratch, columns);
        }
        let mut result = create_results(columns.len());
        let chunk_size = columns.len().div_ceil(4 * thread_count);
        let chunks = std::iter::from_fn(|| {
            (!columns.is_empty()).then(|| columns.drain(..chunk_size.min(columns.len())).collect())
        });
        for parts in self.job.map_with(chunks, || self.create_search_scratch(), search_chunk)? {
            for (result, part) in result.iter_mut().zip(parts) {
                result.columns.extend(part.columns);
                result.best.merge_with(part.best);
            }
        }
        Ok(result)
    }

    #[inline(always)]
    pub(super) fn search_column(
        &self,
        column: &Column,
        node: &SplittableNode<C>,
        scratch: &mut SearchScratch<C>,
        best: &mut SplitRecord,
    ) {
        match self.kinds[column.feature()] {
            ColumnKind::Ordered { min_value, value_range } => {
                OrderedSearch {
                    features: self.features,
                    column,
                    min_value,
                    value_range,
                    node_size: node.size,
                    options: &self.options,
                }
                .search_column(
                    self.criterion,
                    node.summary,
                    &mut scratch.sweep,
                    &mut scratch.block,
                    best,
                );
            }
            ColumnKind::Categorical { discount } => {
                scratch.subsets.search_column(
                    self.criterion,
                    node.summary,
                    column,
                    discount,
                    &self.options,
                    best,
                );
            }
        }
    }

    /// Applies the node's best split. `summarize` receives each child's rows.
    pub(super) fn split_node<'a, S>(
        &self,
        node: StackRecord<'a>,
        worker: &mut Worker<C>,
        thread_count: usize,
        summarize: impl Fn(&[u32]) -> S,
    ) -> Result<NodeSplit<StackRecord<'a>, S>> {
        let StackRecord { start, depth, rows, result: SearchResult { columns, best } } = node;
        let Worker { scratch, summaries: [front_summary, back_summary], goes_right, row_buffer } =
            worker;
        let (column, cut) = best.find_column_and_cut(&columns).expect("a stack record has a split");
        let row_count = rows.len();
        mark_right_rows(column, cut, goes_right);
        let buffer = reserve_scratch(row_buffer, row_count + 1);
        let front_row_count = partition_items(rows, |_, row| goes_right[row as usize], buffer);
        let (front, back) = rows.split_at_mut(front_row_count);
        let (front_node, front_weight) = self.summarize_node(front, depth + 1, front_summary);
        let (back_node, back_weight) = self.summarize_node(back, depth + 1, back_summary);
        let (split, swapped) = self.convert_cut(column, cut, front_weight > back_weight);

        let partition = RowPartition { goes_right, row_counts: [front.len(), back.len()] };
        let children = [front_node, back_node];
        let [front_result, back_result] =
            self.search_columns(columns, &children, scratch, thread_count, Some(partition))?;
        for &row in &*back {
            goes_right[row as usize] = 0;
        }
        Ok(NodeSplit {
            record: AppliedSplit {
                rows: start..start + row_count,
                front_row_count,
                swapped,
                split,
            },
            summaries: [summarize(front), summarize(back)],
            children: [
                self.make_stack_record(start, depth + 1, front, front_result),
                self.make_stack_record(start + front_row_count, depth + 1, back, back_result),
            ],
        })
    }

    /// Returns the cut as a split, and whether the front rows form its right child.
    ///
    /// Values that the node's rows do not contain go to the heavier child. So a categorical split
    /// lists the categories of the lighter child, which is the left one.
    pub(super) fn convert_cut(
        &self,
        column: &Column,
        cut: &Cut,
        front_is_heavier: bool,
    ) -> (Split, bool) {
        let (feature, saw_missing) = (column.feature(), column.missing_count() > 0);
        match (cut, self.kinds[feature]) {
            (&Cut::Entries { start, end }, ColumnKind::Ordered { min_value, .. }) => {
                let condition = match get_neighbors(self.features, column, min_value, end) {
                    Some((below, above)) => {
                        let scale = self.options.scales.get(feature).copied().unwrap_or_default();
                        let threshold = choose_threshold(below, above, scale);
                        SplitCondition::Threshold { threshold, neighbors: [below, above] }
                    }
                    None => SplitCondition::MissingOnly,
                };
                let missing_left = if saw_missing { start > 0 } else { front_is_heavier };
                (Split { feature, condition, missing_left, saw_missing }, false)
            }
            (Cut::Runs(goes_back), _) => {
                let lighter =
                    column.iter_runs().zip(goes_back).filter(|run| *run.1 == front_is_heavier);
                let values = lighter.map(|(run, _)| self.features.get_value(run[0].row(), feature));
                let mut codes: Vec<u32> =
                    values.filter(|code| !code.is_nan()).map(|code| code as u32).collect();
                codes.reverse();
                let condition = SplitCondition::Categories(codes);
                let missing_left = saw_missing && goes_back[0] == front_is_heavier;
                (Split { feature, condition, missing_left, saw_missing }, front_is_heavier)
            }
            (Cut::Entries { .. }, ColumnKind::Categorical { .. }) => {
                unreachable!("a categorical column yields Cut::Runs")
            }
        }
    }
}

/// Sets `goes_right` for the rows that `cut` sends right.
pub fn mark_right_rows(column: &Column, cut: &Cut, goes_right: &mut [u8]) {
    let mut set_right =
        |entries: &[SortedIndex]| entries.iter().for_each(|entry| goes_right[entry.row()] = 1);
    match cut {
        Cut::Entries { start, end } => set_right(&column.entries[*start..*end]),
        Cut::Runs(right) => {
            column.iter_runs().zip(right).filter(|run| *run.1).for_each(|run| set_right(run.0));
        }
    }
}

fn reserve_scratch<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        *buffer = vec![T::default(); length];
    }
    buffer
}
