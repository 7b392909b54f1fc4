//! The bins of one column of the sample. Binning is O(rows).

use std::cmp::Reverse;

use mpesr_base::{ColumnSorter, Job, Result, SortedIndex};

/// A set of bins is one `u64`.
pub const BIN_COUNT: usize = 64;
pub const MISSING_BIN: usize = BIN_COUNT - 1;
/// Holds the rarest categories if there are too many. It never goes left, so that unseen
/// categories can share its side.
pub const OTHER_BIN: usize = BIN_COUNT - 2;

#[derive(Clone)]
pub enum BinValues {
    /// The maximum value in each bin, ascending.
    Ordered(Vec<f64>),
    /// The category code of each bin.
    Categorical(Vec<u32>),
}

#[derive(Clone)]
pub struct BinnedColumn {
    pub feature: usize,
    pub values: BinValues,
    pub has_missing: bool,
    /// Whether each distinct value has its own bin.
    pub is_exact: bool,
    pub bins: Vec<u8>,
}

impl BinnedColumn {
    /// An ordered column's bins have about equal sums of `masses`.
    pub fn new(
        job: &Job,
        sorter: &mut ColumnSorter,
        (feature, is_categorical): (usize, bool),
        values: &[f64],
        masses: &[f64],
    ) -> Result<Self> {
        let mut sorted = Vec::new();
        sorter.sort_at_least(job, values, f64::NEG_INFINITY, &mut sorted)?;
        let sum_masses = |run: &[SortedIndex]| run.iter().map(|entry| masses[entry.row()]).sum();
        let mut runs: Vec<(&[SortedIndex], f64)> = (sorted.chunk_by(|_, next| !next.starts_run()))
            .rev()
            .map(|run| (run, sum_masses(run)))
            .collect();
        let mut bins = vec![MISSING_BIN as u8; values.len()];
        let mut assign_run = |run: &[SortedIndex], bin: usize| {
            run.iter().for_each(|entry| bins[entry.row()] = bin as u8);
            values[run[0].row()]
        };
        let is_exact = runs.len() <= OTHER_BIN;
        let bin_values = if is_categorical {
            runs.sort_by_key(|(_, mass)| Reverse(mass.to_bits()));
            let mut codes: Vec<u32> = (runs.iter().enumerate())
                .map(|(rank, (run, _))| assign_run(run, rank.min(OTHER_BIN)) as u32)
                .collect();
            codes.truncate(OTHER_BIN);
            BinValues::Categorical(codes)
        } else {
            let mut remaining_mass: f64 = runs.iter().map(|run| run.1).sum();
            let (mut maxima, mut bin_mass, mut target_mass) = (Vec::new(), 0.0, 0.0);
            for (run, mass) in runs {
                let is_full = is_exact || bin_mass + mass / 2.0 > target_mass;
                if maxima.is_empty() || (is_full && maxima.len() < MISSING_BIN) {
                    target_mass = remaining_mass / (MISSING_BIN - maxima.len()) as f64;
                    bin_mass = 0.0;
                    maxima.push(0.0);
                }
                let bin = maxima.len() - 1;
                maxima[bin] = assign_run(run, bin);
                (bin_mass, remaining_mass) = (bin_mass + mass, remaining_mass - mass);
            }
            BinValues::Ordered(maxima)
        };
        let has_missing = sorted.len() < values.len();
        Ok(Self { feature, values: bin_values, has_missing, is_exact, bins })
    }

    /// Returns the number of bins for values that are not missing.
    pub fn bin_count(&self) -> usize {
        match &self.values {
            BinValues::Ordered(maxima) => maxima.len(),
            BinValues::Categorical(codes) => codes.len(),
        }
    }

    pub fn is_categorical(&self) -> bool {
        matches!(self.values, BinValues::Categorical(_))
    }

    /// Returns the number of sets of bins that splits on this column can isolate.
    pub fn count_regions(&self) -> f64 {
        let (count, factor) = (self.bin_count() as f64, if self.has_missing { 2.0 } else { 1.0 });
        factor * if self.is_categorical() { count.exp2() } else { count * (count + 1.0) / 2.0 }
    }

    /// Returns the bins on the left of every possible split.
    pub fn list_splits(&self) -> Vec<u64> {
        let count = self.bin_count();
        let mut masks: Vec<u64> = if self.is_categorical() {
            (1..1 << count).filter(|mask| self.has_missing || mask & 1 == 1).collect()
        } else {
            (1..=count).map(|length| (1 << length) - 1).collect()
        };
        if self.has_missing && !self.is_categorical() {
            masks.extend((1..count).map(|length| ((1 << length) - 1) | 1 << MISSING_BIN));
        }
        masks
    }
}
