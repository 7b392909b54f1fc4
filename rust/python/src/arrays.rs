//! Conversions between `NumPy` arrays and slices or matrix views, without copying.

use mpesr_base::{ClassificationDataset, Float, LossSums, Matrix, Simd, Table};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::to_python_error;
use crate::jobs::ExecutionContext;

pub type InputVector<'py, T> = PyReadonlyArray1<'py, T>;
pub type InputMatrix<'py, T> = PyReadonlyArray2<'py, T>;
pub type OutputVector<'py, T> = Bound<'py, PyArray1<T>>;
pub type OutputMatrix<'py, T> = Bound<'py, PyArray2<T>>;

/// Extracts an enum of arrays. The derive macro formats an error per failed variant, in 20 µs.
macro_rules! impl_array_extraction {
    ($name:ident: $first:ident, $second:ident) => {
        impl<'py> FromPyObject<'_, 'py> for $name<'py> {
            type Error = PyErr;

            fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                array.extract().map(Self::$first).or_else(|_| array.extract().map(Self::$second))
            }
        }
    };
}
pub(crate) use impl_array_extraction;

pub enum Dense<'py> {
    Double(InputMatrix<'py, f64>),
    Single(InputMatrix<'py, f32>),
}
impl_array_extraction!(Dense: Double, Single);

/// `as_slice` accepts either order, so the order is read from the flags.
fn view_matrix<'a, T: Float + Element>(array: &'a InputMatrix<T>) -> PyResult<Matrix<'a, T>> {
    let (values, shape) = (array.as_slice()?, array.shape());
    let view = if array.is_c_contiguous() { Matrix::row_major } else { Matrix::column_major };
    Ok(view(values, shape[0], shape[1]))
}

impl Dense<'_> {
    pub fn as_table(&self) -> PyResult<Table<'_>> {
        Ok(match self {
            Self::Double(array) => Table::Double(view_matrix(array)?),
            Self::Single(array) => Table::Single(view_matrix(array)?),
        })
    }
}

#[derive(FromPyObject)]
pub struct DatasetArrays<'py> {
    matrix: Dense<'py>,
    labels: InputVector<'py, u16>,
    weights: Option<InputVector<'py, f64>>,
    n_classes: usize,
}

impl DatasetArrays<'_> {
    pub fn as_view(&self) -> PyResult<ClassificationDataset<'_>> {
        Ok(ClassificationDataset {
            table: self.matrix.as_table()?,
            labels: self.labels.as_slice()?,
            weights: as_optional_slice(self.weights.as_ref())?,
            classes: self.n_classes,
        })
    }
}

/// Returns the values of `array`, which must be C-contiguous with `column_count` columns.
pub fn as_row_major<'a, T: Element>(
    array: &'a InputMatrix<T>,
    column_count: usize,
) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() || array.shape()[1] != column_count {
        return Err(PyValueError::new_err(format!(
            "expected a C-ordered matrix of {column_count} columns"
        )));
    }
    Ok(array.as_slice()?)
}

pub fn as_optional_slice<'a, T: Element>(
    array: Option<&'a InputVector<T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.map(InputVector::as_slice).transpose()?)
}

pub fn to_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    column_count: usize,
) -> PyResult<OutputMatrix<'_, T>> {
    let row_count = values.len() / column_count.max(1);
    values.into_pyarray(py).reshape([row_count, column_count])
}

pub fn to_loss_matrix(py: Python<'_>, sums: Vec<LossSums>) -> PyResult<OutputMatrix<'_, f64>> {
    to_matrix(py, sums.into_flattened(), mpesr_base::LOSS_SUM_COUNT)
}

#[pyfunction]
pub fn check_finite(py: Python, x: Dense) -> PyResult<()> {
    let table = x.as_table()?;
    let check = || {
        Simd::detect().run(
            #[inline(always)]
            || table.ensure_finite(0..table.row_count(), false),
        )
    };
    py.detach(check).map_err(to_python_error)
}

/// Returns a 64-bit hash of each row.
#[pyfunction]
pub fn hash_rows<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    x: Dense,
) -> PyResult<OutputVector<'py, u64>> {
    let table = x.as_table()?;
    let (row_count, steps) = (table.row_count(), (table.row_count() * table.column_count()) as f64);
    let hashes = context.fill_matrix(py, [row_count, 1], steps, |job, hashes| {
        mpesr_base::hash_rows(job, table, hashes)
    })?;
    hashes.reshape([row_count])
}
