//! A dense table with each value replaced by a one-byte bin index. Binning is O(values).
//!
//! Bins are intervals, so they are ordered like the values. Their edges come from a sample and
//! affect only speed: a search on bins refines its result on the values.

use std::hint::select_unpredictable;

use mpesr_base::{Float, Job, Matrix, Result, Simd, Table, ensure_memory, with_matrix};

/// The number of columns whose bins are adjacent in memory, so that one load serves them all.
pub const GROUP_SIZE: usize = 8;
pub const BIN_COUNT: usize = 256;
pub const MISSING_BIN: u8 = u8::MAX;
/// One bin lies above the last edge, and one holds the missing values.
const MAX_EDGES: usize = BIN_COUNT - 2;
/// About 16 sampled values per bin keep bin sizes within a quarter of their mean.
const MAX_SAMPLE_SIZE: usize = 4096;
const MIN_SAMPLE_SIZE: usize = 512;
/// A value is compared with this many edges at once. It is the square root of `BIN_COUNT`.
const BLOCK_SIZE: usize = 16;
/// This many rows stay in cache while each of their columns is read.
const BLOCK_ROWS: usize = 64;
const TASK_ROWS: usize = 1 << 14;

/// One row's bins in a group of columns.
pub type GroupBins = [u8; GROUP_SIZE];

/// Bin `b` holds the values in (`edges[b - 1]`, `edges[b]`]. Unused edges are infinity.
pub struct BinEdges {
    edges: [f64; BIN_COUNT],
    block_maxima: [f64; BLOCK_SIZE],
    /// Without the bin of missing values.
    pub bin_count: usize,
}

impl BinEdges {
    /// Gives each value its own bin if there are few, and otherwise each frequent value.
    fn from_sample(mut sample: Vec<f64>) -> Self {
        sample.retain(|value| value.is_finite());
        sample.sort_unstable_by(f64::total_cmp);
        let mut picks: Vec<f64> = Vec::with_capacity(MAX_EDGES);
        if 2 * sample.chunk_by(|a, b| a == b).count() <= MAX_EDGES {
            picks.extend(sample.chunk_by(|a, b| a == b).flat_map(|run| [run[0]; 2]));
        } else {
            // Bins are smallest in the tails, where a few rows can have a large gain.
            picks.extend((0..MAX_EDGES).map(|index| {
                let x = index as f64 / (MAX_EDGES - 1) as f64;
                sample[(x * x * (3.0 - 2.0 * x) * (sample.len() - 1) as f64) as usize]
            }));
        }
        let (mut edges, mut edge_count) = ([f64::INFINITY; BIN_COUNT], 0);
        for run in picks.chunk_by(|a, b| a == b) {
            for edge in [run[0].next_down(), run[0]].into_iter().skip(usize::from(run.len() == 1)) {
                edges[edge_count] = edge;
                edge_count += 1;
            }
        }
        let block_maxima = std::array::from_fn(|block| edges[(block + 1) * BLOCK_SIZE - 1]);
        Self { edges, block_maxima, bin_count: edge_count + 1 }
    }

    /// Whether the bin's interval contains only one `f64`.
    #[inline(always)]
    pub fn is_single_value(&self, bin: usize) -> bool {
        bin > 0 && self.edges[bin - 1] >= self.edges[bin].next_down()
    }

    /// Counts the edges below `value`: first by blocks, then within one block.
    #[inline(always)]
    fn find_bin(&self, value: f64) -> u8 {
        let count_below = |edges: &[f64; BLOCK_SIZE]| {
            edges.iter().map(|&edge| u8::from(edge < value)).sum::<u8>()
        };
        let block = count_below(&self.block_maxima);
        let edges = &self.edges.as_chunks().0[usize::from(block) % BLOCK_SIZE];
        let bin = block * BLOCK_SIZE as u8 + count_below(edges);
        select_unpredictable(value.is_nan(), MISSING_BIN, bin)
    }
}

pub struct BinnedMatrix<'a> {
    pub table: Table<'a>,
    pub columns: Vec<BinEdges>,
    /// By group of columns, and then by row.
    bins: Vec<GroupBins>,
}

impl<'a> BinnedMatrix<'a> {
    /// Refuses infinity. NaN is a missing value.
    pub fn new(job: &Job, table: Table<'a>) -> Result<Self> {
        let (row_count, column_count) = (table.row_count(), table.column_count());
        let length = row_count * column_count.div_ceil(GROUP_SIZE);
        ensure_memory((length * GROUP_SIZE) as f64, "binning the columns of X")?;
        job.map((0..row_count).step_by(TASK_ROWS), |start| {
            Simd::detect().run(
                #[inline(always)]
                || table.ensure_finite(start..row_count.min(start + TASK_ROWS), true),
            )
        })?;
        let sample_size = (row_count / 8).clamp(MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE).min(row_count);
        let columns = job.map(0..column_count, |column| {
            // The offset varies, so that periodic data does not alias with the stride.
            let stride = row_count / sample_size;
            let rows = (0..sample_size).map(|i| i * row_count / sample_size + i * i % stride);
            Ok(BinEdges::from_sample(rows.map(|row| table.get(row, column)).collect()))
        })?;
        let mut bins = vec![[0; GROUP_SIZE]; length];
        let tasks = bins.chunks_mut(row_count).enumerate().flat_map(|(group, bins)| {
            let chunks = bins.chunks_mut(TASK_ROWS).zip((0..).step_by(TASK_ROWS));
            chunks.map(move |(out, first_row)| (group * GROUP_SIZE, first_row, out))
        });
        job.map(tasks, |(first_column, first_row, out)| {
            Simd::detect().run(
                #[inline(always)]
                || {
                    with_matrix!(table, |matrix| {
                        fill_bins(&matrix, &columns, first_column, first_row, out);
                    });
                },
            );
            Ok(())
        })?;
        Ok(Self { table, columns, bins })
    }

    pub fn group_count(&self) -> usize {
        self.columns.len().div_ceil(GROUP_SIZE)
    }

    /// Returns each row's bins in the columns from `group * GROUP_SIZE` on.
    pub fn get_group(&self, group: usize) -> &[GroupBins] {
        let row_count = self.table.row_count();
        &self.bins[group * row_count..][..row_count]
    }
}

#[inline(always)]
fn fill_bins<T: Float>(
    matrix: &Matrix<T>,
    columns: &[BinEdges],
    first_column: usize,
    first_row: usize,
    out: &mut [GroupBins],
) {
    for (out, start) in out.chunks_mut(BLOCK_ROWS).zip((first_row..).step_by(BLOCK_ROWS)) {
        for (offset, edges) in columns[first_column..].iter().take(GROUP_SIZE).enumerate() {
            for (out, row) in out.iter_mut().zip(start..) {
                out[offset] = edges.find_bin(matrix.get(row, first_column + offset));
            }
        }
    }
}
