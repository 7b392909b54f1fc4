//! A table with a class label and an optional weight per row.

use crate::{Result, Table, ensure};

#[derive(Clone, Copy)]
pub struct ClassificationDataset<'a> {
    pub table: Table<'a>,
    pub labels: &'a [u16],
    pub weights: Option<&'a [f64]>,
    pub classes: usize,
}

impl ClassificationDataset<'_> {
    pub fn check_rows(&self, rows: &[u32]) -> Result<()> {
        let row_count = self.table.row_count();
        ensure!(
            self.labels.len() == row_count
                && self.weights.is_none_or(|weights| weights.len() == row_count)
                && rows
                    .iter()
                    .all(|&row| (row as usize) < row_count && self.get_label(row) < self.classes),
            "the rows, labels and weights do not match X"
        );
        Ok(())
    }

    #[inline(always)]
    pub fn get_label(&self, row: u32) -> usize {
        self.labels[row as usize].into()
    }

    #[inline(always)]
    pub fn get_weight(&self, row: u32) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row as usize])
    }
}
