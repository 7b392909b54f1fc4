//! Finds the best column to add to a subset. "fisher" and "gaussian_bound" score every candidate.
//! Their top candidates are scored by "pairwise", and the top candidates of "pairwise" and "fisher"
//! are scored by "sample".

use mpesr_base::{ClassificationDataset, Job, Result, Simd};

use super::ScoredSubset;
use super::candidates::CandidateSet;
use super::covariances::ColumnCovariances;
use super::sample::SampleScorer;
use crate::TrainingSet;
use crate::objective::{EvaluationMode, Objective, invert_all};
use crate::settings::VARIANCE_TOLERANCE;

/// The number of candidates that each cheaper objective passes to "pairwise".
const PAIRWISE_SHORTLIST: usize = 32;
/// The number of candidates that each cheaper objective passes to "sample".
const SAMPLE_SHORTLIST: usize = 6;

pub struct SubsetExtender<'a> {
    job: &'a Job,
    covariances: &'a ColumnCovariances<'a>,
    objective: Objective,
    sample_scorer: Option<SampleScorer<'a>>,
}

/// Returns the `count` entries of `indices` with the highest scores. Scores are rounded to 1e-9,
/// and ties go to the lower index.
fn select_top_indices(scores: &[f64], indices: &[usize], count: usize) -> Vec<usize> {
    let mut top_indices = indices.to_vec();
    if count < top_indices.len() {
        top_indices.select_nth_unstable_by_key(count, |&index| {
            (-(scores[index] * 1e9 + 0.5) as i64, index)
        });
        top_indices.truncate(count);
    }
    top_indices
}

fn merge_shortlists([mut all, other]: [Vec<usize>; 2]) -> Vec<usize> {
    all.extend(other);
    all.sort_unstable();
    all.dedup();
    all
}

impl<'a> SubsetExtender<'a> {
    pub fn new(
        job: &'a Job,
        covariances: &'a ColumnCovariances<'a>,
        sample_source: Option<(ClassificationDataset<'a>, &TrainingSet)>,
        objective: Objective,
    ) -> Result<Self> {
        let sample_source = sample_source.filter(|_| objective == Objective::Sample);
        let sample_scorer = sample_source
            .map(|(data, training_set)| SampleScorer::new(job, covariances, data, training_set))
            .transpose()?;
        Ok(Self { job, covariances, objective, sample_scorer })
    }

    /// Estimates the floating-point operations of one [`Self::find_best_extension`] call that
    /// returns a subset of `size`.
    pub fn estimate_cost(&self, size: usize, exhaustive: bool) -> f64 {
        let (dim, class_count, size) =
            (self.covariances.dim as f64, self.covariances.priors.len() as f64, size as f64);
        let estimate_factorization =
            |count: f64| 300.0 + (count + 16.0) * (size * size / 2.0 + 8.0 * size + 20.0);
        let get_shortlist_size =
            |count: usize| if exhaustive { dim } else { dim.min(2.0 * count as f64) };
        let pairwise_cost = class_count * (class_count + 1.0) / 2.0
            * estimate_factorization(get_shortlist_size(PAIRWISE_SHORTLIST));
        let sample_cost = self.covariances.effective_row_count.min(3e4)
            * class_count
            * (size * size / 2.0 + get_shortlist_size(SAMPLE_SHORTLIST) * (size + 30.0));
        match self.objective {
            Objective::Fisher => 2.0 * estimate_factorization(dim),
            Objective::GaussianBound => (class_count + 2.0) * estimate_factorization(dim),
            Objective::Pairwise => {
                (class_count + 2.0) * estimate_factorization(dim) + pairwise_cost
            }
            Objective::Sample => {
                (class_count + 2.0) * estimate_factorization(dim) + pairwise_cost + sample_cost
            }
        }
    }

    /// Returns `subset` in increasing order of the "fisher" information lost by removing each
    /// column.
    pub fn sort_by_removal_cost(&self, subset: &[usize]) -> Result<Vec<usize>> {
        let (model, size) = (self.covariances.build_model(subset)?, subset.len());
        let inverses = invert_all(
            size,
            &[&model.compute_pooled_covariance()[..], &model.compute_mixture_covariance()].concat(),
        )
        .0;
        let compute_removal_cost = |index: usize| {
            ((inverses[index * (size + 1)] / inverses[size * size + index * (size + 1)]).ln() * 1e9
                + 0.5) as i64
        };
        let mut indices: Vec<usize> = (0..size).collect();
        indices.sort_by_key(|&index| compute_removal_cost(index));
        Ok(indices.into_iter().map(|index| subset[index]).collect())
    }

    /// Extends `subset` by the best column with index >= `first_column`, or returns `None` if all
    /// are linearly dependent on it. `exhaustive` disables shortlists and mixing with the prior.
    pub fn find_best_extension(
        &self,
        subset: &[usize],
        first_column: usize,
        exhaustive: bool,
    ) -> Result<Option<ScoredSubset>> {
        self.job.check_cancelled()?;
        let candidates =
            CandidateSet::new(self.covariances, subset, first_column..self.covariances.dim)?;
        let (candidates, scores, indices) = Simd::detect().run(
            #[inline(always)]
            || self.score_candidates(candidates, exhaustive),
        )?;
        Ok(select_top_indices(&scores, &indices, 1).first().map(|&index| ScoredSubset {
            columns: [subset, &[candidates.column_indices[index]]].concat(),
            information: scores[index],
        }))
    }

    /// Replaces the search's prior-mixed "sample" score by the unmixed one.
    pub fn rescore_for_report(&self, subset: ScoredSubset) -> Result<ScoredSubset> {
        let Some(sample_scorer) = &self.sample_scorer else { return Ok(subset) };
        let last = subset.columns.len() - 1;
        let candidates = CandidateSet::new(
            self.covariances,
            &subset.columns[..last],
            [subset.columns[last]].into_iter(),
        )?;
        let information = sample_scorer
            .score_candidates(&candidates, EvaluationMode::Report.get_prior_weight())?[last];
        Ok(ScoredSubset { columns: candidates.column_indices, information })
    }

    /// Returns the final candidate set, its scores, and the indices of its eligible candidates.
    #[inline(always)]
    fn score_candidates(
        &self,
        all_candidates: CandidateSet<'a>,
        exhaustive: bool,
    ) -> Result<(CandidateSet<'a>, Vec<f64>, Vec<usize>)> {
        let (covariances, size) = (self.covariances, all_candidates.subset_size());
        let mixture = all_candidates.factorize_matrix(covariances.get_mixture_index());
        let is_independent = |&index: &usize| {
            mixture.residual_variances[index] > 10.0 * VARIANCE_TOLERANCE
                && mixture.min_pivot > VARIANCE_TOLERANCE
        };
        let indices: Vec<usize> =
            (size..all_candidates.column_indices.len()).filter(is_independent).collect();
        let fisher = all_candidates
            .score_upper_bound(&mixture, std::iter::once((covariances.get_pooled_index(), 1.0)));
        if self.objective == Objective::Fisher || indices.is_empty() {
            return Ok((all_candidates, fisher, indices));
        }
        let bound = all_candidates.score_upper_bound(
            &all_candidates.factorize_matrix(covariances.get_shrunk_mixture_index()),
            all_candidates.iter_present_classes().map(|class| (class, covariances.priors[class])),
        );
        if self.objective == Objective::GaussianBound {
            return Ok((all_candidates, bound, indices));
        }
        let limit_count = |count: usize| if exhaustive { usize::MAX } else { count };
        let shortlist =
            merge_shortlists([&fisher, &bound].map(|scores| {
                select_top_indices(scores, &indices, limit_count(PAIRWISE_SHORTLIST))
            }));
        let fisher: Vec<f64> =
            (0..size).chain(shortlist.iter().copied()).map(|index| fisher[index]).collect();
        let candidates = all_candidates.select_candidates(shortlist.into_iter());
        let (pairwise, indices) = (
            candidates.score_pairwise(self.job)?,
            (size..candidates.column_indices.len()).collect::<Vec<_>>(),
        );
        let Some(sample_scorer) = &self.sample_scorer else {
            return Ok((candidates, pairwise, indices));
        };
        let candidates =
            candidates.select_candidates(
                merge_shortlists([&fisher, &pairwise].map(|scores| {
                    select_top_indices(scores, &indices, limit_count(SAMPLE_SHORTLIST))
                }))
                .into_iter(),
            );
        let indices = (size..candidates.column_indices.len()).collect();
        let scores = sample_scorer.score_candidates(
            &candidates,
            if exhaustive { EvaluationMode::Report } else { EvaluationMode::Compare }
                .get_prior_weight(),
        )?;
        Ok((candidates, scores, indices))
    }
}
