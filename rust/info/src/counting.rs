//! Sums row weights per cell, in O(rows + cells). For each block of rows, a vectorised loop
//! computes the cell indices and a scalar loop increments the counts.

use std::ops::{AddAssign, Range};

use mpesr_base::{Job, Result, Simd, add_scaled, ensure_memory};

/// The values and cell indices of one block stay in the L1 cache.
pub const BLOCK_ROWS: usize = 256;
/// Chunks do not depend on the thread count, so the rounding of summed weights does not either.
const MAX_CHUNKS: usize = 8;
/// A smaller chunk does not amortise the scheduling of a task.
const MIN_CHUNK_ROWS: usize = 1 << 15;

/// Splits `0..row_count` into at most `MAX_CHUNKS` ranges; all but the last have >= `min_rows`.
pub fn split_rows(row_count: usize, min_rows: usize) -> impl Iterator<Item = Range<usize>> {
    let chunk_rows = row_count.div_ceil(MAX_CHUNKS).max(min_rows).max(MIN_CHUNK_ROWS);
    (0..row_count).step_by(chunk_rows).map(move |start| start..row_count.min(start + chunk_rows))
}

#[inline(always)]
fn count_chunk<C: Copy + Default + AddAssign, S: Default>(
    job: &Job,
    rows: Range<usize>,
    cell_count: usize,
    get_weight: impl Fn(usize) -> C,
    find_cells: &impl Fn(usize, &mut [u32], &mut S) -> Result<()>,
) -> Result<Vec<C>> {
    let (mut counts, mut cells, mut scratch) =
        (vec![C::default(); cell_count], [0; BLOCK_ROWS], S::default());
    for first_row in rows.clone().step_by(BLOCK_ROWS) {
        job.check_cancelled()?;
        let cells = &mut cells[..BLOCK_ROWS.min(rows.end - first_row)];
        find_cells(first_row, cells, &mut scratch)?;
        for (row, &cell) in (first_row..).zip(cells.iter()) {
            counts[cell as usize] += get_weight(row);
        }
    }
    Ok(counts)
}

/// Returns the total weight per cell. `find_cells(first_row, cells, scratch)` writes the cell
/// indices of the rows `first_row..first_row + cells.len()`.
pub fn count_cells<S: Default>(
    job: &Job,
    row_count: usize,
    cell_count: usize,
    weights: Option<&[f64]>,
    find_cells: impl Fn(usize, &mut [u32], &mut S) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    ensure_memory(24.0 * cell_count as f64, "the table of counts")?;
    let chunk_counts = job.map(split_rows(row_count, 4 * cell_count), |rows| {
        Simd::detect().run(
            #[inline(always)]
            || match weights {
                Some(weights) => {
                    count_chunk(job, rows, cell_count, |row| weights[row], &find_cells)
                }
                None => Ok(count_chunk(job, rows, cell_count, |_| 1u64, &find_cells)?
                    .into_iter()
                    .map(|count| count as f64)
                    .collect()),
            },
        )
    })?;
    let add_counts = |mut sums: Vec<f64>, counts: Vec<f64>| {
        add_scaled(&mut sums, 1.0, &counts);
        sums
    };
    Ok(chunk_counts.into_iter().reduce(add_counts).unwrap_or_else(|| vec![0.0; cell_count]))
}
