//! Borrowed views of a caller's matrix, row-major or column-major, `f32` or `f64`.

use std::ops::Range;

use crate::{Error, Result};

pub trait Float: Copy + Default + Send + Sync + Into<f64> + 'static {}
impl Float for f32 {}
impl Float for f64 {}

#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    values: &'a [T],
    pub rows: usize,
    pub columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a, T: Float> Matrix<'a, T> {
    pub fn row_major(values: &'a [T], rows: usize, columns: usize) -> Self {
        assert_eq!(values.len(), rows * columns);
        Self { values, rows, columns, row_stride: columns, column_stride: 1 }
    }

    pub fn column_major(values: &'a [T], rows: usize, columns: usize) -> Self {
        Self { row_stride: 1, column_stride: rows, ..Self::row_major(values, rows, columns) }
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.row_stride + column * self.column_stride].into()
    }

    /// Returns the row as a slice, if it is contiguous.
    #[inline(always)]
    pub fn row(&self, row: usize) -> Option<&'a [T]> {
        (self.column_stride == 1).then(|| &self.values[row * self.row_stride..][..self.columns])
    }

    /// Returns the column as a slice, if it is contiguous.
    #[inline(always)]
    pub fn column(&self, column: usize) -> Option<&'a [T]> {
        (self.row_stride == 1).then(|| &self.values[column * self.column_stride..][..self.rows])
    }

    /// Returns [`Error::NotFinite`] if `rows` contain infinity, or NaN unless `allow_nan` is set.
    #[inline(always)]
    pub fn ensure_finite(&self, rows: Range<usize>, allow_nan: bool) -> Result<()> {
        let is_invalid = |value: f64| value.is_infinite() | (value.is_nan() & !allow_nan);
        let any_invalid =
            |values: &[T]| values.iter().fold(false, |any, &x| any | is_invalid(x.into()));
        if self.column_stride == 1
            && !any_invalid(&self.values[rows.start * self.row_stride..rows.end * self.row_stride])
        {
            return Ok(());
        }
        for column in 0..self.columns {
            if self.column(column).is_none_or(|values| any_invalid(&values[rows.clone()]))
                && let Some(invalid_value) =
                    rows.clone().map(|row| self.get(row, column)).find(|&x| is_invalid(x))
            {
                let what = if invalid_value.is_nan() { "NaN" } else { "infinity" };
                return Err(Error::NotFinite { column, what });
            }
        }
        Ok(())
    }
}

/// A matrix whose precision is known only at run time.
#[derive(Clone, Copy)]
pub enum Table<'a> {
    Single(Matrix<'a, f32>),
    Double(Matrix<'a, f64>),
}

/// Evaluates the expression with the [`Table`]'s matrix, compiled once for each precision.
#[macro_export]
macro_rules! with_matrix {
    ($table:expr, |$matrix:ident| $body:expr) => {
        match $table {
            $crate::Table::Single($matrix) => $body,
            $crate::Table::Double($matrix) => $body,
        }
    };
}

impl Table<'_> {
    pub fn row_count(&self) -> usize {
        with_matrix!(self, |matrix| matrix.rows)
    }

    pub fn column_count(&self) -> usize {
        with_matrix!(self, |matrix| matrix.columns)
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        with_matrix!(self, |matrix| matrix.get(row, column))
    }

    pub fn is_row_major(&self) -> bool {
        with_matrix!(self, |matrix| matrix.column_stride == 1)
    }

    /// See [`Matrix::ensure_finite`].
    #[inline(always)]
    pub fn ensure_finite(&self, rows: Range<usize>, allow_nan: bool) -> Result<()> {
        with_matrix!(self, |matrix| matrix.ensure_finite(rows, allow_nan))
    }

    /// Copies `columns` into `out` in column-major order.
    pub fn copy_columns(&self, columns: Range<usize>, out: &mut Vec<f64>) {
        // A block of rows stays in cache while each of its columns is read.
        const BLOCK_ROWS: usize = 128;
        let rows = self.row_count();
        out.resize(rows * columns.len(), 0.0);
        with_matrix!(self, |matrix| {
            for start in (0..rows).step_by(BLOCK_ROWS) {
                for (column, out) in columns.clone().zip(out.chunks_exact_mut(rows)) {
                    for (row, value) in (start..).zip(&mut out[start..rows.min(start + BLOCK_ROWS)])
                    {
                        *value = matrix.get(row, column);
                    }
                }
            }
        });
    }
}
