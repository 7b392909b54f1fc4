//! The lower bound H(Y) + mean log P̂(y | z), estimated on rows (Barber and Agakov 2003), and its
//! gradient. O(rows·classes·dim²).

use faer::Mat;
use mpesr_base::{Job, REDUCTION_CHUNKS, Result, Simd, add_scaled, dot, ln};

use crate::GaussianModel;
use crate::linalg::{
    MatrixView, add_product, multiply_matrices, set_product, view_matrix, view_matrix_mut,
};
use crate::model::Gradients;
use crate::posterior::{BLOCK_ROWS, Posterior, PosteriorScratch, apply_softmax};

const ONES: [f64; BLOCK_ROWS] = [1.0; BLOCK_ROWS];

#[derive(Clone, Copy, PartialEq)]
pub enum EvaluationMode {
    /// The bound that is reported to the user, from the unmixed posterior.
    Report,
    /// The value that a search compares, from the posterior mixed with the prior.
    Compare,
    /// As `Compare`, with gradients.
    Gradient,
}

impl EvaluationMode {
    /// Returns the weight of the prior in the mixture of prior and posterior.
    ///
    /// A Gaussian gives outliers a posterior near zero for their true class, so a few outliers
    /// would dominate the search. Any distribution over classes gives a valid lower bound,
    /// including this mixture.
    #[inline(always)]
    pub fn get_prior_weight(self) -> f64 {
        if self == Self::Report { 0.0 } else { 0.3 }
    }
}

#[inline(always)]
pub fn mix_with_prior(probability: f64, prior: f64, prior_weight: f64) -> f64 {
    (probability + prior_weight * (prior - probability)).max(1e-300)
}

/// Rows in whitened coordinates, with weights that sum to one.
pub struct WhitenedSample {
    /// Blocks of [`BLOCK_ROWS`] rows, each stored column by column.
    pub blocks: Vec<Vec<f64>>,
    pub labels: Vec<u16>,
    pub weights: Vec<f64>,
    /// Each row's squared norm divided by its weight.
    pub leverages: Vec<f64>,
}

pub struct SampleEvaluation {
    /// The mean log posterior of the true class.
    pub log_likelihood: f64,
    pub gradients: Gradients,
    /// The gradient with respect to the basis through z alone, with the model held fixed.
    pub gradient: Mat<f64>,
    /// The mean squared norm of one row's gradient.
    pub gradient_noise: f64,
    /// For each class, its total weight minus the weight that the posterior assigns to it.
    weight_residuals: Vec<f64>,
}

impl WhitenedSample {
    /// Evaluates the rows projected by `basis`. `model` must already be projected by `basis`.
    pub fn evaluate_objective(
        &self,
        job: &Job,
        model: &GaussianModel,
        basis: MatrixView,
        mode: EvaluationMode,
    ) -> Result<SampleEvaluation> {
        let posterior = Posterior::new(model);
        let create_zero_sums = || SampleEvaluation {
            log_likelihood: 0.0,
            gradients: model.create_zero_gradients(),
            gradient: Mat::zeros(basis.nrows(), basis.ncols()),
            gradient_noise: 0.0,
            weight_residuals: vec![0.0; model.class_count()],
        };
        let chunk_size = self.blocks.len().div_ceil(REDUCTION_CHUNKS).max(4);
        let chunk_sums = job.map_with(
            (0..self.blocks.len()).step_by(chunk_size),
            PosteriorScratch::default,
            |scratch, first| {
                let (mut sums, mut z) = (create_zero_sums(), Vec::new());
                for block in first..self.blocks.len().min(first + chunk_size) {
                    job.check_cancelled()?;
                    Simd::detect().run(
                        #[inline(always)]
                        || {
                            self.add_block(
                                block,
                                &posterior,
                                basis,
                                mode,
                                (scratch, &mut z),
                                &mut sums,
                            );
                        },
                    );
                }
                Ok(sums)
            },
        )?;
        let mut total = create_zero_sums();
        for chunk in chunk_sums {
            total.log_likelihood += chunk.log_likelihood;
            total.gradient_noise += chunk.gradient_noise;
            add_scaled(&mut total.weight_residuals, 1.0, &chunk.weight_residuals);
            total.gradient += chunk.gradient;
            add_scaled(&mut total.gradients.means, 1.0, &chunk.gradients.means);
            add_scaled(&mut total.gradients.covariances, 1.0, &chunk.gradients.covariances);
        }
        total.finish_covariance_gradients(&posterior);
        Ok(total)
    }

    #[inline(always)]
    fn add_block(
        &self,
        block: usize,
        posterior: &Posterior,
        basis: MatrixView,
        mode: EvaluationMode,
        (scratch, z): (&mut PosteriorScratch, &mut Vec<f64>),
        sums: &mut SampleEvaluation,
    ) {
        let (model, first_row) = (posterior.model, block * BLOCK_ROWS);
        let (dim, row_count) = (model.dim, self.blocks[block].len() / basis.nrows());
        let x = view_matrix(&self.blocks[block], row_count, basis.nrows());
        let (labels, weights) =
            (&self.labels[first_row..][..row_count], &self.weights[first_row..][..row_count]);
        z.resize(row_count * dim, 0.0);
        set_product(view_matrix_mut(z, row_count, dim), x, basis);
        posterior.compute_logits(z, scratch);
        let get_label_index = |row: usize| usize::from(labels[row]) * row_count + row;
        apply_softmax(&mut scratch.logits, row_count);
        let (mut probabilities, mut gradient_weight) = ([1.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        for row in 0..row_count {
            (probabilities[row], gradient_weight[row]) =
                (scratch.logits[get_label_index(row)], model.priors[usize::from(labels[row])]);
        }
        for (probability, gradient_weight) in probabilities.iter_mut().zip(&mut gradient_weight) {
            let mixed = mix_with_prior(*probability, *gradient_weight, mode.get_prior_weight());
            (*gradient_weight, *probability) =
                ((1.0 - mode.get_prior_weight()) * *probability / mixed, ln(mixed));
        }
        sums.log_likelihood += dot(weights, &probabilities);
        gradient_weight
            .iter_mut()
            .zip(weights)
            .for_each(|(gradient_weight, weight)| *gradient_weight *= weight);
        if mode != EvaluationMode::Gradient {
            return;
        }

        // With residuals g = weight·([y = c] − P̂(c)) and u = precision·(z − mean), the gradients
        // are Σ g·u for the mean, ½ Σ g·(u·uᵀ − precision) for the covariance, and −Σ_c g·u for z.
        (0..row_count).for_each(|row| scratch.logits[get_label_index(row)] -= 1.0);
        let mut z_gradients = vec![0.0; row_count * dim];
        let classes = scratch
            .logits
            .chunks_exact_mut(row_count)
            .zip(scratch.precision_products.chunks_exact_mut(row_count * dim));
        for (class, (residuals, precision_products)) in classes.enumerate() {
            residuals
                .iter_mut()
                .zip(&gradient_weight)
                .for_each(|(residuals, weight)| *residuals *= -weight);
            sums.weight_residuals[class] += dot(residuals, &ONES[..row_count]);
            for (j, (precision_products, z_gradients)) in precision_products
                .chunks_exact_mut(row_count)
                .zip(z_gradients.chunks_exact_mut(row_count))
                .enumerate()
            {
                let precision_mean = posterior.precision_means[class * dim + j];
                for ((precision_product, z_gradients), residuals) in
                    precision_products.iter_mut().zip(z_gradients).zip(&*residuals)
                {
                    *precision_product = residuals * (*precision_product - precision_mean);
                    *z_gradients -= *precision_product;
                }
                sums.gradients.means[class * dim + j] +=
                    dot(precision_products, &ONES[..row_count]);
            }
        }
        let stacked_dim = model.class_count() * dim;
        let cross_products = view_matrix_mut(&mut sums.gradients.covariances, dim, stacked_dim);
        add_product(
            cross_products,
            view_matrix(z, row_count, dim).transpose(),
            view_matrix(&scratch.precision_products, row_count, stacked_dim),
            1.0,
        );
        add_product(
            sums.gradient.as_mut(),
            x.transpose(),
            view_matrix(&z_gradients, row_count, dim),
            1.0,
        );
        for z_gradients in z_gradients.chunks_exact_mut(row_count) {
            for gradient in z_gradients.iter_mut() {
                *gradient *= *gradient;
            }
            sums.gradient_noise += dot(z_gradients, &self.leverages[first_row..][..row_count]);
        }
    }
}

impl SampleEvaluation {
    /// Converts the accumulated Σ g·z·uᵀ to the covariance gradient ½ Σ g·(u·uᵀ − precision).
    fn finish_covariance_gradients(&mut self, posterior: &Posterior) {
        let (model, dim) = (posterior.model, posterior.model.dim);
        for (class, gradient) in self.gradients.covariances.chunks_exact_mut(dim * dim).enumerate()
        {
            let precision =
                view_matrix(&posterior.precisions[model.get_matrix_range(class)], dim, dim);
            for (column, sum) in
                gradient.chunks_exact_mut(dim).zip(&self.gradients.means[class * dim..])
            {
                add_scaled(column, -sum, model.get_mean(class));
            }
            let outer_products = multiply_matrices(precision, view_matrix(gradient, dim, dim));
            let covariance_gradient =
                0.5 * (outer_products - self.weight_residuals[class] * precision);
            view_matrix_mut(gradient, dim, dim).copy_from(covariance_gradient);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_gradient_matches_finite_differences() {
        let (dim, size, row_count) = (4, 2, 50);
        let generate_values = |count: usize, seed: usize| {
            (0..count).map(|i| ((i * i + seed) as f64).sin()).collect::<Vec<_>>()
        };
        let covariances = (0..3).flat_map(|class| {
            let factor = generate_values(dim * 9, class);
            crate::linalg::flatten_matrix(
                multiply_matrices(
                    view_matrix(&factor, dim, 9),
                    view_matrix(&factor, dim, 9).transpose(),
                )
                .as_ref(),
            )
        });
        let model = GaussianModel::new(
            vec![0.5, 0.3, 0.2],
            generate_values(3 * dim, 7),
            covariances.collect(),
        )
        .unwrap();
        let sample = WhitenedSample {
            blocks: vec![generate_values(row_count * dim, 11).iter().map(|x| 4.0 * x).collect()],
            labels: (0..row_count as u16).map(|row| row % 3).collect(),
            weights: generate_values(row_count, 5).iter().map(|x| x.abs() / 30.0).collect(),
            leverages: vec![1.0; row_count],
        };
        let evaluate = |basis: &[f64]| {
            let projected = model.project_onto(view_matrix(basis, dim, size));
            let sums = sample
                .evaluate_objective(
                    &Job::default(),
                    &projected.model,
                    view_matrix(basis, dim, size),
                    EvaluationMode::Gradient,
                )
                .unwrap();
            (
                sums.log_likelihood,
                model.compute_basis_gradient(&projected, &sums.gradients) + sums.gradient,
            )
        };
        let basis = generate_values(dim * size, 3);
        for entry in 0..basis.len() {
            let evaluate_shifted = |step: f64| {
                let mut basis = basis.clone();
                basis[entry] += step;
                evaluate(&basis).0
            };
            let gradient = evaluate(&basis).1[(entry % dim, entry / dim)];
            assert!(
                (gradient - (evaluate_shifted(1e-6) - evaluate_shifted(-1e-6)) / 2e-6).abs() < 1e-7
                    && gradient.abs() > 1e-5
            );
        }
    }
}
