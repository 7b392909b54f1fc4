//! Inverses and log determinants of many positive definite matrices of one size, O(dim³) each.
//!
//! Small matrices are inverted with the sweep operator in batches of eight, one per SIMD lane,
//! because the overhead of one library call per matrix would exceed the arithmetic.

use mpesr_base::ln;

use crate::linalg::{compute_whitening_matrix, set_product, view_matrix, view_matrix_mut};

const LANES: usize = 8;
/// Larger matrices are inverted one at a time by Cholesky factorization.
const MAX_SWEEP_DIM: usize = 64;
/// A pivot below this fraction of its diagonal entry marks the matrix as singular.
const PIVOT_TOLERANCE: f64 = 1e-14;
type Lanes = [f64; LANES];

/// For each matrix index, calls `fill` to write the matrix, then `consume` with its inverse and log
/// determinant. The log determinant of a singular matrix is NaN.
#[inline(always)]
pub fn invert_each(
    dim: usize,
    matrix_count: usize,
    mut fill: impl FnMut(usize, &mut [f64]),
    mut consume: impl FnMut(usize, &[f64], f64),
) {
    let mut matrix = vec![0.0; dim * dim];
    if dim > MAX_SWEEP_DIM {
        for index in 0..matrix_count {
            fill(index, &mut matrix);
            let log_det = compute_whitening_matrix(view_matrix(&matrix, dim, dim), 0.0).map_or(
                f64::NAN,
                |whitening| {
                    set_product(
                        view_matrix_mut(&mut matrix, dim, dim),
                        whitening.as_ref(),
                        whitening.transpose(),
                    );
                    (0..dim).map(|i| -2.0 * whitening[(i, i)].ln()).sum()
                },
            );
            consume(index, &matrix, log_det);
        }
        return;
    }
    let mut lower = vec![[0.0; LANES]; dim * (dim + 1) / 2];
    for first in (0..matrix_count).step_by(LANES) {
        let lane_count = LANES.min(matrix_count - first);
        for lane in 0..lane_count {
            fill(first + lane, &mut matrix);
            for i in 0..dim {
                for (entry, &value) in
                    lower[i * (i + 1) / 2..][..=i].iter_mut().zip(&matrix[i * dim..])
                {
                    entry[lane] = value;
                }
            }
        }
        let log_dets = apply_sweep_operator(&mut lower, dim);
        for lane in 0..lane_count {
            for i in 0..dim {
                for (j, entry) in lower[i * (i + 1) / 2..][..=i].iter().enumerate() {
                    (matrix[i * dim + j], matrix[j * dim + i]) = (-entry[lane], -entry[lane]);
                }
            }
            consume(first + lane, &matrix, log_dets[lane]);
        }
    }
}

/// Returns the concatenated inverses and the log determinants.
#[inline(always)]
pub fn invert_all(dim: usize, matrices: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (mut inverses, mut log_dets) = (Vec::with_capacity(matrices.len()), Vec::new());
    invert_each(
        dim,
        matrices.len() / (dim * dim),
        |index, out| out.copy_from_slice(&matrices[index * dim * dim..][..dim * dim]),
        |_, inverse, log_det| {
            inverses.extend(inverse);
            log_dets.push(log_det);
        },
    );
    (inverses, log_dets)
}

/// Replaces packed lower triangles by those of the negated inverses (Goodnight 1979), and returns
/// the log determinants.
#[inline(always)]
fn apply_sweep_operator(lower: &mut [Lanes], dim: usize) -> Lanes {
    let get_packed_index = |i: usize, j: usize| i.max(j) * (i.max(j) + 1) / 2 + i.min(j);
    let diagonal: Vec<Lanes> = (0..dim).map(|i| lower[get_packed_index(i, i)]).collect();
    let mut column = diagonal.clone();
    let mut log_dets = [0.0; LANES];
    for pivot in 0..dim {
        for (i, entry) in column.iter_mut().enumerate() {
            *entry = lower[get_packed_index(i, pivot)];
        }
        let mut inverse = [0.0; LANES];
        for lane in 0..LANES {
            let value = column[pivot][lane];
            log_dets[lane] += if value > PIVOT_TOLERANCE * diagonal[pivot][lane].abs() {
                ln(value)
            } else {
                f64::NAN
            };
            inverse[lane] = 1.0 / value;
        }
        for i in 0..dim {
            let mut factor = column[i];
            for lane in 0..LANES {
                factor[lane] *= inverse[lane];
            }
            for (entry, other) in lower[get_packed_index(i, 0)..][..=i].iter_mut().zip(&column) {
                let mut updated = *entry;
                for lane in 0..LANES {
                    updated[lane] -= factor[lane] * other[lane];
                }
                *entry = updated;
                // Makes the compiler vectorize across lanes, not along the matrix row.
                std::hint::black_box(());
            }
        }
        for (i, entry) in column.iter().enumerate() {
            lower[get_packed_index(i, pivot)] =
                std::array::from_fn(|lane| entry[lane] * inverse[lane]);
        }
        lower[get_packed_index(pivot, pivot)] = inverse.map(|value| -value);
    }
    log_dets
}
