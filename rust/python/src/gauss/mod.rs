//! `mpesr._core.gauss`: class moments, searches and Gaussian classifiers.

mod classifier;
mod moments;
mod normal;
mod search;

use pyo3::prelude::*;

#[pymodule(submodule, name = "gauss")]
pub mod gauss_module {
    #[pymodule_export]
    use super::classifier::{
        CalibrationFit, GaussianClassifier, ObjectiveValue, compute_loss_sums, fit_calibrations,
    };
    #[pymodule_export]
    use super::moments::{Moments, compute_moments};
    #[pymodule_export]
    use super::normal::{
        apply_class_distributions, compute_bhattacharyya_distance, compute_cholesky_factor,
        compute_kl_divergence, compute_positive_probability,
    };
    #[pymodule_export]
    use super::search::{ReducedModel, TrainingSet, search_reductions};
}
