//! Selects the ridge added to the pooled covariance's diagonal when there are few rows per
//! dimension. O(dim³).
//!
//! The default ridge depends only on the row count and the dimension. It is too large for data such
//! as spectra, whose classes differ in directions of very small variance. LDA is a regression on
//! the class indicators, so generalized cross-validation (GCV; Golub, Heath and Wahba 1979) can
//! detect that case from the moments.

use mpesr_base::Result;

use crate::linalg::{MatrixView, add_product, compute_eigenpairs, multiply_matrices};

/// The ratio of successive candidate ridges: two candidates per decade.
const GRID_RATIO: f64 = 0.316;
const GRID_SIZE: i32 = 15;
/// GCV is noisy, so the default ridge is kept unless its error exceeds the minimum by this factor.
const DEFAULT_ERROR_RATIO: f64 = 2.0;
/// Otherwise the largest ridge with an error within this factor of the minimum is selected.
const SELECTION_ERROR_RATIO: f64 = 1.25;

/// Returns a ridge of at most `default_ridge`. `between_factor` is F, with one column per class,
/// such that F·Fᵀ is the between-class covariance.
pub fn select_ridge(
    default_ridge: f64,
    pooled: MatrixView,
    between_factor: MatrixView,
    class_count: usize,
    row_count: f64,
) -> Result<f64> {
    let mut mixture = pooled.to_owned();
    add_product(mixture.as_mut(), between_factor, between_factor.transpose(), 1.0);
    let (variances, eigenvectors) = compute_eigenpairs(mixture.as_ref())?;
    let between = multiply_matrices(eigenvectors.transpose(), between_factor);
    let compute_gcv_error = |ridge: f64| {
        let (mut residual, mut degrees_of_freedom) = ((class_count - 1) as f64, row_count - 1.0);
        for (&variance, between) in variances.iter().zip(between.row_iter()) {
            let regularized = variance.max(0.0) + ridge;
            residual -=
                between.squared_norm_l2() * (regularized + ridge) / (regularized * regularized);
            degrees_of_freedom -= 1.0 - ridge / regularized;
        }
        // A residual below 1e-9 is rounding error.
        if residual > 1e-9 && degrees_of_freedom > 0.0 {
            residual / (degrees_of_freedom * degrees_of_freedom)
        } else {
            f64::INFINITY
        }
    };
    let candidates: Vec<_> = (0..GRID_SIZE)
        .map(|step| default_ridge * GRID_RATIO.powi(step))
        .map(|ridge| (ridge, compute_gcv_error(ridge)))
        .collect();
    let min_error = candidates.iter().map(|pair| pair.1).fold(f64::INFINITY, f64::min);
    let max_ratio = if candidates[0].1 > DEFAULT_ERROR_RATIO * min_error {
        SELECTION_ERROR_RATIO
    } else {
        DEFAULT_ERROR_RATIO
    };
    Ok(candidates
        .iter()
        .find(|pair| pair.1 <= max_ratio * min_error)
        .map_or(default_ridge, |pair| pair.0))
}
