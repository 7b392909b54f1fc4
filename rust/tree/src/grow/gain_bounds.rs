//! Upper bounds on the gain of every split in every bin of one node, from histograms.
//! O(rows·columns + columns·bins·classes).
//!
//! For the Gini index and squared error, a split's gain is |S|²·W / (L·R), where S is the weighted
//! sum of the left child's centred targets (class indicators, or y), L and R are the children's
//! weights, and W = L + R. Inside a bin, each entry of S can move by at most the sum of its positive
//! or of its negative terms there. At a bin's edges the gain is exact.

use mpesr_base::Simd;

use super::columns::ColumnKind;
use super::criterion::Criterion;
use crate::binned::{BIN_COUNT, BinEdges, BinnedMatrix, GROUP_SIZE, GroupBins, MISSING_BIN};

/// The padding keeps equal bins of different columns in different cache sets.
type BinSums = [f64; BIN_COUNT + 8];
/// For a numeric target: the weight, and the sums of positive and of negative residuals.
const NUMERIC_FIELDS: usize = 3;
const MISSING: usize = MISSING_BIN as usize;

pub struct ColumnBounds {
    /// For each bin, a bound on the gain of any cut inside or beside it; -inf if it has no rows.
    pub by_bin: Vec<f64>,
    pub max_bound: f64,
    /// The largest gain of a cut at a bin edge that leaves `min_weight` on both sides.
    pub max_edge_gain: f64,
    /// A split's score minus its gain.
    pub parent_score: f64,
}

/// One node, as the bounds see it.
pub struct NodeRows<'a, C: Criterion> {
    pub criterion: &'a C,
    pub summary: &'a C::Summary,
    pub rows: &'a [u32],
    pub min_weight: f64,
    pub simd: Simd,
}

/// Histograms of one group of columns.
#[derive(Default)]
pub struct GroupHistograms {
    /// By field and then by column. A field is a class, or one of the [`NUMERIC_FIELDS`].
    fields: Vec<BinSums>,
    /// By the residual's sign and then by column: weights and residual sums, which one vector
    /// addition updates together.
    pairs: Vec<[[f64; 2]; BIN_COUNT + 4]>,
}

impl GroupHistograms {
    /// Returns the bounds of the columns of `group`.
    pub fn compute_bounds<C: Criterion>(
        &mut self,
        node: &NodeRows<C>,
        binned: &BinnedMatrix,
        kinds: &[ColumnKind],
        group: usize,
        bins: &[GroupBins],
    ) -> Vec<ColumnBounds> {
        let first_column = group * GROUP_SIZE;
        let column_count = GROUP_SIZE.min(kinds.len() - first_column);
        let max_norm = match column_count {
            GROUP_SIZE => self.accumulate_rows(node, bins, GROUP_SIZE),
            _ => self.accumulate_rows(node, bins, column_count),
        };
        node.simd.run(
            #[inline(always)]
            || {
                let mut bounds = Vec::with_capacity(column_count);
                for (offset, column) in (first_column..first_column + column_count).enumerate() {
                    let histogram = ColumnHistogram::new(
                        self.fields.as_chunks().0,
                        offset,
                        &binned.columns[column],
                        C::IS_NUMERIC,
                    );
                    bounds.push(match kinds[column] {
                        ColumnKind::Ordered { .. } => {
                            histogram.bound_thresholds(max_norm, node.min_weight)
                        }
                        ColumnKind::Categorical { .. } => histogram.bound_subsets(),
                    });
                }
                bounds
            },
        )
    }

    /// Returns a bound on the norm of a row's centred target.
    #[inline(always)]
    fn accumulate_rows<C: Criterion>(
        &mut self,
        node: &NodeRows<C>,
        bins: &[GroupBins],
        column_count: usize,
    ) -> f64 {
        let field_count =
            if C::IS_NUMERIC { NUMERIC_FIELDS } else { node.criterion.vector_len(node.summary) };
        self.fields.clear();
        self.fields.resize(field_count * GROUP_SIZE, [0.0; _]);
        let fields = self.fields.as_chunks_mut::<GROUP_SIZE>().0;
        let get_entry = node.criterion.map_vector_entries(node.summary);
        if !C::IS_NUMERIC {
            visit_rows(
                node.rows,
                bins,
                get_entry,
                #[inline(always)]
                |(class, weight, _), row_bins| {
                    for (sums, bin) in fields[class][..column_count].iter_mut().zip(row_bins) {
                        sums[usize::from(bin)] += weight;
                    }
                },
            );
            return std::f64::consts::SQRT_2;
        }

        self.pairs.clear();
        self.pairs.resize(2 * GROUP_SIZE, [[0.0; 2]; _]);
        let (by_sign, mut max_residual) = (self.pairs.as_chunks_mut::<GROUP_SIZE>().0, 0.0);
        visit_rows(
            node.rows,
            bins,
            get_entry,
            #[inline(always)]
            |(_, weight, value), row_bins| {
                let columns = &mut by_sign[usize::from(value < 0.0)][..column_count];
                for (pairs, bin) in columns.iter_mut().zip(row_bins) {
                    let pair = &mut pairs[usize::from(bin)];
                    *pair = [pair[0] + weight, pair[1] + weight * value];
                }
                max_residual = get_larger(max_residual, value.abs());
            },
        );
        let [weights, above, below] = fields else { unreachable!("there are NUMERIC_FIELDS") };
        for column in 0..column_count {
            for bin in 0..BIN_COUNT {
                let (positive, negative) = (by_sign[0][column][bin], by_sign[1][column][bin]);
                weights[column][bin] = positive[0] + negative[0];
                (above[column][bin], below[column][bin]) = (positive[1], negative[1]);
            }
        }
        // Centring moves a residual by at most the largest one, and usually by rounding only.
        2.0 * max_residual
    }
}

/// Calls `visit` with each row's entry and bins. The entries of a block of rows are read first, so
/// that their cache misses overlap.
#[inline(always)]
fn visit_rows<T: Copy + Default>(
    rows: &[u32],
    bins: &[GroupBins],
    get_entry: impl Fn(usize) -> T,
    mut visit: impl FnMut(T, GroupBins),
) {
    const BLOCK_ROWS: usize = 128;
    let mut entries = [T::default(); BLOCK_ROWS];
    for (rows, bins) in rows.chunks(BLOCK_ROWS).zip(bins.chunks(BLOCK_ROWS)) {
        entries.iter_mut().zip(rows).for_each(|(entry, &row)| *entry = get_entry(row as usize));
        for (&entry, &row_bins) in entries.iter().zip(bins) {
            visit(entry, row_bins);
        }
    }
}

struct ColumnHistogram<'a> {
    fields: &'a [[BinSums; GROUP_SIZE]],
    offset: usize,
    edges: &'a BinEdges,
    is_numeric: bool,
    weights: [f64; BIN_COUNT],
    total_weight: f64,
}

#[inline(always)]
fn get_larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

#[inline(always)]
fn get_smaller(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

/// The summands are added in eight lanes, so that the loop vectorizes.
#[inline(always)]
fn sum_bins(sums: &[f64]) -> f64 {
    let mut lanes = [0.0; 8];
    for chunk in sums.as_chunks::<8>().0 {
        lanes = std::array::from_fn(|lane| lanes[lane] + chunk[lane]);
    }
    lanes.iter().sum()
}

impl<'a> ColumnHistogram<'a> {
    #[inline(always)]
    fn new(
        fields: &'a [[BinSums; GROUP_SIZE]],
        offset: usize,
        edges: &'a BinEdges,
        is_numeric: bool,
    ) -> Self {
        let mut weights = [0.0; BIN_COUNT];
        for field in &fields[..if is_numeric { 1 } else { fields.len() }] {
            weights.iter_mut().zip(&field[offset]).for_each(|(sum, weight)| *sum += weight);
        }
        Self { fields, offset, edges, is_numeric, total_weight: sum_bins(&weights), weights }
    }

    /// Calls `visit` for each entry of the centred target, with each bin's sums of its positive and
    /// negative terms. Returns the score of the node.
    #[inline(always)]
    fn visit_entries(&self, mut visit: impl FnMut(&[f64; BIN_COUNT], &[f64; BIN_COUNT])) -> f64 {
        let (mut positive, mut negative, mut score) = ([0.0; BIN_COUNT], [0.0; BIN_COUNT], 0.0);
        let (weights, get_sums) = (&self.weights, |field: usize| &self.fields[field][self.offset]);
        for entry in 0..if self.is_numeric { 1 } else { self.fields.len() } {
            let mean;
            if self.is_numeric {
                let (above, below) = (get_sums(1), get_sums(2));
                mean = (sum_bins(above) + sum_bins(below)) / self.total_weight;
                for bin in 0..BIN_COUNT {
                    positive[bin] = above[bin] - mean.min(0.0) * weights[bin];
                    negative[bin] = below[bin] - mean.max(0.0) * weights[bin];
                }
            } else {
                let counts = get_sums(entry);
                mean = sum_bins(counts) / self.total_weight;
                for bin in 0..BIN_COUNT {
                    positive[bin] = (1.0 - mean) * counts[bin];
                    negative[bin] = mean * (counts[bin] - weights[bin]);
                }
            }
            score += mean * mean * self.total_weight;
            visit(&positive, &negative);
        }
        score
    }

    /// One child per category bounds every subset, if each category has its own bin.
    #[inline(always)]
    fn bound_subsets(&self) -> ColumnBounds {
        let mut gains = [0.0; BIN_COUNT];
        let parent_score = self.visit_entries(
            #[inline(always)]
            |positive, negative| {
                for bin in 0..BIN_COUNT {
                    gains[bin] += (positive[bin] + negative[bin]).powi(2)
                        / get_larger(1.0, self.weights[bin]);
                }
            },
        );
        let weights = &self.weights[..self.edges.bin_count];
        let is_exact =
            (0..weights.len()).all(|bin| weights[bin] == 0.0 || self.edges.is_single_value(bin));
        let max_bound = if is_exact { sum_bins(&gains) } else { f64::INFINITY };
        let by_bin =
            weights.iter().map(|&weight| if weight > 0.0 { max_bound } else { f64::NEG_INFINITY });
        ColumnBounds {
            by_bin: by_bin.collect(),
            max_bound,
            max_edge_gain: f64::NEG_INFINITY,
            parent_score,
        }
    }

    #[inline(always)]
    fn bound_thresholds(&self, max_norm: f64, min_weight: f64) -> ColumnBounds {
        let mut bounds = ColumnBounds {
            by_bin: vec![f64::NEG_INFINITY; self.edges.bin_count],
            max_bound: f64::NEG_INFINITY,
            max_edge_gain: f64::NEG_INFINITY,
            parent_score: 0.0,
        };
        for missing_left in std::iter::once(0.0).chain((self.weights[MISSING] > 0.0).then_some(1.0))
        {
            self.raise_bounds(missing_left, max_norm, min_weight, &mut bounds);
        }
        bounds.max_bound = bounds.by_bin.iter().copied().fold(f64::NEG_INFINITY, get_larger);
        bounds
    }

    /// Covers the cuts that send missing values left if `missing_left` is 1, and right if it is 0.
    #[inline(always)]
    fn raise_bounds(
        &self,
        missing_left: f64,
        max_norm: f64,
        min_weight: f64,
        bounds: &mut ColumnBounds,
    ) {
        let (bin_count, total) = (self.edges.bin_count.min(MISSING), self.total_weight);
        let edge_count = bin_count + 1;
        // Index `bin` refers to the edge below that bin. `inner` holds bounds on |S|² inside bins.
        let (mut edge_squares, mut inner_squares) = ([0.0; BIN_COUNT], [0.0; BIN_COUNT]);
        let mut prefix = [0.0; BIN_COUNT];
        bounds.parent_score = self.visit_entries(
            #[inline(always)]
            |positive, negative| {
                let mut sum = missing_left * (positive[MISSING] + negative[MISSING]);
                for bin in 0..edge_count {
                    prefix[bin] = sum;
                    sum += positive[bin] + negative[bin];
                }
                for bin in 0..edge_count {
                    edge_squares[bin] += prefix[bin] * prefix[bin];
                    inner_squares[bin] +=
                        get_larger(prefix[bin] + positive[bin], -(prefix[bin] + negative[bin]))
                            .powi(2);
                }
            },
        );
        let (mut left, mut sum) = ([0.0; BIN_COUNT], missing_left * self.weights[MISSING]);
        for (left, weight) in left.iter_mut().zip(&self.weights[..=bin_count]) {
            *left = sum;
            sum += weight;
        }
        let (mut edge_gains, mut allowed_gains) =
            ([f64::NEG_INFINITY; BIN_COUNT], [f64::NEG_INFINITY; BIN_COUNT]);
        for bin in 0..edge_count {
            let (right, lighter) = (total - left[bin], get_smaller(left[bin], total - left[bin]));
            let gain = edge_squares[bin] * total / (left[bin] * right);
            edge_gains[bin] = if lighter > 0.0 { gain } else { f64::NEG_INFINITY };
            allowed_gains[bin] =
                if lighter >= min_weight { edge_gains[bin] } else { f64::NEG_INFINITY };
        }
        bounds.max_edge_gain = allowed_gains.into_iter().fold(bounds.max_edge_gain, get_larger);
        for (bin, bound) in bounds.by_bin[..bin_count].iter_mut().enumerate() {
            let (low, high) = (left[bin], left[bin + 1]);
            // L·R is concave, so it is smallest at an edge. It is zero at the ends of the column,
            // where |S| <= max_norm·min(L, R) gives a finite bound instead.
            let min_product = get_smaller(low * (total - low), high * (total - high));
            let factor = get_larger(
                min_product,
                inner_squares[bin].sqrt() / max_norm * get_larger(low, total - high),
            );
            let inner_gain = inner_squares[bin] * total / get_larger(f64::MIN_POSITIVE, factor);
            let inner_gain =
                if self.edges.is_single_value(bin) { f64::NEG_INFINITY } else { inner_gain };
            let gain = get_larger(inner_gain, get_larger(edge_gains[bin], edge_gains[bin + 1]));
            *bound = if high > low { get_larger(*bound, gain) } else { *bound };
        }
    }
}
