//! Replaces each value by the code of its cell. O(rows · columns · log cuts).

use mpesr_base::{Job, Result, Simd, Table, with_matrix};

use crate::Cells;

/// The values and the cell indices of a block take 16 KiB, which fits in the L1 cache.
const BLOCK_ROWS: usize = 1 << 10;
/// Up to this many cuts, a vectorised comparison with each is faster than a binary search.
const MAX_LINEAR_SEARCH_CUTS: usize = 40;

pub struct ColumnEncoding<'a> {
    pub cells: Cells,
    /// The output value of each cell, special cells included.
    pub codes: &'a [f64],
}

#[inline(always)]
fn find_cell_indices(cells: &Cells, values: &[f64], indices: &mut [u64]) {
    match cells {
        Cells::Intervals(cuts) if cuts.len() <= MAX_LINEAR_SEARCH_CUTS => {
            for (index, value) in indices.iter_mut().zip(values) {
                *index = if value.is_nan() { cells.count_regular() as u64 } else { 0 };
            }
            for cut in cuts {
                for (index, value) in indices.iter_mut().zip(values) {
                    *index += u64::from(cut < value);
                }
            }
        }
        _ => {
            for (index, &value) in indices.iter_mut().zip(values) {
                *index = cells.find_index(value) as u64;
            }
        }
    }
}

/// Writes the code of each value of `table` to `output`, in column-major order.
pub fn encode_table(
    job: &Job,
    table: Table,
    encodings: &[ColumnEncoding],
    output: &mut [f64],
) -> Result<()> {
    let row_count = table.row_count();
    // For each block of rows, its slice of each output column.
    let mut blocks: Vec<Vec<&mut [f64]>> =
        (0..row_count.div_ceil(BLOCK_ROWS)).map(|_| Vec::new()).collect();
    for column in output.chunks_exact_mut(row_count) {
        column.chunks_mut(BLOCK_ROWS).zip(&mut blocks).for_each(|(slice, block)| block.push(slice));
    }
    job.map(blocks.into_iter().zip((0..).step_by(BLOCK_ROWS)), |(slices, first_row)| {
        Simd::detect().run(
            #[inline(always)]
            || {
                let mut indices = [0; BLOCK_ROWS];
                for (column, (slice, encoding)) in slices.into_iter().zip(encodings).enumerate() {
                    with_matrix!(table, |matrix| {
                        for (value, row) in slice.iter_mut().zip(first_row..) {
                            *value = matrix.get(row, column);
                        }
                    });
                    find_cell_indices(&encoding.cells, slice, &mut indices);
                    let codes = encoding.codes;
                    for (value, &index) in slice.iter_mut().zip(&indices) {
                        *value = codes[index as usize];
                    }
                }
                Ok(())
            },
        )
    })?;
    Ok(())
}
