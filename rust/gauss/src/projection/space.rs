//! The whitened coordinates of a projection search, in which the pooled covariance is the identity,
//! so results do not depend on column units. Constant and collinear directions are dropped and
//! class covariances are shrunk. O(classes·dim³).

use faer::Mat;
use mpesr_base::{Error, Job, Result, add_scaled};

use super::ridge::select_ridge;
use super::span::RowSpan;
use crate::linalg::{
    MatrixView, add_logarithm, compute_eigenpairs, compute_low_rank_factor,
    compute_whitening_matrix, flatten_matrix, multiply_matrices, orthonormalize_columns,
    project_matrix, view_matrix,
};
use crate::settings::{
    MAX_DIM_PER_ROW, VARIANCE_TOLERANCE, compute_default_ridge, compute_effective_row_counts,
};
use crate::{Calibration, GaussianModel, Moments, ReducedModel, Reduction, SearchSettings};

/// Below one, so that class covariances still differ enough to rank the directions after LDA's.
const MAX_SHRINKAGE: f64 = 0.95;
/// The weight of the term that ranks directions without class information by their variance.
const TIE_BREAK_WEIGHT: f64 = 1e-7;

pub struct WhitenedSpace {
    pub center: Vec<f64>,
    scales: Vec<f64>,
    /// The whitening map, of shape (input columns, whitened coordinates).
    pub basis: Mat<f64>,
    pub model: GaussianModel,
    pub effective_row_count: f64,
    /// The quadratic form that gives a direction's squared norm in standardized columns, scaled to
    /// unit trace.
    norm_matrix: Mat<f64>,
}

/// Returns the model of the standardized columns, and the columns' means and standard deviations.
fn standardize_moments(
    moments: &Moments,
    settings: SearchSettings,
    rescale: bool,
) -> (GaussianModel, Vec<f64>, Vec<f64>) {
    let (dim, total_weight) = (moments.dim, moments.weights.iter().sum::<f64>());
    let (center, variances) = moments.compute_center_and_variances();
    let scales: Vec<f64> =
        variances.iter().map(|&variance| if rescale { variance.sqrt() } else { 1.0 }).collect();
    let inverse_scales: Vec<f64> =
        scales.iter().map(|&scale| if scale > 0.0 { 1.0 / scale } else { 0.0 }).collect();
    let mut covariances = moments.scatter.clone();
    for (index, column) in covariances.chunks_exact_mut(dim).enumerate() {
        let weight =
            if moments.matrix_count() == 1 { total_weight } else { moments.weights[index / dim] };
        let column_factor = if weight > 0.0 { inverse_scales[index % dim] / weight } else { 0.0 };
        column
            .iter_mut()
            .zip(&inverse_scales)
            .for_each(|(value, row_factor)| *value = *value * column_factor * row_factor);
    }
    let standardize_mean = |index: usize| {
        let is_present = moments.weights[index / dim] > 0.0;
        if is_present {
            (moments.means[index] - center[index % dim]) * inverse_scales[index % dim]
        } else {
            0.0
        }
    };
    let means = (0..moments.means.len()).map(standardize_mean).collect();
    (
        GaussianModel {
            dim,
            priors: settings.compute_priors(&moments.weights),
            means,
            covariances,
        },
        center,
        scales,
    )
}

/// Returns an orthonormal basis of the directions with nonzero variance, or `None` if the mixture
/// covariance has full rank.
fn find_varying_directions(
    job: &Job,
    model: &GaussianModel,
    row_count: f64,
) -> Result<Option<Mat<f64>>> {
    let (dim, mixture) = (model.dim, model.compute_mixture_covariance());
    let mixture = view_matrix(&mixture, dim, dim);
    let may_be_full_rank = row_count > dim as f64;
    if may_be_full_rank && compute_whitening_matrix(mixture, 1e4 * VARIANCE_TOLERANCE).is_some() {
        return Ok(None);
    }
    job.check_cancelled()?;
    if mixture.diagonal().column_vector().max() < Some(VARIANCE_TOLERANCE) {
        return Ok(Some(Mat::identity(dim, 1)));
    }
    // With fewer rows than dimensions, solve the smaller eigenproblem of the Gram matrix.
    let factor =
        (!may_be_full_rank).then(|| compute_low_rank_factor(mixture.to_owned())).transpose()?;
    let gram = factor.as_ref().map(|factor| multiply_matrices(factor.transpose(), factor.as_ref()));
    let (values, vectors) = compute_eigenpairs(gram.as_ref().map_or(mixture, Mat::as_ref))?;
    let vectors = vectors
        .subcols(0, values.iter().filter(|&&value| value > VARIANCE_TOLERANCE).count().max(1));
    Ok(Some(factor.map_or_else(
        || vectors.to_owned(),
        |factor| orthonormalize_columns(multiply_matrices(factor.as_ref(), vectors).as_ref()),
    )))
}

/// Estimates the fraction of the squared distance from `covariance` to the identity that is
/// sampling noise. This follows Ledoit and Wolf (2004), with the Gaussian formula for the noise so
/// that moments suffice.
fn estimate_shrinkage(covariance: &[f64], dim: usize, effective_row_count: f64) -> f64 {
    if effective_row_count < 2.0 {
        return 1.0;
    }
    let trace: f64 = covariance.iter().step_by(dim + 1).sum();
    let squared_norm: f64 = covariance.iter().map(|value| value * value).sum();
    let (noise, squared_distance) = (
        (squared_norm + trace * trace) / effective_row_count,
        squared_norm - 2.0 * trace + dim as f64,
    );
    (noise / squared_distance.max(f64::MIN_POSITIVE) + 1.0 / effective_row_count).min(MAX_SHRINKAGE)
}

impl WhitenedSpace {
    /// If `span` is given, `moments` are those of the coordinates in that span.
    pub fn new(
        job: &Job,
        moments: &Moments,
        settings: SearchSettings,
        span: Option<RowSpan>,
    ) -> Result<Self> {
        let (standardized, mut center, mut scales) =
            standardize_moments(moments, settings, span.is_none());
        let class_row_counts = compute_effective_row_counts(&moments.weights, &moments.counts);
        let effective_row_count: f64 = class_row_counts.iter().sum();
        let directions = find_varying_directions(job, &standardized, moments.counts.iter().sum())?;
        job.check_cancelled()?;
        let pooled = standardized.compute_pooled_covariance();
        let pooled = view_matrix(&pooled, standardized.dim, standardized.dim);
        let mut pooled = directions
            .as_ref()
            .map_or_else(|| pooled.to_owned(), |basis| project_matrix(pooled, basis.as_ref()));
        let rank = pooled.nrows();
        // With too few distinct rows the pooled covariance is singular, whatever the row weights.
        let is_singular = compute_whitening_matrix(pooled.as_ref(), VARIANCE_TOLERANCE).is_none();
        let (default_ridge, distinct_row_count) = match (is_singular, settings.shrinkage) {
            (true, _) if span.is_some() || directions.is_some() => (
                (rank as f64 / effective_row_count).max(1.0 - MAX_DIM_PER_ROW),
                effective_row_count.min(rank as f64 + 1.0),
            ),
            (true, _) => (rank as f64 / effective_row_count, effective_row_count),
            (false, None) => {
                (compute_default_ridge(rank, effective_row_count), effective_row_count)
            }
            (false, Some(_)) => (0.0, effective_row_count),
        };
        let ridge = if default_ridge > 0.0 {
            let (mut between_factor, class_count) = (
                standardized.compute_between_factor(),
                standardized.iter_present_classes().count(),
            );
            if let Some(basis) = &directions {
                between_factor = multiply_matrices(basis.transpose(), between_factor.as_ref());
            }
            select_ridge(
                default_ridge,
                pooled.as_ref(),
                between_factor.as_ref(),
                class_count,
                distinct_row_count,
            )?
        } else {
            0.0
        };
        (0..rank).for_each(|i| pooled[(i, i)] += ridge);
        let whitening = compute_whitening_matrix(pooled.as_ref(), 0.0)
            .ok_or(Error::Invalid("the pooled covariance is singular".into()))?;
        let mut norm_matrix = multiply_matrices(whitening.transpose(), whitening.as_ref());
        let mut basis = directions.map_or_else(
            || whitening.clone(),
            |directions| multiply_matrices(directions.as_ref(), whitening.as_ref()),
        );

        let identity = flatten_matrix(Mat::<f64>::identity(rank, rank).as_ref());
        let covariances = job.map(0..standardized.matrix_count(), |class| {
            if standardized.matrix_count() == 1 {
                return Ok(identity.clone());
            }
            let whitened = project_matrix(
                view_matrix(standardized.get_covariance(class), standardized.dim, standardized.dim),
                basis.as_ref(),
            );
            let mut covariance = flatten_matrix((whitened + ridge * &norm_matrix).as_ref());
            let shrinkage = match settings.shrinkage {
                Some(shrinkage) if moments.counts[class] > 0.0 => shrinkage.max(VARIANCE_TOLERANCE),
                _ => estimate_shrinkage(&covariance, rank, class_row_counts[class]),
            };
            for value in &mut covariance {
                *value *= 1.0 - shrinkage;
            }
            add_scaled(&mut covariance, shrinkage, &identity);
            Ok(covariance)
        })?;
        let means = flatten_matrix(
            multiply_matrices(
                basis.transpose(),
                view_matrix(&standardized.means, standardized.dim, standardized.class_count()),
            )
            .as_ref(),
        );
        let model = GaussianModel {
            dim: rank,
            priors: standardized.priors,
            means,
            covariances: covariances.concat(),
        };

        if let Some(span) = span {
            basis = multiply_matrices(span.directions.as_ref(), basis.as_ref());
            (center, scales) = (span.center, span.scales);
        }
        for column in basis.col_iter_mut() {
            column.iter_mut().zip(&scales).for_each(|(entry, &scale)| {
                *entry = if scale > 0.0 { *entry / scale } else { 0.0 };
            });
        }
        norm_matrix /= norm_matrix.diagonal().column_vector().sum();
        Ok(Self { center, scales, basis, model, effective_row_count, norm_matrix })
    }

    /// Returns the eigenvectors of the relevance matrix log Σ − Σ_y p_y log Σ_y in decreasing order
    /// of eigenvalue, and that matrix. Both are in the coordinates of `subspace`, if given.
    pub fn rank_directions(
        &self,
        job: &Job,
        subspace: Option<MatrixView>,
    ) -> Result<(Mat<f64>, Mat<f64>)> {
        let projected = subspace.map(|basis| self.model.project_onto(basis).model);
        let model = projected.as_ref().unwrap_or(&self.model);
        let dim = model.dim;
        let mut relevance = -TIE_BREAK_WEIGHT
            * subspace.map_or_else(
                || self.norm_matrix.clone(),
                |basis| project_matrix(self.norm_matrix.as_ref(), basis),
            );
        let mixture = model.compute_mixture_covariance();
        let classes = model.iter_present_classes().filter(|_| model.matrix_count() > 1);
        let terms = classes.map(|class| (model.get_covariance(class), -model.priors[class]));
        for term in job.map(terms.chain([(&mixture[..], 1.0)]), |(covariance, factor)| {
            let mut term = Mat::zeros(dim, dim);
            add_logarithm(term.as_mut(), view_matrix(covariance, dim, dim), factor).map(|()| term)
        })? {
            relevance += term;
        }
        Ok((compute_eigenpairs(relevance.as_ref())?.1, relevance))
    }

    /// Converts whitened `directions` to components of the input columns. Each sign is chosen to
    /// make the largest standardized loading positive.
    pub fn build_reduced_model(
        &self,
        mut directions: Mat<f64>,
        compute_information: impl FnOnce(&GaussianModel) -> f64,
    ) -> ReducedModel {
        let mut components = multiply_matrices(self.basis.as_ref(), directions.as_ref());
        for (mut component, mut direction) in
            components.col_iter_mut().zip(directions.col_iter_mut())
        {
            let loadings =
                component.as_ref().iter().zip(&self.scales).map(|(entry, scale)| entry * scale);
            if loadings.fold(0.0, |largest: f64, next| {
                if next.abs() > 1.000_001 * largest.abs() { next } else { largest }
            }) < 0.0
            {
                component *= -1.0;
                direction *= -1.0;
            }
        }
        let model = self.model.project_onto(directions.as_ref()).model;
        let reduction = Reduction::Components(flatten_matrix(components.as_ref()));
        ReducedModel {
            reduction,
            center: self.center.clone(),
            calibration: Calibration::IDENTITY,
            information: compute_information(&model),
            model,
        }
    }
}
