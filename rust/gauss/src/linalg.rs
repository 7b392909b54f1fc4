//! Dense linear algebra from faer. Every operation is single-threaded: callers parallelize over
//! classes, folds or row blocks.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side, Spec};
use mpesr_base::{Error, Result};

pub type MatrixView<'a> = MatRef<'a, f64>;

pub fn view_matrix(values: &[f64], row_count: usize, column_count: usize) -> MatrixView<'_> {
    MatRef::from_column_major_slice(values, row_count, column_count)
}

pub fn view_matrix_mut(
    values: &mut [f64],
    row_count: usize,
    column_count: usize,
) -> MatMut<'_, f64> {
    MatMut::from_column_major_slice_mut(values, row_count, column_count)
}

/// Copies `matrix` in column-major order.
pub fn flatten_matrix(matrix: MatrixView) -> Vec<f64> {
    let mut values = vec![0.0; matrix.nrows() * matrix.ncols()];
    view_matrix_mut(&mut values, matrix.nrows(), matrix.ncols()).copy_from(matrix);
    values
}

pub fn set_product(out: MatMut<f64>, a: MatrixView, b: MatrixView) {
    matmul(out, Accum::Replace, a, b, 1.0, Par::Seq);
}

pub fn add_product(out: MatMut<f64>, a: MatrixView, b: MatrixView, factor: f64) {
    matmul(out, Accum::Add, a, b, factor, Par::Seq);
}

pub fn multiply_matrices(a: MatrixView, b: MatrixView) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    set_product(out.as_mut(), a, b);
    out
}

/// Returns basisᵀ·matrix·basis.
pub fn project_matrix(matrix: MatrixView, basis: MatrixView) -> Mat<f64> {
    multiply_matrices(basis.transpose(), multiply_matrices(matrix, basis).as_ref())
}

/// Adds a·aᵀ to the lower triangle of `out`.
pub fn add_lower_gram(out: MatMut<f64>, a: MatrixView) {
    use triangular::BlockStructure::{Rectangular, TriangularLower};
    let b = a.transpose();
    triangular::matmul(
        out,
        TriangularLower,
        Accum::Add,
        a,
        Rectangular,
        b,
        Rectangular,
        1.0,
        Par::Seq,
    );
}

/// Returns the eigenvalues in decreasing order and their eigenvectors. Reads only the lower
/// triangle of `matrix`.
pub fn compute_eigenpairs(matrix: MatrixView) -> Result<(Vec<f64>, Mat<f64>)> {
    let decomposition = (matrix.self_adjoint_eigen(Side::Lower))
        .map_err(|_| Error::Invalid("an eigendecomposition did not converge".into()))?;
    let values = decomposition.S().column_vector().iter().rev().copied().collect();
    Ok((values, decomposition.U().reverse_cols().to_owned()))
}

/// Adds `factor` times the logarithm of a positive definite matrix to `out`.
pub fn add_logarithm(out: MatMut<f64>, matrix: MatrixView, factor: f64) -> Result<()> {
    let (values, vectors) = compute_eigenpairs(matrix)?;
    let logs: Vec<f64> = values.iter().map(|value| value.max(1e-12).ln()).collect();
    let scaled = Mat::from_fn(logs.len(), logs.len(), |i, j| vectors[(i, j)] * logs[j]);
    add_product(out, scaled.as_ref(), vectors.transpose(), factor);
    Ok(())
}

/// Returns W with Wᵀ·matrix·W = I, or `None` if a Cholesky pivot is below `min_pivot`.
pub fn compute_whitening_matrix(matrix: MatrixView, min_pivot: f64) -> Option<Mat<f64>> {
    let factor = matrix.llt(Side::Lower).ok()?;
    let lower = factor.L();
    if lower.diagonal().column_vector().iter().any(|diagonal| diagonal * diagonal < min_pivot) {
        return None;
    }
    let mut inverse = Mat::zeros(matrix.nrows(), matrix.nrows());
    faer::linalg::triangular_inverse::invert_lower_triangular(inverse.as_mut(), lower, Par::Seq);
    Some(inverse.transpose().to_owned())
}

/// Returns F with F·Fᵀ = `matrix` and as many columns as its numerical rank, in O(size²·rank).
pub fn compute_low_rank_factor(mut matrix: Mat<f64>) -> Result<Mat<f64>> {
    use faer::linalg::cholesky::llt_pivoting::factor::{
        cholesky_in_place, cholesky_in_place_scratch,
    };
    let size = matrix.nrows();
    let (mut permutation, mut inverse_permutation) = (vec![0usize; size], vec![0; size]);
    let mut scratch =
        MemBuffer::new(cholesky_in_place_scratch::<usize, f64>(size, Par::Seq, Spec::default()));
    let stack = MemStack::new(&mut scratch);
    let (pivot_info, _) = cholesky_in_place(
        matrix.as_mut(),
        &mut permutation,
        &mut inverse_permutation,
        Par::Seq,
        stack,
        Spec::default(),
    )
    .map_err(|_| Error::Invalid("a covariance matrix is not positive semidefinite".into()))?;
    Ok(Mat::from_fn(size, pivot_info.rank, |i, j| {
        if j <= inverse_permutation[i] { matrix[(inverse_permutation[i], j)] } else { 0.0 }
    }))
}

pub fn orthonormalize_columns(matrix: MatrixView) -> Mat<f64> {
    matrix.qr().compute_thin_Q()
}
