//! The energies of wavelet packet nodes under periodic extension. O(samples·taps·max_level) per
//! signal.
//!
//! Each SIMD lane holds one signal, so filtering needs no shuffles. The tree is traversed depth
//! first, only down to the requested nodes, and coefficients are discarded after use.

use mpesr_base::{Job, Result, Simd, Table, ensure, ensure_memory, with_matrix};

const LANES: usize = 8;
/// Outputs accumulated per pass over the taps; independent sums hide the latency of addition.
const OUTPUTS_PER_PASS: usize = 4;
type Lanes = [f64; LANES];

/// The decomposition filters, in the coefficient order of PyWavelets.
#[derive(Clone, Copy)]
pub struct Filters<'a> {
    pub low_pass: &'a [f64],
    pub high_pass: &'a [f64],
}

/// The value that is appended to each signal until its length is a multiple of 2^`max_level`.
#[derive(Clone, Copy)]
pub enum Padding {
    Zero,
    /// The signal's mean, so that a constant offset adds no step.
    Mean,
}

impl Padding {
    /// Fills `values[sample_count..]`, given the samples in `values[..sample_count]`.
    fn pad_signals(self, values: &mut [Lanes], sample_count: usize) {
        let (samples, tail) = values.split_at_mut(sample_count);
        match self {
            Self::Mean if !tail.is_empty() => {
                let sums = samples.iter().fold([0.0; LANES], |sums, values| {
                    std::array::from_fn(|lane| sums[lane] + values[lane])
                });
                tail.fill(sums.map(|sum| sum / sample_count as f64));
            }
            _ => tail.fill([0.0; LANES]),
        }
    }
}

/// A node's coefficients, with padding on both sides for the periodic extension.
struct PaddedCoefficients {
    values: Vec<Lanes>,
    margin: usize,
    len: usize,
}

impl PaddedCoefficients {
    fn new(len: usize, tap_count: usize) -> Self {
        Self {
            values: vec![[0.0; LANES]; len + tap_count + 2 * OUTPUTS_PER_PASS],
            margin: tap_count / 2 - 1,
            len,
        }
    }

    #[inline(always)]
    fn get_coefficients_mut(&mut self) -> &mut [Lanes] {
        &mut self.values[self.margin..]
    }

    #[inline(always)]
    fn extend_periodically(&mut self) {
        for step in 0..self.margin {
            let (before, after) = (self.margin - 1 - step, self.margin + self.len + step);
            self.values[before] = self.values[before + self.len];
            self.values[after] = self.values[after - self.len];
        }
    }

    #[inline(always)]
    fn compute_energy(&self) -> Lanes {
        let mut sums = [0.0; LANES];
        for values in &self.values[self.margin..][..self.len] {
            sums = std::array::from_fn(|lane| sums[lane] + values[lane] * values[lane]);
        }
        std::hint::black_box(sums)
    }

    /// Filters and downsamples by two. `taps` holds the (low-pass, high-pass) coefficients in
    /// reverse order.
    #[inline(always)]
    fn split_band(&mut self, taps: &[(f64, f64)], [low_pass, high_pass]: &mut [Self; 2]) {
        self.extend_periodically();
        let outputs = low_pass
            .get_coefficients_mut()
            .as_chunks_mut::<OUTPUTS_PER_PASS>()
            .0
            .iter_mut()
            .zip(high_pass.get_coefficients_mut().as_chunks_mut::<OUTPUTS_PER_PASS>().0);
        for ((low_pass, high_pass), first) in
            outputs.zip((0..self.len).step_by(2 * OUTPUTS_PER_PASS))
        {
            let (mut low_sums, mut high_sums) =
                ([[0.0; LANES]; OUTPUTS_PER_PASS], [[0.0; LANES]; OUTPUTS_PER_PASS]);
            for (window, &(low_tap, high_tap)) in
                self.values[first..].windows(2 * OUTPUTS_PER_PASS - 1).zip(taps)
            {
                for output in 0..OUTPUTS_PER_PASS {
                    for lane in 0..LANES {
                        low_sums[output][lane] += low_tap * window[2 * output][lane];
                        high_sums[output][lane] += high_tap * window[2 * output][lane];
                    }
                }
            }
            (*low_pass, *high_pass) = (low_sums, high_sums);
        }
    }
}

/// Fills the row-major `out` with one row per signal and one column per entry of `nodes`. Signals
/// are padded to a multiple of 2^`max_level`.
pub fn compute_energies(
    job: &Job,
    signals: Table,
    filters: Filters,
    padding: Padding,
    max_level: u32,
    nodes: &[usize],
    out: &mut [f64],
) -> Result<()> {
    let taps: Vec<(f64, f64)> =
        filters.low_pass.iter().copied().zip(filters.high_pass.iter().copied()).rev().collect();
    ensure!(
        !taps.is_empty() && taps.len().is_multiple_of(2),
        "the filters have length {}; expected a positive even length",
        taps.len()
    );
    ensure!(
        !nodes.is_empty() && nodes.iter().all(|node| (1..2 << max_level).contains(node)),
        "nodes must be a non-empty list of indices in the packet tree, from 1 to {}",
        (2usize << max_level) - 1
    );
    let (sample_count, len) =
        (signals.column_count(), signals.column_count().next_multiple_of(1 << max_level));
    ensure_memory(
        (3 * size_of::<Lanes>() * len * job.thread_count()) as f64,
        "filtering these signals",
    )?;
    let (mut column_by_node, mut is_split) =
        (vec![None; 2 << max_level], vec![false; 2 << max_level]);
    for (column, &node) in nodes.iter().enumerate() {
        column_by_node[node] = Some(column);
        (1..=node.ilog2()).for_each(|height| is_split[node >> height] = true);
    }
    // Each level's buffers hold the low-pass and high-pass children of the current parent node.
    let create_buffers = || {
        (0..=max_level)
            .map(|level| {
                [len >> level, if level > 0 { len >> level } else { 0 }]
                    .map(|len| PaddedCoefficients::new(len, taps.len()))
            })
            .collect::<Vec<_>>()
    };
    job.add_steps(signals.row_count());
    job.map_with(
        out.chunks_mut(LANES * nodes.len()).zip((0..).step_by(LANES)),
        create_buffers,
        |buffers, (out, first)| {
            Simd::detect().run(
                #[inline(always)]
                || {
                    let row_count = out.len() / nodes.len();
                    let rows: [usize; LANES] =
                        std::array::from_fn(|lane| first + lane.min(row_count - 1));
                    let root = buffers[0][0].get_coefficients_mut();
                    with_matrix!(signals, |matrix| for (sample, values) in
                        root[..sample_count].iter_mut().enumerate()
                    {
                        *values = rows.map(|row| matrix.get(row, sample));
                    });
                    padding.pad_signals(&mut root[..len], sample_count);
                    let mut stack = vec![(1usize, 0)];
                    while let Some((node, child_index)) = stack.pop() {
                        let (ancestors, descendants) =
                            buffers.split_at_mut(node.ilog2() as usize + 1);
                        let coefficients = &mut ancestors[node.ilog2() as usize][child_index];
                        if let Some(column) = column_by_node[node] {
                            out.chunks_exact_mut(nodes.len())
                                .zip(coefficients.compute_energy())
                                .for_each(|(row, energy)| row[column] = energy);
                        }
                        if is_split[node] {
                            job.check_cancelled()?;
                            coefficients.split_band(&taps, &mut descendants[0]);
                            // Downsampling mirrors the spectrum of odd nodes, so their low-pass
                            // child is the upper half-band.
                            let mirrored = usize::from(node > 1) & node;
                            stack.extend([(2 * node + mirrored, 0), (2 * node + 1 - mirrored, 1)]);
                        }
                    }
                    job.complete_steps(row_count);
                    if !out.iter().all(|energy| energy.is_finite()) {
                        signals.ensure_finite(first..first + row_count, false)?;
                        ensure!(false, "X has values too large to square");
                    }
                    Ok(())
                },
            )
        },
    )?;
    Ok(())
}
