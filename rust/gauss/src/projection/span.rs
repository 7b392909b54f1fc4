//! With more columns than rows, the search runs in the span of the standardized rows. The result is
//! the same, and no columns × columns matrix is formed. O(rows²·columns).

use faer::Mat;
use mpesr_base::{ClassificationDataset, Job, Matrix, Result, Table, ensure_memory};

use crate::Moments;
use crate::linalg::{
    add_lower_gram, add_product, compute_eigenpairs, flatten_matrix, view_matrix, view_matrix_mut,
};
use crate::rows::{check_sums_of_squares, discard_rounding_noise, gather_centered_rows};
use crate::settings::VARIANCE_TOLERANCE;

/// Columns per matrix product; cancellation is checked between products.
const BLOCK_COLUMNS: usize = 512;

/// An orthonormal basis of the span of the standardized rows.
pub struct RowSpan {
    pub center: Vec<f64>,
    /// Standard deviations; zero for a constant column.
    pub scales: Vec<f64>,
    pub directions: Mat<f64>,
}

pub struct SpanCoordinates {
    values: Vec<f64>,
    labels: Vec<u16>,
    weights: Vec<f64>,
    classes: usize,
}

impl SpanCoordinates {
    pub fn compute_moments(&self, job: &Job, pooled: bool) -> Result<Moments> {
        let row_count = self.labels.len();
        let table = Table::Double(Matrix::column_major(
            &self.values,
            row_count,
            self.values.len() / row_count,
        ));
        let data = ClassificationDataset {
            table,
            labels: &self.labels,
            weights: Some(&self.weights),
            classes: self.classes,
        };
        Moments::from_rows(job, data, &(0..row_count as u32).collect::<Vec<_>>(), pooled)
    }
}

pub fn compute_row_span(
    job: &Job,
    data: ClassificationDataset,
    rows: &[u32],
) -> Result<(RowSpan, SpanCoordinates)> {
    data.check_rows(rows)?;
    let (row_count, dim) = (rows.len(), data.table.column_count());
    let value_count =
        row_count as f64 * (2.0 * dim as f64 + (2 * data.classes + 6) as f64 * row_count as f64);
    ensure_memory(
        8.0 * value_count,
        &format!("the covariances of {row_count} rows in {dim} columns"),
    )?;
    let weights: Vec<f64> = rows.iter().map(|&row| data.get_weight(row)).collect();
    let total_weight: f64 = weights.iter().sum();
    let mut center: Vec<f64> = (0..dim).map(|j| data.table.get(rows[0] as usize, j)).collect();
    let mut buffer = Vec::new();
    let mut x = gather_centered_rows(data.table, rows, |_| &center, &mut buffer);
    let mut variances = Vec::with_capacity(dim);
    for (j, center) in center.iter_mut().enumerate() {
        let mean =
            x.as_ref().row(j).iter().zip(&weights).map(|(x, weight)| x * weight).sum::<f64>()
                / total_weight;
        let variance = x
            .as_ref()
            .row(j)
            .iter()
            .zip(&weights)
            .map(|(x, weight)| (x - mean).powi(2) * weight)
            .sum::<f64>()
            / total_weight;
        let variance = discard_rounding_noise(variance, *center + mean);
        let inverse_scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        x.as_mut().row_mut(j).iter_mut().for_each(|x| *x = (*x - mean) * inverse_scale);
        *center += mean;
        variances.push(variance);
        job.check_cancelled()?;
    }
    check_sums_of_squares(data.table, variances.iter().copied())?;

    let iter_column_blocks =
        || (0..dim).step_by(BLOCK_COLUMNS).map(|first| (first, BLOCK_COLUMNS.min(dim - first)));
    let mut gram = vec![0.0; row_count * row_count];
    for (first, width) in iter_column_blocks() {
        job.check_cancelled()?;
        add_lower_gram(
            view_matrix_mut(&mut gram, row_count, row_count),
            x.as_ref().subrows(first, width).transpose(),
        );
    }
    let (eigenvalues, eigenvectors) = compute_eigenpairs(view_matrix(&gram, row_count, row_count))?;
    let rank = eigenvalues
        .iter()
        .filter(|&&eigenvalue| eigenvalue > VARIANCE_TOLERANCE * eigenvalues[0])
        .count()
        .max(1);
    let scale_eigenvectors = |power: f64| {
        Mat::from_fn(row_count, rank, |i, j| {
            eigenvectors[(i, j)] * eigenvalues[j].max(f64::MIN_POSITIVE).powf(power)
        })
    };
    let (mut directions, coefficients) = (Mat::zeros(dim, rank), scale_eigenvectors(-0.5));
    for (first, width) in iter_column_blocks() {
        job.check_cancelled()?;
        add_product(
            directions.as_mut().subrows_mut(first, width),
            x.as_ref().subrows(first, width),
            coefficients.as_ref(),
            1.0,
        );
    }
    let span = RowSpan {
        center,
        scales: variances.iter().map(|variance| variance.sqrt()).collect(),
        directions,
    };
    let labels = rows.iter().map(|&row| data.labels[row as usize]).collect();
    Ok((
        span,
        SpanCoordinates {
            values: flatten_matrix(scale_eigenvectors(0.5).as_ref()),
            labels,
            weights,
            classes: data.classes,
        },
    ))
}
