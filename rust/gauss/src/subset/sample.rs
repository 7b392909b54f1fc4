//! The "sample" objective for each candidate column. The subset's log densities are computed once
//! per block of rows, and each candidate adds one squared residual per class.
//! O(rows·classes·size·(size + candidates)).

use std::sync::OnceLock;

use mpesr_base::{ClassificationDataset, Job, REDUCTION_CHUNKS, Result, Simd, add_scaled, dot, ln};

use super::candidates::CandidateSet;
use super::covariances::ColumnCovariances;
use crate::TrainingSet;
use crate::linalg::{set_product, view_matrix, view_matrix_mut};
use crate::model::compute_entropy;
use crate::objective::mix_with_prior;
use crate::posterior::{BLOCK_ROWS, apply_softmax};

pub struct SampleScorer<'a> {
    job: &'a Job,
    covariances: &'a ColumnCovariances<'a>,
    data: ClassificationDataset<'a>,
    rows: Vec<u32>,
    weights: Vec<f64>,
    /// A cache of each column's standardized values on `rows`.
    values: Vec<OnceLock<Vec<f64>>>,
}

/// For one class, the affine maps from column values to each column's standardized residual. A
/// subset column is conditioned on the columns before it, and a candidate on the whole subset.
struct ResidualMap {
    /// The coefficients of the subset's columns, for each residual in turn.
    coefficients: Vec<f64>,
    /// For each residual: the coefficient of its own column (zero in the subset), the intercept,
    /// and the log of its inverse standard deviation.
    column_terms: Vec<[f64; 3]>,
}

fn build_residual_map(candidates: &CandidateSet, class: usize) -> ResidualMap {
    let (size, means) = (candidates.subset_size(), candidates.gather_means(class));
    let factor = candidates.factorize_matrix(class);
    let mut map =
        ResidualMap { coefficients: vec![0.0; size * means.len()], column_terms: Vec::new() };
    for (index, mean) in means.iter().enumerate() {
        let scale = factor.get_pivot(index).sqrt().recip();
        let (previous, coefficients) =
            map.coefficients[..(index + 1) * size].split_at_mut(index * size);
        for (previous_index, loading) in factor.iter_row(index).take(index).enumerate() {
            add_scaled(coefficients, -loading * scale, &previous[previous_index * size..]);
        }
        let own_coefficient = if index < size {
            coefficients[index] = scale;
            0.0
        } else {
            scale
        };
        map.column_terms.push([
            own_coefficient,
            -own_coefficient * mean - dot(coefficients, &means[..size]),
            scale.ln(),
        ]);
    }
    map
}

impl<'a> SampleScorer<'a> {
    pub fn new(
        job: &'a Job,
        covariances: &'a ColumnCovariances<'a>,
        data: ClassificationDataset<'a>,
        training_set: &TrainingSet,
    ) -> Result<Self> {
        data.check_rows(training_set.rows)?;
        let (rows, weights) = training_set.subsample_rows(data, &covariances.priors);
        Ok(Self {
            job,
            covariances,
            data,
            rows,
            weights,
            values: vec![OnceLock::new(); covariances.dim],
        })
    }

    fn get_column(&self, column: usize) -> &[f64] {
        let (center, inverse_scale) =
            (self.covariances.center[column], self.covariances.inverse_scales[column]);
        let standardize =
            |&row: &u32| (self.data.table.get(row as usize, column) - center) * inverse_scale;
        self.values[column].get_or_init(|| self.rows.iter().map(standardize).collect())
    }

    /// Returns one score per entry of `candidates.column_indices`. The first `subset_size()` scores
    /// are unused.
    pub fn score_candidates(
        &self,
        candidates: &CandidateSet,
        prior_weight: f64,
    ) -> Result<Vec<f64>> {
        let priors = &self.covariances.priors;
        let maps: Vec<ResidualMap> =
            (0..priors.len()).map(|class| build_residual_map(candidates, class)).collect();
        let values =
            self.job.map(&candidates.column_indices, |&column| Ok(self.get_column(column)))?;
        let chunk_size = self.rows.len().div_ceil(REDUCTION_CHUNKS).max(4 * BLOCK_ROWS);
        let chunk_sums = self.job.map((0..self.rows.len()).step_by(chunk_size), |first| {
            let end = self.rows.len().min(first + chunk_size);
            Simd::detect().run(
                #[inline(always)]
                || {
                    self.sum_log_likelihoods(
                        &maps,
                        &values,
                        candidates.subset_size(),
                        first..end,
                        prior_weight,
                    )
                },
            )
        })?;
        let class_entropy = compute_entropy(priors);
        Ok((0..values.len())
            .map(|index| {
                class_entropy
                    + chunk_sums.iter().map(|log_likelihoods| log_likelihoods[index]).sum::<f64>()
            })
            .collect())
    }

    /// Returns, for each candidate, the weighted sum of log posteriors of the true classes in
    /// `range`.
    #[inline(always)]
    fn sum_log_likelihoods(
        &self,
        maps: &[ResidualMap],
        values: &[&[f64]],
        size: usize,
        range: std::ops::Range<usize>,
        prior_weight: f64,
    ) -> Result<Vec<f64>> {
        let (column_count, class_count) = (values.len(), maps.len());
        let mut log_likelihoods = vec![0.0; column_count];
        let (mut subset_values, mut residuals, mut logits) = (Vec::new(), Vec::new(), Vec::new());
        for first_row in range.clone().step_by(BLOCK_ROWS) {
            self.job.check_cancelled()?;
            let row_count = BLOCK_ROWS.min(range.end - first_row);
            subset_values.clear();
            values[..size]
                .iter()
                .for_each(|values| subset_values.extend(&values[first_row..][..row_count]));
            residuals.resize(column_count * row_count, 0.0);
            logits.resize((column_count - size) * class_count * row_count, 0.0);
            for (class, map) in maps.iter().enumerate() {
                set_product(
                    view_matrix_mut(&mut residuals, row_count, column_count),
                    view_matrix(&subset_values, row_count, size),
                    view_matrix(&map.coefficients, size, column_count),
                );
                let mut subset_logit = [self.covariances.priors[class].ln(); BLOCK_ROWS];
                for (index, residuals) in residuals.chunks_exact(row_count).enumerate() {
                    let [own_coefficient, constant, log_scale] = map.column_terms[index];
                    let terms = residuals.iter().zip(&values[index][first_row..]).map(
                        |(subset_term, x)| {
                            let residual = subset_term + own_coefficient * x + constant;
                            log_scale - 0.5 * residual * residual
                        },
                    );
                    if index < size {
                        for (subset_logit, term) in subset_logit.iter_mut().zip(terms) {
                            *subset_logit += term;
                        }
                    } else {
                        let out = &mut logits[((index - size) * class_count + class) * row_count..]
                            [..row_count];
                        for ((out, subset_logit), term) in
                            out.iter_mut().zip(&subset_logit).zip(terms)
                        {
                            *out = subset_logit + term;
                        }
                    }
                }
            }
            for (log_likelihood, logits) in log_likelihoods[size..]
                .iter_mut()
                .zip(logits.chunks_exact_mut(class_count * row_count))
            {
                apply_softmax(logits, row_count);
                let mut label_probability = [1.0; BLOCK_ROWS];
                for (offset, (label_probability, &row)) in label_probability
                    .iter_mut()
                    .zip(&self.rows[first_row..][..row_count])
                    .enumerate()
                {
                    let class = self.data.get_label(row);
                    *label_probability = mix_with_prior(
                        logits[class * row_count + offset],
                        self.covariances.priors[class],
                        prior_weight,
                    );
                }
                for label_probability in &mut label_probability {
                    *label_probability = ln(*label_probability);
                }
                *log_likelihood +=
                    dot(&label_probability[..row_count], &self.weights[first_row..][..row_count]);
            }
        }
        Ok(log_likelihoods)
    }
}
