//! Weighted class moments, in O(rows·columns²). Each row is centered on the first row of its class,
//! so a large offset loses no precision and a constant column has exactly zero variance.

use mpesr_base::{
    ClassificationDataset, Job, REDUCTION_CHUNKS, Result, Simd, add_scaled, ensure, ensure_memory,
};

use crate::linalg::{MatrixView, add_lower_gram, view_matrix, view_matrix_mut};
use crate::rows::{
    check_sums_of_squares, discard_rounding_noise, gather_centered_rows, summarize_classes,
};

const BLOCK_ROWS: usize = 256;

#[derive(Clone)]
pub struct Moments {
    pub dim: usize,
    /// Total sample weight per class.
    pub weights: Vec<f64>,
    pub counts: Vec<f64>,
    pub means: Vec<f64>,
    /// Sums of squares and products about the class means: one matrix per class, or one pooled
    /// matrix.
    pub scatter: Vec<f64>,
}

impl Moments {
    pub fn new(
        weights: Vec<f64>,
        counts: Vec<f64>,
        means: Vec<f64>,
        scatter: Vec<f64>,
    ) -> Result<Self> {
        let dim = crate::model::infer_dimension(weights.len(), means.len(), scatter.len())?;
        ensure!(
            counts.len() == weights.len(),
            "counts has length {}; expected {}",
            counts.len(),
            weights.len()
        );
        Ok(Self { dim, weights, counts, means, scatter })
    }

    pub fn class_count(&self) -> usize {
        self.weights.len()
    }

    pub fn matrix_count(&self) -> usize {
        self.scatter.len() / (self.dim * self.dim).max(1)
    }

    pub fn get_mean(&self, class: usize) -> &[f64] {
        &self.means[class * self.dim..][..self.dim]
    }

    pub fn get_scatter(&self, matrix_index: usize) -> MatrixView<'_> {
        view_matrix(
            &self.scatter[matrix_index * self.dim * self.dim..][..self.dim * self.dim],
            self.dim,
            self.dim,
        )
    }

    /// Returns each column's mean and variance over all classes.
    pub fn compute_center_and_variances(&self) -> (Vec<f64>, Vec<f64>) {
        let within = (0..self.dim).map(|j| {
            (0..self.matrix_count())
                .map(|matrix_index| self.get_scatter(matrix_index)[(j, j)])
                .sum()
        });
        compute_center_and_variances(&self.weights, &self.means, within.collect())
    }

    /// Adds factor·vector·vectorᵀ to the scatter matrix of `class`.
    fn add_outer_product(&mut self, class: usize, factor: f64, vector: &[f64]) {
        let start = class % self.matrix_count() * self.dim * self.dim;
        for (column, &entry) in self.scatter[start..].chunks_exact_mut(self.dim).zip(vector) {
            column.iter_mut().zip(vector).for_each(|(sum, other)| *sum += factor * (entry * other));
        }
    }

    /// Computes the moments of `rows`. If `pooled`, the scatter is summed over the classes.
    pub fn from_rows(
        job: &Job,
        data: ClassificationDataset,
        rows: &[u32],
        pooled: bool,
    ) -> Result<Self> {
        data.check_rows(rows)?;
        let (dim, matrix_count) =
            (data.table.column_count(), if pooled { 1 } else { data.classes });
        let description = format!("{matrix_count} covariance matrices of {dim} × {dim}");
        ensure_memory(
            8.0 * (2 * matrix_count + REDUCTION_CHUNKS) as f64 * dim as f64 * dim as f64,
            &description,
        )?;
        let (weights, counts, means) = summarize_classes(data, rows);
        let mut moments =
            Self { dim, weights, counts, means, scatter: vec![0.0; matrix_count * dim * dim] };
        let mut rows_by_matrix = vec![Vec::new(); matrix_count];
        for &row in rows {
            rows_by_matrix[if pooled { 0 } else { data.get_label(row) }].push(row);
        }
        let chunk_size = rows.len().div_ceil(REDUCTION_CHUNKS).max(4 * BLOCK_ROWS);
        let chunks = (0..).zip(&rows_by_matrix).flat_map(|(matrix_index, rows)| {
            rows.chunks(chunk_size).map(move |chunk| (matrix_index, chunk))
        });
        let sums = job.map_with(chunks, Vec::new, |buffer, (matrix_index, chunk)| {
            Simd::detect().run(
                #[inline(always)]
                || {
                    moments
                        .sum_residuals(job, data, chunk, pooled, buffer)
                        .map(|sums| (matrix_index, sums))
                },
            )
        })?;

        let mut offsets = vec![0.0; data.classes * dim];
        for (matrix_index, (residuals, scatter_sums)) in sums {
            add_scaled(&mut offsets[matrix_index * dim..], 1.0, &residuals);
            add_scaled(&mut moments.scatter[matrix_index * dim * dim..], 1.0, &scatter_sums);
        }
        for matrix_index in moments.scatter.chunks_exact_mut(dim * dim) {
            (0..dim).for_each(|j| {
                (0..j).for_each(|i| matrix_index[j * dim + i] = matrix_index[i * dim + j]);
            });
        }
        for (class, offset) in offsets.chunks_exact(dim).enumerate() {
            let weight = moments.weights[class];
            if weight > 0.0 {
                let shift: Vec<f64> = offset.iter().map(|sum| sum / weight).collect();
                moments.add_outer_product(class, -weight, &shift);
                add_scaled(&mut moments.means[class * dim..], 1.0, &shift);
            }
        }
        let scatter_sums = (0..dim).map(|j| {
            (0..matrix_count).map(|matrix_index| moments.get_scatter(matrix_index)[(j, j)]).sum()
        });
        check_sums_of_squares(data.table, scatter_sums)?;
        Ok(moments)
    }

    /// Returns the weighted sums of the residuals about `self.means` (per class if `pooled`) and of
    /// their outer products.
    #[inline(always)]
    fn sum_residuals(
        &self,
        job: &Job,
        data: ClassificationDataset,
        rows: &[u32],
        pooled: bool,
        buffer: &mut Vec<f64>,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let dim = self.dim;
        let mut residuals = vec![0.0; if pooled { data.classes * dim } else { dim }];
        let mut scatter_sums = vec![0.0; dim * dim];
        let get_start = |row| if pooled { data.get_label(row) * dim } else { 0 };
        for rows in rows.chunks(BLOCK_ROWS) {
            job.check_cancelled()?;
            let mut block = gather_centered_rows(
                data.table,
                rows,
                |row| self.get_mean(data.get_label(row)),
                buffer,
            );
            for (offset, &row) in rows.iter().enumerate() {
                let (weight, sums) =
                    (data.get_weight(row), &mut residuals[get_start(row)..][..dim]);
                let mut values = block.as_mut().col_mut(offset);
                match values.as_ref().try_as_col_major() {
                    Some(values) => add_scaled(sums, weight, values.as_slice()),
                    None => sums
                        .iter_mut()
                        .zip(values.as_ref().iter())
                        .for_each(|(sum, x)| *sum += weight * x),
                }
                if weight != 1.0 {
                    values *= weight.sqrt();
                }
            }
            add_lower_gram(view_matrix_mut(&mut scatter_sums, dim, dim), block.as_ref());
        }
        Ok((residuals, scatter_sums))
    }

    /// Adds the moments of `other`, with the pairwise update of Chan, Golub and LeVeque.
    pub fn merge_with(&mut self, other: &Self) -> Result<()> {
        let has_same_shape =
            (self.means.len(), self.scatter.len()) == (other.means.len(), other.scatter.len());
        ensure!(
            has_same_shape,
            "cannot merge moments of different shapes: means and scatter have lengths {} and {}; expected {} and {}",
            other.means.len(),
            other.scatter.len(),
            self.means.len(),
            self.scatter.len()
        );
        add_scaled(&mut self.scatter, 1.0, &other.scatter);
        add_scaled(&mut self.counts, 1.0, &other.counts);
        for class in (0..self.class_count()).filter(|&class| other.weights[class] > 0.0) {
            let fraction = other.weights[class] / (self.weights[class] + other.weights[class]);
            let shift: Vec<f64> = other
                .get_mean(class)
                .iter()
                .zip(self.get_mean(class))
                .map(|(b, a)| b - a)
                .collect();
            self.add_outer_product(class, self.weights[class] * fraction, &shift);
            add_scaled(&mut self.means[class * self.dim..], fraction, &shift);
            self.weights[class] += other.weights[class];
        }
        Ok(())
    }
}

/// Returns each column's overall mean and variance, given the class means and the within-class sums
/// of squares.
pub fn compute_center_and_variances(
    weights: &[f64],
    means: &[f64],
    within: Vec<f64>,
) -> (Vec<f64>, Vec<f64>) {
    let (dim, total) = (within.len(), weights.iter().sum::<f64>());
    let iter_classes =
        || weights.iter().zip(means.chunks_exact(dim)).filter(|class| *class.0 > 0.0);
    // Subtracting one class mean keeps the variance of a constant column exactly zero.
    let origin = iter_classes().next().map_or(&means[..dim], |class| class.1);
    (within.into_iter().enumerate())
        .map(|(j, within)| {
            let shift =
                iter_classes().map(|(weight, mean)| weight * (mean[j] - origin[j])).sum::<f64>()
                    / total;
            let between: f64 = iter_classes()
                .map(|(weight, mean)| weight * (mean[j] - origin[j] - shift).powi(2))
                .sum();
            let center = origin[j] + shift;
            (center, discard_rounding_noise((within.max(0.0) + between) / total, center))
        })
        .unzip()
}
