//! A 64-bit hash of each row of a table, in O(values). It is not cryptographic.

use crate::{Job, Result, Simd, Table, with_matrix};

/// The hashes of a block of rows stay in cache while each of its columns is read.
const BLOCK_ROWS: usize = 256;
const BLOCKS_PER_TASK: usize = 32;

/// Mixes `value` into `hash`. Equal numbers hash equally, as do all NaNs.
#[inline(always)]
fn update_hash(hash: u64, value: f64) -> u64 {
    let bits = if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
    let state = (hash ^ bits ^ (bits >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (state ^ (state >> 29)).wrapping_add(0x94D0_49BB_1331_11EB)
}

/// The output function of SplitMix64: consecutive integers give independent-looking bits.
#[inline]
pub fn mix_bits(value: u64) -> u64 {
    let state = value.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    state ^ (state >> 31)
}

/// Writes one hash per row of `table` to `hashes`, which must be zeros.
pub fn hash_rows(job: &Job, table: Table, hashes: &mut [u64]) -> Result<()> {
    let task_rows = BLOCK_ROWS * BLOCKS_PER_TASK;
    job.map(hashes.chunks_mut(task_rows).zip((0..).step_by(task_rows)), |(hashes, start)| {
        Simd::detect().run(
            #[inline(always)]
            || {
                with_matrix!(table, |matrix| {
                    let first_rows = (start..).step_by(BLOCK_ROWS);
                    for (block, first_row) in hashes.chunks_mut(BLOCK_ROWS).zip(first_rows) {
                        for column in 0..matrix.columns {
                            for (hash, row) in block.iter_mut().zip(first_row..) {
                                *hash = update_hash(*hash, matrix.get(row, column));
                            }
                        }
                    }
                });
            },
        );
        Ok(())
    })?;
    Ok(())
}
