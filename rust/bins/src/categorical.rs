//! The optimal grouping of a categorical column's categories, by one of three methods:
//!
//! - For a few categories, dynamic programming over subsets. O(sizes · 3^categories).
//! - For two classes, the optimal bins are intervals of the categories sorted by class rate
//!   (Burshtein et al. 1992), so the search for ordered columns applies.
//! - Otherwise, divisive clustering with Lloyd iterations. O(sizes² · categories · classes).

use mpesr_base::{ColumnSorter, Job, Result, Simd, ValueScale, add_scaled, dot, ensure_memory, ln};

use crate::training::TrainingSet;
use crate::{BinningPath, Cells, SearchOptions, compute_cost, ordered, sum_counts};

/// 3^12 is about half a million steps per size.
pub const MAX_EXHAUSTIVE_CATEGORIES: usize = 12;
/// A split sorts the categories once for each of this many most frequent classes.
const MAX_SPLIT_ORDERINGS: usize = 4;
/// Bounds the time per size. The iteration also stops when the cost does not decrease.
const MAX_LLOYD_ITERATIONS: usize = 10;
/// With fewer classes, a scalar loop is faster than the vectorised `dot`.
const MIN_VECTORISED_CLASSES: usize = 16;
/// Costs within this relative tolerance are tied, and the first one is kept.
const TIE_TOLERANCE: f64 = 1e-13;

/// The bin of each category.
type Grouping = Vec<u16>;

/// The categories that have a positive weight.
struct CategoryCounts<'a> {
    /// Indexed by category and then by class.
    counts: Vec<&'a [f64]>,
    class_count: usize,
    min_bin_weight: f64,
}

/// The best partition of a subset of the categories. Subsets are bit masks.
#[derive(Clone, Copy)]
struct Partition {
    cost: f64,
    /// The bin that contains the subset's first category.
    first_bin: usize,
}

struct BinSplit {
    gain: f64,
    /// The categories that move to the new bin.
    moved_categories: Vec<usize>,
}

impl CategoryCounts<'_> {
    /// Returns the cost of a bin, or infinity if its weight is below `min_bin_weight`.
    fn compute_bin_cost(&self, counts: impl Iterator<Item = f64> + Clone) -> f64 {
        let weight: f64 = counts.clone().sum();
        if weight < self.min_bin_weight { f64::INFINITY } else { compute_cost(counts) }
    }

    /// Returns the total cost of the bins, or infinity if one is empty.
    fn compute_total_cost(&self, bin_counts: &[Vec<f64>]) -> f64 {
        let costs = bin_counts.iter().map(|counts| {
            if sum_counts(counts) > 0.0 {
                self.compute_bin_cost(counts.iter().copied())
            } else {
                f64::INFINITY
            }
        });
        costs.sum()
    }

    fn sum_by_bin(&self, grouping: &[u16], size: usize) -> Vec<Vec<f64>> {
        let mut bin_counts = vec![vec![0.0; self.class_count]; size];
        for (&bin, counts) in grouping.iter().zip(&self.counts) {
            add_scaled(&mut bin_counts[usize::from(bin)], 1.0, counts);
        }
        bin_counts
    }

    fn search_subsets(&self, job: &Job, max_bins: usize) -> Result<Vec<Grouping>> {
        let category_count = self.counts.len();
        let unpack_bits =
            |subset: usize| (0..category_count).map(move |bit| (subset >> bit & 1) as u16);
        let subset_costs: Vec<f64> = (0..1 << category_count)
            .map(|subset| {
                let membership: Grouping = unpack_bits(subset).collect();
                self.compute_bin_cost(self.sum_by_bin(&membership, 2)[1].iter().copied())
            })
            .collect();
        let full_set = subset_costs.len() - 1;
        let mut groupings = vec![vec![0; category_count]];
        // `partitions[size - 1][subset]` has `size` bins.
        let single_bins = subset_costs.iter().zip(0..);
        let mut partitions: Vec<Vec<Partition>> =
            vec![single_bins.map(|(&cost, first_bin)| Partition { cost, first_bin }).collect()];
        while partitions.len() < max_bins.min(category_count) {
            job.check_cancelled()?;
            let previous = &partitions[partitions.len() - 1];
            let find_partition = |subset: usize| {
                let without_first = subset & subset.wrapping_sub(1);
                let remainders = std::iter::successors(Some(without_first), |&remainder| {
                    Some(remainder.wrapping_sub(1) & without_first)
                });
                remainders
                    .take_while(|&remainder| remainder > 0)
                    .map(|remainder| Partition {
                        cost: previous[remainder].cost + subset_costs[subset ^ remainder],
                        first_bin: subset ^ remainder,
                    })
                    .fold(Partition { cost: f64::INFINITY, first_bin: 0 }, |best, next| {
                        if next.cost < best.cost * (1.0 - TIE_TOLERANCE) { next } else { best }
                    })
            };
            partitions.push((0..=full_set).map(find_partition).collect());
            if partitions[partitions.len() - 1][full_set].cost.is_infinite() {
                break;
            }
            let (mut grouping, mut subset) = (vec![0; category_count], full_set);
            for (bin, by_subset) in (0..).zip(partitions.iter().rev()) {
                let members = by_subset[subset].first_bin;
                for (assigned_bin, is_member) in grouping.iter_mut().zip(unpack_bits(members)) {
                    *assigned_bin += bin * is_member;
                }
                subset ^= members;
            }
            groupings.push(grouping);
        }
        Ok(groupings)
    }

    /// Returns the groupings, and whether they are known to be optimal.
    fn search_by_rate(
        &self,
        job: &Job,
        training: &TrainingSet,
        options: SearchOptions,
    ) -> Result<(Vec<Grouping>, bool)> {
        let class_count = self.class_count;
        let rates: Vec<f64> =
            self.counts.iter().map(|counts| counts[class_count - 1] / sum_counts(counts)).collect();
        // Each (category, class) pair is one weighted row, whose value is the category's rate.
        let values: Vec<f64> = rates.iter().flat_map(|&rate| vec![rate; class_count]).collect();
        let labels: Vec<u16> = (0..class_count as u16).cycle().take(values.len()).collect();
        let pairs =
            TrainingSet { labels: &labels, weights: Some(self.counts.concat()), ..*training };
        let mut sorted = Vec::new();
        ColumnSorter::default().sort_above(job, &values, -1.0, &mut sorted)?;
        let options = SearchOptions { monotonic: false, scale: ValueScale::Ordinal, ..options };
        let path = ordered::find_bins(job, &values, &sorted, &pairs, options)?;
        let cells: Vec<usize> = rates.iter().map(|&rate| path.cells.find_index(rate)).collect();
        let groupings =
            path.groupings.iter().map(|bins| cells.iter().map(|&cell| bins[cell]).collect());
        Ok((groupings.collect(), path.is_exact && self.min_bin_weight == 0.0))
    }

    /// Returns the best split of a bin's `members` when sorted by the rate of a frequent class.
    fn find_best_split(&self, mut members: Vec<usize>, bin_counts: &[f64]) -> BinSplit {
        let mut classes: Vec<usize> =
            (0..self.class_count).filter(|&class| bin_counts[class] > 0.0).collect();
        classes.sort_by(|&a, &b| bin_counts[b].total_cmp(&bin_counts[a]));
        let parent_cost = compute_cost(bin_counts.iter().copied());
        let mut best = BinSplit { gain: f64::NEG_INFINITY, moved_categories: Vec::new() };
        for &class in classes.iter().take(MAX_SPLIT_ORDERINGS) {
            members.sort_by_cached_key(|&category| {
                (self.counts[category][class] / sum_counts(self.counts[category])).to_bits()
            });
            let (mut left_counts, mut best_length) = (vec![0.0; self.class_count], 0);
            for (length, &category) in (1..members.len()).zip(&members) {
                add_scaled(&mut left_counts, 1.0, self.counts[category]);
                let right_counts =
                    bin_counts.iter().zip(&left_counts).map(|(total, left)| total - left);
                let gain = parent_cost
                    - self.compute_bin_cost(left_counts.iter().copied())
                    - self.compute_bin_cost(right_counts);
                if gain > best.gain {
                    (best.gain, best_length) = (gain, length);
                }
            }
            if best_length > 0 {
                best.moved_categories = members[..best_length].to_vec();
            }
        }
        best
    }

    /// One Lloyd iteration: assigns each category to the bin that maximises its log-likelihood.
    fn reassign_categories(&self, bin_counts: &[Vec<f64>]) -> Grouping {
        let log_probabilities: Vec<Vec<f64>> = bin_counts
            .iter()
            .map(|counts| {
                let total = sum_counts(counts);
                counts.iter().map(|count| ln(count / total)).collect()
            })
            .collect();
        let find_best_bin = |counts: &&[f64]| {
            let log_likelihoods = log_probabilities.iter().map(|logs| {
                if logs.len() < MIN_VECTORISED_CLASSES {
                    logs.iter().zip(*counts).map(|(log, count)| log * count).sum()
                } else {
                    dot(logs, counts)
                }
            });
            log_likelihoods
                .zip(0..)
                .fold((f64::MIN, 0), |best, next| if next.0 > best.0 { next } else { best })
                .1
        };
        Simd::detect().run(
            #[inline(always)]
            || self.counts.iter().map(find_best_bin).collect(),
        )
    }

    fn search_divisively(&self, job: &Job, max_bins: usize) -> Result<Vec<Grouping>> {
        let mut groupings = vec![vec![0; self.counts.len()]];
        for size in 1..max_bins {
            let (mut grouping, mut members) = (groupings[size - 1].clone(), vec![Vec::new(); size]);
            for (category, &bin) in grouping.iter().enumerate() {
                members[usize::from(bin)].push(category);
            }
            let bins = members.into_iter().zip(self.sum_by_bin(&grouping, size));
            let Some(split) = job
                .map(bins, |(members, counts)| Ok(self.find_best_split(members, &counts)))?
                .into_iter()
                .filter(|split| split.gain.is_finite())
                .max_by(|a, b| a.gain.total_cmp(&b.gain))
            else {
                break;
            };
            for category in split.moved_categories {
                grouping[category] = size as u16;
            }
            let mut bin_counts = self.sum_by_bin(&grouping, size + 1);
            for _ in 0..MAX_LLOYD_ITERATIONS {
                job.check_cancelled()?;
                let next_grouping = self.reassign_categories(&bin_counts);
                let next_counts = self.sum_by_bin(&next_grouping, size + 1);
                if self.compute_total_cost(&next_counts) >= self.compute_total_cost(&bin_counts) {
                    break;
                }
                (grouping, bin_counts) = (next_grouping, next_counts);
            }
            groupings.push(grouping);
        }
        Ok(groupings)
    }

    /// Renumbers the bins by increasing mean class index, which for two classes is the rate.
    fn sort_bins(&self, grouping: &[u16], size: usize) -> Grouping {
        let compute_mean = |counts: &Vec<f64>| {
            counts.iter().zip(0..).map(|(count, class)| count * f64::from(class)).sum::<f64>()
                / sum_counts(counts)
        };
        let keys: Vec<(f64, usize)> =
            self.sum_by_bin(grouping, size).iter().map(compute_mean).zip(0..).collect();
        let ranks: Vec<u16> = keys
            .iter()
            .map(|key| keys.iter().filter(|other| *other < key).count() as u16)
            .collect();
        grouping.iter().map(|&bin| ranks[usize::from(bin)]).collect()
    }
}

/// Returns the bins of each size. `values` holds category codes.
pub fn find_bins(
    job: &Job,
    values: &[f64],
    category_count: usize,
    training: &TrainingSet,
    options: SearchOptions,
) -> Result<BinningPath> {
    let TrainingSet { class_count, min_bin_weight, .. } = *training;
    ensure_memory(
        category_count as f64 * (24 * class_count + 4 * options.max_bins) as f64,
        &format!("a column of {category_count} categories"),
    )?;
    let cells = Cells::Categories(category_count);
    let rows = values
        .iter()
        .enumerate()
        .map(|(row, &value)| (value, training.get_class(row), training.get_weight(row)));
    let cell_counts = cells.count_classes(class_count, rows);
    let category_counts = cell_counts.chunks_exact(class_count).take(category_count);
    let counts = category_counts.clone().filter(|counts| sum_counts(counts) > 0.0).collect();
    let observed = CategoryCounts { counts, class_count, min_bin_weight };
    let (groupings, is_exact) = if observed.counts.len() <= MAX_EXHAUSTIVE_CATEGORIES {
        (observed.search_subsets(job, options.max_bins)?, true)
    } else if class_count <= 2 {
        observed.search_by_rate(job, training, options)?
    } else {
        (observed.search_divisively(job, options.max_bins)?, false)
    };
    // A category of zero weight is assigned to the bin of unseen categories.
    let expand_grouping = |(grouping, size): (&Grouping, usize)| {
        let (mut bins, unseen_bin) =
            (observed.sort_bins(grouping, size).into_iter(), size as u16 + 1);
        category_counts
            .clone()
            .map(
                |counts| {
                    if sum_counts(counts) > 0.0 { bins.next().unwrap_or(0) } else { unseen_bin }
                },
            )
            .collect()
    };
    let groupings = groupings.iter().zip(1..).map(expand_grouping).collect();
    Ok(BinningPath { cells, class_count, cell_counts, groupings, is_exact }
        .truncate_after_maximum())
}
