//! The probability that Q = c + Σ (a_i·z_i² + b_i·z_i) is positive, for standard normal z. This
//! gives the error rate of any two-class Gaussian classifier (eqs. 2 and 4). Each integration step
//! costs O(terms).
//!
//! The probability is (1/π)·Im ∫ M(t)/t dt, where M is the moment generating function of Q, along
//! any contour from the positive real axis into the upper half-plane. The contour starts at the
//! saddle point and tilts in the direction of descent, so the integrand hardly oscillates and a
//! probability of 1e-100 has the same relative accuracy as one of ½.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_6, PI};

use faer::c64;

/// The positive nodes and the weights of eight-point Gauss–Legendre quadrature.
const QUADRATURE_NODES: [(f64, f64); 4] = [
    (0.183_434_642_495_649_8, 0.362_683_783_378_362),
    (0.525_532_409_916_329, 0.313_706_645_877_887_3),
    (0.796_666_477_413_626_7, 0.222_381_034_453_374_5),
    (0.960_289_856_497_536_3, 0.101_228_536_290_376_3),
];
const MAX_STEPS: usize = 2000;
/// For larger |t|, rounding error in the coefficients of Q dominates the integrand.
const MAX_ARGUMENT: f64 = 1e15;

pub struct QuadraticForm {
    /// (a, b) for each variable.
    pub terms: Vec<(f64, f64)>,
    pub constant: f64,
}

impl QuadraticForm {
    /// Returns ln(M(t)/t).
    fn compute_log_integrand(&self, t: c64) -> c64 {
        self.terms.iter().fold(self.constant * t - t.ln(), |sum, &(a, b)| {
            let denominator = 1.0 - 2.0 * a * t;
            sum + 0.5 * (b * b * t * t / denominator - denominator.ln())
        })
    }

    /// Returns the first and second derivatives of ln(M(t)/t).
    fn compute_log_derivatives(&self, t: c64) -> (c64, c64) {
        self.terms.iter().fold(
            (self.constant - t.inv(), (t * t).inv()),
            |(first, second), &(a, b)| {
                let reciprocal = (1.0 - 2.0 * a * t).inv();
                (
                    first + a * reciprocal + b * b * t * (1.0 - a * t) * reciprocal * reciprocal,
                    second + (2.0 * a * a + b * b * reciprocal) * reciprocal * reciprocal,
                )
            },
        )
    }

    /// Returns the integrand's minimizer on the real interval (0, `pole`), or `None` if it
    /// decreases up to `MAX_ARGUMENT`.
    fn find_saddle_point(&self, pole: f64) -> Option<f64> {
        let is_increasing = |t: f64| self.compute_log_derivatives(t.into()).0.re > 0.0;
        let (mut low, mut high) = (1e-9, pole.min(MAX_ARGUMENT));
        for _ in 0..60 {
            let middle = (low * high).sqrt();
            *(if is_increasing(middle) { &mut high } else { &mut low }) = middle;
        }
        (high < MAX_ARGUMENT).then_some(low)
    }

    fn integrate_tail(&self) -> f64 {
        let pole =
            0.5 / self.terms.iter().fold(f64::MIN_POSITIVE, |maximum, term| term.0.max(maximum));
        let Some(start) = self.find_saddle_point(pole) else { return 0.0 };
        let (mut t, mut sum) = (c64::from(start), 0.0f64);
        let log_scale = self.compute_log_integrand(t).re;
        if log_scale < -800.0 {
            return 0.0;
        }
        for _ in 0..MAX_STEPS {
            let (first, second) = self.compute_log_derivatives(t);
            // At more than 45° to the real axis, Gaussian factors decay and the contour avoids the
            // real poles.
            let tilt = if t.im > 0.0 { FRAC_PI_6 * first.re / first.norm() } else { 0.0 };
            let pole_distance = t.im.max(0.5 * start.min(pole - start));
            let step_length =
                (2.0 / first.norm()).min(second.norm().sqrt().recip()).min(0.5 * pole_distance);
            let half_step = c64::from_polar(0.5 * step_length, FRAC_PI_2 + tilt);
            let evaluate_at = |node: f64| {
                (self.compute_log_integrand(t + half_step * (1.0 + node)) - log_scale).exp()
            };
            let segment_integral = half_step
                * QUADRATURE_NODES
                    .iter()
                    .map(|&(node, weight)| weight * (evaluate_at(node) + evaluate_at(-node)))
                    .sum::<c64>();
            (t, sum) = (t + 2.0 * half_step, sum + segment_integral.im);
            if segment_integral.norm() < 1e-16 * sum.abs() || t.im > MAX_ARGUMENT {
                break;
            }
        }
        (sum.max(0.0).ln() + log_scale).exp() / PI
    }

    pub fn compute_positive_probability(&self) -> f64 {
        let max_coefficient =
            self.terms.iter().fold(0.0f64, |maximum, &(a, b)| maximum.max(a.abs()).max(b.abs()));
        if !(self.constant / max_coefficient).is_finite() {
            return f64::from(self.constant > 0.0);
        }
        // Integrate the tail that excludes the mean: it is the smaller one, so its relative error
        // matters.
        let uses_complement =
            self.terms.iter().map(|term| term.0).sum::<f64>() + self.constant > 0.0;
        let scale = if uses_complement { -max_coefficient } else { max_coefficient };
        let terms = self.terms.iter().map(|(a, b)| (a / scale, b / scale)).collect();
        let tail = Self { terms, constant: self.constant / scale }.integrate_tail().min(1.0);
        if uses_complement { 1.0 - tail } else { tail }
    }
}
