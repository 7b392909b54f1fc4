//! Class posteriors of the Gaussian plug-in classifier, in O(rows·classes·dim²). Rows are processed
//! in blocks, one row per SIMD lane.

use std::hint::select_unpredictable;

use mpesr_base::{add_scaled, exp};

use crate::GaussianModel;
use crate::linalg::{set_product, view_matrix, view_matrix_mut};
use crate::objective::invert_all;

/// Rows per block: few enough for per-row temporaries to be stack arrays.
pub const BLOCK_ROWS: usize = 128;

pub struct Posterior<'a> {
    pub model: &'a GaussianModel,
    pub precisions: Vec<f64>,
    /// precision·mean for each class.
    pub precision_means: Vec<f64>,
    /// log prior − ½ log det Σ for each class.
    constants: Vec<f64>,
}

/// Scratch space for one block of rows. Both arrays are column-major, with one row per input row.
#[derive(Default)]
pub struct PosteriorScratch {
    /// precision·z for each precision matrix.
    pub precision_products: Vec<f64>,
    pub logits: Vec<f64>,
}

impl<'a> Posterior<'a> {
    pub fn new(model: &'a GaussianModel) -> Self {
        let (precisions, log_dets) = invert_all(model.dim, &model.covariances);
        let mut precision_means = vec![0.0; model.means.len()];
        for (class, precision_mean) in precision_means.chunks_exact_mut(model.dim).enumerate() {
            for (&mean, column) in model
                .get_mean(class)
                .iter()
                .zip(precisions[model.get_matrix_range(class)].chunks_exact(model.dim))
            {
                add_scaled(precision_mean, mean, column);
            }
        }
        let constants = (model.priors.iter().zip(log_dets.iter().cycle()))
            .map(|(prior, log_det)| prior.ln() - 0.5 * log_det)
            .collect();
        Self { model, precisions, precision_means, constants }
    }

    /// Sets `scratch.logits` to each class's log joint density, up to a constant, for the rows of
    /// `z`.
    #[inline(always)]
    pub fn compute_logits(&self, z: &[f64], scratch: &mut PosteriorScratch) {
        let (dim, matrix_count) = (self.model.dim, self.model.matrix_count());
        let row_count = z.len() / dim;
        scratch.precision_products.resize(matrix_count * z.len(), 0.0);
        scratch.logits.resize(self.model.class_count() * row_count, 0.0);
        let precision_products =
            view_matrix_mut(&mut scratch.precision_products, row_count, matrix_count * dim);
        set_product(
            precision_products,
            view_matrix(z, row_count, dim),
            view_matrix(&self.precisions, dim, matrix_count * dim),
        );
        for (class, logits) in scratch.logits.chunks_exact_mut(row_count).enumerate() {
            logits.fill(self.constants[class]);
            let precision_products = scratch.precision_products[class % matrix_count * z.len()..]
                .chunks_exact(row_count);
            for (j, (z, precision_products)) in
                z.chunks_exact(row_count).zip(precision_products).enumerate()
            {
                let (mean, precision_mean) =
                    (self.model.get_mean(class)[j], self.precision_means[class * dim + j]);
                for ((logit, z), precision_product) in
                    logits.iter_mut().zip(z).zip(precision_products)
                {
                    *logit -= 0.5 * (z - mean) * (precision_product - precision_mean);
                }
            }
        }
    }
}

/// Converts the logits of up to [`BLOCK_ROWS`] rows to probabilities in place.
#[inline(always)]
pub fn apply_softmax(logits: &mut [f64], row_count: usize) {
    let (mut maxima, mut sums) = ([f64::MIN; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
    for logits in logits.chunks_exact(row_count) {
        for (maximum, &logit) in maxima.iter_mut().zip(logits) {
            *maximum = if logit > *maximum { logit } else { *maximum };
        }
    }
    for logits in logits.chunks_exact_mut(row_count) {
        for ((logit, maximum), sum) in logits.iter_mut().zip(&maxima).zip(&mut sums) {
            *logit = exp(*logit - maximum);
            *sum += *logit;
        }
    }
    for sum in &mut sums {
        *sum = 1.0 / *sum;
    }
    for probabilities in logits.chunks_exact_mut(row_count) {
        probabilities
            .iter_mut()
            .zip(&sums)
            .for_each(|(probability, factor)| *probability *= factor);
    }
}

/// Writes each row's class of maximum logit to `classes`, and returns the maxima. Ties go to the
/// first class.
#[inline(always)]
pub fn find_argmax_classes(logits: &[f64], classes: &mut [i64]) -> [f64; BLOCK_ROWS] {
    let mut maxima = [f64::NEG_INFINITY; BLOCK_ROWS];
    for (class, logits) in (0..).zip(logits.chunks_exact(classes.len())) {
        for ((maximum, best_class), &logit) in maxima.iter_mut().zip(&mut *classes).zip(logits) {
            *best_class = select_unpredictable(logit > *maximum, class, *best_class);
            *maximum = if logit > *maximum { logit } else { *maximum };
        }
    }
    maxima
}
