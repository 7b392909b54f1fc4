//! The Cholesky factor of a subset's covariance, bordered by the row that each candidate column
//! would add. O(size²·candidates), one candidate per SIMD lane.

use mpesr_base::{add_scaled, ln};

#[derive(Default)]
pub struct BorderedCholesky {
    /// The factor's entries in column-major order, with shape (size + candidates, size).
    loadings: Vec<f64>,
    /// Each column's variance and mean difference, conditional on the subset.
    pub residual_variances: Vec<f64>,
    differences: Vec<f64>,
    pub min_pivot: f64,
    log_det: f64,
    squared_distance: f64,
}

impl BorderedCholesky {
    /// Factorizes for the subset's `size` columns followed by the candidates. `covariances` holds
    /// the variances of all these columns, then their covariances with each subset column.
    #[inline(always)]
    pub fn compute_factor(&mut self, size: usize, covariances: &[f64], differences: &[f64]) {
        let column_count = differences.len();
        covariances[..column_count].clone_into(&mut self.residual_variances);
        covariances[column_count..].clone_into(&mut self.loadings);
        differences.clone_into(&mut self.differences);
        (self.log_det, self.squared_distance, self.min_pivot) = (0.0, 0.0, f64::INFINITY);
        for index in 0..size {
            let (previous, current) =
                self.loadings[..(index + 1) * column_count].split_at_mut(index * column_count);
            for loadings in previous.chunks_exact(column_count) {
                add_scaled(current, -loadings[index], loadings);
            }
            let pivot = self.residual_variances[index].max(1e-300);
            let inverse_diagonal = pivot.sqrt().recip();
            let whitened_difference = self.differences[index] * inverse_diagonal;
            for ((loading, residual_variance), difference) in
                current.iter_mut().zip(&mut self.residual_variances).zip(&mut self.differences)
            {
                *loading *= inverse_diagonal;
                *residual_variance -= *loading * *loading;
                *difference -= *loading * whitened_difference;
            }
            self.log_det += ln(pivot);
            self.min_pivot = self.min_pivot.min(pivot);
            self.squared_distance += whitened_difference * whitened_difference;
        }
    }

    /// Iterates over the log determinants of the subset extended by each column.
    #[inline(always)]
    pub fn iter_log_dets(&self) -> impl Iterator<Item = f64> {
        self.residual_variances
            .iter()
            .map(|residual_variance| self.log_det + ln(residual_variance.max(1e-300)))
    }

    /// Iterates over the squared Mahalanobis distances in the subset extended by each column.
    #[inline(always)]
    pub fn iter_squared_distances(&self) -> impl Iterator<Item = f64> {
        self.differences.iter().zip(&self.residual_variances).map(
            |(difference, residual_variance)| {
                self.squared_distance + difference * difference / residual_variance.max(1e-300)
            },
        )
    }

    /// Returns the variance of column `index`, conditional on the subset columns that precede it.
    pub fn get_pivot(&self, index: usize) -> f64 {
        self.iter_row(index)
            .nth(index)
            .map_or(self.residual_variances[index], |diagonal| diagonal * diagonal)
            .max(1e-300)
    }

    /// Iterates over row `index` of the factor, in the subset's columns.
    pub fn iter_row(&self, index: usize) -> impl Iterator<Item = f64> {
        self.loadings[index.min(self.loadings.len())..]
            .iter()
            .step_by(self.residual_variances.len())
            .copied()
    }
}
