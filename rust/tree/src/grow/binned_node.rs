//! The rows of one node, beside a copy of their bins in the same order.
//!
//! A split partitions both in O(rows·columns). Reading the bins of a deep node from the shared
//! matrix would instead miss the cache on every row, which costs four times its histograms.

use mpesr_base::{Job, Result, partition_items};

use crate::binned::{BinnedMatrix, GroupBins};

/// A node that may be split, and has not been searched.
pub struct BinnedNode<'a> {
    /// The position of `rows` in the tree's row list.
    pub start: usize,
    pub depth: usize,
    pub rows: &'a mut [u32],
    /// By group of columns, and then by position in `rows`.
    pub bins: Vec<&'a mut [GroupBins]>,
}

/// Returns the bins of `rows`, by group of columns.
pub fn copy_bins(job: &Job, binned: &BinnedMatrix, rows: &[u32]) -> Result<Vec<Vec<GroupBins>>> {
    job.map(0..binned.group_count(), |group| {
        let bins = binned.get_group(group);
        Ok(rows.iter().map(|&row| bins[row as usize]).collect())
    })
}

impl<'a> BinnedNode<'a> {
    pub fn create_root(rows: &'a mut [u32], bins: &'a mut [Vec<GroupBins>]) -> Self {
        Self { start: 0, depth: 0, rows, bins: bins.iter_mut().map(Vec::as_mut_slice).collect() }
    }

    /// Returns the front and the back child. `goes_right` holds 0 or 1 for each position in `rows`.
    /// Unless `needs_bins`, the children's bins are unspecified.
    pub fn partition_rows(
        self,
        job: &Job,
        goes_right: &[u8],
        needs_bins: bool,
        thread_count: usize,
    ) -> Result<[Self; 2]> {
        let Self { start, depth, rows, mut bins } = self;
        let back_count: usize = goes_right.iter().map(|&side| usize::from(side)).sum();
        let sides = |position: usize, _| goes_right[position];
        let front_count = partition_items(rows, sides, &mut vec![0; back_count + 1]);
        if needs_bins {
            let create_buffer = || vec![GroupBins::default(); back_count + 1];
            job.map_bounded(thread_count, &mut bins, create_buffer, |buffer, bins| {
                Ok(partition_items(bins, |position, _| goes_right[position], buffer))
            })?;
        }
        let (front_rows, back_rows) = rows.split_at_mut(front_count);
        let (front_bins, back_bins) =
            bins.into_iter().map(|bins| bins.split_at_mut(front_count)).unzip();
        Ok([
            Self { start, depth: depth + 1, rows: front_rows, bins: front_bins },
            Self { start: start + front_count, depth: depth + 1, rows: back_rows, bins: back_bins },
        ])
    }
}
