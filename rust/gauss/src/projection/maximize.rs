//! Maximizes an objective over subspaces by L-BFGS with a backtracking line search. An iteration
//! costs at most `MAX_BACKTRACKS` evaluations.

use faer::Mat;
use lbfgs::Lbfgs;
use mpesr_base::{Job, Result, dot};

use crate::linalg::{MatrixView, flatten_matrix, orthonormalize_columns, view_matrix};

const HISTORY_SIZE: usize = 8;
/// The norm of a step without curvature information: approximately a rotation in radians.
const INITIAL_STEP_NORM: f64 = 0.2;
const MAX_BACKTRACKS: usize = 12;
const ARMIJO_CONSTANT: f64 = 1e-4;

pub struct Iterate {
    pub value: f64,
    pub gradient: Mat<f64>,
    /// Iteration stops when the squared gradient norm is at most this sampling noise.
    pub gradient_noise: f64,
}

#[derive(Clone, Copy)]
pub struct StoppingCriteria {
    pub max_iterations: usize,
    /// Iteration stops after a step that gains fewer nats than this.
    pub min_gain: f64,
}

/// Returns an orthonormal basis of the subspace reached from `start`, and its objective value.
pub fn maximize_objective(
    job: &Job,
    start: MatrixView,
    criteria: StoppingCriteria,
    evaluate: impl Fn(MatrixView) -> Result<Iterate>,
) -> Result<(Mat<f64>, f64)> {
    let (dim, size) = (start.nrows(), start.ncols());
    let mut position = flatten_matrix(start);
    let mut iterate = evaluate(start)?;
    let mut optimizer = Lbfgs::new(position.len(), HISTORY_SIZE).with_sy_epsilon(1e-18);
    let mut has_curvature = false;
    for iteration in 0..criteria.max_iterations {
        job.check_cancelled()?;
        let gradient = flatten_matrix(iterate.gradient.as_ref());
        let squared_gradient_norm = dot(&gradient, &gradient);
        if squared_gradient_norm <= iterate.gradient_noise.max(1e-16)
            || !squared_gradient_norm.is_finite()
        {
            break;
        }
        // The lbfgs crate minimizes.
        let negated_gradient: Vec<f64> = gradient.iter().map(|entry| -entry).collect();
        has_curvature |= optimizer.update_hessian(&negated_gradient, &position)
            == lbfgs::UpdateStatus::UpdateOk
            && iteration > 0;
        let mut direction = gradient.clone();
        optimizer.apply_hessian(&mut direction);
        let (directional_derivative, direction_norm) =
            (dot(&gradient, &direction), dot(&direction, &direction).sqrt());
        let mut step_size = if has_curvature {
            1f64.min(1.0 / direction_norm)
        } else {
            INITIAL_STEP_NORM / direction_norm
        };
        let previous_value = iterate.value;
        for _ in 0..MAX_BACKTRACKS {
            let trial: Vec<f64> =
                position.iter().zip(&direction).map(|(x, d)| x + step_size * d).collect();
            let next = evaluate(view_matrix(&trial, dim, size))?;
            if next.value >= previous_value + ARMIJO_CONSTANT * step_size * directional_derivative {
                (position, iterate) = (trial, next);
                break;
            }
            step_size *= 0.3;
        }
        if iterate.value - previous_value < criteria.min_gain {
            break;
        }
    }
    Ok((orthonormalize_columns(view_matrix(&position, dim, size)), iterate.value))
}
