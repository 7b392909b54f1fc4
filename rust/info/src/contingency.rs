//! The mutual information of two columns of codes: O(rows) with a dense contingency table, or
//! O(rows·log rows) by sorting if that table would be much larger than the columns.

use mpesr_base::{Job, Result, Simd, compute_kl_term, sum_pairs};

use crate::counting::{count_cells, split_rows};

/// Up to this size, a dense table is faster than sorting for any row count.
const SMALL_TABLE_CELLS: usize = 1 << 12;

/// A column of integer labels.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    Int64(&'a [i64]),
    Int32(&'a [i32]),
    UInt8(&'a [u8]),
}

macro_rules! with_codes {
    ($codes:expr, |$values:ident| $body:expr) => {
        match $codes {
            Codes::Int64($values) => $body,
            Codes::Int32($values) => $body,
            Codes::UInt8($values) => $body,
        }
    };
}

impl Codes<'_> {
    pub fn row_count(self) -> usize {
        with_codes!(self, |values| values.len())
    }
}

#[inline(always)]
fn to_i64(code: impl Into<i64>) -> i64 {
    code.into()
}

/// Codes that lie in `min_code..min_code + span`.
#[derive(Clone, Copy)]
struct CodeColumn<'a> {
    codes: Codes<'a>,
    min_code: i64,
    span: usize,
}

impl<'a> CodeColumn<'a> {
    /// Returns `None` if the range of `codes` is too wide to index a table.
    fn new(job: &Job, codes: Codes<'a>, row_count: usize) -> Result<Option<Self>> {
        let merge_ranges = |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1.max(b.1));
        let empty_range = (i64::MAX, i64::MIN);
        let ranges = job.map(split_rows(row_count, 0), |rows| {
            Ok(Simd::detect().run(
                #[inline(always)]
                || {
                    with_codes!(codes, |values| values[rows]
                        .iter()
                        .map(|&code| (to_i64(code), to_i64(code)))
                        .fold(empty_range, merge_ranges))
                },
            ))
        })?;
        let (min_code, max_code) = ranges.into_iter().fold(empty_range, merge_ranges);
        let span = max_code.abs_diff(min_code);
        Ok((span < (2 * row_count).max(SMALL_TABLE_CELLS) as u64).then(|| Self {
            codes,
            min_code,
            span: span as usize + 1,
        }))
    }

    /// Appends the codes from `first_row` onwards to `cells`, as the last digit in base `span`.
    #[inline(always)]
    fn append_digit(self, first_row: usize, cells: &mut [u32]) {
        with_codes!(self.codes, |values| for (cell, &code) in
            cells.iter_mut().zip(&values[first_row..])
        {
            *cell = *cell * self.span as u32 + (to_i64(code) - self.min_code) as u32;
        });
    }

    fn get_index(self, row: usize) -> u64 {
        (with_codes!(self.codes, |values| to_i64(values[row])) - self.min_code) as u64
    }
}

pub struct MutualInformation {
    pub nats: f64,
    /// Distinct pairs − distinct values of x − distinct values of y + 1.
    pub degrees_of_freedom: f64,
}

/// A nonzero cell of the contingency table.
struct PairWeight {
    x_index: usize,
    y_index: usize,
    weight: f64,
}

/// Returns the nonzero cells of the contingency table, in row-major order.
fn count_pairs(
    job: &Job,
    x: CodeColumn,
    y: CodeColumn,
    row_count: usize,
    weights: Option<&[f64]>,
) -> Result<Vec<PairWeight>> {
    let mut pairs = Vec::new();
    if x.span * y.span <= (2 * row_count).max(SMALL_TABLE_CELLS) {
        let table = count_cells(
            job,
            row_count,
            x.span * y.span,
            weights,
            #[inline(always)]
            |first_row, cells, (): &mut ()| {
                cells.fill(0);
                x.append_digit(first_row, cells);
                y.append_digit(first_row, cells);
                Ok(())
            },
        )?;
        for (row, counts) in table.chunks_exact(y.span).enumerate() {
            pairs.extend((0..).zip(counts).filter(|cell| *cell.1 > 0.0).map(|(column, &count)| {
                PairWeight { x_index: row, y_index: column, weight: count }
            }));
        }
    } else {
        let mut keyed_weights: Vec<_> = (0..row_count)
            .map(|row| {
                (
                    x.get_index(row) << 32 | y.get_index(row),
                    weights.map_or(1.0, |weights| weights[row]),
                )
            })
            .collect();
        keyed_weights.retain(|pair| pair.1 > 0.0);
        keyed_weights.sort_unstable_by_key(|pair| pair.0);
        let sum_run = |run: &[(u64, f64)]| PairWeight {
            x_index: (run[0].0 >> 32) as usize,
            y_index: run[0].0 as u32 as usize,
            weight: run.iter().map(|pair| pair.1).sum(),
        };
        pairs.extend(keyed_weights.chunk_by(|a, b| a.0 == b.0).map(sum_run));
    }
    Ok(pairs)
}

/// Returns `None` if the range of `x` or `y` is too wide to index a table; the caller must then
/// factorise the codes.
pub fn compute_mutual_information(
    job: &Job,
    x: Codes,
    y: Codes,
    weights: Option<&[f64]>,
) -> Result<Option<MutualInformation>> {
    let row_count = x.row_count();
    let (Some(x), Some(y)) =
        (CodeColumn::new(job, x, row_count)?, CodeColumn::new(job, y, row_count)?)
    else {
        return Ok(None);
    };
    let pairs = count_pairs(job, x, y, row_count, weights)?;
    let (mut x_weights, mut y_weights) = (vec![0.0; x.span], vec![0.0; y.span]);
    for &PairWeight { x_index, y_index, weight } in &pairs {
        x_weights[x_index] += weight;
        y_weights[y_index] += weight;
    }
    let total: f64 = x_weights.iter().sum();
    let [x_cardinality, y_cardinality] = [&x_weights, &y_weights]
        .map(|weights| weights.iter().filter(|&&weight| weight > 0.0).count());
    let (observed, expected): (Vec<f64>, Vec<f64>) = pairs
        .iter()
        .map(|&PairWeight { x_index, y_index, weight }| {
            (weight, (x_weights[x_index] / total * y_weights[y_index]).max(f64::MIN_POSITIVE))
        })
        .unzip();
    // `compute_kl_term` subtracts p − q, which sums to 0 over all cells. If empty cells were skipped, the
    // sum is not 0 and must be added back.
    let linear_coefficient = f64::from(pairs.len() < x_cardinality * y_cardinality);
    let sum = Simd::detect().run(
        #[inline(always)]
        || {
            sum_pairs(
                &observed,
                &expected,
                #[inline(always)]
                |p, q| compute_kl_term(p, q, p - q) + linear_coefficient * (p - q),
            )
        },
    );
    Ok(Some(MutualInformation {
        nats: if x_cardinality.min(y_cardinality) > 1 { (sum / total).max(0.0) } else { 0.0 },
        degrees_of_freedom: (pairs.len() + 1) as f64 - (x_cardinality + y_cardinality) as f64,
    }))
}
