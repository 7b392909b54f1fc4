//! The classification criteria, as impurities of class weights. Summarizing a node is O(rows).

use std::cell::Cell;

use mpesr_base::SortedIndex;

use super::criterion::{Criterion, NodeProperties, Sweep, Weighting};

/// Up to this many classes, clearing all counts is faster than clearing those present.
const MAX_DENSE_CLASSES: usize = 32;

pub struct ClassWeights {
    pub weight_by_class: Vec<i64>,
    /// The classes that occur in the node, in ascending order.
    pub present: Vec<u16>,
    /// The index in `present` of each class that occurs.
    present_index: Vec<u16>,
    pub weight: i64,
}

/// An impurity of class weights that is updated incrementally as rows move right.
pub trait Impurity<W: Weighting>: Sync {
    /// The score resolution per unit of node weight; well above the rounding error.
    const RESOLUTION: f64;
    /// See [`Criterion::IS_QUADRATIC`].
    const IS_QUADRATIC: bool;
    type Sums: Copy + Default + Sync;

    /// The sums while every row is on the left.
    fn initialize_sums(&self, node: &ClassWeights) -> Self::Sums;
    /// `weight` of a class moves, with `left` and `right` its weights before the move.
    fn update_sums(&self, sums: &mut Self::Sums, left: i64, right: i64, weight: i64);
    fn compute_score(sums: Self::Sums, left: f64, right: f64) -> f64;
    fn score_child(&self, terms: f64, weight: f64) -> f64;
    fn compute_term(&self, count: f64) -> f64;
}

pub struct ClassCriterion<'a, W, I> {
    labels: &'a [u16],
    class_count: usize,
    weights: W,
    impurity: I,
}

impl<'a, W: Weighting, I: Impurity<W>> ClassCriterion<'a, W, I> {
    pub fn new(labels: &'a [u16], class_count: usize, weights: W, impurity: I) -> Self {
        Self { labels, class_count, weights, impurity }
    }

    /// Derives the rest of a summary from its `weight_by_class` and `present`.
    pub fn complete_summary(&self, (node, sums): &mut (ClassWeights, I::Sums)) -> NodeProperties {
        node.weight = 0;
        for (present_index, &class) in node.present.iter().enumerate() {
            node.present_index[usize::from(class)] = present_index as u16;
            node.weight += node.weight_by_class[usize::from(class)];
        }
        *sums = self.impurity.initialize_sums(node);
        let weight = node.weight as f64;
        NodeProperties {
            weight,
            is_pure: node.present.len() == 1,
            resolution: weight * I::RESOLUTION,
        }
    }
}

struct ClassSweep<'a, W: Weighting, I: Impurity<W>> {
    labels: &'a [u16],
    weights: W,
    impurity: &'a I,
    totals: &'a [i64],
    present: &'a [u16],
    initial_sums: I::Sums,
    right_weights: &'a [Cell<i64>],
    sums: I::Sums,
    weight: f64,
    right: i64,
}

impl<W: Weighting, I: Impurity<W>> Copy for ClassSweep<'_, W, I> {}

impl<W: Weighting, I: Impurity<W>> Clone for ClassSweep<'_, W, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: Weighting, I: Impurity<W>> ClassSweep<'_, W, I> {
    #[inline(always)]
    fn move_weight(
        &mut self,
        class: usize,
        right_weight: i64,
        weight: i64,
    ) -> (I::Sums, W::WeightSum) {
        self.right_weights[class].set(right_weight + weight);
        self.impurity.update_sums(
            &mut self.sums,
            self.totals[..self.right_weights.len()][class] - right_weight,
            right_weight,
            weight,
        );
        self.right += weight;
        (self.sums, W::make_weight_sum(self.right))
    }
}

impl<W: Weighting, I: Impurity<W>> Sweep for ClassSweep<'_, W, I> {
    type PrefixStatistics = (I::Sums, W::WeightSum);

    #[inline(always)]
    fn move_row(&mut self, row: usize) -> Self::PrefixStatistics {
        let class = usize::from(self.labels[row]);
        self.move_weight(class, self.right_weights[class].get(), self.weights.get_weight(row))
    }

    /// Loads both class weights before storing either, to avoid a store-forwarding stall.
    #[inline(always)]
    fn move_row_pair(&mut self, rows: [usize; 2]) -> [Self::PrefixStatistics; 2] {
        let (first, second) =
            (usize::from(self.labels[rows[0]]), usize::from(self.labels[rows[1]]));
        let weight = self.weights.get_weight(rows[0]);
        let before = (
            self.right_weights[first].get(),
            self.right_weights[second].get() + i64::from(first == second) * weight,
        );
        [
            self.move_weight(first, before.0, weight),
            self.move_weight(second, before.1, self.weights.get_weight(rows[1])),
        ]
    }

    #[inline(always)]
    fn get_min_run_length(&self) -> usize {
        4 + self.present.len() / 2
    }

    /// Counts the run's classes, and then computes the sums once.
    #[inline(always)]
    fn move_run(&mut self, entries: &[SortedIndex]) -> (usize, Self::PrefixStatistics) {
        let mut length = 0;
        loop {
            let row = entries[length].row();
            let weight = self.weights.get_weight(row);
            self.right_weights[usize::from(self.labels[row])].update(|sum| sum + weight);
            (length, self.right) = (length + 1, self.right + weight);
            if entries.get(length).is_none_or(|next| next.starts_run()) {
                break;
            }
        }
        self.sums = self.initial_sums;
        for class in self.present.iter().map(|&class| usize::from(class)) {
            let right_weight = self.right_weights[class].get();
            self.impurity.update_sums(&mut self.sums, self.totals[class], 0, right_weight);
        }
        (length, (self.sums, W::make_weight_sum(self.right)))
    }

    #[inline(always)]
    fn compute_score(&self, (sums, weight_sum): Self::PrefixStatistics, moved_rows: f64) -> f64 {
        let right = W::get_total_weight(weight_sum, moved_rows);
        I::compute_score(sums, self.weight - right, right)
    }
}

impl<W: Weighting, I: Impurity<W>> Criterion for ClassCriterion<'_, W, I> {
    type Summary = (ClassWeights, I::Sums);
    type Scratch = Vec<i64>;
    type PrefixStatistics = (I::Sums, W::WeightSum);
    const IS_QUADRATIC: bool = I::IS_QUADRATIC;
    const IS_NUMERIC: bool = false;

    fn create_buffers(&self) -> (Self::Summary, Vec<i64>) {
        let zeros = vec![0; self.class_count.max(MAX_DENSE_CLASSES)];
        let present_index = vec![0; self.class_count];
        let totals = ClassWeights {
            weight_by_class: zeros.clone(),
            present: Vec::new(),
            present_index,
            weight: 0,
        };
        ((totals, I::Sums::default()), zeros)
    }

    fn summarize_rows(&self, rows: &[u32], summary: &mut Self::Summary) -> NodeProperties {
        let node = &mut summary.0;
        for class in node.present.drain(..) {
            node.weight_by_class[usize::from(class)] = 0;
        }
        node.present.resize(self.class_count.min(rows.len()) + 1, 0);
        let mut count = 0;
        for &row in rows {
            let class = self.labels[row as usize];
            node.present[count] = class;
            count += usize::from(node.weight_by_class[usize::from(class)] == 0);
            node.weight_by_class[usize::from(class)] += self.weights.get_weight(row as usize);
        }
        node.present.truncate(count);
        node.present.sort_unstable();
        self.complete_summary(summary)
    }

    #[inline(always)]
    fn start_sweep<'a>(
        &'a self,
        (node, sums): &'a Self::Summary,
        right_weights: &'a mut Vec<i64>,
    ) -> impl Sweep<PrefixStatistics = Self::PrefixStatistics> {
        if node.present.len() > 4 && self.class_count <= MAX_DENSE_CLASSES {
            right_weights[..MAX_DENSE_CLASSES].fill(0);
        } else {
            node.present.iter().for_each(|&class| right_weights[usize::from(class)] = 0);
        }
        ClassSweep {
            labels: self.labels,
            weights: self.weights,
            impurity: &self.impurity,
            totals: &node.weight_by_class[..right_weights.len()],
            present: &node.present,
            initial_sums: *sums,
            right_weights: Cell::from_mut(&mut right_weights[..]).as_slice_of_cells(),
            sums: *sums,
            weight: node.weight as f64,
            right: 0,
        }
    }

    fn vector_len(&self, (node, _): &Self::Summary) -> usize {
        node.present.len()
    }

    #[inline(always)]
    fn map_vector_entries(&self, (node, _): &Self::Summary) -> impl Fn(usize) -> (usize, f64, f64) {
        let (present_index, labels, weights) = (&node.present_index[..], self.labels, self.weights);
        move |row| {
            (present_index[usize::from(labels[row])].into(), weights.get_weight(row) as f64, 1.0)
        }
    }

    #[inline(always)]
    fn score_child(&self, terms: f64, weight: f64) -> f64 {
        self.impurity.score_child(terms, weight)
    }

    #[inline(always)]
    fn compute_term(&self, sum: f64) -> f64 {
        self.impurity.compute_term(sum)
    }
}
