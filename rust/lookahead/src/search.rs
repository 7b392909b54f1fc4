//! The search for alternative splits. It costs about candidates·levels greedy trees.
//!
//! Each candidate split of a node is completed greedily, and the search recurses into the children
//! of the best candidates. A table with few distinct values is searched exhaustively instead.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use mpesr_base::{Job, Result, mix_bits, partition_items};
use mpesr_tree::model::{NodeStatistics, compute_node_risks};

use crate::columns::BinnedColumn;
use crate::graph::{Alternative, Node};
use crate::histogram::Histogram;
use crate::sample::Sample;
use crate::splitter::{BinSplit, find_column_splits};

/// The greedy completion stops below a split that gains less than this fraction of `alpha`.
/// Continuing for one more level takes 15% longer, and does not lower the test error.
const MIN_RELATIVE_GAIN: f64 = 0.5;
/// Of a wider table, only the columns of most gain in the first levels are searched.
const MAX_COLUMNS: usize = 64;
const SCREENING_DEPTH: usize = 5;
/// Below this many rows, the overhead of parallelizing one node exceeds the gain.
const MIN_PARALLEL_ROWS: usize = 512;

#[derive(Clone, Copy)]
pub struct Effort {
    pub max_rows: usize,
    candidate_count: usize,
    /// By depth, the number of candidates whose children are searched.
    widths: &'static [usize],
    /// The search is exhaustive if that takes at most about this many steps.
    max_exhaustive_steps: f64,
}

pub const LOOKAHEAD: Effort =
    Effort { max_rows: 1 << 15, candidate_count: 8, widths: &[1; 6], max_exhaustive_steps: 1e7 };
pub const THOROUGH: Effort = Effort {
    max_rows: 1 << 16,
    candidate_count: 16,
    widths: &[3, 2, 1, 1, 1, 1],
    max_exhaustive_steps: 3e8,
};

impl Effort {
    /// Progress counts the root's candidates, and the searches of their children.
    pub fn count_steps(&self) -> usize {
        self.candidate_count * (1 + 2 * self.widths[0])
    }
}

/// The rows of a node.
struct Subset {
    /// Ascending positions in the sample.
    rows: Vec<u32>,
    hash: u64,
    depth: usize,
    leaf: Node,
}

/// The hash of a node's rows, and its depth.
type CacheKey = (u64, usize);

pub struct Search<'a> {
    job: &'a Job,
    sample: &'a Sample<'a>,
    effort: Effort,
    max_leaves: usize,
    max_depth: usize,
    /// The gain per leaf at the largest size, in risk and as a fraction of the root's.
    alpha: f64,
    relative_alpha: f64,
    /// A result depends only on its key, so the order of the threads does not matter.
    cache: Mutex<HashMap<CacheKey, Arc<Node>>>,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job, sample: &'a Sample, effort: Effort) -> Self {
        let trainer = sample.get_trainer();
        Self {
            job,
            sample,
            effort,
            max_leaves: trainer.max_leaves,
            max_depth: trainer.options.max_depth.min(trainer.max_leaves - 1),
            alpha: 0.0,
            relative_alpha: 0.0,
            cache: Mutex::default(),
        }
    }

    /// Returns the indices of the columns to search, or `None` for all.
    pub fn screen_columns(&self) -> Result<Option<Vec<usize>>> {
        let column_count = self.sample.columns.len();
        if column_count <= MAX_COLUMNS {
            return Ok(None);
        }
        let (mut scores, mut stack) = (vec![0.0; column_count], vec![self.create_root()?]);
        while let Some(subset) = stack.pop() {
            self.job.check_cancelled()?;
            let splits =
                find_column_splits(self.sample, &Histogram::from_rows(self.sample, &subset.rows));
            splits.iter().for_each(|split| scores[split.column] += split.gain);
            if let Some(best) = find_best_split(&splits) {
                // No sum of gains reaches this, so the greedy columns are kept.
                scores[best.column] += SCREENING_DEPTH as f64;
                let children = self.split_subset(&subset, best)?.into_iter().flatten();
                stack.extend(
                    children.filter(|child| child.depth < SCREENING_DEPTH && self.may_split(child)),
                );
            }
        }
        let mut columns: Vec<usize> = (0..column_count).collect();
        columns.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        columns.truncate(MAX_COLUMNS);
        Ok(Some(columns))
    }

    pub fn search_root(mut self) -> Result<Arc<Node>> {
        let root = self.create_root()?;
        if let Some(splits) = self.list_all_splits() {
            return self.search_exhaustively(root, &splits);
        }
        let greedy = self.estimate_alpha(&root)?;
        self.search_subset(&root, &greedy)
    }

    /// Sets `alpha` to the mean gain of the last quarter of the greedy tree's leaves, which a
    /// completion with a small enough alpha reveals. Returns that completion.
    fn estimate_alpha(&mut self, root: &Subset) -> Result<Arc<Node>> {
        let (histogram, root_risk) =
            (Histogram::from_rows(self.sample, &root.rows), root.leaf.risks[0]);
        let (last, min_alpha) = (self.max_leaves, 0.5 / root.rows.len() as f64);
        let first = last - last.div_ceil(4);
        self.relative_alpha = 0.125 / last as f64;
        loop {
            self.alpha = self.relative_alpha * root_risk;
            let greedy = self.complete_subset(root, &histogram)?;
            self.cache = Mutex::default();
            let get_risk = |size| greedy.risks.iter().take(size).copied().fold(root_risk, f64::min);
            let gain = ((get_risk(first) - get_risk(last)) / (last - first) as f64 / root_risk)
                .max(min_alpha);
            if gain >= self.relative_alpha / 2.0 {
                (self.relative_alpha, self.alpha) = (gain, gain * root_risk);
                return Ok(greedy);
            }
            self.relative_alpha = gain.max(self.relative_alpha / 4.0);
        }
    }

    fn create_root(&self) -> Result<Subset> {
        self.create_subset((0..self.sample.row_count() as u32).collect(), 0)
    }

    fn create_subset(&self, rows: Vec<u32>, depth: usize) -> Result<Subset> {
        let data = self.sample.get_row_data();
        let statistics = NodeStatistics::from_one_node(data, &rows);
        let risk = compute_node_risks(data.target.get_task(), &statistics)?.risk[0];
        let hash = rows.iter().fold(0u64, |sum, &row| sum.wrapping_add(mix_bits(row.into())));
        Ok(Subset { rows, hash, depth, leaf: Node::create_leaf(statistics, risk) })
    }

    /// Returns `None` if a child is not a valid leaf.
    fn split_subset(&self, subset: &Subset, split: BinSplit) -> Result<Option<[Subset; 2]>> {
        let bins = &self.sample.columns[split.column].bins[..];
        let (mut left, mut right) = (subset.rows.clone(), vec![0; subset.rows.len() + 1]);
        let get_side =
            |_, row: u32| u8::from(split.left_bins >> (bins[row as usize] % 64) & 1 == 0);
        let left_count = partition_items(&mut left, get_side, &mut right);
        right.truncate(left.len() - left_count);
        left.truncate(left_count);
        if left.is_empty() || right.is_empty() {
            return Ok(None);
        }
        let depth = subset.depth + 1;
        let children = [self.create_subset(left, depth)?, self.create_subset(right, depth)?];
        let is_valid =
            |child: &Subset| child.leaf.statistics.is_valid_leaf(self.sample.min_samples_leaf);
        Ok(children.iter().all(is_valid).then_some(children))
    }

    /// A subtree gains at most its root's risk, which must pay for its second leaf.
    fn may_split(&self, subset: &Subset) -> bool {
        subset.depth < self.max_depth && subset.leaf.risks[0] > self.alpha
    }

    fn get_cached_node(&self, key: CacheKey) -> Option<Arc<Node>> {
        self.cache.lock().expect("a lookup cannot panic").get(&key).cloned()
    }

    fn cache_node(&self, key: CacheKey, node: Node) -> Arc<Node> {
        let node = Arc::new(node);
        self.cache.lock().expect("an insertion cannot panic").insert(key, node.clone());
        node
    }

    fn add_alternative(
        &self,
        node: &mut Node,
        depth: usize,
        split: BinSplit,
        children: [Arc<Node>; 2],
    ) {
        node.add_alternative(Alternative { split, children }, self.max_leaves - depth);
    }

    /// Returns the greedy subtree.
    fn complete_subset(&self, subset: &Subset, histogram: &Histogram) -> Result<Arc<Node>> {
        self.job.check_cancelled()?;
        let mut node = subset.leaf.clone();
        if subset.depth < self.max_depth
            && let Some(split) = find_best_split(&find_column_splits(self.sample, histogram))
            && let Some(children) = self.split_subset(subset, split)?
        {
            let children = if split.gain < MIN_RELATIVE_GAIN * self.relative_alpha {
                children.map(|child| Arc::new(child.leaf))
            } else {
                self.complete_children(&children, histogram)?
            };
            self.add_alternative(&mut node, subset.depth, split, children);
        }
        Ok(self.cache_node((subset.hash, subset.depth), node))
    }

    /// Only the smaller child's histogram is built from its rows.
    fn complete_children(
        &self,
        children: &[Subset; 2],
        parent: &Histogram,
    ) -> Result<[Arc<Node>; 2]> {
        let smaller = usize::from(children[1].rows.len() < children[0].rows.len());
        let mut smaller_histogram = None;
        let mut complete_child = |index: usize| {
            let child = &children[index];
            if !self.may_split(child) {
                return Ok(Arc::new(child.leaf.clone()));
            }
            if let Some(node) = self.get_cached_node((child.hash, child.depth)) {
                return Ok(node);
            }
            let histogram = smaller_histogram
                .get_or_insert_with(|| Histogram::from_rows(self.sample, &children[smaller].rows));
            if index == smaller {
                self.complete_subset(child, histogram)
            } else {
                self.complete_subset(child, &parent.subtract_rows(histogram))
            }
        };
        Ok([complete_child(0)?, complete_child(1)?])
    }

    /// Returns distinct splits: the greedy one, and then alternately the splits of most gain in the
    /// greedy subtree and the best splits of the other columns.
    fn list_candidates(
        &self,
        subset: &Subset,
        histogram: &Histogram,
        greedy: &Node,
    ) -> Result<Vec<(BinSplit, [Subset; 2])>> {
        let mut sources = [find_column_splits(self.sample, histogram), greedy.list_greedy_splits()];
        // Each source is consumed from its end.
        for splits in &mut sources {
            splits.reverse();
            splits.sort_by(|a, b| a.gain.total_cmp(&b.gain));
        }
        let (mut candidates, mut hashes) = (Vec::new(), HashSet::new());
        while candidates.len() < self.effort.candidate_count {
            let source = candidates.len() % 2;
            let Some(split) = sources[source].pop().or_else(|| sources[1 - source].pop()) else {
                break;
            };
            if let Some(children) = self.split_subset(subset, split)?
                && hashes.insert(children[0].hash.min(children[1].hash))
            {
                candidates.push((split, children));
            }
        }
        Ok(candidates)
    }

    /// Returns the mean over sizes, on a logarithmic scale, of the penalized risk. Lower is better.
    fn score_alternative(
        &self,
        subset: &Subset,
        split: BinSplit,
        children: &[Arc<Node>; 2],
    ) -> f64 {
        let mut node = subset.leaf.clone();
        self.add_alternative(&mut node, subset.depth, split, children.clone());
        let mut min_cost = f64::INFINITY;
        let costs = (2..=self.max_leaves - subset.depth).map(|size| {
            let risk = node.risks.get(size - 1).copied().unwrap_or(f64::INFINITY);
            min_cost = min_cost.min(risk + self.alpha * size as f64);
            min_cost / size as f64
        });
        costs.sum()
    }

    /// Returns `greedy` with more alternatives.
    fn search_subset(&self, subset: &Subset, greedy: &Arc<Node>) -> Result<Arc<Node>> {
        let Some(&width) = self.effort.widths.get(subset.depth).filter(|_| self.may_split(subset))
        else {
            return Ok(greedy.clone());
        };
        let concurrency = if subset.rows.len() < MIN_PARALLEL_ROWS { 1 } else { usize::MAX };
        let step_count = usize::from(subset.depth == 0);
        let histogram = Histogram::from_rows(self.sample, &subset.rows);
        let candidates = self.list_candidates(subset, &histogram, greedy)?;
        let mut completed = self.job.map_bounded(
            concurrency,
            &candidates,
            || (),
            |(), (split, subsets)| {
                let children = self.complete_children(subsets, &histogram)?;
                self.job.complete_steps(step_count);
                Ok((self.score_alternative(subset, *split, &children), *split, subsets, children))
            },
        )?;
        completed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let tasks = completed
            .iter_mut()
            .take(width)
            .flat_map(|(_, _, subsets, children)| subsets.iter().zip(children));
        self.job.map_bounded(
            concurrency,
            tasks,
            || (),
            |(), (subset, child)| {
                *child = self.search_subset(subset, child)?;
                self.job.complete_steps(step_count * self.effort.candidate_count);
                Ok(())
            },
        )?;
        let mut node = subset.leaf.clone();
        for (_, split, _, children) in completed {
            self.add_alternative(&mut node, subset.depth, split, children);
        }
        Ok(Arc::new(node))
    }

    /// Returns every split of every column, or `None` if trying them all is too slow.
    fn list_all_splits(&self) -> Option<Vec<BinSplit>> {
        /// The fixed cost of trying one split, in rows.
        const SPLIT_STEPS: f64 = 100.0;
        let (columns, row_count) = (&self.sample.columns, self.sample.row_count() as f64);
        let split_count: f64 = columns
            .iter()
            .map(|column| {
                let bin_count = column.bin_count() as f64;
                if column.is_categorical() { bin_count.exp2() } else { bin_count }
            })
            .sum();
        let region_count: f64 = columns.iter().map(BinnedColumn::count_regions).product();
        let path_count = (2.0 * split_count).powi(self.max_depth as i32 - 1);
        let node_count = region_count.min(path_count).min(row_count.exp2());
        let mean_rows = row_count / node_count.max(1.0).sqrt();
        (node_count * split_count * (SPLIT_STEPS + mean_rows) <= self.effort.max_exhaustive_steps)
            .then(|| {
                let list_splits = |(column, bins): (usize, &BinnedColumn)| {
                    bins.list_splits().into_iter().map(move |left_bins| BinSplit {
                        column,
                        left_bins,
                        gain: 0.0,
                    })
                };
                columns.iter().enumerate().flat_map(list_splits).collect()
            })
    }

    fn search_exhaustively(&self, subset: Subset, splits: &[BinSplit]) -> Result<Arc<Node>> {
        let key = (subset.hash, subset.depth);
        if subset.depth >= self.max_depth || subset.leaf.risks[0] <= 0.0 {
            return Ok(Arc::new(subset.leaf));
        }
        if let Some(node) = self.get_cached_node(key) {
            return Ok(node);
        }
        self.job.check_cancelled()?;
        let (mut node, mut hashes, mut valid) = (subset.leaf.clone(), HashSet::new(), Vec::new());
        let mut partitions = Vec::new();
        for &split in splits {
            // A split that is invalid here, or repeats another, is so in every descendant.
            if let Some(children) = self.split_subset(&subset, split)?
                && hashes.insert(children[0].hash.min(children[1].hash))
            {
                valid.push(split);
                partitions.push(children);
            }
        }
        for (&split, [left, right]) in valid.iter().zip(partitions) {
            let children =
                [self.search_exhaustively(left, &valid)?, self.search_exhaustively(right, &valid)?];
            self.add_alternative(&mut node, subset.depth, split, children);
        }
        Ok(self.cache_node(key, node))
    }
}

/// The first split wins ties.
fn find_best_split(splits: &[BinSplit]) -> Option<BinSplit> {
    splits.iter().copied().reduce(|best, split| if split.gain > best.gain { split } else { best })
}
