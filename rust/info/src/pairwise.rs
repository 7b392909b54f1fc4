//! D(p‖q) for every pair of rows, as Σ p·ln p − Σ p·ln q, where the second sum is one matrix
//! product. O(rows of p · rows of q · bins).

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mpesr_base::{Job, Result, Simd, dot, ln};

use crate::divergence::{Histograms, compute_divergence};

/// The maximum number of rows of p per task.
const BAND_ROWS: usize = 126;
/// The maximum number of rows of q per matrix product.
const PANEL_ROWS: usize = 192;
/// A divergence below this fraction of 1 + entropy has lost digits to cancellation, and is
/// recomputed term by term.
const CANCELLATION_THRESHOLD: f64 = 1e-6;

/// Returns a block length in `32..=max_rows` that splits the rows evenly into a multiple of four
/// blocks, for load balance.
fn compute_block_rows(row_count: usize, max_rows: usize) -> usize {
    row_count.div_ceil(row_count.div_ceil(max_rows).next_multiple_of(4)).max(32)
}

/// Writes each bin's probability and its logarithm. The logarithm of an empty bin is set to 0.
#[inline(always)]
fn normalise_counts(counts: &[f64], total: f64, probabilities: &mut [f64], logs: &mut [f64]) {
    for ((probability, log), &count) in probabilities.iter_mut().zip(logs.iter_mut()).zip(counts) {
        *probability = count / total;
        *log = if count > 0.0 { ln(*probability) } else { 0.0 };
    }
    let is_subnormal =
        |(&probability, &count): (&f64, &f64)| (count > 0.0) & (probability < f64::MIN_POSITIVE);
    if probabilities.iter().zip(counts).fold(false, |any, pair| any | is_subnormal(pair)) {
        for (log, &count) in logs.iter_mut().zip(counts).filter(|pair| *pair.1 > 0.0) {
            *log = count.ln() - total.ln();
        }
    }
}

/// Returns one mask per 64 bins, in which a bit is set if the count is 0.
#[inline(always)]
fn pack_zero_masks(counts: &[f64]) -> impl Iterator<Item = u64> {
    counts.chunks(64).map(|word| {
        word.iter().zip(0..).fold(0, |bits, (&count, bit)| bits | u64::from(count == 0.0) << bit)
    })
}

/// Writes D(pᵢ‖qⱼ) to `out[i * q.row_count() + j]`.
pub fn compute_pairwise_divergences(
    job: &Job,
    p: Histograms,
    q: Histograms,
    out: &mut [f64],
) -> Result<()> {
    let (bin_count, q_row_count, simd) = (p.bin_count, q.row_count(), Simd::detect());
    let (band_rows, panel_rows) =
        (compute_block_rows(p.row_count(), BAND_ROWS), compute_block_rows(q_row_count, PANEL_ROWS));
    let panels = job.map((0..q_row_count).step_by(panel_rows), |first_row| {
        let row_count = panel_rows.min(q_row_count - first_row);
        let (mut probabilities, mut logs) =
            (vec![0.0; bin_count], vec![0.0; row_count * bin_count]);
        for (row, logs) in (first_row..).zip(logs.chunks_exact_mut(bin_count)) {
            let total = q.compute_total(job, row)?;
            simd.run(
                #[inline(always)]
                || normalise_counts(q.get_row(row), total, &mut probabilities, logs),
            );
        }
        // faer is fastest with its left operand in column-major order.
        Ok(MatRef::from_row_major_slice(&logs, row_count, bin_count).to_owned())
    })?;
    // Word-major layout, so that comparing one mask of p with that of every row of q vectorises.
    let mut q_zero_masks = vec![0; bin_count.div_ceil(64) * q_row_count];
    simd.run(
        #[inline(always)]
        || {
            for row in 0..q_row_count {
                pack_zero_masks(q.get_row(row))
                    .enumerate()
                    .for_each(|(word, bits)| q_zero_masks[word * q_row_count + row] = bits);
            }
        },
    );
    let q_has_zeros = q_zero_masks.iter().any(|&bits| bits != 0);

    job.map(out.chunks_mut(band_rows * q_row_count).enumerate(), |(band, out)| {
        let (first_row, row_count) = (band * band_rows, out.len() / q_row_count);
        let (mut probabilities, mut p_logs, mut entropies) =
            (vec![0.0; row_count * bin_count], vec![0.0; bin_count], Vec::new());
        for (row, probabilities) in (first_row..).zip(probabilities.chunks_exact_mut(bin_count)) {
            let total = p.compute_total(job, row)?;
            entropies.push(simd.run(
                #[inline(always)]
                || {
                    normalise_counts(p.get_row(row), total, probabilities, &mut p_logs);
                    -dot(probabilities, &p_logs)
                },
            ));
        }
        let probabilities = MatRef::from_column_major_slice(&probabilities, bin_count, row_count);
        let mut products = MatMut::from_column_major_slice_mut(out, q_row_count, row_count);
        for (logs, start) in panels.iter().zip((0..).step_by(panel_rows)) {
            matmul(
                products.as_mut().subrows_mut(start, logs.nrows()),
                Accum::Replace,
                logs,
                probabilities,
                -1.0,
                Par::Seq,
            );
        }
        for ((row, out), entropy) in
            (first_row..).zip(out.chunks_exact_mut(q_row_count)).zip(entropies)
        {
            let min_accurate = CANCELLATION_THRESHOLD * (1.0 + entropy);
            let any_inaccurate = simd.run(
                #[inline(always)]
                || {
                    for (p_mask, q_masks) in pack_zero_masks(p.get_row(row))
                        .zip(q_zero_masks.chunks_exact(q_row_count))
                        .filter(|_| q_has_zeros)
                    {
                        for (value, q_mask) in out.iter_mut().zip(q_masks) {
                            *value = if q_mask & !p_mask == 0 { *value } else { f64::INFINITY };
                        }
                    }
                    out.iter_mut().fold(false, |any, value| {
                        *value -= entropy;
                        any | (*value < min_accurate)
                    })
                },
            );
            if any_inaccurate {
                job.check_cancelled()?;
                for (q_row, value) in
                    out.iter_mut().enumerate().filter(|pair| *pair.1 < min_accurate)
                {
                    *value = compute_divergence(job, [p, q], [row, q_row])?;
                }
            }
        }
        Ok(())
    })?;
    Ok(())
}
