//! The mapping from a column's values to its cells. O(log cuts) per value.

/// A column's regular cells are followed by one for missing values and one for unseen categories.
pub enum Cells {
    /// The intervals between these increasing cuts. A value equal to a cut is in the lower one.
    Intervals(Vec<f64>),
    /// The number of categories. A value is a category's code.
    Categories(usize),
}

impl Cells {
    /// The number of cells, or bins, that follow the regular ones.
    pub const SPECIAL_COUNT: usize = 2;

    /// Returns the number of regular cells, which is also the index of the missing-value cell.
    pub fn count_regular(&self) -> usize {
        match self {
            Self::Intervals(cuts) => cuts.len() + 1,
            Self::Categories(count) => *count,
        }
    }

    #[inline(always)]
    pub fn find_index(&self, value: f64) -> usize {
        match self {
            _ if value.is_nan() => self.count_regular(),
            Self::Intervals(cuts) => cuts.partition_point(|&cut| cut < value),
            &Self::Categories(count) if value < 0.0 || value >= count as f64 => count + 1,
            Self::Categories(_) => value as usize,
        }
    }

    /// Sums (value, class, weight) triples into a row-major (cells, classes) matrix.
    pub fn count_classes(
        &self,
        class_count: usize,
        rows: impl Iterator<Item = (f64, usize, f64)>,
    ) -> Vec<f64> {
        let mut counts = vec![0.0; (self.count_regular() + Self::SPECIAL_COUNT) * class_count];
        rows.for_each(|(value, class, weight)| {
            counts[self.find_index(value) * class_count + class] += weight;
        });
        counts
    }
}
