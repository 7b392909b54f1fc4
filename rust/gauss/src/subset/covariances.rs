//! Shrunk covariances of the standardized columns, computed and cached one matrix column at a time.
//! Without moments each matrix column costs one O(rows·columns) pass, and no columns × columns
//! matrix is formed.

use std::sync::OnceLock;

use mpesr_base::{ClassificationDataset, Job, REDUCTION_CHUNKS, Result, Simd, add_scaled};

use super::ScoredSubset;
use crate::moments::compute_center_and_variances;
use crate::objective::Objective;
use crate::rows::{check_sums_of_squares, gather_centered_rows, summarize_classes};
use crate::settings::{
    VARIANCE_TOLERANCE, compute_default_ridge, compute_effective_row_counts, require_dataset,
};
use crate::{
    Calibration, GaussianModel, Moments, ReducedModel, Reduction, SearchSettings, TrainingSet,
};

/// The default shrinkage gives the pooled covariance the weight of this many rows in each class.
const POOLED_PSEUDOCOUNT: f64 = 10.0;
const BLOCK_VALUES: usize = 1 << 15;

enum ScatterSource<'a> {
    Moments(Moments),
    Rows(ClassificationDataset<'a>, &'a [u32]),
}

/// One vector per covariance matrix, with one value per table column. The matrices are, in order:
/// one per class (none if pooled), the pooled covariance, the mixture covariance, and the mixture
/// covariance after shrinkage.
pub type ValuesByMatrix = Vec<Vec<f64>>;

pub struct ColumnCovariances<'a> {
    job: &'a Job,
    source: ScatterSource<'a>,
    pub dim: usize,
    pub effective_row_count: f64,
    pub priors: Vec<f64>,
    pub center: Vec<f64>,
    /// The reciprocal of each standard deviation; zero for a constant column.
    pub inverse_scales: Vec<f64>,
    /// Standardized class means. Their prior-weighted average is zero.
    pub means: Vec<Vec<f64>>,
    pub variances: ValuesByMatrix,
    raw_means: Vec<f64>,
    /// The total weight of each scatter matrix.
    weights: Vec<f64>,
    /// The weight of the pooled covariance for each class; empty if the model is pooled.
    shrinkage: Vec<f64>,
    cache: Vec<OnceLock<Box<ValuesByMatrix>>>,
}

/// Returns weighted column sums of `compute_term(x, y)`, where x and y are a row's centered values
/// in that column and in `other_column`. `output_count` is the class count for sums per class, or 1
/// for pooled sums.
fn sum_rows(
    job: &Job,
    (data, rows): (ClassificationDataset, &[u32]),
    origins: &[f64],
    output_count: usize,
    compute_term: impl Fn(f64, f64) -> f64 + Sync,
    other_column: Option<usize>,
) -> Result<Vec<f64>> {
    let dim = data.table.column_count();
    let chunk_sums = job.map_with(
        rows.chunks(rows.len().div_ceil(REDUCTION_CHUNKS)),
        Vec::new,
        |buffer, rows| {
            let mut sums = vec![0.0; output_count * dim];
            for rows in rows.chunks((BLOCK_VALUES / dim).max(16)) {
                job.check_cancelled()?;
                Simd::detect().run(
                    #[inline(always)]
                    || {
                        let block = gather_centered_rows(
                            data.table,
                            rows,
                            |row| &origins[data.get_label(row) * dim..][..dim],
                            buffer,
                        );
                        for (values, &row) in block.as_ref().col_iter().zip(rows) {
                            let (weight, other) = (
                                data.get_weight(row),
                                other_column.map_or(0.0, |column| values[column]),
                            );
                            let sums = sums[data.get_label(row) % output_count * dim..].iter_mut();
                            match values.try_as_col_major() {
                                Some(values) => sums
                                    .zip(values.as_slice())
                                    .for_each(|(sum, &x)| *sum += weight * compute_term(x, other)),
                                None => sums
                                    .zip(values.iter())
                                    .for_each(|(sum, &x)| *sum += weight * compute_term(x, other)),
                            }
                        }
                    },
                );
            }
            Ok(sums)
        },
    )?;
    Ok(chunk_sums
        .into_iter()
        .reduce(|mut sums, chunk_sum| {
            add_scaled(&mut sums, 1.0, &chunk_sum);
            sums
        })
        .unwrap_or_default())
}

/// Returns the class weights, counts and means, and the diagonal of each scatter matrix.
fn compute_marginals(
    job: &Job,
    data: ClassificationDataset,
    rows: &[u32],
    matrix_count: usize,
) -> Result<[Vec<f64>; 4]> {
    data.check_rows(rows)?;
    let dim = data.table.column_count();
    let (weights, counts, mut means) = summarize_classes(data, rows);
    let offsets = sum_rows(job, (data, rows), &means, data.classes, |x, _| x, None)?;
    for (index, mean) in
        means.iter_mut().enumerate().filter(|(index, _)| weights[index / dim] > 0.0)
    {
        *mean += offsets[index] / weights[index / dim];
    }
    let sums_of_squares = sum_rows(job, (data, rows), &means, matrix_count, |x, _| x * x, None)?;
    check_sums_of_squares(
        data.table,
        (0..dim).map(|j| sums_of_squares[j..].iter().step_by(dim).sum()),
    )?;
    Ok([weights, counts, means, sums_of_squares])
}

impl<'a> ColumnCovariances<'a> {
    pub fn new(
        job: &'a Job,
        data: Option<ClassificationDataset<'a>>,
        training_set: &TrainingSet<'a, '_>,
        settings: SearchSettings,
    ) -> Result<Self> {
        let (source, [weights, counts, raw_means, sums_of_squares]) =
            if let Some(moments) = training_set.merge_moments()? {
                let diagonal = |matrix_index| {
                    moments.get_scatter(matrix_index).diagonal().column_vector().iter().copied()
                };
                let sums_of_squares = (0..moments.matrix_count()).flat_map(diagonal).collect();
                let summary = [
                    moments.weights.clone(),
                    moments.counts.clone(),
                    moments.means.clone(),
                    sums_of_squares,
                ];
                (ScatterSource::Moments(moments.into_owned()), summary)
            } else {
                let data = require_dataset(data)?;
                let matrix_count = if settings.is_pooled() { 1 } else { data.classes };
                (
                    ScatterSource::Rows(data, training_set.rows),
                    compute_marginals(job, data, training_set.rows, matrix_count)?,
                )
            };
        let dim = raw_means.len() / weights.len();
        let within = (0..dim).map(|j| sums_of_squares[j..].iter().step_by(dim).sum()).collect();
        let variances = compute_center_and_variances(&weights, &raw_means, within).1;
        let priors = settings.compute_priors(&weights);
        let center = compute_center_and_variances(&priors, &raw_means, vec![0.0; dim]).0;
        let inverse_scales: Vec<f64> = variances
            .iter()
            .map(|&variance| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 })
            .collect();
        let standardize_means = |(means, &weight): (&[f64], &f64)| {
            (0..dim)
                .map(
                    |j| if weight > 0.0 { (means[j] - center[j]) * inverse_scales[j] } else { 0.0 },
                )
                .collect()
        };
        let row_counts = compute_effective_row_counts(&weights, &counts);
        let get_shrinkage = |&row_count: &f64| match settings.shrinkage {
            Some(shrinkage) if row_count > 0.0 => shrinkage,
            _ if row_count < 2.0 => 1.0,
            _ => POOLED_PSEUDOCOUNT / (POOLED_PSEUDOCOUNT + row_count),
        };
        let mut columns = Self {
            job,
            source,
            dim,
            effective_row_count: row_counts.iter().sum(),
            priors,
            means: raw_means.chunks_exact(dim).zip(&weights).map(standardize_means).collect(),
            shrinkage: row_counts
                .iter()
                .filter(|_| !settings.is_pooled())
                .map(get_shrinkage)
                .collect(),
            weights: if settings.is_pooled() { vec![weights.iter().sum()] } else { weights },
            cache: (0..dim).map(|_| OnceLock::new()).collect(),
            variances: Vec::new(),
            center,
            inverse_scales,
            raw_means,
        };
        columns.variances = columns.compute_shrunk_covariances(&sums_of_squares, |j| j);
        Ok(columns)
    }

    pub fn get_pooled_index(&self) -> usize {
        self.shrinkage.len()
    }

    pub fn get_mixture_index(&self) -> usize {
        self.get_pooled_index() + 1
    }

    pub fn get_shrunk_mixture_index(&self) -> usize {
        self.get_pooled_index() + 2
    }

    /// Standardizes and shrinks `scatter`, whose entry j pairs column j with `get_other_column(j)`.
    fn compute_shrunk_covariances(
        &self,
        scatter: &[f64],
        get_other_column: impl Fn(usize) -> usize,
    ) -> ValuesByMatrix {
        let mut matrices: ValuesByMatrix = (scatter.chunks_exact(self.dim).zip(&self.weights))
            .map(|(sums, weight)| {
                (0..self.dim)
                    .map(|j| {
                        sums[j] / weight.max(f64::MIN_POSITIVE)
                            * self.inverse_scales[j]
                            * self.inverse_scales[get_other_column(j)]
                    })
                    .collect()
            })
            .collect();
        let mut pooled =
            if self.shrinkage.is_empty() { matrices.remove(0) } else { vec![0.0; self.dim] };
        matrices
            .iter()
            .zip(&self.priors)
            .for_each(|(matrix, &prior)| add_scaled(&mut pooled, prior, matrix));
        let mut mixture = pooled.clone();
        for (offsets, prior) in self.means.iter().zip(&self.priors) {
            (0..self.dim)
                .for_each(|j| mixture[j] += prior * offsets[j] * offsets[get_other_column(j)]);
        }
        let mut shrunk_mixture = mixture.clone();
        for ((matrix, &shrinkage), prior) in
            matrices.iter_mut().zip(&self.shrinkage).zip(&self.priors)
        {
            for ((covariance, pooled), total) in
                matrix.iter_mut().zip(&pooled).zip(&mut shrunk_mixture)
            {
                let change = shrinkage * (pooled - *covariance);
                *covariance += change;
                *total += prior * change;
            }
        }
        matrices.push(pooled);
        for matrix in &mut matrices {
            (0..self.dim)
                .filter(|&j| get_other_column(j) == j)
                .for_each(|j| matrix[j] += 0.01 * VARIANCE_TOLERANCE);
        }
        matrices.extend([mixture, shrunk_mixture]);
        matrices
    }

    /// Returns the covariances of every column with `column`.
    pub fn get_covariances_with(&self, column: usize) -> Result<&ValuesByMatrix> {
        if let Some(cached) = self.cache[column].get() {
            return Ok(cached);
        }
        let scatter = match &self.source {
            ScatterSource::Moments(moments) => (0..moments.matrix_count())
                .flat_map(|matrix_index| {
                    moments.get_scatter(matrix_index).col(column).iter().copied()
                })
                .collect(),
            &ScatterSource::Rows(data, rows) => sum_rows(
                self.job,
                (data, rows),
                &self.raw_means,
                self.weights.len(),
                |x, other| x * other,
                Some(column),
            )?,
        };
        Ok(self.cache[column]
            .get_or_init(|| Box::new(self.compute_shrunk_covariances(&scatter, |_| column))))
    }

    /// Returns the standardized model of the columns in `subset`.
    pub fn build_model(&self, subset: &[usize]) -> Result<GaussianModel> {
        let subset_covariances: Vec<&ValuesByMatrix> = subset
            .iter()
            .map(|&column| self.get_covariances_with(column))
            .collect::<Result<_>>()?;
        let select_columns = |values: &[f64]| subset.iter().map(|&j| values[j]).collect::<Vec<_>>();
        let gather_matrix = |matrix_index: usize| {
            subset_covariances
                .iter()
                .flat_map(move |matrices| select_columns(&matrices[matrix_index]))
        };
        Ok(GaussianModel {
            dim: subset.len(),
            priors: self.priors.clone(),
            means: self.means.iter().flat_map(|means| select_columns(means)).collect(),
            covariances: (0..self.get_pooled_index().max(1)).flat_map(gather_matrix).collect(),
        })
    }

    /// Evaluates a moment objective on `subset`. A ridge allows collinear columns and more columns
    /// than rows.
    pub fn compute_information(&self, objective: Objective, subset: &[usize]) -> Result<f64> {
        let mut model = self.build_model(subset)?;
        let ridge = compute_default_ridge(subset.len(), self.effective_row_count);
        for covariance in model.covariances.chunks_exact_mut(subset.len().pow(2)) {
            for (variance, &column) in covariance.iter_mut().step_by(subset.len() + 1).zip(subset) {
                *variance += ridge * self.variances[self.get_pooled_index()][column]
                    + 1e2 * VARIANCE_TOLERANCE;
            }
        }
        Ok(objective.evaluate_moments(&model, None).max(0.0))
    }

    /// Returns the model of `subset` in the original column units.
    pub fn build_reduced_model(&self, subset: &ScoredSubset) -> Result<ReducedModel> {
        let (mut model, selected) = (self.build_model(&subset.columns)?, &subset.columns);
        let get_scale = |index: usize| {
            Some(self.inverse_scales[selected[index % selected.len()]])
                .filter(|&factor| factor > 0.0)
                .map_or(1.0, f64::recip)
        };
        model.means.iter_mut().enumerate().for_each(|(index, mean)| *mean *= get_scale(index));
        for (index, entry) in model.covariances.iter_mut().enumerate() {
            *entry *= get_scale(index) * get_scale(index / selected.len());
        }
        let center = selected.iter().map(|&j| self.center[j]).collect();
        Ok(ReducedModel {
            reduction: Reduction::Columns(selected.clone()),
            center,
            model,
            calibration: Calibration::IDENTITY,
            information: subset.information,
        })
    }
}
