//! Histograms in any number of dimensions, with the edges and the rounding of `numpy.histogram`:
//! a bin includes its lower edge, and the last bin also its upper edge. The cost per value is O(1)
//! for uniform bins and O(log bins) for explicit edges.

use std::ops::Range;

use mpesr_base::{Job, Result, Simd, Table, ensure, ensure_limit, ensure_memory, with_matrix};

use crate::counting::{BLOCK_ROWS, count_cells, split_rows};

/// Cell indices must fit in `u32`.
const MAX_CELLS: f64 = 1e9;
/// Independent accumulators, so that the search for the minimum and maximum vectorises.
const LANES: usize = 16;

/// How one axis is divided into bins.
#[derive(Clone)]
pub enum BinSpec {
    /// Bins of equal width. `range` defaults to that of the samples.
    Uniform {
        bin_count: usize,
        range: Option<Interval>,
    },
    Edges(Vec<f64>),
}

/// The lower and the upper bound.
pub type Interval = (f64, f64);

/// The rows to count, with one column per axis.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// The parameter name, for error messages.
    pub name: &'a str,
    pub table: Table<'a>,
    pub weights: Option<&'a [f64]>,
}

struct Axis {
    /// The last edge is increased by one ulp, so that every bin is half-open.
    edges: Vec<f64>,
    /// For uniform bins, a bound on the rounding error of any edge, in bin widths.
    edge_tolerance: Option<f64>,
}

/// The bin edges of every axis.
pub struct Grid(Vec<Axis>);

/// The values of one column in a block of rows, and their bin indices.
#[derive(Default)]
struct Scratch {
    buffer: Vec<f64>,
    bin_indices: Vec<u32>,
}

/// Returns the minimum and maximum of `column`, ignoring NaN.
fn compute_range(job: &Job, table: Table, column: usize) -> Result<Interval> {
    let empty_range = (f64::INFINITY, f64::NEG_INFINITY);
    let ranges = job.map(split_rows(table.row_count(), 0), |rows| {
        let (mut low, mut high, mut buffer) =
            ([empty_range.0; LANES], [empty_range.1; LANES], [0.0; BLOCK_ROWS]);
        Simd::detect().run(
            #[inline(always)]
            || {
                for first_row in rows.clone().step_by(BLOCK_ROWS) {
                    let (chunks, remainder) = read_column(
                        table,
                        column,
                        first_row..rows.end.min(first_row + BLOCK_ROWS),
                        &mut buffer,
                    )
                    .as_chunks::<LANES>();
                    let mut update_range = |values: &[f64]| {
                        for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(values) {
                            *low = if value < *low { value } else { *low };
                            *high = if value > *high { value } else { *high };
                        }
                    };
                    for chunk in chunks {
                        update_range(chunk);
                    }
                    update_range(remainder);
                }
            },
        );
        Ok(low.into_iter().zip(high))
    })?;
    Ok(ranges.into_iter().flatten().fold(empty_range, |a, b| (a.0.min(b.0), a.1.max(b.1))))
}

/// Returns `rows` of `column`, copied to `buffer` unless they are contiguous `f64` values.
#[inline(always)]
fn read_column<'a>(
    table: Table<'a>,
    column: usize,
    rows: Range<usize>,
    buffer: &'a mut [f64],
) -> &'a [f64] {
    if let Table::Double(matrix) = table
        && let Some(values) = matrix.column(column)
    {
        return &values[rows];
    }
    let out = &mut buffer[..rows.len()];
    with_matrix!(table, |matrix| match matrix.column(column) {
        Some(values) =>
            out.iter_mut().zip(&values[rows]).for_each(|(out, &value)| *out = Into::into(value)),
        None => out.iter_mut().zip(rows).for_each(|(out, row)| *out = matrix.get(row, column)),
    });
    out
}

/// NumPy gives float32 samples float32 edges, and also computes them in float32 if it inferred the
/// range from the sample.
fn compute_uniform_edges(
    bin_count: usize,
    (low, high): Interval,
    is_single: bool,
    is_range_inferred: bool,
) -> Vec<f64> {
    let round_edge = |value: f64| if is_single { f64::from(value as f32) } else { value };
    let round_intermediate = |value: f64| if is_range_inferred { round_edge(value) } else { value };
    let (low, high) = if low == high {
        (round_intermediate(low - 0.5), round_intermediate(high + 0.5))
    } else {
        (low, high)
    };
    let step = round_intermediate(round_intermediate(high - low) / bin_count as f64);
    (0..bin_count)
        .map(|index| round_intermediate(index as f64 * step) + low)
        .chain([high])
        .map(round_edge)
        .collect()
}

impl Axis {
    fn new(job: &Job, samples: &[Sample], column: usize, spec: BinSpec) -> Result<Self> {
        let is_uniform = matches!(spec, BinSpec::Uniform { .. });
        let mut edges = match spec {
            BinSpec::Edges(edges) => edges,
            BinSpec::Uniform { bin_count, range: explicit_range } => {
                let mut range = explicit_range.unwrap_or((f64::INFINITY, f64::NEG_INFINITY));
                for &Sample { name, table, .. } in samples
                    .iter()
                    .filter(|sample| explicit_range.is_none() && sample.table.row_count() > 0)
                {
                    let (low, high) = compute_range(job, table, column)?;
                    ensure!(low <= high, "{name} contains NaN");
                    ensure!(
                        low.is_finite() && high.is_finite(),
                        "{name} contains infinity; specify a finite range"
                    );
                    range = (range.0.min(low), range.1.max(high));
                }
                let is_single =
                    samples.iter().all(|sample| matches!(sample.table, Table::Single(_)));
                let range = if range.0 <= range.1 { range } else { (0.0, 1.0) };
                let edges =
                    compute_uniform_edges(bin_count, range, is_single, explicit_range.is_none());
                let scale = bin_count as f64 / (edges[bin_count] - edges[0]);
                ensure!(
                    edges.is_sorted_by(|a, b| a < b) && scale > 0.0 && scale.is_finite(),
                    "the range {:e} to {:e} cannot be divided into {bin_count} bins at floating-point precision",
                    range.0,
                    range.1
                );
                edges
            }
        };
        ensure!(
            edges.len() > 1 && edges.is_sorted(),
            "bins must have at least two edges, in increasing order"
        );
        let last = edges.len() - 1;
        edges[last] = edges[last].next_up();
        let scale = last as f64 / (edges[last] - edges[0]);
        let offset =
            |(index, edge): (usize, &f64)| ((edge - edges[0]) * scale - index as f64).abs();
        let edge_tolerance =
            is_uniform.then(|| edges.iter().enumerate().map(offset).fold(0.0, f64::max));
        Ok(Self { edges, edge_tolerance })
    }

    fn bin_count(&self) -> usize {
        self.edges.len() - 1
    }

    /// Writes each value's bin index to `out`; it is >= `bin_count` for a value outside the edges.
    /// Returns false if `values` contains NaN.
    #[inline(always)]
    fn find_bins(&self, values: &[f64], out: &mut [u32]) -> bool {
        // Adding this constant rounds to an integer, stored in the low bits of the mantissa.
        const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;
        let (edges, bin_count) = (&self.edges[..], self.bin_count());
        if let Some(edge_tolerance) = self.edge_tolerance {
            let (low, scale) = (edges[0], bin_count as f64 / (edges[bin_count] - edges[0]));
            let max_position = bin_count as f64 + 0.49;
            let find_nearest_edge = |value: f64| {
                let position = ((value - low) * scale).clamp(-0.49, max_position);
                (
                    (position + ROUNDING_BIAS).to_bits() as u32,
                    position - ((position + ROUNDING_BIAS) - ROUNDING_BIAS),
                )
            };
            let mut all_far_from_edges = true;
            for (out, &value) in out.iter_mut().zip(values) {
                let (edge, offset) = find_nearest_edge(value);
                *out = edge.wrapping_sub(u32::from(offset < 0.0));
                all_far_from_edges &= offset.abs() > edge_tolerance;
            }
            if all_far_from_edges {
                return true;
            }
            // A value is within `edge_tolerance` of an edge: compare with the stored edges.
            for (out, &value) in out.iter_mut().zip(values) {
                let edge = find_nearest_edge(value).0;
                *out = edge.wrapping_sub(u32::from(value < edges[(edge as usize).min(bin_count)]));
            }
        } else {
            let search_edges =
                if edges[bin_count] == f64::INFINITY { &edges[..bin_count] } else { edges };
            for (out, &value) in out.iter_mut().zip(values) {
                *out = (search_edges.partition_point(|&edge| edge <= value) as u32).wrapping_sub(1);
            }
        }
        !values.iter().fold(false, |any, value| any | value.is_nan())
    }
}

impl Grid {
    /// Builds one grid for all `samples`, which have one column per entry of `specs`.
    pub fn new(job: &Job, samples: &[Sample], specs: Vec<BinSpec>) -> Result<Self> {
        let get_axis_length = |spec: &BinSpec| match spec {
            BinSpec::Uniform { bin_count, .. } => *bin_count as f64,
            BinSpec::Edges(edges) => edges.len() as f64,
        };
        let cell_count: f64 = specs.iter().map(get_axis_length).product();
        ensure_limit("bins", cell_count, MAX_CELLS, "")?;
        ensure_memory(32.0 * cell_count, "the histogram")?;
        let axes = specs
            .into_iter()
            .enumerate()
            .map(|(column, spec)| Axis::new(job, samples, column, spec));
        axes.collect::<Result<_>>().map(Self)
    }

    pub fn into_edges(self) -> impl Iterator<Item = Vec<f64>> {
        self.0.into_iter().map(|Axis { mut edges, .. }| {
            edges
                .last_mut()
                .into_iter()
                .filter(|last| last.is_finite())
                .for_each(|last| *last = last.next_down());
            edges
        })
    }

    /// Returns the total weight per cell, in row-major order.
    pub fn count_rows(
        &self,
        job: &Job,
        Sample { name, table, weights }: Sample,
    ) -> Result<Vec<f64>> {
        let overflow_cell = self.0.iter().map(Axis::bin_count).product::<usize>() as u32;
        let mut counts = count_cells(
            job,
            table.row_count(),
            overflow_cell as usize + 1,
            weights,
            #[inline(always)]
            |first_row, cells, Scratch { buffer, bin_indices }: &mut Scratch| {
                buffer.resize(BLOCK_ROWS, 0.0);
                bin_indices.resize(BLOCK_ROWS, 0);
                cells.fill(0);
                for (column, axis) in self.0.iter().enumerate() {
                    let values =
                        read_column(table, column, first_row..first_row + cells.len(), buffer);
                    ensure!(axis.find_bins(values, bin_indices), "{name} contains NaN");
                    let bin_count = axis.bin_count() as u32;
                    for (cell, &bin) in cells.iter_mut().zip(bin_indices.iter()) {
                        *cell = if (bin < bin_count) & (*cell < overflow_cell) {
                            cell.wrapping_mul(bin_count).wrapping_add(bin)
                        } else {
                            overflow_cell
                        };
                    }
                }
                Ok(())
            },
        )?;
        counts.pop();
        Ok(counts)
    }
}
