//! Four measures, in nats, of the mutual information between a Gaussian model's variables and the
//! class, with their gradients. Each is NaN if a covariance is not positive definite.

mod bounds;
mod invert;
mod pairwise;
mod sample;

use mpesr_base::{Result, Simd, ensure};

pub(crate) use invert::{invert_all, invert_each};
pub(crate) use pairwise::combine_bhattacharyya_terms;
pub(crate) use sample::{EvaluationMode, WhitenedSample, mix_with_prior};

use crate::GaussianModel;
use crate::linalg::{flatten_matrix, view_matrix};
use crate::model::Gradients;

#[derive(Clone, Copy, PartialEq)]
pub enum Objective {
    /// Eq. 20 with one covariance for all classes.
    Fisher,
    /// Eq. 20, an upper bound.
    GaussianBound,
    /// A lower bound from Bhattacharyya distances (Kolchinsky and Tracey 2017).
    Pairwise,
    /// A variational lower bound, estimated on the rows.
    Sample,
}

impl Objective {
    /// Evaluates the objective from moments alone. "sample" requires rows, so it falls back to
    /// "pairwise", the first stage of its search.
    pub(crate) fn evaluate_moments(
        self,
        model: &GaussianModel,
        gradients: Option<&mut Gradients>,
    ) -> f64 {
        Simd::detect().run(
            #[inline(always)]
            || match self {
                Self::Fisher | Self::GaussianBound => {
                    bounds::evaluate_objective(model, self == Self::Fisher, gradients)
                }
                Self::Pairwise | Self::Sample => pairwise::evaluate_objective(model, gradients),
            },
        )
    }

    /// Returns the objective of A·x for the row-major A = `projection`, and its gradient with
    /// respect to A (empty unless `with_gradient`).
    pub fn evaluate_projection(
        self,
        model: &GaussianModel,
        projection: Option<&[f64]>,
        with_gradient: bool,
    ) -> Result<(f64, Vec<f64>)> {
        let (value, gradient) = match projection {
            None => (self.evaluate_moments(model, None), Vec::new()),
            Some(projection) => {
                let projected = model.project_onto(view_matrix(
                    projection,
                    model.dim,
                    projection.len() / model.dim,
                ));
                let mut gradients = with_gradient.then(|| projected.model.create_zero_gradients());
                let value = self.evaluate_moments(&projected.model, gradients.as_mut());
                (
                    value,
                    gradients.map_or_default(|gradients| {
                        flatten_matrix(
                            model.compute_basis_gradient(&projected, &gradients).as_ref(),
                        )
                    }),
                )
            }
        };
        ensure!(value.is_finite(), "the rows of A must be linearly independent");
        Ok((value.max(0.0), gradient))
    }
}
