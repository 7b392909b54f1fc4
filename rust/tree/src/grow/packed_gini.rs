//! The Gini index of up to three classes without weights. The right child's class counts are packed
//! in one integer, so moving a row is one addition, and the squares are computed in vectors.

use super::class_criterion::ClassCriterion;
use super::criterion::{Criterion, NodeProperties, Sweep, UniformWeights};
use super::gini::{Gini, combine_squares};

pub const MAX_PACKED_CLASSES: usize = 3;
/// Classes 0 and 1 have 32 bits each. The count of class 2 is the remainder.
const INCREMENTS: [u64; 4] = [1, 1 << 32, 0, 0];

type GeneralGini<'a> = ClassCriterion<'a, UniformWeights, Gini>;

pub struct PackedGini<'a> {
    labels: &'a [u16],
    general: GeneralGini<'a>,
}

impl<'a> PackedGini<'a> {
    pub fn new(labels: &'a [u16], class_count: usize) -> Self {
        Self { labels, general: ClassCriterion::new(labels, class_count, UniformWeights, Gini) }
    }
}

#[derive(Clone, Copy)]
struct PackedSweep<'a> {
    labels: &'a [u16],
    totals: [f64; MAX_PACKED_CLASSES],
    row_count: f64,
    right_counts: u64,
}

impl Sweep for PackedSweep<'_> {
    type PrefixStatistics = u64;

    #[inline(always)]
    fn move_row(&mut self, row: usize) -> u64 {
        self.right_counts += INCREMENTS[usize::from(self.labels[row]) % INCREMENTS.len()];
        self.right_counts
    }

    #[inline(always)]
    fn compute_score(&self, counts: u64, right_size: f64) -> f64 {
        let [first, second] = [counts as i32, (counts >> 32) as i32].map(f64::from);
        let right = [first, second, right_size - first - second];
        let left = std::array::from_fn(|class| self.totals[class] - right[class]);
        let sum_squares = |[a, b, c]: [f64; MAX_PACKED_CLASSES]| a * a + b * b + c * c;
        let left_size = self.row_count - right_size;
        combine_squares([sum_squares(left), sum_squares(right)], [left_size, right_size])
    }
}

impl<'a> Criterion for PackedGini<'a> {
    type Summary = <GeneralGini<'a> as Criterion>::Summary;
    type Scratch = ();
    type PrefixStatistics = u64;
    const IS_QUADRATIC: bool = true;
    const IS_NUMERIC: bool = false;

    fn create_buffers(&self) -> (Self::Summary, ()) {
        (self.general.create_buffers().0, ())
    }

    fn summarize_rows(&self, rows: &[u32], summary: &mut Self::Summary) -> NodeProperties {
        let counts: u64 = (rows.iter())
            .map(|&row| INCREMENTS[usize::from(self.labels[row as usize]) % INCREMENTS.len()])
            .sum();
        let (first, second) = (i64::from(counts as u32), (counts >> 32) as i64);
        let counts = [first, second, rows.len() as i64 - first - second];
        let node = &mut summary.0;
        node.weight_by_class[..MAX_PACKED_CLASSES].copy_from_slice(&counts);
        node.present.clear();
        node.present.extend((0..).zip(counts).filter(|entry| entry.1 > 0).map(|entry| entry.0));
        self.general.complete_summary(summary)
    }

    #[inline(always)]
    fn start_sweep<'b>(
        &'b self,
        (node, _): &'b Self::Summary,
        (): &'b mut (),
    ) -> impl Sweep<PrefixStatistics = u64> {
        PackedSweep {
            labels: self.labels,
            totals: std::array::from_fn(|class| node.weight_by_class[class] as f64),
            row_count: node.weight as f64,
            right_counts: 0,
        }
    }

    fn vector_len(&self, node: &Self::Summary) -> usize {
        self.general.vector_len(node)
    }

    #[inline(always)]
    fn map_vector_entries(&self, node: &Self::Summary) -> impl Fn(usize) -> (usize, f64, f64) {
        self.general.map_vector_entries(node)
    }
}
