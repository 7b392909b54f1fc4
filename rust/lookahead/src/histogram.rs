//! The sums of one node's rows in every bin of every column. Building is O(rows·columns).

use crate::columns::BIN_COUNT;
use crate::sample::Sample;

/// The columns of a block are adjacent in a histogram, so one vector scans them all.
pub const LANES: usize = 16;

/// One field of one block of columns, by bin.
#[derive(Clone)]
#[repr(align(64))]
pub struct FieldSums(pub [[i32; LANES]; BIN_COUNT]);

/// By block, and then by field.
#[derive(Clone)]
pub struct Histogram(pub Vec<FieldSums>);

impl Histogram {
    pub fn from_rows(sample: &Sample, rows: &[u32]) -> Self {
        let field_count = sample.fields.count;
        let mut sums = vec![FieldSums([[0; LANES]; BIN_COUNT]); sample.blocks.len() * field_count];
        let blocks = sums.chunks_mut(field_count).zip(&sample.blocks);
        for ((fields, bins), columns) in blocks.zip(sample.columns.chunks(LANES)) {
            for terms in &sample.terms {
                match columns.len() {
                    ..=4 => add_terms::<4>(fields, bins, terms, rows),
                    5..=8 => add_terms::<8>(fields, bins, terms, rows),
                    9..=12 => add_terms::<12>(fields, bins, terms, rows),
                    _ => add_terms::<LANES>(fields, bins, terms, rows),
                }
            }
        }
        Self(sums)
    }

    /// Returns the histogram of the other rows, given that of some.
    pub fn subtract_rows(&self, part: &Self) -> Self {
        let mut difference = self.clone();
        for (sums, part) in difference.0.iter_mut().zip(&part.0) {
            for (sum, part) in sums.0.as_flattened_mut().iter_mut().zip(part.0.as_flattened()) {
                *sum -= part;
            }
        }
        difference
    }
}

fn add_terms<const WIDTH: usize>(
    fields: &mut [FieldSums],
    bins: &[[u8; LANES]],
    terms: &[(u32, i32)],
    rows: &[u32],
) {
    for &row in rows {
        let ((field, amount), row_bins) = (terms[row as usize], &bins[row as usize]);
        let sums = &mut fields[field as usize].0;
        for lane in 0..WIDTH {
            sums[usize::from(row_bins[lane]) % BIN_COUNT][lane] += amount;
        }
    }
}
