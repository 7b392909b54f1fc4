//! The feature matrix of a tree: dense, or compressed sparse rows. Reading one value is O(1), or
//! O(log entries) in a sparse row.

use std::ops::Range;

use mpesr_base::{Error, Result, Table, ensure, with_matrix};

/// Compressed sparse rows. Entries that are not stored are zero.
#[derive(Clone, Copy)]
pub struct SparseRows<'a> {
    starts: &'a [i64],
    /// Column indices, strictly ascending within each row.
    indices: &'a [i32],
    values: &'a [f64],
    pub column_count: usize,
}

/// The stored entries of one column, by ascending row index.
#[derive(Clone, Default)]
pub struct SparseColumn {
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
}

impl<'a> SparseRows<'a> {
    pub fn new(
        starts: &'a [i64],
        indices: &'a [i32],
        values: &'a [f64],
        column_count: usize,
    ) -> Result<Self> {
        let is_valid_row = |bounds: &[i64]| {
            let row = indices.get(bounds[0] as usize..bounds[1] as usize);
            row.is_some_and(|row| {
                let is_ascending =
                    row.iter().zip(row.iter().skip(1)).fold(true, |all, (a, b)| all & (a < b));
                is_ascending
                    && row
                        .first()
                        .into_iter()
                        .chain(row.last())
                        .all(|&end| (end as usize) < column_count)
            })
        };
        ensure!(
            !starts.is_empty()
                && indices.len() == values.len()
                && starts.windows(2).all(is_valid_row),
            "the sparse X has indices that are out of order or out of range"
        );
        Ok(Self { starts, indices, values, column_count })
    }

    fn get_entry_range(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start] as usize..self.starts[rows.end] as usize
    }

    /// Yields the column index and value of each stored entry of `rows`.
    #[inline]
    pub fn iter_entries(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let range = self.get_entry_range(rows);
        self.indices[range.clone()]
            .iter()
            .zip(&self.values[range])
            .map(|(&column, &value)| (column as usize, value))
    }

    fn get_value(&self, row: usize, column: usize) -> f64 {
        let range = self.get_entry_range(row..row + 1);
        let position = self.indices[range.clone()].binary_search(&(column as i32));
        position.map_or(0.0, |position| self.values[range.start + position])
    }

    pub fn to_columns(&self) -> Vec<SparseColumn> {
        let mut columns = vec![SparseColumn::default(); self.column_count];
        for row in 0..self.starts.len() - 1 {
            for (column, value) in self.iter_entries(row..row + 1) {
                columns[column].rows.push(row as u32);
                columns[column].values.push(value);
            }
        }
        columns
    }
}

#[derive(Clone, Copy)]
pub enum Features<'a> {
    Dense(Table<'a>),
    Sparse(SparseRows<'a>),
}

impl Features<'_> {
    pub fn row_count(&self) -> usize {
        match self {
            Self::Dense(table) => table.row_count(),
            Self::Sparse(sparse) => sparse.starts.len() - 1,
        }
    }

    pub fn column_count(&self) -> usize {
        match self {
            Self::Dense(table) => table.column_count(),
            Self::Sparse(sparse) => sparse.column_count,
        }
    }

    /// How many values are stored.
    pub fn stored_value_count(&self) -> usize {
        match self {
            Self::Dense(table) => table.row_count() * table.column_count(),
            Self::Sparse(sparse) => sparse.values.len(),
        }
    }

    #[inline]
    pub fn get_value(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::Dense(table) => table.get(row, column),
            Self::Sparse(sparse) => sparse.get_value(row, column),
        }
    }

    /// Appends each of `rows` with its value in `column`. The loop is short, so cache misses overlap.
    pub fn extend_with_values(&self, out: &mut Vec<(f64, u32)>, rows: &[u32], column: usize) {
        match self {
            Self::Dense(table) => with_matrix!(table, |matrix| {
                out.extend(rows.iter().map(|&row| (matrix.get(row as usize, column), row)));
            }),
            Self::Sparse(sparse) => {
                out.extend(rows.iter().map(|&row| (sparse.get_value(row as usize, column), row)));
            }
        }
    }

    /// Rejects infinite values. NaN is allowed, and means missing.
    #[inline(always)]
    pub fn ensure_no_infinity(&self, rows: Range<usize>) -> Result<()> {
        let sparse = match self {
            Self::Dense(table) => return table.ensure_finite(rows, true),
            Self::Sparse(sparse) => sparse,
        };
        let values = &sparse.values[sparse.get_entry_range(rows.clone())];
        if values.iter().fold(false, |any, value| any | value.is_infinite())
            && let Some((column, _)) = sparse.iter_entries(rows).find(|entry| entry.1.is_infinite())
        {
            return Err(Error::NotFinite { column, what: "infinity" });
        }
        Ok(())
    }
}
