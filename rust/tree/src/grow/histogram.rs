//! The statistics of each category of a column in one node. O(entries + categories·classes).

use mpesr_base::{add_scaled, dot};

use super::criterion::Criterion;
use super::partition::Column;

const POWER_ITERATIONS: usize = 8;

/// Field offsets in a category's record: row count, weight, then the criterion's vector.
pub const ROWS: usize = 0;
pub const WEIGHT: usize = 1;
pub const VECTOR: usize = 2;

/// A record up to this wide is summed in registers.
const MAX_NARROW_WIDTH: usize = 16;

/// An identity matrix, aligned to cache lines.
#[repr(align(64))]
struct UnitVectors([[f64; MAX_NARROW_WIDTH]; MAX_NARROW_WIDTH]);

static UNIT_VECTORS: UnitVectors = {
    let (mut units, mut field) = ([[0.0; MAX_NARROW_WIDTH]; MAX_NARROW_WIDTH], 0);
    while field < MAX_NARROW_WIDTH {
        units[field][field] = 1.0;
        field += 1;
    }
    UnitVectors(units)
};

#[derive(Default)]
pub struct CategoryHistogram {
    pub width: usize,
    pub category_count: usize,
    /// Padded after the last record, because whole vectors are stored.
    records: Vec<f64>,
    pub total: Vec<f64>,
}

#[inline(always)]
pub fn score_child(
    criterion: &impl Criterion,
    vector: impl Iterator<Item = f64>,
    weight: f64,
) -> f64 {
    criterion.score_child(vector.map(|sum| criterion.compute_term(sum)).sum(), weight)
}

#[inline(always)]
pub fn score_record(criterion: &impl Criterion, record: &[f64]) -> f64 {
    score_child(criterion, record[VECTOR..].iter().copied(), record[WEIGHT])
}

impl CategoryHistogram {
    #[inline(always)]
    pub fn get_record(&self, category: usize) -> &[f64] {
        &self.records[category * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn iter_records(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.category_count).map(|category| self.get_record(category))
    }

    #[inline(always)]
    pub fn build_histogram<C: Criterion>(
        &mut self,
        criterion: &C,
        node: &C::Summary,
        column: &Column,
    ) {
        self.width = VECTOR + criterion.vector_len(node);
        self.category_count =
            1 + column.entries[1..].iter().map(|entry| entry.0 & 1).sum::<u32>() as usize;
        let capacity = self.category_count * self.width + MAX_NARROW_WIDTH;
        if self.records.len() < capacity {
            self.records.resize(capacity, 0.0);
        }
        match self.width {
            ..=8 => self.accumulate_narrow::<8, C>(criterion, node, column),
            9..=MAX_NARROW_WIDTH => {
                self.accumulate_narrow::<MAX_NARROW_WIDTH, C>(criterion, node, column);
            }
            _ => self.accumulate_wide(criterion, node, column),
        }
    }

    /// Accumulates in registers: in memory, consecutive rows of one class would stall on the store.
    #[inline(always)]
    fn accumulate_narrow<const N: usize, C: Criterion>(
        &mut self,
        criterion: &C,
        node: &C::Summary,
        column: &Column,
    ) {
        let (width, records, mut total) = (self.width, &mut self.records[..], [0.0; N]);
        let get_vector_entry = criterion.map_vector_entries(node);
        let (mut start, mut remaining) = (0, &*column.entries);
        while !remaining.is_empty() {
            let (mut sums, mut rows, mut run_weight) = ([0.0; N], 0, 0.0);
            loop {
                let (index, weight, value) = get_vector_entry(remaining[rows].row());
                let unit = &UNIT_VECTORS.0[(VECTOR + index) % MAX_NARROW_WIDTH];
                for lane in 0..N {
                    sums[lane] += weight * value * unit[lane];
                }
                (rows, run_weight) = (rows + 1, run_weight + weight);
                if remaining.get(rows).is_none_or(|next| next.starts_run()) {
                    break;
                }
            }
            // Without this the compiler splits the sums among vectors of odd sizes.
            let mut sums = std::hint::black_box(sums);
            let (row, weight_unit) =
                std::hint::black_box((&UNIT_VECTORS.0[ROWS], &UNIT_VECTORS.0[WEIGHT]));
            for lane in 0..N {
                sums[lane] += rows as f64 * row[lane] + run_weight * weight_unit[lane];
                total[lane] += sums[lane];
            }
            records[start..][..N].copy_from_slice(&sums);
            (start, remaining) = (start + width, &remaining[rows..]);
        }
        self.total.clear();
        self.total.extend_from_slice(&total);
        self.total.truncate(width);
    }

    #[inline(always)]
    fn accumulate_wide<C: Criterion>(&mut self, criterion: &C, node: &C::Summary, column: &Column) {
        self.records[..self.category_count * self.width].fill(0.0);
        self.total.clear();
        self.total.resize(self.width, 0.0);
        for (run, record) in column.iter_runs().zip(self.records.chunks_exact_mut(self.width)) {
            let mut run_weight = 0.0;
            for entry in run {
                let (index, weight, value) = criterion.map_vector_entries(node)(entry.row());
                run_weight += weight;
                record[VECTOR + index] += weight * value;
            }
            (record[ROWS], record[WEIGHT]) = (run.len() as f64, run_weight);
            add_scaled(&mut self.total, 1.0, record);
        }
    }

    /// Replaces each row count with the sum of the rows' `frequencies`.
    pub fn apply_frequencies(&mut self, column: &Column, frequencies: &[f64]) {
        self.total[ROWS] = 0.0;
        for (run, record) in column.iter_runs().zip(self.records.chunks_exact_mut(self.width)) {
            record[ROWS] = run.iter().map(|entry| frequencies[entry.row()]).sum();
            self.total[ROWS] += record[ROWS];
        }
    }

    pub fn compute_mean(&self) -> Vec<f64> {
        self.total[VECTOR..].iter().map(|sum| sum / self.total[WEIGHT]).collect()
    }

    /// Returns the first principal component of the class proportions, by power iteration.
    pub fn compute_principal_axis(&self) -> Vec<f64> {
        let mean = self.compute_mean();
        let mut axis: Vec<f64> = (1..=mean.len()).map(|class| (class as f64).sin()).collect();
        for _ in 0..POWER_ITERATIONS {
            let center = dot(&mean, &axis);
            let mut next = vec![0.0; axis.len()];
            for record in self.iter_records() {
                let vector = &record[VECTOR..];
                add_scaled(&mut next, dot(vector, &axis) / record[WEIGHT] - center, vector);
            }
            let norm = dot(&next, &next).sqrt().max(f64::MIN_POSITIVE);
            axis = next.iter().map(|value| value / norm).collect();
        }
        axis
    }
}
