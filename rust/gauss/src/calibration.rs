//! Calibration of Gaussian posteriors: the likelihoods are raised to a power, and the posterior is
//! mixed with the priors. A fit is a grid search that costs O(rows·classes) per power.

use mpesr_base::{Job, Result, Simd, dot, ensure, ln};

use crate::posterior::{BLOCK_ROWS, apply_softmax};

/// Successive powers differ by a factor of √2, so the smallest is 2⁻²⁰, which gives the priors.
const MAX_POWER_STEP: i32 = 40;
/// The search ends this many steps after the last improvement, if that is better than the priors.
const MAX_STEPS_WITHOUT_GAIN: i32 = 2;
/// Candidates for `prior_weight`. The log loss is flat within a factor of three.
const PRIOR_WEIGHTS: [f64; 7] = [1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3];
/// Smaller differences of mean log loss are ties, so that rounding does not change the result.
const MIN_GAIN: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Calibration {
    /// The exponent of each class's likelihood. It divides the covariances in the quadratic term.
    pub likelihood_power: f64,
    /// The weight of the priors in the mixture, which bounds the loss of a row in a heavy tail.
    pub prior_weight: f64,
}

/// The logits of up to [`BLOCK_ROWS`] rows under one model, in column-major order.
pub struct LogitBlock<'a> {
    pub logits: Vec<f64>,
    pub priors: &'a [f64],
    pub labels: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Calibration {
    pub const IDENTITY: Self = Self { likelihood_power: 1.0, prior_weight: 0.0 };

    pub fn new(likelihood_power: f64, prior_weight: f64) -> Result<Self> {
        ensure!(
            likelihood_power > 0.0 && likelihood_power <= 1.0 && (0.0..1.0).contains(&prior_weight),
            "likelihood_power is {likelihood_power} and prior_weight is {prior_weight}; expected values in (0, 1] and [0, 1)"
        );
        Ok(Self { likelihood_power, prior_weight })
    }

    pub fn is_identity(self) -> bool {
        self.likelihood_power == 1.0 && self.prior_weight == 0.0
    }

    /// Converts column-major `logits` to calibrated probabilities in place.
    #[inline(always)]
    pub fn convert_logits(self, logits: &mut [f64], priors: &[f64]) {
        let row_count = logits.len() / priors.len();
        if self.likelihood_power < 1.0 {
            for (logits, prior) in logits.chunks_exact_mut(row_count).zip(priors) {
                let offset = (1.0 - self.likelihood_power) * prior.ln();
                for logit in logits {
                    *logit = self.likelihood_power * *logit + offset;
                }
            }
        }
        apply_softmax(logits, row_count);
        if self.prior_weight > 0.0 {
            for (probabilities, prior) in logits.chunks_exact_mut(row_count).zip(priors) {
                for probability in probabilities {
                    *probability += self.prior_weight * (prior - *probability);
                }
            }
        }
    }

    /// Returns the calibration of minimum mean log loss on `blocks`, and that loss. `prior_weight`
    /// is at least `min_prior_weight`, up to the largest candidate.
    pub fn from_logits(
        job: &Job,
        blocks: &[LogitBlock],
        min_prior_weight: f64,
    ) -> Result<(Self, f64)> {
        let total_weight: f64 = blocks.iter().flat_map(|block| &block.weights).sum();
        if total_weight == 0.0 {
            return Ok((Self::IDENTITY, 0.0));
        }
        let prior_loss = blocks.iter().map(LogitBlock::sum_prior_loss).sum::<f64>() / total_weight;
        let skipped_count = PRIOR_WEIGHTS.partition_point(|&weight| weight < min_prior_weight);
        let prior_weights = &PRIOR_WEIGHTS[skipped_count.min(PRIOR_WEIGHTS.len() - 1)..];
        let (mut best, mut best_loss, mut best_step) = (Self::IDENTITY, f64::INFINITY, 0);
        let mut scratch = Vec::new();
        for step in 0..=MAX_POWER_STEP {
            job.check_cancelled()?;
            let likelihood_power = (-0.5 * f64::from(step)).exp2();
            let mut sums = [0.0; PRIOR_WEIGHTS.len()];
            Simd::detect().run(
                #[inline(always)]
                || {
                    for block in blocks {
                        block.add_losses(likelihood_power, prior_weights, &mut scratch, &mut sums);
                    }
                },
            );
            for (&prior_weight, sum) in prior_weights.iter().zip(sums) {
                if sum / total_weight < best_loss - MIN_GAIN {
                    best = Self { likelihood_power, prior_weight };
                    (best_loss, best_step) = (sum / total_weight, step);
                }
            }
            if best_loss < prior_loss && step >= best_step + MAX_STEPS_WITHOUT_GAIN {
                break;
            }
        }
        Ok((best, best_loss))
    }
}

impl LogitBlock<'_> {
    fn sum_prior_loss(&self) -> f64 {
        let rows = self.labels.iter().zip(&self.weights);
        rows.map(|(&label, weight)| -weight * ln(self.priors[label])).sum()
    }

    /// Adds the weighted log loss under each of `prior_weights` to `sums`.
    #[inline(always)]
    fn add_losses(
        &self,
        likelihood_power: f64,
        prior_weights: &[f64],
        scratch: &mut Vec<f64>,
        sums: &mut [f64],
    ) {
        let row_count = self.labels.len();
        scratch.clone_from(&self.logits);
        Calibration { likelihood_power, prior_weight: 0.0 }.convert_logits(scratch, self.priors);
        let (mut posteriors, mut priors) = ([1.0; BLOCK_ROWS], [1.0; BLOCK_ROWS]);
        for (offset, &label) in self.labels.iter().enumerate() {
            // `max` replaces the NaN of a row whose logits overflowed.
            posteriors[offset] = scratch[label * row_count + offset].max(0.0);
            priors[offset] = self.priors[label];
        }
        let mut logarithms = [0.0; BLOCK_ROWS];
        for (sum, prior_weight) in sums.iter_mut().zip(prior_weights) {
            for ((logarithm, posterior), prior) in
                logarithms.iter_mut().zip(&posteriors).zip(&priors)
            {
                *logarithm = ln(posterior + prior_weight * (prior - posterior));
            }
            *sum -= dot(&logarithms[..row_count], &self.weights);
        }
    }
}
