//! Cholesky factors of covariance matrices, stored as row-major lower triangles. They give
//! divergences in O(dim³) and random samples in O(dim²) each.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatRef, Par, Side};
use mpesr_base::{Job, Result, Simd, add_scaled, ensure};

use crate::linalg::{flatten_matrix, view_matrix};

const VALUES_PER_TASK: usize = 1 << 15;

/// Returns the Cholesky factor of a symmetric positive definite `matrix`, which errors call `name`.
pub fn compute_factor(name: &str, matrix: &[f64], dim: usize) -> Result<Vec<f64>> {
    let matrix = view_matrix(matrix, dim, dim);
    let scales: Vec<f64> = (0..dim).map(|i| matrix[(i, i)].abs().sqrt()).collect();
    let is_symmetric_at = |i: usize, j: usize| {
        (matrix[(i, j)] - matrix[(j, i)]).abs() <= 1e-6 * scales[i] * scales[j]
    };
    ensure!((0..dim).all(|i| (0..i).all(|j| is_symmetric_at(i, j))), "{name} is not symmetric");
    let factor = matrix.llt(Side::Lower).map_or_default(|llt| flatten_matrix(llt.L().transpose()));
    // Because of rounding, some singular matrices factorize with a pivot near machine epsilon.
    let has_positive_pivot =
        |i: usize| factor.get(i * (dim + 1)).is_some_and(|&pivot| pivot > 1e-7 * scales[i]);
    ensure!((0..dim).all(has_positive_pivot), "{name} is not positive definite");
    Ok(factor)
}

/// Converts each standard normal row of `values` to a sample from the Gaussian of its label.
pub fn apply_class_distributions(
    job: &Job,
    values: &mut [f64],
    labels: &[i64],
    means: &[f64],
    factors: &[f64],
) -> Result<()> {
    let dim = factors.len() / means.len();
    let columns: Vec<f64> = factors
        .chunks_exact(dim * dim)
        .flat_map(|factor| flatten_matrix(view_matrix(factor, dim, dim).transpose()))
        .collect();
    let rows_per_task = VALUES_PER_TASK.div_ceil(dim);
    job.map(
        values.chunks_mut(rows_per_task * dim).zip(labels.chunks(rows_per_task)),
        |(values, labels)| {
            Simd::detect().run(
                #[inline(always)]
                || {
                    let mut normals = vec![0.0; dim];
                    for (row, &class) in values.chunks_exact_mut(dim).zip(labels) {
                        normals.copy_from_slice(row);
                        row.copy_from_slice(&means[class as usize * dim..][..dim]);
                        let factor = columns[class as usize * dim * dim..].chunks_exact(dim);
                        normals
                            .iter()
                            .zip(factor)
                            .for_each(|(&normal, column)| add_scaled(row, normal, column));
                    }
                },
            );
            Ok(())
        },
    )?;
    Ok(())
}

/// Returns the Bhattacharyya distance between two Gaussians: their mean Kullback–Leibler divergence
/// from the Gaussian with the average mean and covariance.
pub fn compute_bhattacharyya_distance(
    mean_difference: &[f64],
    covariances: [&[f64]; 2],
    factors: [&[f64]; 2],
) -> Result<f64> {
    let mean_covariance: Vec<f64> =
        covariances[0].iter().zip(covariances[1]).map(|(a, b)| a.midpoint(*b)).collect();
    let mean_factor =
        compute_factor("the mean of the covariances", &mean_covariance, mean_difference.len())?;
    let half_difference: Vec<f64> =
        mean_difference.iter().map(|mean_difference| 0.5 * mean_difference).collect();
    Ok(factors
        .iter()
        .map(|factor| 0.5 * compute_kl_divergence(&half_difference, factor, &mean_factor))
        .sum())
}

/// Returns D(N(mean_difference, A·Aᵀ) ‖ N(0, B·Bᵀ)) for A = `factor0` and B = `factor1`. It is
/// summed from non-negative terms, without forming a determinant.
pub fn compute_kl_divergence(mean_difference: &[f64], factor0: &[f64], factor1: &[f64]) -> f64 {
    let dim = mean_difference.len();
    let mut whitened =
        Mat::from_fn(
            dim,
            dim + 1,
            |i, j| if j < dim { factor0[i * dim + j] } else { mean_difference[i] },
        );
    solve_lower_triangular_in_place(
        MatRef::from_row_major_slice(factor1, dim, dim),
        whitened.as_mut(),
        Par::Seq,
    );
    let mut sum = 0.0;
    for i in 0..dim {
        // x² − 1 − 2·ln x, split into two terms that avoid cancellation near x = 1.
        let ratio = std::mem::take(&mut whitened[(i, i)]);
        sum += (ratio - 1.0).powi(2) + 2.0 * mpesr_base::compute_kl_term(1.0, ratio, 1.0 - ratio);
    }
    f64::midpoint(sum, whitened.squared_norm_l2())
}
