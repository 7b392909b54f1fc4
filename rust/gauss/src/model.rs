//! A model with one Gaussian per class, and its image under a linear map (proposition 3).
//! Projecting to `size` variables costs O(classes·dim²·size).

use std::borrow::Cow;

use faer::Mat;
use mpesr_base::{Job, Result, add_scaled, ensure, x_ln_x};

use crate::linalg::{
    MatrixView, add_product, flatten_matrix, multiply_matrices, set_product, view_matrix,
    view_matrix_mut,
};

/// With fewer covariance entries than this, a projection is too short to parallelize.
const MIN_PARALLEL_VALUES: usize = 1 << 18;

#[derive(Clone)]
pub struct GaussianModel {
    pub dim: usize,
    pub priors: Vec<f64>,
    pub means: Vec<f64>,
    /// One matrix per class, or one pooled matrix.
    pub covariances: Vec<f64>,
}

/// The gradients of an objective with respect to a model's means and covariances.
pub struct Gradients {
    pub means: Vec<f64>,
    pub covariances: Vec<f64>,
}

/// A projected model, with the intermediate products that backpropagation reuses.
pub struct ProjectedModel {
    pub model: GaussianModel,
    /// basisᵀ·Σ for each covariance matrix Σ.
    left_products: Vec<f64>,
}

/// Returns the number of variables implied by the lengths of the flat means and matrices.
pub fn infer_dimension(class_count: usize, means_len: usize, matrices_len: usize) -> Result<usize> {
    let dim = means_len / class_count.max(1);
    let is_consistent = dim > 0
        && means_len == class_count * dim
        && [dim * dim, means_len * dim].contains(&matrices_len);
    ensure!(
        is_consistent,
        "the shapes of means ({means_len} values) and covariances ({matrices_len} values) do not match for {class_count} classes"
    );
    Ok(dim)
}

/// Returns H(Y) in nats.
pub fn compute_entropy(priors: &[f64]) -> f64 {
    priors.iter().fold(0.0, |sum, &prior| sum - x_ln_x(prior))
}

impl GaussianModel {
    pub fn new(priors: Vec<f64>, means: Vec<f64>, covariances: Vec<f64>) -> Result<Self> {
        Ok(Self {
            dim: infer_dimension(priors.len(), means.len(), covariances.len())?,
            priors,
            means,
            covariances,
        })
    }

    pub fn class_count(&self) -> usize {
        self.priors.len()
    }

    pub fn matrix_count(&self) -> usize {
        self.covariances.len() / (self.dim * self.dim)
    }

    pub fn get_mean(&self, class: usize) -> &[f64] {
        &self.means[class * self.dim..][..self.dim]
    }

    /// Returns the index range of the matrix of `class` in `covariances` or in their gradients.
    pub fn get_matrix_range(&self, class: usize) -> std::ops::Range<usize> {
        let size = self.dim * self.dim;
        let start = if self.covariances.len() == size { 0 } else { class * size };
        start..start + size
    }

    pub fn get_covariance(&self, class: usize) -> &[f64] {
        &self.covariances[self.get_matrix_range(class)]
    }

    /// Iterates over the classes with a positive prior.
    pub fn iter_present_classes(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.class_count()).filter(|&class| self.priors[class] > 0.0)
    }

    pub fn compute_pooled_covariance(&self) -> Cow<'_, [f64]> {
        if self.matrix_count() == 1 {
            return Cow::Borrowed(&self.covariances);
        }
        let mut pooled = vec![0.0; self.dim * self.dim];
        self.iter_present_classes().for_each(|class| {
            add_scaled(&mut pooled, self.priors[class], self.get_covariance(class));
        });
        Cow::Owned(pooled)
    }

    /// Returns F such that F·Fᵀ is the between-class covariance. Column y is √prior_y·(mean_y −
    /// overall mean).
    pub fn compute_between_factor(&self) -> Mat<f64> {
        let mut center = vec![0.0; self.dim];
        self.iter_present_classes()
            .for_each(|class| add_scaled(&mut center, self.priors[class], self.get_mean(class)));
        Mat::from_fn(self.dim, self.class_count(), |i, class| {
            self.priors[class].sqrt() * (self.get_mean(class)[i] - center[i])
        })
    }

    /// Returns the pooled covariance plus the between-class covariance.
    pub fn compute_mixture_covariance(&self) -> Vec<f64> {
        let (mut mixture, between_factor) =
            (self.compute_pooled_covariance().into_owned(), self.compute_between_factor());
        add_product(
            view_matrix_mut(&mut mixture, self.dim, self.dim),
            between_factor.as_ref(),
            between_factor.transpose(),
            1.0,
        );
        mixture
    }

    pub fn create_zero_gradients(&self) -> Gradients {
        Gradients {
            means: vec![0.0; self.means.len()],
            covariances: vec![0.0; self.covariances.len()],
        }
    }

    /// Returns the model of basisᵀ·x.
    pub fn project_onto(&self, basis: MatrixView) -> ProjectedModel {
        let (dim, size) = (self.dim, basis.ncols());
        let mut left_products = vec![0.0; self.matrix_count() * dim * size];
        let mut covariances = vec![0.0; self.matrix_count() * size * size];
        let basis_transposed = basis.transpose().to_owned();
        let tasks = self
            .covariances
            .chunks_exact(dim * dim)
            .zip(left_products.chunks_exact_mut(dim * size))
            .zip(covariances.chunks_exact_mut(size * size));
        let project = |((covariance, left_products), out): ((&[f64], &mut [f64]), &mut [f64])| {
            // With this operand order faer streams the large matrix and packs only the small one.
            set_product(
                view_matrix_mut(left_products, size, dim),
                basis_transposed.as_ref(),
                view_matrix(covariance, dim, dim),
            );
            set_product(
                view_matrix_mut(out, size, size),
                view_matrix(left_products, size, dim),
                basis,
            );
        };
        if self.covariances.len() < MIN_PARALLEL_VALUES {
            tasks.for_each(project);
        } else {
            Job::default()
                .map(tasks, |task| {
                    project(task);
                    Ok(())
                })
                .expect("a default job is never cancelled");
        }
        let means = flatten_matrix(
            multiply_matrices(basis.transpose(), view_matrix(&self.means, dim, self.class_count()))
                .as_ref(),
        );
        ProjectedModel {
            model: Self { dim: size, priors: self.priors.clone(), means, covariances },
            left_products,
        }
    }

    /// Converts `gradients` of the projected model to the gradient with respect to the basis.
    pub fn compute_basis_gradient(
        &self,
        projected: &ProjectedModel,
        gradients: &Gradients,
    ) -> Mat<f64> {
        let (dim, size, class_count) = (self.dim, projected.model.dim, self.class_count());
        let mut gradient = multiply_matrices(
            view_matrix(&self.means, dim, class_count),
            view_matrix(&gradients.means, size, class_count).transpose(),
        );
        for (matrix_index, covariance_gradient) in
            gradients.covariances.chunks_exact(size * size).enumerate()
        {
            add_product(
                gradient.as_mut(),
                view_matrix(
                    &projected.left_products[matrix_index * dim * size..][..dim * size],
                    size,
                    dim,
                )
                .transpose(),
                view_matrix(covariance_gradient, size, size),
                2.0,
            );
        }
        gradient
    }
}
