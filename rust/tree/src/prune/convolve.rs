//! The min-plus convolution that joins two children's tables of least risk by size.
//!
//! Outputs are made a block at a time, in vector registers. Against a short table every pair is
//! tried. Otherwise the sum of the two lower hulls is a convex lower bound along each output's
//! diagonal, so the search starts at its minimum and stops once the bound rules out anything
//! better. Tables are nearly convex, which makes the band a few pairs wide.

use std::ops::Range;

use super::hull::Hull;
use super::rounding::Rounding;

pub const LANES: usize = 16;
type Block = [f64; LANES];

/// Minimum risks by size, padded with infinity so that a block may extend past either end.
#[derive(Clone, Default)]
pub struct PaddedRisks {
    values: Vec<f64>,
    len: usize,
}

impl PaddedRisks {
    /// Allocates `len` risks, which the caller writes before [`PaddedRisks::pad_end`].
    #[inline(always)]
    fn resize_for_writing(&mut self, len: usize) {
        self.len = len;
        if self.values.len() < len + 2 * LANES {
            self.values.resize(len + 2 * LANES, f64::INFINITY);
        }
    }

    #[inline(always)]
    fn pad_end(&mut self) {
        self.values[LANES + self.len..][..LANES].fill(f64::INFINITY);
    }

    #[inline(always)]
    pub fn assign_risks(&mut self, risks: &[f64]) {
        self.resize_for_writing(risks.len());
        self.values[LANES..][..risks.len()].copy_from_slice(risks);
        self.pad_end();
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[f64] {
        &self.values[LANES..][..self.len]
    }
}

/// Returns `outer[index] + padded[first - index + lane]` for each lane.
#[inline(always)]
fn add_shifted(outer: &[f64], padded: &[f64], first: usize, index: usize) -> Block {
    let (value, others) = (outer[index], &padded[LANES + first - index..][..LANES]);
    let mut sums = [0.0; LANES];
    for lane in 0..LANES {
        sums[lane] = value + others[lane];
    }
    sums
}

#[inline(always)]
fn update_minimum(best: &mut Block, sums: &Block) {
    for lane in 0..LANES {
        best[lane] = if sums[lane] < best[lane] { sums[lane] } else { best[lane] };
    }
}

/// Whether any lane's `bound` lies under its `best` plus a `margin`.
#[inline(always)]
fn any_below(bound: &Block, best: &Block, margin: impl Fn(f64) -> f64) -> bool {
    let mut count = 0;
    for lane in 0..LANES {
        count += u64::from(bound[lane] < best[lane] + margin(best[lane]));
    }
    count > 0
}

pub struct Convolver {
    rounding: Rounding,
    /// The banded search is faster once both tables are longer than this.
    max_dense_length: usize,
    hulls: [Hull; 2],
    /// The left index that minimizes the sum of the hulls, for the previous block.
    cursor: usize,
}

impl Convolver {
    pub fn new(rounding: Rounding, max_dense_length: usize) -> Self {
        Self { rounding, max_dense_length, hulls: Default::default(), cursor: 0 }
    }

    /// Fills `out` with `own_risk`, then with the minimum of `left[i] + right[j]` for each i + j,
    /// up to `len` entries. `left_indices`, if given, receives the smallest minimizing i for each.
    #[inline(always)]
    pub fn convolve_children(
        &mut self,
        own_risk: f64,
        [left, right]: [&PaddedRisks; 2],
        len: usize,
        out: &mut PaddedRisks,
        mut left_indices: Option<&mut Vec<u32>>,
    ) {
        let banded = left.len.min(right.len) > self.max_dense_length;
        if banded {
            self.hulls[0].fit_to_risks(left.as_slice(), 0);
            self.hulls[1].fit_to_risks(right.as_slice(), LANES);
            self.cursor = 0;
        }
        let swapped = !banded && right.len < left.len;
        let (outer, other) =
            if swapped { (right.as_slice(), left) } else { (left.as_slice(), right) };
        out.resize_for_writing(len);
        out.values[LANES] = own_risk;
        if let Some(left_indices) = &mut left_indices {
            left_indices.resize(left_indices.len().max(len + LANES), 0);
        }
        for first in (0..len - 1).step_by(LANES) {
            let valid_range = (first + 1).saturating_sub(other.len)..outer.len().min(first + LANES);
            let mut band =
                if banded { self.find_hull_minimizers(first) } else { valid_range.clone() };
            let mut best = [f64::INFINITY; LANES];
            for index in band.clone() {
                update_minimum(&mut best, &add_shifted(outer, &other.values, first, index));
            }
            if banded {
                self.widen_band(
                    &mut band,
                    &valid_range,
                    &mut best,
                    first,
                    [outer, &other.values],
                    left_indices.is_some(),
                );
            }
            out.values[LANES + 1 + first..][..LANES].copy_from_slice(&best);
            if let Some(left_indices) = &mut left_indices {
                let argmin = self.find_argmin(band, &best, first, outer, &other.values, swapped);
                left_indices[1 + first..][..LANES].copy_from_slice(&argmin);
            }
        }
        out.pad_end();
    }

    /// The left indices between the leftmost hull minimisers of this block and of the next.
    #[inline(always)]
    fn find_hull_minimizers(&mut self, first: usize) -> Range<usize> {
        let [left, right] = [&self.hulls[0].slopes, &self.hulls[1].slopes];
        let sum = (first + LANES - 1).min(left.len() + right.len());
        let start = self.cursor.max(first.saturating_sub(right.len()));
        let mut low = start.max(sum.saturating_sub(right.len()));
        let mut high = (start + LANES).min(left.len()).min(sum);
        while low < high {
            let middle = low.midpoint(high);
            if left[middle] < right[sum - middle - 1] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.cursor = low;
        start..low + 1
    }

    /// Extends the band while the bound allows a smaller sum. With `include_ties` it also extends
    /// left over possible ties, because the smallest index wins them.
    #[inline(always)]
    fn widen_band(
        &self,
        band: &mut Range<usize>,
        valid_range: &Range<usize>,
        best: &mut Block,
        first: usize,
        [left, right]: [&[f64]; 2],
        include_ties: bool,
    ) {
        let rounding = self.rounding;
        let bound =
            |index| add_shifted(&self.hulls[0].heights, &self.hulls[1].heights, first, index);
        let margin = |errors: f64, constant: f64| {
            move |best| errors * rounding.get_error_bound(best) + constant
        };
        // Integer risks improve by at least 1.
        let improvement_margin =
            if rounding.exact { margin(1.0, -0.999_999) } else { margin(-0.125, 0.0) };
        let left_margin =
            if include_ties { margin(2.0, f64::MIN_POSITIVE) } else { improvement_margin };
        while band.end < valid_range.end && any_below(&bound(band.end), best, improvement_margin) {
            update_minimum(best, &add_shifted(left, right, first, band.end));
            band.end += 1;
        }
        while band.start > valid_range.start && any_below(&bound(band.start - 1), best, left_margin)
        {
            band.start -= 1;
            update_minimum(best, &add_shifted(left, right, first, band.start));
        }
    }

    /// The least left index in the band that ties with `best`, in each lane.
    #[inline(always)]
    fn find_argmin(
        &self,
        band: Range<usize>,
        best: &Block,
        first: usize,
        outer: &[f64],
        other: &[f64],
        swapped: bool,
    ) -> [u32; LANES] {
        let mut limit = *best;
        for limit in &mut limit {
            *limit += self.rounding.get_tie_tolerance(*limit);
        }
        let mut argmin = [0u64; LANES];
        for step in 0..band.len() {
            let index = if swapped { band.start + step } else { band.end - 1 - step };
            let sums = add_shifted(outer, other, first, index);
            for lane in 0..LANES {
                argmin[lane] = if sums[lane] <= limit[lane] { index as u64 } else { argmin[lane] };
            }
        }
        let mut left_indices = [0; LANES];
        for lane in 0..LANES {
            let index = argmin[lane] as u32;
            left_indices[lane] =
                if swapped { ((first + lane) as u32).wrapping_sub(index) } else { index };
        }
        left_indices
    }
}
