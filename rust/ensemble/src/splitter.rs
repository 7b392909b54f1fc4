//! The best split of some rows at the bin edges, from histograms of their terms.
//! O((rows + bins)·columns·width).

use mpesr_base::{Job, Result, Simd, Table};
use mpesr_tree::binned::{BIN_COUNT, BinnedMatrix, GROUP_SIZE, MISSING_BIN};
use mpesr_tree::model::{Split, SplitCondition};

const MISSING: usize = MISSING_BIN as usize;
/// The threshold that separates the missing values alone. It is finite in `f32`.
const MISSING_ONLY_THRESHOLD: f64 = 3e38;
/// Categories are ordered by the mean of each of this many terms.
const CATEGORY_ORDERINGS: usize = 3;

/// The training rows, binned.
pub struct Columns<'a> {
    pub binned: BinnedMatrix<'a>,
    is_categorical: &'a [bool],
    /// By column and bin, the minimum and the maximum value.
    ranges: Vec<[[f64; 2]; BIN_COUNT]>,
}

impl<'a> Columns<'a> {
    pub fn new(job: &Job, table: Table<'a>, is_categorical: &'a [bool]) -> Result<Self> {
        let binned = BinnedMatrix::new(job, table)?;
        let ranges = job.map(0..table.column_count(), |column| {
            let mut ranges = [[f64::INFINITY, f64::NEG_INFINITY]; BIN_COUNT];
            for (row, bins) in binned.get_group(column / GROUP_SIZE).iter().enumerate() {
                let (range, value) =
                    (&mut ranges[usize::from(bins[column % GROUP_SIZE])], table.get(row, column));
                *range = [range[0].min(value), range[1].max(value)];
            }
            Ok(ranges)
        })?;
        Ok(Self { binned, is_categorical, ranges })
    }
}

/// The first of the `W` terms is positive for every row.
pub struct Splitter<'a, const W: usize> {
    columns: &'a Columns<'a>,
    /// Zero between searches.
    histograms: Vec<[[f32; W]; BIN_COUNT]>,
    /// The bins of one column that have rows, with their sums.
    entries: Vec<(usize, [f32; W])>,
}

#[inline(always)]
fn add_terms<const W: usize>(sums: &mut [f32; W], terms: &[f32; W]) {
    for lane in 0..W {
        sums[lane] += terms[lane];
    }
}

impl<'a, const W: usize> Splitter<'a, W> {
    pub fn new(columns: &'a Columns<'a>) -> Self {
        Self { columns, histograms: vec![[[0.0; W]; BIN_COUNT]; GROUP_SIZE], entries: Vec::new() }
    }

    /// Returns the split of highest `compute_score(left sums, right sums)`, if that exceeds
    /// `min_score`. `terms` is indexed by row, and `features` is ascending.
    #[inline(always)]
    pub fn find_split(
        &mut self,
        (rows, terms): (&[u32], &[[f32; W]]),
        features: &[usize],
        mut min_score: f32,
        compute_score: impl Fn(&[f32; W], &[f32; W]) -> f32,
    ) -> Option<Split> {
        Simd::detect().run(
            #[inline(always)]
            || {
                let (mut total, mut best) = ([0.0; W], None);
                for &row in rows {
                    add_terms(&mut total, &terms[row as usize]);
                }
                for features in features.chunk_by(|a, b| a / GROUP_SIZE == b / GROUP_SIZE) {
                    let bins = self.columns.binned.get_group(features[0] / GROUP_SIZE);
                    for &row in rows {
                        let (row_bins, row_terms) = (&bins[row as usize], terms[row as usize]);
                        for (histogram, feature) in self.histograms.iter_mut().zip(features) {
                            add_terms(
                                &mut histogram[usize::from(row_bins[feature % GROUP_SIZE])],
                                &row_terms,
                            );
                        }
                    }
                    for (slot, &feature) in features.iter().enumerate() {
                        let missing = self.take_entries(slot, feature);
                        let scan = Scan { feature, total, missing, compute_score: &compute_score };
                        if self.columns.is_categorical[feature] {
                            self.scan_subsets(&scan, &mut min_score, &mut best);
                        } else {
                            self.scan_thresholds(&scan, &mut min_score, &mut best);
                        }
                    }
                }
                best
            },
        )
    }

    /// Moves a histogram to `entries`, and returns the sums of the missing values.
    #[inline(always)]
    fn take_entries(&mut self, slot: usize, feature: usize) -> [f32; W] {
        let histogram = &mut self.histograms[slot];
        let (mut bins, mut count) = ([0u8; BIN_COUNT], 0);
        for (bin, sums) in
            histogram[..self.columns.binned.columns[feature].bin_count].iter().enumerate()
        {
            bins[count % BIN_COUNT] = bin as u8;
            count += usize::from(sums[0] > 0.0);
        }
        self.entries.clear();
        for bin in bins[..count].iter().map(|&bin| usize::from(bin)) {
            self.entries.push((bin, std::mem::replace(&mut histogram[bin], [0.0; W])));
        }
        std::mem::replace(&mut histogram[MISSING], [0.0; W])
    }

    #[inline(always)]
    fn scan_thresholds(
        &self,
        scan: &Scan<W, impl Fn(&[f32; W], &[f32; W]) -> f32>,
        min_score: &mut f32,
        best: &mut Option<Split>,
    ) {
        let (saw_missing, ranges) = (scan.missing[0] > 0.0, &self.columns.ranges[scan.feature]);
        for missing_left in [false, true].into_iter().take(1 + usize::from(saw_missing)) {
            let count =
                self.entries.len().saturating_sub(usize::from(missing_left || !saw_missing));
            let initial = if missing_left { scan.missing } else { [0.0; W] };
            if let Some((last, left_weight)) =
                scan.find_prefix(initial, &self.entries[..count], min_score)
            {
                let below = ranges[self.entries[last].0][1];
                let above = self.entries.get(last + 1).map(|entry| ranges[entry.0][0]);
                let threshold = above.map_or(MISSING_ONLY_THRESHOLD.max(below), |above| {
                    below.midpoint(above).min(above.next_down())
                });
                let condition = SplitCondition::Threshold {
                    threshold,
                    neighbors: [below, above.unwrap_or(below)],
                };
                let missing_left =
                    if saw_missing { missing_left } else { 2.0 * left_weight > scan.total[0] };
                *best = Some(Split { feature: scan.feature, condition, missing_left, saw_missing });
            }
        }
    }

    /// Missing values and the bins of several categories go right, as every library can express.
    #[inline(always)]
    fn scan_subsets(
        &mut self,
        scan: &Scan<W, impl Fn(&[f32; W], &[f32; W]) -> f32>,
        min_score: &mut f32,
        best: &mut Option<Split>,
    ) {
        let (ranges, bin_count) = (&self.columns.ranges[scan.feature], self.entries.len());
        self.entries.retain(|entry| ranges[entry.0][0] == ranges[entry.0][1]);
        let saw_missing = scan.missing[0] > 0.0;
        let count = self
            .entries
            .len()
            .saturating_sub(usize::from(!saw_missing && self.entries.len() == bin_count));
        for lane in (1..W).take(CATEGORY_ORDERINGS) {
            self.entries.sort_by(|a, b| (a.1[lane] / a.1[0]).total_cmp(&(b.1[lane] / b.1[0])));
            for _ in 0..2 {
                if let Some((last, _)) =
                    scan.find_prefix([0.0; W], &self.entries[..count], min_score)
                {
                    let mut codes: Vec<u32> = self.entries[..=last]
                        .iter()
                        .map(|entry| ranges[entry.0][0] as u32)
                        .collect();
                    codes.sort_unstable();
                    let condition = SplitCondition::Categories(codes);
                    *best = Some(Split {
                        feature: scan.feature,
                        condition,
                        missing_left: false,
                        saw_missing,
                    });
                }
                self.entries.reverse();
            }
        }
    }
}

struct Scan<const W: usize, F> {
    feature: usize,
    total: [f32; W],
    missing: [f32; W],
    compute_score: F,
}

impl<const W: usize, F: Fn(&[f32; W], &[f32; W]) -> f32> Scan<W, F> {
    /// Raises `min_score` to the best prefix's score, and then returns its last index and weight.
    #[inline(always)]
    fn find_prefix(
        &self,
        mut left: [f32; W],
        entries: &[(usize, [f32; W])],
        min_score: &mut f32,
    ) -> Option<(usize, f32)> {
        let mut best = None;
        for (index, (_, sums)) in entries.iter().enumerate() {
            add_terms(&mut left, sums);
            let mut right = self.total;
            for lane in 0..W {
                right[lane] -= left[lane];
            }
            let score = (self.compute_score)(&left, &right);
            if score > *min_score {
                (*min_score, best) = (score, Some((index, left[0])));
            }
        }
        best
    }
}
