//! Sorts the rows of one column by descending value, in O(n): a radix sort on the 32 leading bits
//! in which the values differ, then a comparison sort within runs of equal prefixes.

use crate::{Job, Result, Simd};

/// A row index in a sorted column, with a flag set if its value differs from the previous one.
#[derive(Clone, Copy, Default)]
pub struct SortedIndex(pub u32);

impl SortedIndex {
    #[inline(always)]
    pub fn new(row: u32, starts_run: bool) -> Self {
        Self(row << 1 | u32::from(starts_run))
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline(always)]
    pub fn starts_run(self) -> bool {
        self.0 & 1 == 1
    }
}

/// Scratch space that is reused from one column to the next.
#[derive(Default)]
pub struct ColumnSorter {
    /// A key's prefix in the high 32 bits and its row index in the low 32 bits.
    pairs: Vec<u64>,
    scratch: Vec<u64>,
}

/// The 2,048 `u32` offsets of a pass fit in the L1 cache, and three passes cover 32 bits.
const DIGIT_BITS: u32 = 11;
/// For fewer rows, initialising the buckets outweighs a comparison sort.
const MIN_RADIX_SORT_LENGTH: usize = 512;

/// Returns a key whose ascending order is the descending order of `value`, with -0.0 == 0.0.
#[inline(always)]
fn to_sort_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((!bits as i64 >> 63) as u64 >> 1)
}

/// Like [`to_sort_key`], for a `value` that is exactly representable as `f32`.
#[inline(always)]
fn to_f32_sort_key(value: f64) -> u32 {
    let bits = (value as f32 + 0.0).to_bits();
    bits ^ ((!bits as i32 >> 31) as u32 >> 1)
}

impl ColumnSorter {
    /// Appends to `out` the rows with value > `threshold`, in descending order. NaN is skipped.
    pub fn sort_above(
        &mut self,
        job: &Job,
        values: &[f64],
        threshold: f64,
        out: &mut Vec<SortedIndex>,
    ) -> Result<()> {
        self.sort_at_least(job, values, threshold.next_up(), out)
    }

    /// Like [`Self::sort_above`], for the rows with value >= `min_value`.
    pub fn sort_at_least(
        &mut self,
        job: &Job,
        values: &[f64],
        min_value: f64,
        out: &mut Vec<SortedIndex>,
    ) -> Result<()> {
        let is_f32 = Simd::detect().run(
            #[inline(always)]
            || self.build_pairs(values, min_value),
        );
        self.sort_pairs(job)?;
        let get_key = |pair: u64| to_sort_key(values[pair as u32 as usize]);
        out.reserve(self.pairs.len());
        if is_f32 {
            let mut previous = u64::MAX;
            out.extend(self.pairs.iter().map(|&pair| {
                SortedIndex::new(
                    pair as u32,
                    std::mem::replace(&mut previous, pair >> 32) != pair >> 32,
                )
            }));
            return Ok(());
        }
        for run in self.pairs.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            if run.len() > 1 {
                job.check_cancelled()?;
                run.sort_by_key(|&pair| get_key(pair));
            }
            out.push(SortedIndex::new(run[0] as u32, true));
            out.extend(
                run.windows(2)
                    .map(|w| SortedIndex::new(w[1] as u32, get_key(w[0]) != get_key(w[1]))),
            );
        }
        Ok(())
    }

    /// Fills `self.pairs`. Returns whether all values fit `f32`, so that prefixes are whole keys.
    #[inline(always)]
    fn build_pairs(&mut self, values: &[f64], min_value: f64) -> bool {
        let fits_f32 = |value: f64| (f64::from(value as f32) == value) | value.is_nan();
        let is_f32 = values.iter().fold(true, |all, &value| all & fits_f32(value));
        self.scratch.clear();
        if is_f32 {
            self.scratch.extend(values.iter().map(|&value| u64::from(to_f32_sort_key(value))));
        } else {
            let (min_key, max_key) =
                values.iter().fold((u64::MAX, 0), |(min_key, max_key), &value| {
                    if value >= min_value {
                        (min_key.min(to_sort_key(value)), max_key.max(to_sort_key(value)))
                    } else {
                        (min_key, max_key)
                    }
                });
            let shift = 32u32.saturating_sub(max_key.saturating_sub(min_key).leading_zeros());
            self.scratch.extend(
                values.iter().map(|&value| to_sort_key(value).wrapping_sub(min_key) >> shift),
            );
        }
        self.pairs.resize(values.len(), 0);
        let mut kept_count = 0;
        for ((row, &value), &key_prefix) in (0..).zip(values).zip(&self.scratch) {
            self.pairs[kept_count] = key_prefix << 32 | row;
            kept_count += usize::from(value >= min_value);
        }
        self.pairs.truncate(kept_count);
        is_f32
    }

    fn sort_pairs(&mut self, job: &Job) -> Result<()> {
        const BUCKET_COUNT: usize = 1 << DIGIT_BITS;
        if self.pairs.len() < MIN_RADIX_SORT_LENGTH {
            self.pairs.sort_unstable();
            return Ok(());
        }
        self.scratch.resize(self.pairs.len(), 0);
        let varying_bits =
            self.pairs.iter().fold(0, |bits, pair| bits | (pair ^ self.pairs[0])) >> 32 << 32;
        for shift in (varying_bits.trailing_zeros()..64 - varying_bits.leading_zeros())
            .step_by(DIGIT_BITS as usize)
        {
            job.check_cancelled()?;
            let get_digit = |pair: u64| (pair >> shift) as usize % BUCKET_COUNT;
            let mut offsets = [0u32; BUCKET_COUNT];
            for &pair in &self.pairs {
                offsets[get_digit(pair)] += 1;
            }
            let mut total = 0;
            for offset in &mut offsets {
                total += std::mem::replace(offset, total);
            }
            for &pair in &self.pairs {
                self.scratch[offsets[get_digit(pair)] as usize] = pair;
                offsets[get_digit(pair)] += 1;
            }
            std::mem::swap(&mut self.pairs, &mut self.scratch);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_comparison_sort() {
        let transforms: [fn(f64) -> f64; 6] = [
            |u| u,
            |u| (u * 5.0).round(),
            |u| f64::from(u as f32),
            |u| 1e9 + u * 1e-5,
            |u| (u * 600.0).exp() * (u * 1e4).sin().signum(),
            |u| if u > 0.9 { f64::NAN } else { (u * 3.0).trunc() * 5e-324 },
        ];
        for (transform, row_count) in
            transforms.iter().flat_map(|transform| [(transform, 40), (transform, 5000)])
        {
            let values: Vec<f64> =
                (0..row_count).map(|i| transform(f64::from(i * i).sin())).collect();
            let mut expected: Vec<usize> =
                (0..values.len()).filter(|&i| values[i] > -1.5).collect();
            expected.sort_by(|&a, &b| values[b].partial_cmp(&values[a]).unwrap());
            let mut sorted = Vec::new();
            ColumnSorter::default()
                .sort_above(&Job::default(), &values, -1.5, &mut sorted)
                .unwrap();
            assert_eq!(sorted.iter().map(|entry| entry.row()).collect::<Vec<_>>(), expected);
            for pair in sorted.windows(2) {
                assert_eq!(pair[1].starts_run(), values[pair[0].row()] != values[pair[1].row()]);
            }
        }
    }
}
