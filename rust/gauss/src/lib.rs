//! Gaussian class models (section 5.2): class moments, objectives that measure the mutual
//! information between features and class, and searches for the projections and column subsets that
//! maximize them.
//!
//! Matrices are flat slices in column-major order unless stated otherwise, and `dim` is the number
//! of variables. A model has one covariance matrix per class, or one pooled matrix; `matrix_index`
//! selects among them.

mod calibration;
pub mod cholesky;
mod classifier;
mod linalg;
mod model;
mod moments;
pub mod objective;
mod posterior;
pub mod projection;
mod quadratic;
mod rows;
mod settings;
pub mod subset;

pub use calibration::Calibration;
pub use classifier::{ReducedModel, Reduction};
pub use model::GaussianModel;
pub use moments::Moments;
pub use quadratic::QuadraticForm;
pub use settings::{SearchSettings, TrainingSet};
