//! The best split of each column, from a histogram. O(columns·bins·fields).
//!
//! Splits are only proposed here, and the task's risk judges them. So every criterion uses the gain
//! |S|²·W / (L·R), where S sums the left child's centred targets, and L + R = W are the weights.

use std::ops::Range;

use mpesr_base::Simd;

use crate::columns::{BIN_COUNT, BinnedColumn, MISSING_BIN, OTHER_BIN};
use crate::histogram::{FieldSums, Histogram, LANES};
use crate::sample::{Fields, Sample};

/// Categories are ordered by the share of each of this many classes, the heaviest in the node.
const CLASS_ORDERINGS: usize = 3;

#[derive(Clone, Copy)]
pub struct BinSplit {
    /// An index into the sample's columns.
    pub column: usize,
    /// One bit per bin that goes left.
    pub left_bins: u64,
    /// The impurity decrease, as a fraction of the root's impurity.
    pub gain: f64,
}

/// Returns the best split of each column that has one.
pub fn find_column_splits(sample: &Sample, histogram: &Histogram) -> Vec<BinSplit> {
    let (fields, mut splits) = (&sample.fields, Vec::with_capacity(sample.columns.len()));
    let blocks = histogram.0.chunks(fields.count).zip(sample.columns.chunks(LANES));
    for (block, (sums, columns)) in blocks.enumerate() {
        let first = splits.len();
        splits.extend((0..columns.len()).map(|lane| BinSplit {
            column: block * LANES + lane,
            left_bins: 0,
            gain: f64::NEG_INFINITY,
        }));
        let totals: Vec<i32> =
            sums.iter().map(|field| field.0.iter().map(|bin| bin[0]).sum()).collect();
        let mut update_split = |lane: usize, gain: f32, left_bins: u64| {
            let (split, gain) = (&mut splits[first + lane], f64::from(gain) / fields.root_impurity);
            if gain > split.gain {
                (split.gain, split.left_bins) = (gain, left_bins);
            }
        };
        for missing_left in [false, true] {
            let is_scanned = |column: &BinnedColumn| {
                !column.is_categorical() && (column.has_missing || !missing_left)
            };
            if columns.iter().any(is_scanned) {
                let (gains, last_bins) = scan_thresholds(fields, sums, &totals, missing_left);
                for (lane, _) in columns.iter().enumerate().filter(|entry| is_scanned(entry.1)) {
                    let missing_bit = u64::from(missing_left) << MISSING_BIN;
                    update_split(lane, gains[lane], ((2 << last_bins[lane]) - 1) | missing_bit);
                }
            }
        }
        for (lane, _) in columns.iter().enumerate().filter(|entry| entry.1.is_categorical()) {
            let (gain, left_bins) = scan_subsets(fields, sums, &totals, lane);
            update_split(lane, gain, left_bins);
        }
    }
    splits.retain(|split| split.gain >= 0.0);
    splits
}

#[inline(always)]
fn compute_gain(squares: f32, left: i32, total: i32, is_allowed: bool) -> f32 {
    let gain = squares * total as f32 / (left as f32 * (total - left) as f32);
    if is_allowed & (left > 0) & (left < total) { gain } else { f32::NEG_INFINITY }
}

/// Returns, by bin, the sums of `fields` up to it.
#[inline(always)]
fn accumulate_bins(
    sums: &[FieldSums],
    totals: &[i32],
    fields: Range<usize>,
    missing_left: bool,
) -> FieldSums {
    let mut prefixes = FieldSums([[0; LANES]; BIN_COUNT]);
    for field in fields {
        if totals[field] != 0 {
            for (prefix, sum) in
                prefixes.0.as_flattened_mut().iter_mut().zip(sums[field].0.as_flattened())
            {
                *prefix += sum;
            }
        }
    }
    let mut running = if missing_left { prefixes.0[MISSING_BIN] } else { [0; LANES] };
    for prefix in &mut prefixes.0 {
        for lane in 0..LANES {
            running[lane] += prefix[lane];
        }
        // Keeps the vectors along the lanes, not across the bins.
        *std::hint::black_box(prefix) = running;
    }
    prefixes
}

/// Returns each column's best gain, and the last bin on the left of that split.
fn scan_thresholds(
    fields: &Fields,
    sums: &[FieldSums],
    totals: &[i32],
    missing_left: bool,
) -> ([f32; LANES], [i32; LANES]) {
    const LENGTH: usize = BIN_COUNT * LANES;
    let total: i32 = totals[fields.weights.clone()].iter().sum();
    Simd::detect().run(
        #[inline(always)]
        || {
            let weights = accumulate_bins(sums, totals, fields.weights.clone(), missing_left);
            let weights = weights.0.as_flattened();
            let mut gains = [0.0f32; LENGTH];
            for field in fields.targets.clone() {
                let is_absent_class = totals[field] == 0 && fields.weights.contains(&field);
                if is_absent_class {
                    continue;
                }
                let mean = totals[field] as f32 / total as f32;
                let mut running =
                    if missing_left { sums[field].0[MISSING_BIN] } else { [0; LANES] };
                for bin in 0..BIN_COUNT {
                    let gains = std::hint::black_box(&mut gains.as_chunks_mut::<LANES>().0[bin]);
                    for lane in 0..LANES {
                        running[lane] += sums[field].0[bin][lane];
                        let deviation =
                            running[lane] as f32 - mean * weights[bin * LANES + lane] as f32;
                        gains[lane] += deviation * deviation;
                    }
                }
            }
            for index in 0..LENGTH {
                gains[index] = compute_gain(gains[index], weights[index], total, true);
            }
            if let Some((field, min_size)) = fields.min_size {
                let sizes = accumulate_bins(sums, totals, field..field + 1, missing_left);
                for (gain, &size) in gains.iter_mut().zip(sizes.0.as_flattened()) {
                    let is_allowed = size.min(totals[field] - size) >= min_size;
                    *gain = if is_allowed { *gain } else { f32::NEG_INFINITY };
                }
            }
            // The key is the gain's bits, whose lowest are replaced so that the first bin wins ties.
            let mut best = [i32::MIN; LANES];
            for (gains, rank) in
                gains.as_chunks::<LANES>().0[..MISSING_BIN].iter().zip((1..BIN_COUNT as i32).rev())
            {
                let gains = std::hint::black_box(gains);
                for lane in 0..LANES {
                    best[lane] =
                        best[lane].max(gains[lane].to_bits() as i32 & -(BIN_COUNT as i32) | rank);
                }
            }
            let mask = BIN_COUNT as i32 - 1;
            (
                best.map(|key| f32::from_bits((key & !mask) as u32)),
                best.map(|key| mask - (key & mask)),
            )
        },
    )
}

/// Returns the best gain and subset among the prefixes of the categories ordered by a mean.
fn scan_subsets(fields: &Fields, sums: &[FieldSums], totals: &[i32], lane: usize) -> (f32, u64) {
    let get_sum = |field: usize, bin: usize| sums[field].0[bin][lane];
    let total: i32 = totals[fields.weights.clone()].iter().sum();
    let mut targets: Vec<usize> = (fields.targets.clone())
        .filter(|field| totals[*field] != 0 || !fields.weights.contains(field))
        .collect();
    targets.sort_by_key(|&field| -totals[field]);
    let mut order: Vec<(f32, usize, i32)> = (0..BIN_COUNT)
        .map(|bin| (0.0, bin, fields.weights.clone().map(|field| get_sum(field, bin)).sum()))
        .filter(|entry| entry.2 > 0)
        .collect();
    let (mut best, mut prefixes) = ((f32::NEG_INFINITY, 0), vec![0; targets.len()]);
    for &key_field in targets.iter().take(if targets.len() <= 2 { 1 } else { CLASS_ORDERINGS }) {
        for (key, bin, weight) in &mut order {
            *key = get_sum(key_field, *bin) as f32 / *weight as f32;
        }
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        prefixes.fill(0);
        let (mut left_bins, mut left, mut size) = (0u64, 0, 0);
        for &(_, bin, weight) in &order {
            (left_bins, left) = (left_bins | 1 << bin, left + weight);
            let mut squares = 0.0;
            for (prefix, &field) in prefixes.iter_mut().zip(&targets) {
                *prefix += get_sum(field, bin);
                squares +=
                    (*prefix as f32 - totals[field] as f32 / total as f32 * left as f32).powi(2);
            }
            let is_allowed = fields.min_size.is_none_or(|(field, min_size)| {
                size += get_sum(field, bin);
                size.min(totals[field] - size) >= min_size
            });
            let gain = compute_gain(squares, left, total, is_allowed);
            if gain > best.0 {
                best = (gain, left_bins);
            }
        }
    }
    (best.0, if best.1 >> OTHER_BIN & 1 == 1 { !best.1 } else { best.1 })
}
