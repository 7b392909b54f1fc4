//! The lower bound −Σ_i p_i log Σ_j p_j exp(−B_ij), where B_ij is the Bhattacharyya distance
//! between classes i and j and exp(−B_ij) is their affinity. O(classes²·dim³).

use mpesr_base::{add_scaled, exp};

use super::{invert_all, invert_each};
use crate::GaussianModel;
use crate::model::Gradients;

/// Up to this many values (32 MiB) the pairs' inverses are cached for the gradient; otherwise they
/// are recomputed.
const MAX_CACHED_VALUES: usize = 1 << 22;

/// Returns the Bhattacharyya distance. `squared_distance` (Mahalanobis) and `joint_log_det` refer
/// to the average covariance; `log_det_sum` adds the log determinants of the two classes.
#[inline(always)]
pub fn combine_bhattacharyya_terms(
    squared_distance: f64,
    joint_log_det: f64,
    log_det_sum: f64,
) -> f64 {
    0.125 * squared_distance + 0.5 * joint_log_det - 0.25 * log_det_sum
}

/// Returns the bound, and Σ_j p_j exp(−B_ij) for each class i.
#[inline(always)]
fn compute_bound(
    priors: &[f64],
    pairs: impl Iterator<Item = ((usize, usize), f64)>,
) -> (f64, Vec<f64>) {
    let mut affinity_sums = priors.to_vec();
    for ((i, j), distance) in pairs {
        let affinity = if distance.is_nan() { distance } else { exp(-distance) };
        affinity_sums[i] += priors[j] * affinity;
        affinity_sums[j] += priors[i] * affinity;
    }
    let terms = priors.iter().zip(&affinity_sums).filter(|term| *term.0 > 0.0);
    (terms.fold(0.0, |sum, (prior, affinity_sum)| sum - prior * affinity_sum.ln()), affinity_sums)
}

/// Sets `direction` to inverse·(mean_i − mean_j), and returns the squared Mahalanobis distance.
#[inline(always)]
fn compute_squared_mahalanobis(
    model: &GaussianModel,
    (i, j): (usize, usize),
    inverse: &[f64],
    direction: &mut [f64],
) -> f64 {
    let iter_differences = || model.get_mean(i).iter().zip(model.get_mean(j)).map(|(a, b)| a - b);
    direction.fill(0.0);
    for (difference, column) in iter_differences().zip(inverse.chunks_exact(model.dim)) {
        add_scaled(direction, difference, column);
    }
    iter_differences().zip(direction).map(|(difference, direction)| difference * *direction).sum()
}

#[inline(always)]
pub fn evaluate_objective(model: &GaussianModel, gradients: Option<&mut Gradients>) -> f64 {
    let (dim, matrix_len, priors) = (model.dim, model.dim * model.dim, &model.priors);
    let (inverses, log_dets) = invert_all(dim, &model.covariances);
    let get_log_det = |class: usize| log_dets[class % log_dets.len()];
    let pairs: Vec<_> = model
        .iter_present_classes()
        .flat_map(|i| model.iter_present_classes().take_while(move |&j| j < i).map(move |j| (i, j)))
        .collect();
    let fill_average = |pair: usize, out: &mut [f64]| {
        let (first, second) =
            (model.get_covariance(pairs[pair].0), model.get_covariance(pairs[pair].1));
        out.iter_mut().zip(first.iter().zip(second)).for_each(|(out, (a, b))| *out = 0.5 * (a + b));
    };
    let caches_inverses = gradients.is_some() && pairs.len() * matrix_len <= MAX_CACHED_VALUES;
    let mut cached_inverses =
        Vec::with_capacity(if caches_inverses { pairs.len() * matrix_len } else { 0 });
    let (mut distances, mut direction) = (Vec::with_capacity(pairs.len()), vec![0.0; dim]);
    invert_each(
        dim,
        pairs.len(),
        fill_average,
        #[inline(always)]
        |pair, inverse, joint_log_det| {
            let (i, j) = pairs[pair];
            let squared_distance =
                compute_squared_mahalanobis(model, (i, j), inverse, &mut direction);
            distances.push(combine_bhattacharyya_terms(
                squared_distance,
                joint_log_det,
                get_log_det(i) + get_log_det(j),
            ));
            cached_inverses.extend_from_slice(if caches_inverses { inverse } else { &[] });
        },
    );
    let (value, affinity_sums) =
        compute_bound(priors, pairs.iter().copied().zip(distances.iter().copied()));
    let Some(gradients) = gradients else { return value };

    let mut class_weights = vec![0.0; model.class_count()];
    let mut pair_gradient = vec![0.0; matrix_len];
    let mut add_pair = |pair: usize, inverse: &[f64], _| {
        let (i, j) = pairs[pair];
        let pair_weight = priors[i]
            * priors[j]
            * exp(-distances[pair])
            * (1.0 / affinity_sums[i] + 1.0 / affinity_sums[j]);
        compute_squared_mahalanobis(model, (i, j), inverse, &mut direction);
        for ((out, column), &entry) in
            pair_gradient.chunks_exact_mut(dim).zip(inverse.chunks_exact(dim)).zip(&direction)
        {
            for ((out, inverse), other) in out.iter_mut().zip(column).zip(&direction) {
                *out = inverse - 0.25 * entry * other;
            }
        }
        for (class, sign) in [(i, 1.0), (j, -1.0)] {
            add_scaled(
                &mut gradients.means[class * dim..][..dim],
                0.25 * sign * pair_weight,
                &direction,
            );
            add_scaled(
                &mut gradients.covariances[model.get_matrix_range(class)],
                0.25 * pair_weight,
                &pair_gradient,
            );
            class_weights[class] += pair_weight;
        }
    };
    if caches_inverses {
        for (pair, inverse) in cached_inverses.chunks_exact(matrix_len).enumerate() {
            add_pair(pair, inverse, 0.0);
        }
    } else {
        invert_each(dim, pairs.len(), fill_average, add_pair);
    }
    for class in model.iter_present_classes() {
        add_scaled(
            &mut gradients.covariances[model.get_matrix_range(class)],
            -0.25 * class_weights[class],
            &inverses[model.get_matrix_range(class)],
        );
    }
    value
}
