//! Moment objectives of a subset extended by each candidate column. "pairwise" costs
//! O(classes²·size²) per candidate, and the upper bounds O(classes·size²).

use mpesr_base::{Job, Result, add_scaled, exp, ln};

use super::covariances::{ColumnCovariances, ValuesByMatrix};
use super::factor::BorderedCholesky;
use crate::objective::combine_bhattacharyya_terms;

struct ClassStatistics {
    prior: f64,
    entries: Vec<f64>,
    means: Vec<f64>,
    log_dets: Vec<f64>,
}

/// A subset and its candidates. `column_indices` lists the subset first.
pub struct CandidateSet<'a> {
    pub covariances: &'a ColumnCovariances<'a>,
    pub column_indices: Vec<usize>,
    subset_covariances: Vec<&'a ValuesByMatrix>,
}

impl<'a> CandidateSet<'a> {
    pub fn new(
        covariances: &'a ColumnCovariances<'a>,
        subset: &[usize],
        candidates: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let subset_covariances = subset
            .iter()
            .map(|&column| covariances.get_covariances_with(column))
            .collect::<Result<_>>()?;
        Ok(Self {
            covariances,
            column_indices: subset.iter().copied().chain(candidates).collect(),
            subset_covariances,
        })
    }

    pub fn subset_size(&self) -> usize {
        self.subset_covariances.len()
    }

    pub fn select_candidates(&self, candidates: impl Iterator<Item = usize>) -> Self {
        let column_indices = (0..self.subset_size())
            .chain(candidates)
            .map(|index| self.column_indices[index])
            .collect();
        Self {
            covariances: self.covariances,
            column_indices,
            subset_covariances: self.subset_covariances.clone(),
        }
    }

    /// Returns the variances from one matrix, then the covariances with each subset column.
    #[inline(always)]
    fn gather_covariances(&self, matrix_index: usize) -> Vec<f64> {
        let mut entries = Vec::with_capacity((self.subset_size() + 1) * self.column_indices.len());
        for matrices in std::iter::once(&self.covariances.variances)
            .chain(self.subset_covariances.iter().copied())
        {
            entries
                .extend(self.column_indices.iter().map(|&column| matrices[matrix_index][column]));
        }
        entries
    }

    #[inline(always)]
    pub fn gather_means(&self, class: usize) -> Vec<f64> {
        self.column_indices.iter().map(|&column| self.covariances.means[class][column]).collect()
    }

    #[inline(always)]
    pub fn factorize_matrix(&self, matrix_index: usize) -> BorderedCholesky {
        let mut factor = BorderedCholesky::default();
        factor.compute_factor(
            self.subset_size(),
            &self.gather_covariances(matrix_index),
            &vec![0.0; self.column_indices.len()],
        );
        factor
    }

    pub fn iter_present_classes(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.covariances.priors.len()).filter(|&class| self.covariances.priors[class] > 0.0)
    }

    /// Returns eq. 20 for each column, given the mixture's factor and the (index, weight) pairs of
    /// the within-class matrices.
    #[inline(always)]
    pub fn score_upper_bound(
        &self,
        mixture: &BorderedCholesky,
        matrices: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<f64> {
        let mut scores: Vec<f64> = mixture.iter_log_dets().map(|log_det| 0.5 * log_det).collect();
        for (matrix_index, weight) in matrices {
            scores
                .iter_mut()
                .zip(self.factorize_matrix(matrix_index).iter_log_dets())
                .for_each(|(score, log_det)| *score -= 0.5 * weight * log_det);
        }
        scores
    }

    #[inline(always)]
    pub fn score_pairwise(&self, job: &Job) -> Result<Vec<f64>> {
        let (column_count, priors) = (self.column_indices.len(), &self.covariances.priors);
        let mut factor = BorderedCholesky::default();
        let mut classes = Vec::new();
        for class in self.iter_present_classes() {
            let (entries, means) = (self.gather_covariances(class), self.gather_means(class));
            factor.compute_factor(self.subset_size(), &entries, &means);
            classes.push(ClassStatistics {
                prior: priors[class],
                entries,
                means,
                log_dets: factor.iter_log_dets().collect(),
            });
        }
        let mut affinity_sums: Vec<Vec<f64>> =
            classes.iter().map(|class| vec![class.prior; column_count]).collect();
        let (mut average, mut differences, mut affinity) =
            (Vec::new(), Vec::new(), vec![0.0; column_count]);
        for (i, first) in classes.iter().enumerate() {
            job.check_cancelled()?;
            for (j, second) in classes[..i].iter().enumerate() {
                average.clear();
                average
                    .extend(first.entries.iter().zip(&second.entries).map(|(a, b)| 0.5 * (a + b)));
                differences.clear();
                differences.extend(first.means.iter().zip(&second.means).map(|(a, b)| a - b));
                factor.compute_factor(self.subset_size(), &average, &differences);
                let terms = factor
                    .iter_squared_distances()
                    .zip(factor.iter_log_dets())
                    .zip(first.log_dets.iter().zip(&second.log_dets));
                for (out, ((squared_distance, joint_log_det), (a, b))) in
                    affinity.iter_mut().zip(terms)
                {
                    *out =
                        exp(-combine_bhattacharyya_terms(squared_distance, joint_log_det, a + b));
                }
                add_scaled(&mut affinity_sums[i], second.prior, &affinity);
                add_scaled(&mut affinity_sums[j], first.prior, &affinity);
            }
        }
        let mut scores = vec![0.0; column_count];
        for (class, affinity_sums) in classes.iter().zip(affinity_sums) {
            scores
                .iter_mut()
                .zip(affinity_sums)
                .for_each(|(score, affinity_sum)| *score -= class.prior * ln(affinity_sum));
        }
        Ok(scores)
    }
}
