//! Prediction with a reduction of the columns followed by the Gaussian plug-in classifier.
//! O(rows·(columns·size + classes·size²)).

use mpesr_base::{
    ClassificationDataset, Job, LossSums, Result, Scoring, Simd, Table, add_loss, ensure,
    with_matrix,
};

use crate::GaussianModel;
use crate::calibration::{Calibration, LogitBlock};
use crate::linalg::{set_product, view_matrix, view_matrix_mut};
use crate::posterior::{BLOCK_ROWS, Posterior, PosteriorScratch, find_argmax_classes};
use crate::rows::gather_centered_rows;

/// The approximate number of input values and scores per parallel task.
const VALUES_PER_TASK: usize = 1 << 16;
/// The number of input values copied at a time, so that the copy stays in cache.
const MAX_GATHERED_VALUES: usize = 1 << 15;

#[derive(Clone)]
pub enum Reduction {
    /// A row-major matrix of shape (size, columns).
    Components(Vec<f64>),
    /// The indices of the selected columns.
    Columns(Vec<usize>),
}

/// A reduction of the columns, and the Gaussian class model of its output z.
#[derive(Clone)]
pub struct ReducedModel {
    pub reduction: Reduction,
    /// Subtracted before the reduction: one value per input column for components, or one per
    /// selected column.
    pub center: Vec<f64>,
    pub model: GaussianModel,
    pub calibration: Calibration,
    /// The search objective in nats.
    pub information: f64,
}

#[derive(Default)]
struct BlockScratch {
    gathered: Vec<f64>,
    z: Vec<f64>,
    posterior_scratch: PosteriorScratch,
}

#[inline(always)]
fn are_all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & value.is_finite())
}

/// Converts column-major `values` with `width` columns to row-major order.
#[inline(always)]
fn write_transposed(values: &[f64], width: usize, out: &mut [f64]) {
    let row_count = values.len() / width;
    view_matrix_mut(out, width, row_count)
        .copy_from(view_matrix(values, row_count, width).transpose());
}

impl ReducedModel {
    fn check_shape(&self, table: Table) -> Result<()> {
        let (size, column_count) = (self.model.dim, table.column_count());
        let has_expected_shape = match &self.reduction {
            Reduction::Components(components) => {
                components.len() == size * column_count && self.center.len() == column_count
            }
            Reduction::Columns(selected) => {
                [selected.len(), self.center.len()] == [size; 2]
                    && selected.iter().all(|&j| j < column_count)
            }
        };
        ensure!(
            has_expected_shape,
            "X has {column_count} columns, which does not match the reduction and center of the model"
        );
        Ok(())
    }

    /// Writes the reduced `rows` to `scratch.z` in column-major order.
    #[inline(always)]
    fn reduce_rows(&self, table: Table, rows: &[u32], scratch: &mut BlockScratch) {
        let size = self.model.dim;
        scratch.z.resize(rows.len() * size, 0.0);
        match &self.reduction {
            Reduction::Components(components) => {
                let basis = view_matrix(components, table.column_count(), size);
                let mut z = view_matrix_mut(&mut scratch.z, rows.len(), size);
                let rows_per_gather = if table.is_row_major() {
                    (MAX_GATHERED_VALUES / table.column_count()).max(8)
                } else {
                    rows.len()
                };
                for (rows, first_row) in
                    rows.chunks(rows_per_gather).zip((0..).step_by(rows_per_gather))
                {
                    let x =
                        gather_centered_rows(table, rows, |_| &self.center, &mut scratch.gathered);
                    set_product(
                        z.as_mut().subrows_mut(first_row, rows.len()),
                        x.as_ref().transpose(),
                        basis,
                    );
                }
            }
            Reduction::Columns(selected) => with_matrix!(table, |matrix| {
                for ((z, &column), center) in
                    scratch.z.chunks_exact_mut(rows.len()).zip(selected).zip(&self.center)
                {
                    for (z, &row) in z.iter_mut().zip(rows) {
                        *z = matrix.get(row as usize, column) - center;
                    }
                }
            }),
        }
    }

    /// Reduces each block of rows and calls `write_output` on its slice of `out`, which has `width`
    /// values per row. `write_output` returns whether its results are finite.
    fn map_rows<T: Send>(
        &self,
        job: &Job,
        table: Table,
        (out, width): (&mut [T], usize),
        write_output: impl Fn(&mut BlockScratch, &mut [T]) -> bool + Sync,
    ) -> Result<()> {
        self.check_shape(table)?;
        let rows_per_task = (VALUES_PER_TASK / (table.column_count() + self.model.means.len()))
            .next_power_of_two()
            .max(32);
        let tasks = out.chunks_mut(rows_per_task * width).zip((0..).step_by(rows_per_task));
        job.map_with(tasks, BlockScratch::default, |scratch, (out, start)| {
            Simd::detect().run(
                #[inline(always)]
                || {
                    for (first_row, out) in
                        (start..).step_by(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * width))
                    {
                        let row_count = out.len() / width;
                        let rows: [u32; BLOCK_ROWS] =
                            std::array::from_fn(|offset| (first_row + offset) as u32);
                        self.reduce_rows(table, &rows[..row_count], scratch);
                        let is_finite = are_all_finite(&scratch.z) && write_output(scratch, out);
                        // NaN and infinity propagate through a projection, but a subset skips the
                        // unselected columns.
                        if !is_finite || matches!(self.reduction, Reduction::Columns(_)) {
                            table.ensure_finite(first_row..first_row + row_count, false)?;
                        }
                        ensure!(is_finite, "X has values too large for this model");
                    }
                    Ok(())
                },
            )
        })?;
        Ok(())
    }

    /// Writes the reduced variables to `out` in row-major order.
    pub fn transform(&self, job: &Job, table: Table, out: &mut [f64]) -> Result<()> {
        let width = self.model.dim;
        self.map_rows(
            job,
            table,
            (out, width),
            #[inline(always)]
            |scratch, out| {
                write_transposed(&scratch.z, width, out);
                true
            },
        )
    }

    /// Writes the class probabilities to `out` in row-major order.
    pub fn predict_proba(&self, job: &Job, table: Table, out: &mut [f64]) -> Result<()> {
        let (posterior, width) = (Posterior::new(&self.model), self.model.class_count());
        self.map_rows(
            job,
            table,
            (out, width),
            #[inline(always)]
            |BlockScratch { z, posterior_scratch, .. }, out| {
                posterior.compute_logits(z, posterior_scratch);
                self.calibration.convert_logits(&mut posterior_scratch.logits, &self.model.priors);
                write_transposed(&posterior_scratch.logits, width, out);
                are_all_finite(&posterior_scratch.logits)
            },
        )
    }

    /// Writes the index of each row's most probable class to `out`.
    pub fn predict(&self, job: &Job, table: Table, out: &mut [i64]) -> Result<()> {
        let posterior = Posterior::new(&self.model);
        self.map_rows(
            job,
            table,
            (out, 1),
            #[inline(always)]
            |BlockScratch { z, posterior_scratch, .. }, out| {
                posterior.compute_logits(z, posterior_scratch);
                if !self.calibration.is_identity() {
                    self.calibration
                        .convert_logits(&mut posterior_scratch.logits, &self.model.priors);
                }
                are_all_finite(&find_argmax_classes(&posterior_scratch.logits, out)[..out.len()])
            },
        )
    }

    /// Returns the uncalibrated logits of those `rows` whose class has a positive prior.
    pub fn compute_logit_blocks(
        &self,
        job: &Job,
        data: ClassificationDataset,
        rows: &[u32],
    ) -> Result<Vec<LogitBlock<'_>>> {
        data.check_rows(rows)?;
        self.check_shape(data.table)?;
        let priors = &self.model.priors[..];
        ensure!(
            priors.len() == data.classes,
            "priors has length {}; expected {}",
            priors.len(),
            data.classes
        );
        let rows: Vec<u32> =
            rows.iter().copied().filter(|&row| priors[data.get_label(row)] > 0.0).collect();
        let (posterior, mut scratch) = (Posterior::new(&self.model), BlockScratch::default());
        let mut blocks = Vec::new();
        Simd::detect().run(
            #[inline(always)]
            || {
                for rows in rows.chunks(BLOCK_ROWS) {
                    job.check_cancelled()?;
                    self.reduce_rows(data.table, rows, &mut scratch);
                    posterior.compute_logits(&scratch.z, &mut scratch.posterior_scratch);
                    blocks.push(LogitBlock {
                        logits: std::mem::take(&mut scratch.posterior_scratch.logits),
                        priors,
                        labels: rows.iter().map(|&row| data.get_label(row)).collect(),
                        weights: rows.iter().map(|&row| data.get_weight(row)).collect(),
                    });
                }
                Ok(blocks)
            },
        )
    }

    /// Returns the weighted sums of loss and squared loss over `rows`.
    pub fn compute_loss_sums(
        &self,
        job: &Job,
        data: ClassificationDataset,
        rows: &[u32],
        scoring: Scoring,
    ) -> Result<LossSums> {
        self.check_shape(data.table)?;
        let (posterior, mut scratch) = (Posterior::new(&self.model), BlockScratch::default());
        let (mut sums, mut probabilities) = (LossSums::default(), vec![0.0; data.classes]);
        Simd::detect().run(
            #[inline(always)]
            || {
                for rows in rows.chunks(BLOCK_ROWS) {
                    job.check_cancelled()?;
                    self.reduce_rows(data.table, rows, &mut scratch);
                    posterior.compute_logits(&scratch.z, &mut scratch.posterior_scratch);
                    self.calibration
                        .convert_logits(&mut scratch.posterior_scratch.logits, &self.model.priors);
                    for (offset, &row) in rows.iter().enumerate() {
                        for (class, probability) in probabilities.iter_mut().enumerate() {
                            *probability =
                                scratch.posterior_scratch.logits[class * rows.len() + offset];
                        }
                        let loss = scoring.compute_losses(&probabilities, 1.0, data.get_label(row));
                        add_loss(&mut sums, data.get_weight(row), loss);
                    }
                }
                Ok(sums)
            },
        )
    }
}
