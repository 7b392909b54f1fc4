//! The sorted columns and column kinds of a subset of rows, without a sort of the whole table.
//! O(rows·columns).

use mpesr_base::{ColumnSorter, Job, Result, Simd, SortedIndex, Table, with_matrix};

use super::columns::{ColumnEntries, ColumnKind, SortedColumns, sort_column};
use crate::Features;

/// The number of columns that are copied together: one cache line of a row-major `f32` table.
const COPIED_COLUMNS: usize = 16;
/// A block of rows stays in cache while each of its columns is read.
const BLOCK_ROWS: usize = 128;
const TASK_ROWS: usize = 1 << 14;

/// Sorts `values`, which are those of `rows` in one column.
fn sort_rows(
    job: &Job,
    sorter: &mut ColumnSorter,
    (column, is_categorical): (usize, bool),
    rows: &[u32],
    values: &[f64],
) -> Result<(ColumnKind, ColumnEntries)> {
    let (kind, mut entries) = sort_column(job, sorter, values, column, is_categorical)?;
    for entry in &mut entries.rows {
        *entry = SortedIndex::new(rows[entry.row()], entry.starts_run());
    }
    Ok((kind, entries))
}

#[inline(always)]
fn convert_to_f64(value: impl Into<f64>) -> f64 {
    value.into()
}

/// Returns the minimum and the maximum of each column in `rows`, ignoring NaN.
fn find_extrema(table: Table, rows: &[u32]) -> (Vec<f64>, Vec<f64>) {
    let mut minima = vec![f64::INFINITY; table.column_count()];
    let mut maxima = vec![f64::NEG_INFINITY; table.column_count()];
    let update_extrema = |min: &mut f64, max: &mut f64, value: f64| {
        *min = if value < *min { value } else { *min };
        *max = if value > *max { value } else { *max };
    };
    Simd::detect().run(
        #[inline(always)]
        || {
            with_matrix!(table, |matrix| {
                if table.is_row_major() {
                    for values in rows.iter().filter_map(|&row| matrix.row(row as usize)) {
                        for ((min, max), &value) in minima.iter_mut().zip(&mut maxima).zip(values) {
                            update_extrema(min, max, convert_to_f64(value));
                        }
                    }
                    return;
                }
                for (column, (min, max)) in minima.iter_mut().zip(&mut maxima).enumerate() {
                    rows.iter().for_each(|&row| {
                        update_extrema(min, max, matrix.get(row as usize, column));
                    });
                }
            });
        },
    );
    (minima, maxima)
}

impl SortedColumns {
    /// Returns the kinds of the columns in `rows`, with entries for the categorical columns only.
    pub(super) fn describe_rows(
        job: &Job,
        table: Table,
        is_categorical: &[bool],
        rows: &[u32],
    ) -> Result<Self> {
        let extrema = job.map(rows.chunks(TASK_ROWS), |rows| Ok(find_extrema(table, rows)))?;
        let columns =
            job.map_with(0..is_categorical.len(), ColumnSorter::default, |sorter, column| {
                if !is_categorical[column] {
                    let min_value =
                        extrema.iter().map(|part| part.0[column]).fold(f64::INFINITY, f64::min);
                    let max_value =
                        extrema.iter().map(|part| part.1[column]).fold(min_value, f64::max);
                    let kind =
                        ColumnKind::Ordered { min_value, value_range: max_value - min_value };
                    return Ok((kind, ColumnEntries { rows: Vec::new(), missing_count: 0 }));
                }
                let values: Vec<f64> =
                    rows.iter().map(|&row| table.get(row as usize, column)).collect();
                let (kind, entries) = sort_rows(job, sorter, (column, true), rows, &values)?;
                Ok((
                    kind.restrict_to_rows(Features::Dense(table), column, &entries, rows.len()),
                    entries,
                ))
            })?;
        Ok(columns.into_iter().collect())
    }

    /// Sorts the rows of one subtree. Value ranges and discounts remain those of `root_kinds`.
    pub(super) fn from_rows(
        job: &Job,
        table: Table,
        root_kinds: &[ColumnKind],
        rows: &[u32],
    ) -> Result<Self> {
        let (mut sorter, mut columns) =
            (ColumnSorter::default(), Vec::with_capacity(root_kinds.len()));
        let mut copied = vec![0.0; rows.len() * COPIED_COLUMNS.min(root_kinds.len())];
        for (kinds, first) in root_kinds.chunks(COPIED_COLUMNS).zip((0..).step_by(COPIED_COLUMNS)) {
            with_matrix!(table, |matrix| {
                for (block, start) in rows.chunks(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
                    for (column, out) in
                        (first..first + kinds.len()).zip(copied.chunks_exact_mut(rows.len()))
                    {
                        for (value, &row) in out[start..].iter_mut().zip(block) {
                            *value = matrix.get(row as usize, column);
                        }
                    }
                }
            });
            for ((&root_kind, column), values) in
                kinds.iter().zip(first..).zip(copied.chunks_exact(rows.len()))
            {
                let is_categorical = matches!(root_kind, ColumnKind::Categorical { .. });
                let (kind, entries) =
                    sort_rows(job, &mut sorter, (column, is_categorical), rows, values)?;
                let kind = match (kind, root_kind) {
                    (
                        ColumnKind::Ordered { min_value, .. },
                        ColumnKind::Ordered { value_range, .. },
                    ) => ColumnKind::Ordered { min_value, value_range },
                    _ => root_kind,
                };
                columns.push((kind, entries));
            }
        }
        Ok(columns.into_iter().collect())
    }
}
