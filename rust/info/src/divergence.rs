//! Entropy and Kullback–Leibler divergence of histograms. O(bins).
//!
//! Every term is non-negative, so nothing cancels when the histograms are nearly equal.

use mpesr_base::{Job, Result, Simd, compute_kl_term, ensure, ln, sum_pairs};

/// Values per task. A chunk fits in cache, and its fixed size makes the rounding independent of
/// the thread count.
const CHUNK_SIZE: usize = 1 << 13;

/// A row-major matrix with one histogram per row.
#[derive(Clone, Copy)]
pub struct Histograms<'a> {
    /// The parameter name, for error messages.
    pub name: &'a str,
    pub counts: &'a [f64],
    pub bin_count: usize,
}

impl<'a> Histograms<'a> {
    pub fn row_count(&self) -> usize {
        self.counts.len() / self.bin_count
    }

    /// A matrix with one row is broadcast to every `row`.
    pub(crate) fn get_row(&self, row: usize) -> &'a [f64] {
        let start = if self.counts.len() == self.bin_count { 0 } else { row * self.bin_count };
        &self.counts[start..][..self.bin_count]
    }

    /// Returns the sum of the row's counts, or an error if they are not a valid histogram.
    pub(crate) fn compute_total(&self, job: &Job, row: usize) -> Result<f64> {
        let counts = self.get_row(row);
        self.check_total(
            counts,
            sum_chunks(
                job,
                counts,
                #[inline(always)]
                |chunk| [sum_pairs(chunk, chunk, |count, _| replace_negative_with_nan(count))],
            )?[0],
        )
    }

    /// Returns `total` if it is positive and finite; otherwise scans `counts` for the cause.
    fn check_total(&self, counts: &[f64], total: f64) -> Result<f64> {
        if !(total > 0.0 && total.is_finite()) {
            let name = self.name;
            ensure!(!counts.iter().any(|count| count.is_nan()), "{name} contains NaN");
            ensure!(counts.iter().all(|count| count.is_finite()), "{name} contains infinity");
            ensure!(counts.iter().all(|&count| count >= 0.0), "{name} contains a negative value");
            ensure!(total != 0.0, "{name} has a histogram that is all zero");
            ensure!(false, "{name} has a histogram whose sum overflows float64");
        }
        Ok(total)
    }
}

/// NaN propagates through a sum, which detects negative counts without a second pass.
#[inline(always)]
fn replace_negative_with_nan(count: f64) -> f64 {
    if count >= 0.0 { count } else { f64::NAN }
}

/// Applies a vectorised `kernel` to each chunk of `counts`, and sums the results elementwise.
#[inline(always)]
fn sum_chunks<const N: usize>(
    job: &Job,
    counts: &[f64],
    kernel: impl Fn(&[f64]) -> [f64; N] + Sync,
) -> Result<[f64; N]> {
    let run_kernel = |chunk| {
        Ok(Simd::detect().run(
            #[inline(always)]
            || kernel(chunk),
        ))
    };
    if counts.len() <= CHUNK_SIZE {
        return run_kernel(counts);
    }
    let chunk_sums = job.map(counts.chunks(CHUNK_SIZE), run_kernel)?;
    Ok(std::array::from_fn(|index| chunk_sums.iter().map(|sums| sums[index]).sum()))
}

/// The statistics of a contiguous range of bins in the histograms p and q.
struct Segment {
    p_total: f64,
    q_total: f64,
    /// Σ (p − q), which is more accurate than `p_total - q_total`.
    difference: f64,
    /// `p_total` times D(p‖q) conditional on this range.
    scaled_divergence: f64,
}

impl Segment {
    /// Returns the function that maps (p, q, p − q) of a bin or a subsegment to its divergence
    /// term, with q rescaled to `p_total`.
    #[inline(always)]
    fn create_term_kernel(&self) -> impl Fn(f64, f64, f64) -> f64 + use<> {
        let ratio = self.p_total / self.q_total;
        // For similar totals, p − q is taken before rescaling, where it is still exact.
        let (has_similar_totals, relative_difference) =
            ((0.5..2.0).contains(&ratio), self.difference / self.q_total);
        #[inline(always)]
        move |p, q, difference| {
            compute_kl_term(
                p,
                q * ratio,
                if has_similar_totals {
                    difference - q * relative_difference
                } else {
                    p - q * ratio
                },
            )
        }
    }

    /// Stores NaN if the totals are so extreme that a term may have overflowed or underflowed.
    fn with_divergence(self, scaled_divergence: f64) -> Self {
        let is_in_range =
            [self.p_total, self.q_total].iter().all(|total| (1e-100..1e100).contains(total));
        Self {
            scaled_divergence: if is_in_range {
                scaled_divergence
            } else if self.p_total == 0.0 {
                0.0
            } else {
                f64::NAN
            },
            ..self
        }
    }

    fn from_counts(p: &[f64], q: &[f64]) -> Self {
        Simd::detect().run(
            #[inline(always)]
            || {
                let totals = Self {
                    difference: sum_pairs(p, q, |p, q| p - q),
                    p_total: sum_pairs(p, q, |p, _| replace_negative_with_nan(p)),
                    q_total: sum_pairs(p, q, |_, q| replace_negative_with_nan(q)),
                    scaled_divergence: 0.0,
                };
                let compute_term = totals.create_term_kernel();
                totals.with_divergence(sum_pairs(
                    p,
                    q,
                    #[inline(always)]
                    |p, q| compute_term(p, q, p - q),
                ))
            },
        )
    }

    /// Combines segments by the chain rule, so that a long histogram is read from memory once.
    fn merge_segments(segments: &[Self]) -> Self {
        let sum_field = |field: fn(&Self) -> f64| segments.iter().map(field).sum();
        let totals = Self {
            p_total: sum_field(|segment| segment.p_total),
            q_total: sum_field(|segment| segment.q_total),
            difference: sum_field(|segment| segment.difference),
            scaled_divergence: 0.0,
        };
        let compute_term = totals.create_term_kernel();
        totals.with_divergence(
            segments
                .iter()
                .map(|segment| {
                    segment.scaled_divergence
                        + compute_term(segment.p_total, segment.q_total, segment.difference)
                })
                .sum(),
        )
    }
}

fn compute_entropy(job: &Job, p: Histograms, row: usize) -> Result<f64> {
    let (counts, total) = (p.get_row(row), p.compute_total(job, row)?);
    let get_minority_probability =
        |count: f64| if count > 0.5 * total { 0.0 } else { count / total };
    let [minority_mass, minority_entropy] = sum_chunks(
        job,
        counts,
        #[inline(always)]
        |counts| {
            [
                sum_pairs(
                    counts,
                    counts,
                    #[inline(always)]
                    |count, _| get_minority_probability(count),
                ),
                sum_pairs(
                    counts,
                    counts,
                    #[inline(always)]
                    |count, _| {
                        -get_minority_probability(count) * ln(get_minority_probability(count))
                    },
                ),
            ]
        },
    )?;
    // A bin with probability > 0.5 was skipped. Its logarithm is ln(1 − `minority_mass`), which
    // stays accurate as the probability approaches 1.
    Ok(if minority_mass < 0.75 {
        minority_entropy - (1.0 - minority_mass) * (-minority_mass).ln_1p()
    } else {
        minority_entropy
    })
}

/// Returns D(p‖q) of the row `rows[0]` of `p` and the row `rows[1]` of `q`.
pub(crate) fn compute_divergence(
    job: &Job,
    [p, q]: [Histograms; 2],
    rows: [usize; 2],
) -> Result<f64> {
    let (p_counts, q_counts) = (p.get_row(rows[0]), q.get_row(rows[1]));
    let segment = if p_counts.len() <= CHUNK_SIZE {
        Segment::from_counts(p_counts, q_counts)
    } else {
        Segment::merge_segments(
            &job.map(p_counts.chunks(CHUNK_SIZE).zip(q_counts.chunks(CHUNK_SIZE)), |(p, q)| {
                Ok(Segment::from_counts(p, q))
            })?,
        )
    };
    let (p_total, q_total) =
        (p.check_total(p_counts, segment.p_total)?, q.check_total(q_counts, segment.q_total)?);
    if segment.scaled_divergence.is_finite() {
        return Ok((segment.scaled_divergence / p_total).max(0.0));
    }
    if p_counts.iter().zip(q_counts).any(|(&p, &q)| p > 0.0 && q == 0.0) {
        return Ok(f64::INFINITY);
    }
    // A ratio overflowed or underflowed: recompute with differences of logarithms.
    let compute_term =
        |(&p, &q): (&f64, &f64)| p / p_total * ((p.ln() - p_total.ln()) - (q.ln() - q_total.ln()));
    Ok(p_counts
        .iter()
        .zip(q_counts)
        .filter(|pair| *pair.0 > 0.0)
        .map(compute_term)
        .sum::<f64>()
        .max(0.0))
}

fn map_rows(
    job: &Job,
    row_count: usize,
    bin_count: usize,
    compute_row: impl Fn(usize) -> Result<f64> + Sync,
) -> Result<Vec<f64>> {
    let mut out = vec![0.0; row_count];
    let chunk_rows = CHUNK_SIZE.div_ceil(bin_count + 16);
    job.map(out.chunks_mut(chunk_rows).zip((0..).step_by(chunk_rows)), |(out, first_row)| {
        out.iter_mut()
            .zip(first_row..)
            .try_for_each(|(out, row)| compute_row(row).map(|value| *out = value))
    })?;
    Ok(out)
}

/// Returns the entropy of each row.
pub fn compute_entropies(job: &Job, p: Histograms) -> Result<Vec<f64>> {
    map_rows(job, p.row_count(), p.bin_count, |row| compute_entropy(job, p, row))
}

/// Returns D(p‖q) for each row. An argument with one row is broadcast.
pub fn compute_divergences(job: &Job, p: Histograms, q: Histograms) -> Result<Vec<f64>> {
    map_rows(job, p.row_count().max(q.row_count()), p.bin_count, |row| {
        compute_divergence(job, [p, q], [row; 2])
    })
}
