//! The upper bound of eq. 20 in nats: ½(log det Σ − Σ_y p_y log det Σ_y), where Σ is the mixture
//! covariance. If `pooled`, the pooled covariance replaces each Σ_y. O(classes·dim³).

use mpesr_base::add_scaled;

use super::invert_all;
use crate::GaussianModel;
use crate::linalg::{add_product, view_matrix, view_matrix_mut};
use crate::model::Gradients;

#[inline(always)]
pub fn evaluate_objective(
    model: &GaussianModel,
    pooled: bool,
    gradients: Option<&mut Gradients>,
) -> f64 {
    let (dim, matrix_len) = (model.dim, model.dim * model.dim);
    let pooled = pooled || model.matrix_count() == 1;
    let mut matrices = model.compute_mixture_covariance();
    matrices.extend_from_slice(&if pooled {
        model.compute_pooled_covariance()
    } else {
        (&model.covariances).into()
    });
    let (inverses, log_dets) = invert_all(dim, &matrices);
    let get_inverse_index = |class: usize| 1 + if pooled { 0 } else { class };
    if let Some(gradients) = gradients {
        let mut weighted_offsets = model.compute_between_factor();
        for class in model.iter_present_classes() {
            let (prior, covariance_gradient) =
                (model.priors[class], &mut gradients.covariances[model.get_matrix_range(class)]);
            add_scaled(covariance_gradient, 0.5 * prior, &inverses[..matrix_len]);
            add_scaled(
                covariance_gradient,
                -0.5 * prior,
                &inverses[get_inverse_index(class) * matrix_len..],
            );
            weighted_offsets.col_mut(class).iter_mut().for_each(|value| *value *= prior.sqrt());
        }
        let mean_gradients = view_matrix_mut(&mut gradients.means, dim, model.class_count());
        add_product(
            mean_gradients,
            view_matrix(&inverses[..matrix_len], dim, dim),
            weighted_offsets.as_ref(),
            1.0,
        );
    }
    0.5 * model
        .iter_present_classes()
        .map(|class| model.priors[class] * (log_dets[0] - log_dets[get_inverse_index(class)]))
        .sum::<f64>()
}
