//! Bindings for prediction with a decision tree.

use mpesr_tree::model::{self, SplitKind, SplitsView};
use mpesr_tree::{Features, Topology};
use numpy::{PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::inputs::FeatureInput;
use crate::arrays::{InputMatrix, InputVector, OutputMatrix, OutputVector, as_row_major};
use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;

#[derive(FromPyObject)]
pub struct SplitsInput<'py> {
    split_kind: InputVector<'py, i8>,
    feature: InputVector<'py, i64>,
    threshold: InputVector<'py, f64>,
    missing_left: InputVector<'py, bool>,
    n_categories: InputVector<'py, i64>,
    categories: InputVector<'py, u32>,
}

impl SplitsInput<'_> {
    pub fn with_view<R>(&self, read_view: impl FnOnce(SplitsView) -> R) -> PyResult<R> {
        let kinds = self.split_kind.as_slice()?.iter().map(|&code| SplitKind::try_from(code));
        Ok(read_view(SplitsView {
            kind: &kinds.collect::<Result<Vec<_>, _>>().map_err(to_python_error)?,
            feature: self.feature.as_slice()?,
            threshold: self.threshold.as_slice()?,
            missing_left: self.missing_left.as_slice()?,
            category_counts: self.n_categories.as_slice()?,
            categories: self.categories.as_slice()?,
        }))
    }
}

/// The validated splits of a decision tree, laid out for prediction.
#[pyclass(frozen, module = "mpesr._core.tree")]
pub struct TreePredictor(model::TreePredictor);

impl TreePredictor {
    fn estimate_nanoseconds(&self, features: Features) -> f64 {
        2.0 * self.0.mean_leaf_depth * features.row_count() as f64
            + features.stored_value_count() as f64 / 4.0
    }
}

#[pymethods]
impl TreePredictor {
    #[new]
    fn new(
        py: Python,
        left: InputVector<i64>,
        right: InputVector<i64>,
        splits: SplitsInput,
    ) -> PyResult<Self> {
        let (left, right) = (left.as_slice()?, right.as_slice()?);
        splits
            .with_view(|view| {
                py.detach(|| model::TreePredictor::new(&Topology::new(left, right)?, view))
            })?
            .map(Self)
            .map_err(to_python_error)
    }

    /// Return each row's leaf index.
    fn find_leaves<'py>(
        &self,
        py: Python<'py>,
        context: ExecutionContext,
        x: FeatureInput,
    ) -> PyResult<OutputVector<'py, i64>> {
        let features = x.as_features()?;
        let (row_count, nanoseconds) = (features.row_count(), self.estimate_nanoseconds(features));
        let leaves = context.fill_matrix(py, [row_count, 1], nanoseconds, |job, out| {
            self.0.find_leaves(job, features, out)
        })?;
        leaves.reshape([row_count])
    }

    /// Return `value[find_leaves(x)]`.
    fn predict_values<'py>(
        &self,
        py: Python<'py>,
        context: ExecutionContext,
        x: FeatureInput,
        value: InputMatrix<f64>,
    ) -> PyResult<OutputMatrix<'py, f64>> {
        let (features, width) = (x.as_features()?, value.shape()[1]);
        let (value, row_count) = (as_row_major(&value, width)?, features.row_count());
        let nanoseconds = self.estimate_nanoseconds(features) + (row_count * width) as f64;
        context.fill_matrix(py, [row_count, width], nanoseconds, |job, out| {
            self.0.predict_values(job, features, value, width, out)
        })
    }
}
