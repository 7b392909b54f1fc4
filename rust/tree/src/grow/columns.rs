//! The sorted columns that all folds share. Selecting one fold's rows is O(entries).
//!
//! A column lists its missing rows, then the other rows by descending value. An ordered column
//! omits the rows at its minimum: they never go right, and in sparse data they are the majority.

use mpesr_base::{ColumnSorter, Error, Job, Result, SortedIndex, Table, ensure, ensure_memory};

use super::discount::Discount;
use crate::features::{Features, SparseColumn};

/// Above this many categories, a column's gain is always discounted for chance.
const MAX_LOW_CARDINALITY: usize = 32;
/// Values copied out of X at a time, so that a row-major X is read in whole cache lines.
const COPIED_VALUES: usize = 1 << 21;

#[derive(Clone, Copy)]
pub enum ColumnKind {
    /// `min_value` is the value of the omitted rows; `value_range` is that of the selected rows.
    Ordered {
        min_value: f64,
        value_range: f64,
    },
    Categorical {
        discount: Discount,
    },
}

pub struct ColumnEntries {
    pub rows: Vec<SortedIndex>,
    pub missing_count: usize,
}

pub struct SortedColumns {
    kinds: Vec<ColumnKind>,
    entries: Vec<ColumnEntries>,
}

impl ColumnKind {
    /// Recomputes the value range or cardinality on the `row_count` rows in `entries`.
    pub(super) fn restrict_to_rows(
        self,
        features: Features,
        column: usize,
        entries: &ColumnEntries,
        row_count: usize,
    ) -> Self {
        let present = &entries.rows[entries.missing_count..];
        let value = |entry: &SortedIndex| features.get_value(entry.row(), column);
        match self {
            Self::Ordered { min_value, .. } => {
                let lowest = present
                    .last()
                    .filter(|_| entries.rows.len() == row_count)
                    .map_or(min_value, value);
                Self::Ordered {
                    min_value,
                    value_range: present.first().map_or(min_value, value) - lowest,
                }
            }
            Self::Categorical { .. } => {
                let category_count = present.iter().filter(|entry| entry.starts_run()).count();
                let discount = if category_count > MAX_LOW_CARDINALITY {
                    Discount::HighCardinality
                } else {
                    Discount::None
                };
                Self::Categorical { discount }
            }
        }
    }
}

pub(super) fn sort_column(
    job: &Job,
    sorter: &mut ColumnSorter,
    values: &[f64],
    column: usize,
    is_categorical: bool,
) -> Result<(ColumnKind, ColumnEntries)> {
    let (mut min_value, mut all_finite) = (f64::INFINITY, true);
    for &value in values {
        min_value = if value < min_value { value } else { min_value };
        all_finite &= value.is_finite();
    }
    let mut rows = Vec::new();
    if !all_finite {
        if values.iter().any(|value| value.is_infinite()) {
            return Err(Error::NotFinite { column, what: "infinity" });
        }
        let missing_rows = (0..).zip(values).filter(|(_, value)| value.is_nan());
        rows.extend(
            missing_rows.enumerate().map(|(index, (row, _))| SortedIndex::new(row, index == 0)),
        );
    }
    let missing_count = rows.len();
    let kind = if is_categorical {
        ensure!(min_value >= 0.0, "categorical column {column} has a negative code");
        min_value = -1.0;
        ColumnKind::Categorical { discount: Discount::None }
    } else {
        ColumnKind::Ordered { min_value, value_range: 0.0 }
    };
    sorter.sort_above(job, values, min_value, &mut rows)?;
    Ok((kind, ColumnEntries { rows, missing_count }))
}

fn sort_dense(
    job: &Job,
    features: Table,
    is_categorical: &[bool],
) -> Result<Vec<(ColumnKind, ColumnEntries)>> {
    let (rows, columns) = (features.row_count(), features.column_count());
    let group_size = (COPIED_VALUES / rows.max(1)).min(columns / job.thread_count()).clamp(1, 16);
    let scratch_bytes = job.thread_count().min(columns) * (16 + 8 * group_size);
    ensure_memory(rows as f64 * (4 * columns + scratch_bytes) as f64, "sorting the columns of X")?;
    let scratch = <(ColumnSorter, Vec<f64>)>::default;
    let groups =
        job.map_with((0..columns).step_by(group_size), scratch, |(sorter, copied), first| {
            features.copy_columns(first..columns.min(first + group_size), copied);
            (copied.chunks_exact(rows).zip(first..))
                .map(|(values, column)| {
                    sort_column(job, sorter, values, column, is_categorical[column])
                })
                .collect::<Result<Vec<_>>>()
        })?;
    Ok(groups.into_iter().flatten().collect())
}

/// A column's implicit zeros are materialized only if it has a negative value.
fn sort_sparse(
    job: &Job,
    columns: Vec<SparseColumn>,
    row_count: usize,
) -> Result<Vec<(ColumnKind, ColumnEntries)>> {
    let has_negative_value = |column: &SparseColumn| column.values.iter().any(|&value| value < 0.0);
    let dense_count = columns.iter().filter(|column| has_negative_value(column)).count();
    ensure_memory(
        4.0 * row_count as f64 * dense_count as f64,
        "sorting the columns of X that have negative values",
    )?;
    job.map_with(
        columns.into_iter().enumerate(),
        ColumnSorter::default,
        |sorter, (index, mut column)| {
            if has_negative_value(&column) {
                let mut values = vec![0.0; row_count];
                column
                    .rows
                    .iter()
                    .zip(column.values)
                    .for_each(|(&row, value)| values[row as usize] = value);
                return sort_column(job, sorter, &values, index, false);
            }
            // One explicit zero represents all implicit ones, and is omitted as the minimum.
            column.values.extend((column.rows.len() < row_count).then_some(0.0));
            let (kind, mut entries) = sort_column(job, sorter, &column.values, index, false)?;
            for entry in &mut entries.rows {
                *entry = SortedIndex::new(column.rows[entry.row()], entry.starts_run());
            }
            Ok((kind, entries))
        },
    )
}

impl FromIterator<(ColumnKind, ColumnEntries)> for SortedColumns {
    fn from_iter<I: IntoIterator<Item = (ColumnKind, ColumnEntries)>>(columns: I) -> Self {
        let (kinds, entries) = columns.into_iter().unzip();
        Self { kinds, entries }
    }
}

impl SortedColumns {
    /// Categorical columns hold whole-number codes.
    pub fn new(job: &Job, features: Features, is_categorical: &[bool]) -> Result<Self> {
        let (rows, columns) = (features.row_count(), features.column_count());
        ensure!(
            is_categorical.len() == columns,
            "is_categorical has length {}; expected {columns}",
            is_categorical.len()
        );
        let sorted = match features {
            Features::Dense(features) => sort_dense(job, features, is_categorical)?,
            Features::Sparse(sparse) => {
                ensure!(!is_categorical.contains(&true), "categorical features require a dense X");
                sort_sparse(job, sparse.to_columns(), rows)?
            }
        };
        let (kinds, entries) = (sorted.into_iter().enumerate())
            .map(|(column, (kind, entries))| {
                (kind.restrict_to_rows(features, column, &entries, rows), entries)
            })
            .unzip();
        Ok(Self { kinds, entries })
    }

    pub fn byte_count(&self) -> usize {
        self.entries.iter().map(|column| size_of_val(&column.rows[..])).sum()
    }

    /// Returns the sorted columns restricted to `rows`, which may contain duplicates.
    pub fn select_rows(&self, job: &Job, features: Features, rows: &[u32]) -> Result<Self> {
        let mut multiplicities = vec![0u8; features.row_count()];
        for &row in rows {
            ensure!((row as usize) < multiplicities.len(), "row index {row} is out of range");
            let count = &mut multiplicities[row as usize];
            ensure!(*count < u8::MAX, "a fold may repeat a row at most {} times", u8::MAX);
            *count += 1;
        }
        let columns = job.map(self.entries.iter().enumerate(), |(column, all)| {
            let missing_rows = &all.rows[..all.missing_count];
            let entries = ColumnEntries {
                missing_count: missing_rows
                    .iter()
                    .map(|entry| usize::from(multiplicities[entry.row()]))
                    .sum(),
                rows: repeat_entries(&all.rows, &multiplicities),
            };
            Ok((
                self.kinds[column].restrict_to_rows(features, column, &entries, rows.len()),
                entries,
            ))
        })?;
        Ok(columns.into_iter().collect())
    }

    pub(super) fn into_parts(self) -> (Vec<ColumnKind>, Vec<ColumnEntries>) {
        (self.kinds, self.entries)
    }
}

/// Repeats each entry `multiplicities[row]` times. The run-start flag of a dropped entry moves to
/// the next one.
fn repeat_entries(entries: &[SortedIndex], multiplicities: &[u8]) -> Vec<SortedIndex> {
    let mut selected = vec![SortedIndex::default(); entries.len()];
    let (mut count, mut starts_run) = (0, 0);
    for &entry in entries {
        let multiplicity = multiplicities[entry.row()];
        starts_run |= entry.0 & 1;
        selected[count] = SortedIndex(entry.0 | starts_run);
        if multiplicity > 1 {
            selected.resize(selected.len() + usize::from(multiplicity) - 1, SortedIndex::default());
            selected[count + 1..count + usize::from(multiplicity)].fill(SortedIndex(entry.0 & !1));
        }
        count += usize::from(multiplicity);
        starts_run &= u32::from(multiplicity == 0);
    }
    selected.truncate(count);
    selected
}
