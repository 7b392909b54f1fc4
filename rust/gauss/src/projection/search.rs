//! Chooses the starting bases for each projection size and optimizes from them.

use faer::Mat;
use mpesr_base::{ClassificationDataset, Job, Result};

use super::maximize::{Iterate, StoppingCriteria, maximize_objective};
use super::space::WhitenedSpace;
use crate::linalg::{
    MatrixView, add_product, compute_eigenpairs, flatten_matrix, multiply_matrices,
    orthonormalize_columns,
};
use crate::model::compute_entropy;
use crate::objective::{EvaluationMode, Objective, WhitenedSample};
use crate::posterior::BLOCK_ROWS;
use crate::rows::gather_centered_rows;
use crate::settings::VARIANCE_TOLERANCE;
use crate::{ReducedModel, SearchSettings, TrainingSet};

/// Up to this size the search also uses starts that do not depend on the previous size. At larger
/// sizes the local maxima differ little.
const MAX_MULTISTART_SIZE: usize = 8;
const MOMENT_CRITERIA: StoppingCriteria = StoppingCriteria { max_iterations: 200, min_gain: 1e-8 };
const WARM_START_CRITERIA: StoppingCriteria =
    StoppingCriteria { max_iterations: 40, min_gain: 1e-5 };
const SAMPLE_CRITERIA: StoppingCriteria = StoppingCriteria { max_iterations: 20, min_gain: 1e-4 };
/// The fraction of the gradient's sampling noise at which optimization stops. It is below one
/// because the starting basis already fits part of that noise.
const NOISE_FRACTION: f64 = 0.5;

pub struct ProjectionSearch<'a> {
    job: &'a Job,
    space: &'a WhitenedSpace,
    objective: Objective,
    sample: Option<WhitenedSample>,
    /// The LDA directions; at most the class count minus one.
    discriminants: Mat<f64>,
}

fn build_whitened_sample(
    job: &Job,
    space: &WhitenedSpace,
    data: ClassificationDataset,
    training_set: &TrainingSet,
) -> Result<WhitenedSample> {
    data.check_rows(training_set.rows)?;
    let (rows, weights) = training_set.subsample_rows(data, &space.model.priors);
    let blocks = job.map_with(rows.chunks(BLOCK_ROWS), Vec::new, |buffer, rows| {
        let x = gather_centered_rows(data.table, rows, |_| &space.center, buffer);
        let block = multiply_matrices(x.as_ref().transpose(), space.basis.as_ref());
        let squared_norms: Vec<f64> =
            block.row_iter().map(|row| row.iter().map(|x| x * x).sum()).collect();
        Ok((flatten_matrix(block.as_ref()), squared_norms))
    })?;
    let (blocks, squared_norms): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
    // The gradient of a subsample has more variance than that of all rows.
    let subsampling_factor = (training_set.rows.len() as f64 / rows.len() as f64).max(1.0);
    let leverages = squared_norms
        .concat()
        .iter()
        .zip(&weights)
        .map(|(squared_norm, weight)| subsampling_factor * squared_norm / weight.max(1e-150))
        .collect();
    Ok(WhitenedSample {
        blocks,
        labels: rows.iter().map(|&row| data.labels[row as usize]).collect(),
        weights,
        leverages,
    })
}

fn select_best_basis(solutions: Vec<(Mat<f64>, f64)>) -> Mat<f64> {
    // The tolerance gives near-ties to the earlier start, so the result is independent of row
    // order.
    solutions
        .into_iter()
        .reduce(|best, next| if next.1 > best.1 + 1e-9 || best.1.is_nan() { next } else { best })
        .expect("solutions is not empty")
        .0
}

/// Appends one direction to `basis`: among the leading columns of `ranked`, made orthogonal to
/// `basis`, the one with the largest Rayleigh quotient under `relevance`.
fn extend_basis(basis: MatrixView, ranked: MatrixView, relevance: MatrixView) -> Mat<f64> {
    let size = basis.ncols();
    let leading = ranked.subcols(0, (2 * size + 1).min(ranked.ncols()));
    let mut residuals = leading.to_owned();
    add_product(
        residuals.as_mut(),
        basis,
        multiply_matrices(basis.transpose(), leading).as_ref(),
        -1.0,
    );
    let relevance_products = multiply_matrices(relevance, residuals.as_ref());
    let rayleigh_quotients = residuals.col_iter().zip(relevance_products.col_iter()).map(
        |(direction, relevance_product)| {
            let squared_norm = direction.squared_norm_l2();
            // At least one residual has a squared norm of 1/(size + 1) or more.
            if squared_norm * (size + 2) as f64 > 1.0 {
                direction.transpose() * relevance_product / squared_norm
            } else {
                f64::MIN
            }
        },
    );
    let best = rayleigh_quotients
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 + 1e-9 { next } else { best })
        .map_or(0, |best| best.0);
    let extended = Mat::from_fn(basis.nrows(), size + 1, |i, j| {
        if j < size { basis[(i, j)] } else { residuals[(i, best)] }
    });
    orthonormalize_columns(extended.as_ref())
}

impl<'a> ProjectionSearch<'a> {
    pub fn new(
        job: &'a Job,
        space: &'a WhitenedSpace,
        sample_source: Option<(ClassificationDataset, &TrainingSet)>,
        settings: SearchSettings,
    ) -> Result<Self> {
        let sample_source = sample_source.filter(|_| settings.objective == Objective::Sample);
        let sample = sample_source
            .map(|(data, training_set)| build_whitened_sample(job, space, data, training_set))
            .transpose()?;
        let between_factor = space.model.compute_between_factor();
        let is_tall = between_factor.nrows() > between_factor.ncols();
        let tall_factor =
            if is_tall { between_factor.as_ref() } else { between_factor.transpose() };
        let (values, vectors) =
            compute_eigenpairs(multiply_matrices(tall_factor.transpose(), tall_factor).as_ref())?;
        let vectors = vectors.subcols(
            0,
            values.iter().filter(|&&value| value > VARIANCE_TOLERANCE * values[0].max(1.0)).count(),
        );
        let discriminants = if is_tall && vectors.ncols() > 0 {
            orthonormalize_columns(multiply_matrices(between_factor.as_ref(), vectors).as_ref())
        } else if is_tall {
            Mat::zeros(between_factor.nrows(), 0)
        } else {
            vectors.to_owned()
        };
        Ok(Self { job, space, objective: settings.objective, sample, discriminants })
    }

    pub fn search_sizes(&self, max_size: usize) -> Result<Vec<ReducedModel>> {
        let dim = self.space.model.dim;
        let sizes = 1..=max_size.min(dim);
        if self.objective == Objective::Fisher {
            let directions = if self.discriminants.ncols() >= max_size.min(dim) {
                self.discriminants.clone()
            } else {
                self.space.rank_directions(self.job, None)?.0
            };
            return self.job.map(sizes, |size| {
                self.build_reduced_model(directions.subcols(0, size).to_owned())
            });
        }
        let (ranked, relevance) = self.space.rank_directions(self.job, None)?;
        let (mut moment_basis, mut sample_basis) = (Mat::zeros(dim, 0), Mat::zeros(dim, 0));
        let mut models = Vec::new();
        for size in sizes {
            let extend = |previous_basis: &Mat<f64>| {
                extend_basis(previous_basis.as_ref(), ranked.as_ref(), relevance.as_ref())
            };
            let lda_basis = (size <= self.discriminants.ncols())
                .then(|| self.discriminants.subcols(0, size).to_owned());
            let mut starts = vec![extend(&moment_basis)];
            if size <= MAX_MULTISTART_SIZE && size < dim {
                starts.extend(lda_basis.clone());
                starts.extend((size > 1).then(|| ranked.subcols(0, size).to_owned()));
            }
            moment_basis = select_best_basis(
                self.job.map(starts, |start| self.optimize_on_moments(start.as_ref()))?,
            );
            sample_basis = match &self.sample {
                Some(sample) if size < dim => self.optimize_on_sample(
                    sample,
                    [Some(moment_basis.clone()), Some(extend(&sample_basis)), lda_basis],
                )?,
                _ => moment_basis.clone(),
            };
            let rotation = self.space.rank_directions(self.job, Some(sample_basis.as_ref()))?.0;
            models.push(self.build_reduced_model(multiply_matrices(
                sample_basis.as_ref(),
                rotation.as_ref(),
            ))?);
            self.job.complete_steps(1);
        }
        Ok(models)
    }

    fn optimize_on_moments(&self, start: MatrixView) -> Result<(Mat<f64>, f64)> {
        let model = &self.space.model;
        let criteria = match self.sample {
            Some(_) => WARM_START_CRITERIA,
            None => MOMENT_CRITERIA,
        };
        maximize_objective(self.job, start, criteria, |basis| {
            let projected = model.project_onto(basis);
            let mut gradients = projected.model.create_zero_gradients();
            let value = self.objective.evaluate_moments(&projected.model, Some(&mut gradients));
            Ok(Iterate {
                value,
                gradient: model.compute_basis_gradient(&projected, &gradients),
                gradient_noise: 0.0,
            })
        })
    }

    /// Optimizes from the best of `starts` until the gradient is no larger than its sampling noise,
    /// which limits overfitting when there are few rows.
    fn optimize_on_sample(
        &self,
        sample: &WhitenedSample,
        starts: [Option<Mat<f64>>; 3],
    ) -> Result<Mat<f64>> {
        let model = &self.space.model;
        let start = select_best_basis(self.job.map(starts.into_iter().flatten(), |start| {
            let log_likelihood = sample
                .evaluate_objective(
                    self.job,
                    &model.project_onto(start.as_ref()).model,
                    start.as_ref(),
                    EvaluationMode::Compare,
                )?
                .log_likelihood;
            Ok((start, log_likelihood))
        })?);
        let solution = maximize_objective(self.job, start.as_ref(), SAMPLE_CRITERIA, |basis| {
            let projected = model.project_onto(basis);
            let sums = sample.evaluate_objective(
                self.job,
                &projected.model,
                basis,
                EvaluationMode::Gradient,
            )?;
            let gradient =
                model.compute_basis_gradient(&projected, &sums.gradients) + sums.gradient;
            Ok(Iterate {
                value: sums.log_likelihood,
                gradient,
                gradient_noise: NOISE_FRACTION * sums.gradient_noise
                    / self.space.effective_row_count,
            })
        })?;
        Ok(solution.0)
    }

    fn build_reduced_model(&self, directions: Mat<f64>) -> Result<ReducedModel> {
        let log_likelihood = match &self.sample {
            Some(sample) => {
                let model = self.space.model.project_onto(directions.as_ref()).model;
                Some(
                    sample
                        .evaluate_objective(
                            self.job,
                            &model,
                            directions.as_ref(),
                            EvaluationMode::Report,
                        )?
                        .log_likelihood,
                )
            }
            None => None,
        };
        Ok(self.space.build_reduced_model(directions, |model| match log_likelihood {
            Some(log_likelihood) => compute_entropy(&model.priors) + log_likelihood,
            None => self.objective.evaluate_moments(model, None).max(0.0),
        }))
    }
}
