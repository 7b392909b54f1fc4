//! The smoothing of a column's class counts, which validation and the weights of evidence share.
//! O(cells · classes).

use mpesr_base::add_scaled;

use crate::categorical::MAX_EXHAUSTIVE_CATEGORIES;
use crate::{BinningPath, Cells, count_minority, sum_counts};

/// The pseudo-count of all classes but the most frequent. With two balanced classes this is the
/// estimate of Agresti and Coull (1998). It bounds the weight of evidence of two rows by ln 2.
const MINORITY_PSEUDO_COUNT: f64 = 2.0;
/// Gives a positive probability to a class that the training rows lack.
const MIN_CLASS_ROWS: f64 = 0.5;

/// A bin's estimate is proportional to `pseudo_counts` plus the sum of its `cell_counts`.
pub struct SmoothedCounts {
    /// A row-major (cells, classes) matrix, special cells included.
    pub cell_counts: Vec<f64>,
    pub pseudo_counts: Vec<f64>,
}

impl SmoothedCounts {
    /// The counts of `path` must be in rows.
    pub(crate) fn new(path: &BinningPath) -> Self {
        let mut cell_counts = path.cell_counts.clone();
        if let Cells::Categories(count) = path.cells {
            shrink_categories(&mut cell_counts[..count * path.class_count], path.class_count);
        }
        let class_totals = sum_by_class(&path.cell_counts, path.class_count);
        let scale = MINORITY_PSEUDO_COUNT / count_minority(&class_totals);
        let pseudo_counts =
            class_totals.iter().map(|total| scale * total.max(MIN_CLASS_ROWS)).collect();
        Self { cell_counts, pseudo_counts }
    }
}

/// Returns the column sums of a row-major (cells, classes) matrix.
pub fn sum_by_class(cell_counts: &[f64], class_count: usize) -> Vec<f64> {
    let mut class_totals = vec![0.0; class_count];
    for counts in cell_counts.chunks_exact(class_count) {
        add_scaled(&mut class_totals, 1.0, counts);
    }
    class_totals
}

/// Returns the moment estimate of the correlation between two labels of one category, from the
/// excess of Pearson's statistic over its degrees of freedom.
fn estimate_correlation(categories: &[&mut [f64]], priors: &[f64]) -> f64 {
    let (mut statistic, mut total, mut sum_of_squares) = (0.0, 0.0, 0.0);
    for counts in categories {
        let weight = sum_counts(counts);
        total += weight;
        sum_of_squares += weight * weight;
        for (count, prior) in counts.iter().zip(priors).filter(|pair| *pair.1 > 0.0) {
            statistic += (count - weight * prior).powi(2) / (weight * prior);
        }
    }
    let class_degrees = priors.iter().filter(|&&prior| prior > 0.0).count() as f64 - 1.0;
    let category_degrees = categories.len() as f64 - 1.0;
    // About the number of rows that repeat a category. Identifiers have none.
    let repeat_count = total - sum_of_squares / total - category_degrees;
    if class_degrees < 1.0 || repeat_count < 0.5 {
        return 0.0;
    }
    ((statistic / class_degrees - category_degrees) / repeat_count).clamp(0.0, 1.0)
}

/// Replaces each category's class frequencies by their posterior mean under a Dirichlet prior
/// fitted to all categories.
///
/// The search groups categories by their observed frequencies, so the raw frequencies of a bin of
/// many small categories are too extreme, however many rows it has. Posterior means have no such
/// selection bias. A few categories are left unchanged: they determine the prior poorly.
fn shrink_categories(category_counts: &mut [f64], class_count: usize) {
    let class_totals = sum_by_class(category_counts, class_count);
    let categories = category_counts.chunks_exact_mut(class_count);
    let categories: Vec<_> = categories.filter(|counts| sum_counts(counts) > 0.0).collect();
    if categories.len() <= MAX_EXHAUSTIVE_CATEGORIES {
        return;
    }
    let total = sum_counts(&class_totals);
    let priors: Vec<f64> = class_totals.iter().map(|class_total| class_total / total).collect();
    let correlation = estimate_correlation(&categories, &priors);
    for counts in categories {
        let weight = sum_counts(counts);
        let reliability = weight * correlation / (weight * correlation + (1.0 - correlation));
        for (count, prior) in counts.iter_mut().zip(&priors) {
            *count = reliability * *count + (1.0 - reliability) * weight * prior;
        }
    }
}
