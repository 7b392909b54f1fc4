//! Reads table rows relative to an origin, which avoids cancellation. O(rows·columns).

use mpesr_base::{ClassificationDataset, Error, Result, Table, with_matrix};

use crate::linalg::view_matrix_mut;

/// A standard deviation up to this fraction of the mean is the rounding error of a few operations.
const ROUNDING_TOLERANCE: f64 = 4.0 * f64::EPSILON;
/// The squared difference of two values below this magnitude can underflow to zero.
const UNDERFLOW_MAGNITUDE: f64 = 1e-140;

/// Returns `variance`, or zero if the column is constant up to rounding error.
pub fn discard_rounding_noise(variance: f64, mean: f64) -> f64 {
    if variance.sqrt() <= ROUNDING_TOLERANCE * mean.abs() { 0.0 } else { variance }
}

/// Returns whether `column` varies, but only among values below [`UNDERFLOW_MAGNITUDE`].
fn has_underflowing_variance(table: Table, column: usize) -> bool {
    let mut is_varying = false;
    (0..table.row_count()).all(|row| {
        let value = table.get(row, column);
        is_varying |= value != table.get(0, column);
        value.abs() < UNDERFLOW_MAGNITUDE
    }) && is_varying
}

/// Returns the total weight, the row count and the first row of each class.
pub fn summarize_classes(
    data: ClassificationDataset,
    rows: &[u32],
) -> (Vec<f64>, Vec<f64>, Vec<f64>) {
    let dim = data.table.column_count();
    let (mut weights, mut counts) = (vec![0.0; data.classes], vec![0.0; data.classes]);
    let mut first_rows = vec![0.0; data.classes * dim];
    for &row in rows {
        let class = data.get_label(row);
        if counts[class] == 0.0 {
            (0..dim).for_each(|j| first_rows[class * dim + j] = data.table.get(row as usize, j));
        }
        counts[class] += 1.0;
        weights[class] += data.get_weight(row);
    }
    (weights, counts, first_rows)
}

/// Writes `row − get_origin(row)` to `buffer` in the table's memory order. The returned view has
/// one column per row.
#[inline(always)]
pub fn gather_centered_rows<'a, 'o>(
    table: Table,
    rows: &[u32],
    get_origin: impl Fn(u32) -> &'o [f64],
    buffer: &'a mut Vec<f64>,
) -> faer::MatMut<'a, f64> {
    let dim = table.column_count();
    buffer.resize(rows.len() * dim, 0.0);
    with_matrix!(table, |matrix| {
        if table.is_row_major() {
            for (&row, out) in rows.iter().zip(buffer.chunks_exact_mut(dim)) {
                let values = matrix.row(row as usize).unwrap_or_default();
                for ((out, &value), origin) in out.iter_mut().zip(values).zip(get_origin(row)) {
                    *out = Into::<f64>::into(value) - origin;
                }
            }
            view_matrix_mut(buffer, dim, rows.len())
        } else {
            for (column, out) in buffer.chunks_exact_mut(rows.len()).enumerate() {
                for (out, &row) in out.iter_mut().zip(rows) {
                    *out = matrix.get(row as usize, column) - get_origin(row)[column];
                }
            }
            view_matrix_mut(buffer, rows.len(), dim).transpose_mut()
        }
    })
}

/// Returns an error naming the first column whose sum of squares is NaN or near overflow or
/// underflow.
pub fn check_sums_of_squares(
    table: Table,
    sums_of_squares: impl Iterator<Item = f64>,
) -> Result<()> {
    for (column, sum) in sums_of_squares.enumerate() {
        let is_representable = if sum == 0.0 {
            !has_underflowing_variance(table, column)
        } else {
            (1e-290..1e290).contains(&sum.abs())
        };
        if !is_representable {
            table.ensure_finite(0..table.row_count(), false)?;
            return Err(Error::NotFinite {
                column,
                what: "values too large or too small to square",
            });
        }
    }
    Ok(())
}
