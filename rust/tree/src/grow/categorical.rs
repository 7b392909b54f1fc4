//! The best subset of one column's categories in one node. Missing rows count as a category.
//!
//! With two classes or a numeric target, the best subset is a prefix of the categories sorted by
//! their mean (Fisher 1958). With more classes, every subset of up to [`MAX_ENUMERATED`]
//! categories is tried. Beyond that, categories are sorted along their first principal component
//! (Coppersmith, Hong and Hosking 1999) and by the share of each of the heaviest classes, and the
//! best prefix is improved by moving one category at a time.
//!
//! Under `min_samples_leaf`, or the Poisson criterion with a category whose sum is zero, the best
//! allowed subset need not be a prefix, so up to [`MAX_ENUMERATED`] categories are enumerated.

use mpesr_base::{Simd, add_scaled, dot};

use super::GrowthOptions;
use super::criterion::Criterion;
use super::discount::{CategoryScatter, Discount};
use super::histogram::{CategoryHistogram, ROWS, VECTOR, WEIGHT, score_child, score_record};
use super::partition::Column;
use super::split_record::{Cut, SplitRecord};

pub const MAX_ENUMERATED: usize = 12;
const CLASS_ORDERINGS: usize = 4;
const REFINEMENT_PASSES: usize = 4;
/// All subsets of this many categories are scored in one vector.
const LANE_CATEGORIES: usize = 4;
const LANES: usize = 1 << LANE_CATEGORIES;
/// For each of those categories, 1.0 in the lanes whose subset contains it.
const LANE_MASKS: [[f64; LANES]; LANE_CATEGORIES] = {
    let (mut masks, mut index) = ([[0.0; LANES]; LANE_CATEGORIES], 0);
    while index < LANE_CATEGORIES * LANES {
        let (category, lane) = (index / LANES, index % LANES);
        masks[category][lane] = (lane >> category & 1) as f64;
        index += 1;
    }
    masks
};

#[derive(Default)]
pub struct SubsetSearch {
    histogram: CategoryHistogram,
    /// The record of the categories on the right.
    right_sums: Vec<f64>,
    /// For each field of a record, its sum over each subset of the first few categories.
    lanes: Vec<[f64; LANES]>,
    order: Vec<(f64, usize)>,
    min_samples_leaf: f64,
    /// See [`Criterion::REQUIRES_POSITIVE_SUM`].
    zero_tolerance: f64,
    /// The best subset so far, with its quantized and exact score.
    goes_right: Vec<bool>,
    quantized_score: i64,
    score: f64,
}

impl SubsetSearch {
    pub fn search_column<C: Criterion>(
        &mut self,
        criterion: &C,
        node: &C::Summary,
        column: &Column,
        discount: Discount,
        options: &GrowthOptions,
        best: &mut SplitRecord,
    ) {
        let gap = if discount == Discount::HighCardinality { 0.0 } else { 1.0 };
        let cannot_improve = Simd::detect().run(
            #[inline(always)]
            || {
                self.histogram.build_histogram(criterion, node, column);
                // A multiway split with one child per category bounds the score of every subset.
                let mut upper_bound = 0.0;
                for record in self.histogram.iter_records() {
                    upper_bound += score_record(criterion, record);
                }
                !best.can_improve(upper_bound, gap, column.feature())
            },
        );
        if cannot_improve {
            return;
        }
        let min_samples_leaf = options.min_samples_leaf;
        self.zero_tolerance = criterion.get_zero_tolerance(node);
        (self.min_samples_leaf, self.quantized_score) = (min_samples_leaf as f64, i64::MIN);
        let (count, len) = (self.histogram.category_count, self.histogram.width - VECTOR);
        let is_discounted = discount != Discount::None && count > 2;
        if let Some(frequencies) = options.frequencies
            && (is_discounted || min_samples_leaf > 1)
        {
            self.histogram.apply_frequencies(column, frequencies);
        }
        let has_zero_sum = C::REQUIRES_POSITIVE_SUM
            && self.histogram.iter_records().any(|record| record[VECTOR] <= self.zero_tolerance);
        let sorting_is_exact = len <= 2 && min_samples_leaf == 1 && !has_zero_sum;
        if count <= MAX_ENUMERATED && (!sorting_is_exact || count == 2) {
            Simd::detect().run(
                #[inline(always)]
                || self.enumerate_subsets(criterion, best),
            );
        } else if len <= 2 {
            self.search_prefixes(criterion, best, |vector| vector[0]);
        } else {
            let axis = self.histogram.compute_principal_axis();
            self.search_prefixes(criterion, best, |vector| dot(vector, &axis));
            let mut classes: Vec<usize> = (0..len).collect();
            classes.sort_by(|&a, &b| {
                self.histogram.total[VECTOR + b].total_cmp(&self.histogram.total[VECTOR + a])
            });
            for &class in classes.iter().take(CLASS_ORDERINGS) {
                self.search_prefixes(criterion, best, |vector| vector[class]);
            }
            self.refine_subset(criterion, best);
        }
        if self.quantized_score == i64::MIN {
            return;
        }
        if is_discounted {
            if !best.can_improve(self.score, gap, column.feature()) {
                return;
            }
            let parent_score = score_record(criterion, &self.histogram.total);
            let factor =
                CategoryScatter::new(criterion, node, column, &self.histogram, options.frequencies)
                    .compute_discount_factor(discount);
            self.quantized_score =
                best.quantize_score(parent_score + factor * (self.score - parent_score));
        }
        best.update_best_split(self.quantized_score, gap, column.feature(), || {
            Cut::Runs(self.goes_right.clone())
        });
    }

    fn clear_right_child(&mut self) {
        self.right_sums.clear();
        self.right_sums.resize(self.histogram.width, 0.0);
    }

    #[inline(always)]
    fn move_category(&mut self, category: usize, to_right: bool) {
        let record = self.histogram.get_record(category);
        add_scaled(&mut self.right_sums, if to_right { 1.0 } else { -1.0 }, record);
    }

    /// Whether the criterion allows both children, given the right child's first vector entry.
    #[inline(always)]
    fn are_sums_allowed<C: Criterion>(&self, right_sum: f64) -> bool {
        !C::REQUIRES_POSITIVE_SUM
            || right_sum.min(self.histogram.total[VECTOR] - right_sum) > self.zero_tolerance
    }

    /// Scores the current subset, and returns whether it is allowed and the best so far.
    #[inline(always)]
    fn evaluate_subset<C: Criterion>(&mut self, criterion: &C, best: &SplitRecord) -> bool {
        let (total, right_sums) = (&self.histogram.total, &self.right_sums);
        if right_sums[ROWS].min(total[ROWS] - right_sums[ROWS]) < self.min_samples_leaf
            || !self.are_sums_allowed::<C>(right_sums[VECTOR])
        {
            return false;
        }
        let left_sums = total[VECTOR..]
            .iter()
            .zip(&right_sums[VECTOR..])
            .map(|(all, right_sums)| all - right_sums);
        let score = score_child(criterion, left_sums, total[WEIGHT] - right_sums[WEIGHT])
            + score_record(criterion, right_sums);
        self.update_best_subset(score, best)
    }

    #[inline(always)]
    fn update_best_subset(&mut self, score: f64, best: &SplitRecord) -> bool {
        let better = (self.quantized_score == i64::MIN || score > self.score)
            && best.quantize_score(score) > self.quantized_score;
        if better {
            (self.quantized_score, self.score) = (best.quantize_score(score), score);
        }
        better
    }

    /// Scores every subset that excludes the last category. The first `LANE_CATEGORIES` vary across
    /// lanes; the others vary in Gray code order, with one move per step.
    #[inline(always)]
    fn enumerate_subsets<C: Criterion>(&mut self, criterion: &C, best: &SplitRecord) {
        let (count, width) = (self.histogram.category_count, self.histogram.width);
        let lane_category_count = LANE_CATEGORIES.min(count - 1);
        self.lanes.clear();
        for field in 0..width {
            let mut sums = [0.0; LANES];
            for (category, mask) in LANE_MASKS.iter().enumerate() {
                let value = if category < lane_category_count {
                    self.histogram.get_record(category)[field]
                } else {
                    0.0
                };
                sums = std::array::from_fn(|lane| sums[lane] + mask[lane] * value);
            }
            // Keeps the vectors along the lanes, not across the fields.
            self.lanes.push(std::hint::black_box(sums));
        }
        self.clear_right_child();
        let (mut outer_mask, mut selected) = (0, None);
        for step in 0..1usize << (count - 1 - lane_category_count) {
            if step > 0 {
                let category = lane_category_count + step.trailing_zeros() as usize;
                outer_mask ^= 1 << category;
                self.move_category(category, outer_mask >> category & 1 == 1);
            }
            let scores = self.score_lanes(criterion);
            let min_score = if selected.is_some() { self.score } else { f64::NEG_INFINITY };
            if scores.iter().fold(false, |any, &score| any | (score > min_score)) {
                for (lane, &score) in scores[..1 << lane_category_count].iter().enumerate() {
                    if score > min_score && self.update_best_subset(score, best) {
                        selected = Some(outer_mask | lane);
                    }
                }
            }
        }
        self.goes_right.clear();
        self.goes_right
            .extend((0..count).map(|category| selected.unwrap_or(0) >> category & 1 == 1));
    }

    /// Returns -infinity in the lanes whose split is not allowed.
    #[inline(always)]
    fn score_lanes<C: Criterion>(&self, criterion: &C) -> [f64; LANES] {
        let (total, right_sums, lanes) = (&self.histogram.total, &self.right_sums, &self.lanes);
        let (mut left, mut right, mut scores) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        for ((all, right_sums), sums) in total.iter().zip(right_sums).zip(lanes).skip(VECTOR) {
            for lane in 0..LANES {
                left[lane] += criterion.compute_term(all - (right_sums + sums[lane]));
                right[lane] += criterion.compute_term(right_sums + sums[lane]);
            }
        }
        for lane in 0..LANES {
            let (rows, weight) =
                (right_sums[ROWS] + lanes[ROWS][lane], right_sums[WEIGHT] + lanes[WEIGHT][lane]);
            let score = criterion.score_child(left[lane], total[WEIGHT] - weight)
                + criterion.score_child(right[lane], weight);
            let allowed = (rows >= self.min_samples_leaf)
                & (total[ROWS] - rows >= self.min_samples_leaf)
                & self.are_sums_allowed::<C>(right[lane]);
            scores[lane] = if allowed { score } else { f64::NEG_INFINITY };
        }
        scores
    }

    fn search_prefixes<C: Criterion>(
        &mut self,
        criterion: &C,
        best: &SplitRecord,
        project: impl Fn(&[f64]) -> f64,
    ) {
        let means = self.histogram.iter_records().map(|r| project(&r[VECTOR..]) / r[WEIGHT]);
        self.order.clear();
        self.order.extend(means.zip(0..));
        self.order.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.clear_right_child();
        let mut selected = 0;
        for prefix_length in 1..self.order.len() {
            self.move_category(self.order[prefix_length - 1].1, true);
            if self.evaluate_subset(criterion, best) {
                selected = prefix_length;
            }
        }
        if selected > 0 {
            self.goes_right.clear();
            self.goes_right.resize(self.order.len(), false);
            self.order[..selected]
                .iter()
                .for_each(|&(_, category)| self.goes_right[category] = true);
        }
    }

    fn refine_subset<C: Criterion>(&mut self, criterion: &C, best: &SplitRecord) {
        if self.quantized_score == i64::MIN {
            return;
        }
        self.clear_right_child();
        for category in 0..self.histogram.category_count {
            if self.goes_right[category] {
                self.move_category(category, true);
            }
        }
        for _ in 0..REFINEMENT_PASSES {
            let before = self.quantized_score;
            for category in 0..self.histogram.category_count {
                let was_right = self.goes_right[category];
                self.move_category(category, !was_right);
                if self.evaluate_subset(criterion, best) {
                    self.goes_right[category] = !was_right;
                } else {
                    self.move_category(category, was_right);
                }
            }
            if self.quantized_score == before {
                break;
            }
        }
    }
}
