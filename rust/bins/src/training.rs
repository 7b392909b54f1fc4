//! The labels and weights of one training set, which all columns share. O(rows).

use mpesr_base::{ClassificationDataset, Result, Weights};

use crate::{Settings, count_minority, sum_counts};

/// Lets a bin whose weight equals the minimum pass, although the minimum is rounded.
const MIN_WEIGHT_TOLERANCE: f64 = 1e-12;

/// The automatic minimum is the smaller of this fraction of the rows, which is customary in credit
/// scoring, and `AUTO_ROOT_FACTOR` · √rows, which lets a long table resolve its tails.
const AUTO_FRACTION: f64 = 0.05;
/// The two limits are equal at 1,600 rows.
const AUTO_ROOT_FACTOR: f64 = 2.0;
/// The automatic minimum is raised until a bin expects this many rows outside the most frequent
/// class. With 50 such rows in 5,000, that adds a point of AUC to a logistic regression.
const AUTO_MINORITY_ROWS: f64 = 5.0;
/// It is not raised above this fraction, so that a column can still isolate a rare class.
const AUTO_MAX_FRACTION: f64 = 0.1;

/// Returns the minimum number of rows in a bin, or zero if there is no constraint.
fn compute_min_rows(min_bin_size: Option<f64>, class_rows: &[f64]) -> f64 {
    let row_count = sum_counts(class_rows);
    let min_rows = match min_bin_size {
        Some(fraction) if fraction < 1.0 => return fraction * row_count,
        Some(min_rows) => min_rows,
        None => {
            let minority_fraction = AUTO_MINORITY_ROWS / count_minority(class_rows);
            let rare_class_rows = minority_fraction.min(AUTO_MAX_FRACTION) * row_count;
            (AUTO_FRACTION * row_count)
                .min(AUTO_ROOT_FACTOR * row_count.sqrt())
                .max(rare_class_rows)
        }
    };
    if min_rows > 1.0 { min_rows } else { 0.0 }
}

/// Weights are quantized to whole multiples of `weight_unit`, so that their sums are exact.
pub struct TrainingSet<'a> {
    pub labels: &'a [u16],
    pub class_count: usize,
    /// Zero for the rows outside the set. `None` if every row of the table has weight 1.
    pub weights: Option<Vec<f64>>,
    /// The number of rows that a quantized weight of 1 represents.
    pub weight_unit: f64,
    /// The minimum quantized weight of a bin, or zero if there is no constraint.
    pub min_bin_weight: f64,
}

impl<'a> TrainingSet<'a> {
    pub fn new(data: ClassificationDataset<'a>, rows: &[u32], settings: Settings) -> Result<Self> {
        let row_count = data.table.row_count();
        let is_uniform = data.weights.is_none() && rows.iter().copied().eq(0..row_count as u32);
        let quantized = if is_uniform {
            Weights::EQUAL
        } else {
            Weights::new(row_count, rows, |row| data.get_weight(row as u32))?
        };
        let weights = (!is_uniform).then(|| {
            let mut weights = vec![0.0; row_count];
            for &row in rows {
                weights[row as usize] += quantized.get_weight(row as usize);
            }
            weights
        });
        let mut class_rows = vec![0.0; data.classes];
        for &row in rows {
            class_rows[data.get_label(row)] += quantized.get_weight(row as usize) * quantized.unit;
        }
        let min_bin_weight = compute_min_rows(settings.min_bin_size, &class_rows) / quantized.unit;
        Ok(Self {
            labels: data.labels,
            class_count: data.classes,
            weights,
            weight_unit: quantized.unit,
            min_bin_weight: min_bin_weight * (1.0 - MIN_WEIGHT_TOLERANCE),
        })
    }

    #[inline(always)]
    pub fn get_class(&self, row: usize) -> usize {
        self.labels[row].into()
    }

    #[inline(always)]
    pub fn get_weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}
