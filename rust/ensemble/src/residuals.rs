//! The outputs of the large and of the small model on the training rows, and the quadratic loss that
//! one tree minimizes given the others. Each operation is O(rows·width).
//!
//! A row's *terms* are H and then the vector G of the loss H·|v|²/2 − G·v in the tree's value v.

use mpesr_base::{Simd, add_scaled, compute_kl_term, exp};

use crate::tree::Tree;

/// A forest's tree corrects this fraction of the other trees' errors. At 1 the trees overfit.
const FOREST_CORRECTION: f64 = 0.9;
/// Bounds the Newton step of a row whose probability is near 0 or 1.
const MIN_HESSIAN: f64 = 0.001;
/// Margins are clipped to this magnitude, so that sums of their exponentials stay finite.
const MAX_MARGIN: f64 = 300.0;

/// How the trees' values become the model's outputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// The mean of the trees' values.
    Mean,
    /// The mean of the trees' class probabilities.
    MeanProbability,
    /// Each output is the sum of its trees' values.
    Sum,
    /// Each output is the logistic function of that sum.
    Sigmoid,
    /// The outputs are the softmax of those sums.
    Softmax,
}

impl Link {
    pub fn is_forest(self) -> bool {
        matches!(self, Self::Mean | Self::MeanProbability)
    }
}

pub struct Residuals<'a> {
    pub link: Link,
    pub weights: &'a [f64],
    /// The length of a tree's value: the number of outputs in a forest, and otherwise 1.
    pub width: usize,
    pub tree_count: usize,
    /// The sums of the trees' values. By `Tree::output`, and then row-major.
    sums: Vec<Vec<f64>>,
    targets: Vec<Vec<f64>>,
    /// For softmax: by row, the maximum margin and the sum of exponentials relative to it.
    maxima: Vec<f64>,
    denominators: Vec<f64>,
}

#[inline(always)]
fn clip_exp(margin: f64) -> f64 {
    exp(if margin < MAX_MARGIN { margin } else { MAX_MARGIN })
}

impl<'a> Residuals<'a> {
    /// `offsets` holds a constant for each output of a boosted model; a forest has one, which is 0.
    pub fn new(link: Link, weights: &'a [f64], width: usize, offsets: &[f64]) -> Self {
        let sums = offsets.iter().map(|&offset| vec![offset; weights.len() * width]).collect();
        let (maxima, denominators) = (Vec::new(), Vec::new());
        Self {
            link,
            weights,
            width,
            tree_count: 0,
            sums,
            targets: Vec::new(),
            maxima,
            denominators,
        }
    }

    /// Adds `sign` times the values of the `leaves` of `tree`.
    pub fn add_values(&mut self, tree: &Tree, leaves: &[u32], sign: f64) {
        let (sums, width) = (&mut self.sums[tree.output][..], self.width);
        Simd::detect().run(
            #[inline(always)]
            || {
                if width == 1 {
                    for (sum, &leaf) in sums.iter_mut().zip(leaves) {
                        *sum += sign * tree.values[leaf as usize];
                    }
                    return;
                }
                for (sums, &leaf) in sums.chunks_exact_mut(width).zip(leaves) {
                    add_scaled(sums, sign, &tree.values[leaf as usize * width..][..width]);
                }
            },
        );
    }

    /// Applies `update` to one output's sums, and keeps the softmax denominators current.
    pub fn update_output(&mut self, output: usize, update: impl FnOnce(&mut Self)) {
        self.add_exponentials(output, -1.0);
        update(self);
        self.add_exponentials(output, 1.0);
    }

    fn add_exponentials(&mut self, output: usize, sign: f64) {
        let rows = self.denominators.iter_mut().zip(&self.sums[output]).zip(&self.maxima);
        Simd::detect().run(
            #[inline(always)]
            || {
                for ((denominator, sum), max) in rows {
                    *denominator += sign * clip_exp(sum - max);
                }
            },
        );
    }

    /// Recomputes the softmax denominators, whose updates accumulate rounding errors.
    pub fn reset_denominators(&mut self) {
        if self.link == Link::Softmax {
            self.maxima.clone_from(&self.sums[0]);
            for sums in &self.sums {
                self.maxima.iter_mut().zip(sums).for_each(|(max, &sum)| *max = max.max(sum));
            }
            self.denominators = vec![0.0; self.weights.len()];
            (0..self.sums.len()).for_each(|output| self.add_exponentials(output, 1.0));
        }
    }

    fn compute_output(&self, output: usize, out: &mut Vec<f64>) {
        out.clone_from(&self.sums[output]);
        Simd::detect().run(
            #[inline(always)]
            || match self.link {
                Link::Mean | Link::MeanProbability => {
                    out.iter_mut().for_each(|sum| *sum /= self.tree_count as f64);
                }
                Link::Sum => {}
                Link::Sigmoid => {
                    for sum in out {
                        *sum = 1.0 / (1.0 + clip_exp(-*sum));
                    }
                }
                Link::Softmax => {
                    for ((sum, max), denominator) in
                        out.iter_mut().zip(&self.maxima).zip(&self.denominators)
                    {
                        let numerator = clip_exp(*sum - max) + f64::MIN_POSITIVE;
                        *sum = numerator
                            / if *denominator > numerator { *denominator } else { numerator };
                    }
                }
            },
        );
    }

    /// Makes the current outputs those that later trees are fitted to.
    pub fn fix_targets(&mut self) {
        self.reset_denominators();
        let mut targets = vec![Vec::new(); self.sums.len()];
        targets.iter_mut().enumerate().for_each(|(output, out)| self.compute_output(output, out));
        self.targets = targets;
    }

    /// Returns the mean over rows of the squared distance to the targets or, for probabilities from
    /// margins, of the Kullback-Leibler divergence from them.
    pub fn compute_loss(&mut self) -> f64 {
        self.reset_denominators();
        let compute_term = |q: f64, p: f64| compute_kl_term(q, p.max(1e-300), q - p);
        let (mut outputs, mut total) = (Vec::new(), 0.0);
        for (output, targets) in self.targets.iter().enumerate() {
            self.compute_output(output, &mut outputs);
            for (index, (&p, &q)) in outputs.iter().zip(targets).enumerate() {
                total += self.weights[index / self.width]
                    * match self.link {
                        Link::Sigmoid => compute_term(q, p) + compute_term(1.0 - q, 1.0 - p),
                        Link::Softmax => compute_term(q, p),
                        _ => (p - q) * (p - q),
                    };
            }
        }
        total / self.weights.iter().sum::<f64>()
    }

    /// Writes every row's terms for the tree that currently has these `leaves`.
    pub fn compute_terms(
        &self,
        tree: &Tree,
        leaves: &[u32],
        terms: &mut Vec<f64>,
        scratch: &mut Vec<f64>,
    ) {
        let (width, targets) = (self.width, &self.targets[tree.output][..]);
        terms.resize(leaves.len() * (1 + width), 0.0);
        if self.link.is_forest() {
            let other_count = (self.tree_count - 1) as f64;
            let rows = terms
                .chunks_exact_mut(1 + width)
                .zip(targets.chunks_exact(width).zip(self.sums[0].chunks_exact(width)));
            return Simd::detect().run(
                #[inline(always)]
                || {
                    for ((terms, (targets, sums)), (&leaf, &weight)) in
                        rows.zip(leaves.iter().zip(self.weights))
                    {
                        let values = &tree.values[leaf as usize * width..][..width];
                        terms[0] = weight;
                        for (((term, target), sum), value) in
                            terms[1..].iter_mut().zip(targets).zip(sums).zip(values)
                        {
                            *term = weight
                                * (target
                                    + FOREST_CORRECTION * (other_count * target - (sum - value)));
                        }
                    }
                },
            );
        }
        self.compute_output(tree.output, scratch);
        let rows = terms.as_chunks_mut::<2>().0.iter_mut().zip(scratch.iter().zip(targets));
        let is_squared = self.link == Link::Sum;
        for ((terms, (&p, &q)), (&leaf, &weight)) in rows.zip(leaves.iter().zip(self.weights)) {
            // The second bound limits the step where the small model is confidently wrong.
            let (variance, error) = (p * (1.0 - p), (q - p).abs() / 2.0);
            let hessian = if is_squared {
                1.0
            } else {
                MIN_HESSIAN + if variance > error { variance } else { error }
            };
            *terms = [weight * hessian, weight * (hessian * tree.values[leaf as usize] + q - p)];
        }
    }
}
