//! Bindings for `mpesr_bins`. `mpesr/_core/bins.pyi` declares their Python types.

use mpesr_base::ValueScale;
use mpesr_bins::{self as bins, BinningProblem, Cells, Settings};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{DatasetArrays, Dense, InputVector, OutputMatrix, to_loss_matrix, to_matrix};
use crate::jobs::ExecutionContext;
use crate::scoring::parse_scoring;

#[derive(FromPyObject)]
pub struct BinSettings {
    max_bins: usize,
    max_candidates: usize,
    min_bin_size: Option<f64>,
    loss: String,
}

#[derive(FromPyObject)]
pub struct ColumnSpec {
    n_categories: Option<usize>,
    monotonic: bool,
    #[pyo3(default)]
    is_temporal: bool,
    #[pyo3(default)]
    is_ordinal: bool,
}

#[derive(FromPyObject)]
pub struct ColumnEncoding<'py> {
    cuts: Option<InputVector<'py, f64>>,
    codes: InputVector<'py, f64>,
}

impl ColumnEncoding<'_> {
    fn as_view(&self) -> PyResult<bins::ColumnEncoding<'_>> {
        let codes = self.codes.as_slice()?;
        let cells = match &self.cuts {
            Some(cuts) => Cells::Intervals(cuts.to_vec()?),
            None => Cells::Categories(codes.len().saturating_sub(Cells::SPECIAL_COUNT)),
        };
        let (length, expected) = (codes.len(), cells.count_regular() + Cells::SPECIAL_COUNT);
        if length != expected {
            let message = format!("codes has length {length}; expected {expected}");
            return Err(PyValueError::new_err(message));
        }
        Ok(bins::ColumnEncoding { cells, codes })
    }
}

/// The bins of one column at every size.
#[pyclass(frozen, get_all, module = "mpesr._core.bins")]
pub struct BinningResult {
    cuts: Option<Py<PyArray1<f64>>>,
    cell_counts: Py<PyArray2<f64>>,
    smoothed_counts: Py<PyArray2<f64>>,
    pseudo_counts: Py<PyArray1<f64>>,
    rank_statistic: f64,
    groupings: Py<PyArray2<u16>>,
    information: Py<PyArray1<f64>>,
    is_exact: bool,
    fold_losses: Vec<Py<PyArray2<f64>>>,
}

impl BinningResult {
    fn new(py: Python, result: bins::BinningResult) -> PyResult<Self> {
        let bins::BinningResult { path, smoothed, rank_statistic, information, fold_losses } =
            result;
        let groupings_shape = [path.groupings.len(), path.cells.count_regular()];
        Ok(Self {
            cuts: match path.cells {
                Cells::Intervals(cuts) => Some(cuts.into_pyarray(py).unbind()),
                Cells::Categories(_) => None,
            },
            cell_counts: to_matrix(py, path.cell_counts, path.class_count)?.unbind(),
            smoothed_counts: to_matrix(py, smoothed.cell_counts, path.class_count)?.unbind(),
            pseudo_counts: smoothed.pseudo_counts.into_pyarray(py).unbind(),
            rank_statistic,
            groupings: path.groupings.concat().into_pyarray(py).reshape(groupings_shape)?.unbind(),
            information: information.into_pyarray(py).unbind(),
            is_exact: path.is_exact,
            fold_losses: fold_losses
                .into_iter()
                .map(|losses| Ok(to_loss_matrix(py, losses)?.unbind()))
                .collect::<PyResult<_>>()?,
        })
    }
}

/// Fits each column on `rows`, and validates it on each (train, test) pair of `folds`.
#[pyfunction]
pub fn fit_bins(
    py: Python,
    context: ExecutionContext,
    data: DatasetArrays,
    columns: Vec<ColumnSpec>,
    rows: InputVector<u32>,
    folds: Vec<(InputVector<u32>, InputVector<u32>)>,
    settings: BinSettings,
) -> PyResult<Vec<BinningResult>> {
    let (data, rows) = (data.as_view()?, rows.as_slice()?);
    let folds = folds
        .iter()
        .map(|(train, test)| Ok((train.as_slice()?, test.as_slice()?)))
        .collect::<PyResult<Vec<_>>>()?;
    let columns: Vec<_> = columns
        .iter()
        .map(|spec| bins::ColumnSpec {
            category_count: spec.n_categories,
            monotonic: spec.monotonic,
            scale: ValueScale::new(spec.is_temporal, spec.is_ordinal),
        })
        .collect();
    let BinSettings { max_bins, max_candidates, min_bin_size, loss } = settings;
    let scoring = parse_scoring(&loss)?;
    let settings = Settings { max_bins, max_candidates, min_bin_size, scoring };
    let problem = BinningProblem { data, columns: &columns, settings };
    // The dynamic programme is quadratic in the number of candidates, which is at most `rows`.
    let estimated_steps = (rows.len() as f64).powi(2)
        * (columns.len() * (folds.len() + 1) * (data.classes + 2)) as f64;
    let results = context.run(py, estimated_steps, |job| problem.fit_columns(job, rows, &folds))?;
    results.into_iter().map(|result| BinningResult::new(py, result)).collect()
}

/// Returns the code of each value of `x`, as a (columns, rows) matrix.
#[pyfunction]
pub fn encode_bins<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    x: Dense,
    encodings: Vec<ColumnEncoding>,
) -> PyResult<OutputMatrix<'py, f64>> {
    let table = x.as_table()?;
    let encodings = encodings.iter().map(ColumnEncoding::as_view).collect::<PyResult<Vec<_>>>()?;
    let shape = [table.column_count(), table.row_count()];
    context.fill_matrix(py, shape, 3.0 * (shape[0] * shape[1]) as f64, |job, output| {
        bins::encode_table(job, table, &encodings, output)
    })
}

#[pymodule(submodule, name = "bins")]
pub mod bins_module {
    #[pymodule_export]
    use super::{BinningResult, encode_bins, fit_bins};
}
