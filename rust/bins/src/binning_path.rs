//! A column's bins at every size, with their mutual information and validation loss.
//! O(sizes · cells · classes).

use mpesr_base::{LossSums, Scoring, add_loss, add_scaled};

use crate::smoothing::{SmoothedCounts, sum_by_class};
use crate::{Cells, compute_cost, sum_counts};

/// Sizes whose mutual information differs by less than this many nats are tied.
const INFORMATION_TOLERANCE: f64 = 1e-12;

pub struct BinningPath {
    pub cells: Cells,
    pub class_count: usize,
    /// A row-major (cells, classes) matrix, special cells included.
    pub cell_counts: Vec<f64>,
    /// `groupings[size - 1][cell]` is the bin of a regular cell.
    pub groupings: Vec<Vec<u16>>,
    /// Whether every grouping is known to be optimal.
    pub is_exact: bool,
}

impl BinningPath {
    /// Returns the class counts of `size` bins, followed by those of the special cells.
    fn sum_by_bin(&self, cell_counts: &[f64], size: usize) -> Vec<f64> {
        let mut bin_counts = vec![0.0; (size + Cells::SPECIAL_COUNT) * self.class_count];
        let bins = self.groupings[size - 1].iter().map(|&bin| bin.into()).chain([size, size + 1]);
        for (bin, counts) in bins.zip(cell_counts.chunks_exact(self.class_count)) {
            add_scaled(&mut bin_counts[bin * self.class_count..], 1.0, counts);
        }
        bin_counts
    }

    /// Returns I(bin; class) at each size, in nats.
    pub(crate) fn compute_information(&self) -> Vec<f64> {
        let class_totals = sum_by_class(&self.cell_counts, self.class_count);
        let root_cost = compute_cost(class_totals.iter().copied());
        let total_weight = sum_counts(&class_totals);
        let compute_total_cost = |size| {
            self.sum_by_bin(&self.cell_counts, size)
                .chunks_exact(self.class_count)
                .map(|counts| compute_cost(counts.iter().copied()))
                .sum::<f64>()
        };
        (1..=self.groupings.len())
            .map(|size| ((root_cost - compute_total_cost(size)) / total_weight).max(0.0))
            .collect()
    }

    /// Drops the sizes after the last one of maximum information. Under a constraint, information
    /// can decrease with the size.
    pub(crate) fn truncate_after_maximum(mut self) -> Self {
        let information = self.compute_information();
        let threshold = information.iter().copied().fold(0.0, f64::max) - INFORMATION_TOLERANCE;
        let last_index = information.iter().rposition(|&value| value >= threshold);
        self.groupings.truncate(last_index.map_or(1, |index| index + 1));
        self
    }

    pub(crate) fn scale_counts(&mut self, factor: f64) {
        for count in &mut self.cell_counts {
            *count *= factor;
        }
    }

    /// Returns the loss of the smoothed estimates on `test_counts`, at each size.
    pub(crate) fn compute_losses(&self, test_counts: &[f64], scoring: Scoring) -> Vec<LossSums> {
        let SmoothedCounts { cell_counts, pseudo_counts } = SmoothedCounts::new(self);
        let compute_loss = |size| {
            let mut train_bins = self.sum_by_bin(&cell_counts, size);
            let test_bins = self.sum_by_bin(test_counts, size);
            let mut loss_sums = LossSums::default();
            for (train, test) in train_bins
                .chunks_exact_mut(self.class_count)
                .zip(test_bins.chunks_exact(self.class_count))
            {
                add_scaled(train, 1.0, &pseudo_counts);
                let total = sum_counts(train);
                for (class, &weight) in test.iter().enumerate().filter(|pair| *pair.1 > 0.0) {
                    add_loss(&mut loss_sums, weight, scoring.compute_losses(train, total, class));
                }
            }
            loss_sums
        };
        (1..=self.groupings.len()).map(compute_loss).collect()
    }
}
