//! Bindings for histograms, entropy, divergences and mutual information.

use mpesr_base::{Job, Result, ensure};
use mpesr_info::{BinSpec, Codes, Grid, Histograms, Interval, Sample};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Dense, InputVector, OutputMatrix, OutputVector, as_optional_slice};
use crate::jobs::ExecutionContext;

#[pyfunction]
pub fn compute_entropies<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    p: InputVector<f64>,
    bin_count: usize,
) -> PyResult<OutputVector<'py, f64>> {
    let p = Histograms { name: "p", counts: p.as_slice()?, bin_count };
    let cost = p.counts.len() as f64;
    Ok(context.run(py, cost, |job| mpesr_info::compute_entropies(job, p))?.into_pyarray(py))
}

#[pyfunction]
pub fn compute_divergences<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    p: InputVector<f64>,
    q: InputVector<f64>,
    bin_count: usize,
) -> PyResult<OutputVector<'py, f64>> {
    let p = Histograms { name: "p", counts: p.as_slice()?, bin_count };
    let q = Histograms { name: "q", counts: q.as_slice()?, bin_count };
    let cost = (p.counts.len() + q.counts.len()) as f64;
    Ok(context.run(py, cost, |job| mpesr_info::compute_divergences(job, p, q))?.into_pyarray(py))
}

#[pyfunction]
pub fn compute_pairwise_divergences<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    p: InputVector<f64>,
    q: InputVector<f64>,
    bin_count: usize,
) -> PyResult<OutputMatrix<'py, f64>> {
    let p = Histograms { name: "p", counts: p.as_slice()?, bin_count };
    let q = Histograms { name: "q", counts: q.as_slice()?, bin_count };
    let pair_count = p.row_count() as f64 * q.row_count() as f64;
    let value_count = p.counts.len() + q.counts.len();
    let cost = pair_count * (2.0 + bin_count as f64 / 30.0) + value_count as f64;
    context.fill_matrix(py, [p.row_count(), q.row_count()], cost, |job, out| {
        mpesr_info::compute_pairwise_divergences(job, p, q, out)
    })
}

/// Python's `UniformBins`, or an array of edges.
#[derive(FromPyObject)]
pub enum BinArgument<'py> {
    Uniform { bin_count: usize, range: Option<Interval> },
    Edges(InputVector<'py, f64>),
}

impl BinArgument<'_> {
    fn to_spec(&self) -> PyResult<BinSpec> {
        Ok(match self {
            &Self::Uniform { bin_count, range } => BinSpec::Uniform { bin_count, range },
            Self::Edges(edges) => BinSpec::Edges(edges.to_vec()?),
        })
    }
}

/// Python's `Sample`.
#[derive(FromPyObject)]
pub struct SampleArrays<'py> {
    name: String,
    matrix: Dense<'py>,
    weights: Option<InputVector<'py, f64>>,
}

impl SampleArrays<'_> {
    fn as_view(&self) -> PyResult<Sample<'_>> {
        Ok(Sample {
            name: &self.name,
            table: self.matrix.as_table()?,
            weights: as_optional_slice(self.weights.as_ref())?,
        })
    }
}

/// Builds one grid for all `samples`, and calls `kernel` with it in the same job.
fn run_on_grid<R: Send>(
    py: Python,
    context: &ExecutionContext,
    samples: &[Sample],
    bins: &[BinArgument],
    kernel: impl FnOnce(&Job, Grid) -> Result<R> + Send,
) -> PyResult<R> {
    let specs = bins.iter().map(BinArgument::to_spec).collect::<PyResult<Vec<_>>>()?;
    let value_count: usize =
        samples.iter().map(|sample| sample.table.row_count() * sample.table.column_count()).sum();
    context.run(py, 2.0 * value_count as f64, |job| kernel(job, Grid::new(job, samples, specs)?))
}

#[pyclass(frozen, get_all, module = "mpesr._core.info")]
pub struct Histogram {
    /// The total weight per cell, flattened in row-major order.
    counts: Py<PyArray1<f64>>,
    /// The bin edges of each axis.
    edges: Vec<Py<PyArray1<f64>>>,
}

#[pyfunction]
pub fn compute_histogram(
    py: Python,
    context: ExecutionContext,
    sample: SampleArrays,
    bins: Vec<BinArgument>,
) -> PyResult<Histogram> {
    let sample = sample.as_view()?;
    let (counts, grid) = run_on_grid(py, &context, &[sample], &bins, |job, grid| {
        Ok((grid.count_rows(job, sample)?, grid))
    })?;
    Ok(Histogram {
        counts: counts.into_pyarray(py).unbind(),
        edges: grid.into_edges().map(|edges| edges.into_pyarray(py).unbind()).collect(),
    })
}

/// Returns D(a‖b) of the samples' histograms, after adding `smoothing` to every count.
#[pyfunction]
pub fn compute_histogram_divergence(
    py: Python,
    context: ExecutionContext,
    a: SampleArrays,
    b: SampleArrays,
    bins: Vec<BinArgument>,
    smoothing: f64,
) -> PyResult<f64> {
    let (a, b) = (a.as_view()?, b.as_view()?);
    run_on_grid(py, &context, &[a, b], &bins, |job, grid| {
        let (mut a_counts, mut b_counts) = (grid.count_rows(job, a)?, grid.count_rows(job, b)?);
        for (name, counts) in [(a.name, &mut a_counts), (b.name, &mut b_counts)] {
            ensure!(
                counts.iter().any(|&count| count > 0.0),
                "no value of {name} falls within the bins"
            );
            for count in counts {
                *count += smoothing;
            }
        }
        let bin_count = a_counts.len();
        let p = Histograms { name: a.name, counts: &a_counts, bin_count };
        let q = Histograms { name: b.name, counts: &b_counts, bin_count };
        Ok(mpesr_info::compute_divergences(job, p, q)?[0])
    })
}

#[derive(FromPyObject)]
pub enum CodeArray<'py> {
    Int64(InputVector<'py, i64>),
    Int32(InputVector<'py, i32>),
    UInt8(InputVector<'py, u8>),
}

impl CodeArray<'_> {
    fn as_view(&self) -> PyResult<Codes<'_>> {
        Ok(match self {
            Self::Int64(array) => Codes::Int64(array.as_slice()?),
            Self::Int32(array) => Codes::Int32(array.as_slice()?),
            Self::UInt8(array) => Codes::UInt8(array.as_slice()?),
        })
    }
}

#[pyclass(frozen, get_all, module = "mpesr._core.info")]
pub struct MutualInformation {
    nats: f64,
    /// Distinct pairs − distinct values of x − distinct values of y + 1.
    degrees_of_freedom: f64,
}

/// Returns `None` if the range of `x` or `y` is too wide to index a table.
#[pyfunction]
pub fn compute_mutual_information(
    py: Python,
    context: ExecutionContext,
    x: CodeArray,
    y: CodeArray,
    weights: Option<InputVector<f64>>,
) -> PyResult<Option<MutualInformation>> {
    let (x, y, weights) = (x.as_view()?, y.as_view()?, as_optional_slice(weights.as_ref())?);
    let result = context.run(py, 2.0 * x.row_count() as f64, |job| {
        mpesr_info::compute_mutual_information(job, x, y, weights)
    })?;
    Ok(result.map(|result| MutualInformation {
        nats: result.nats,
        degrees_of_freedom: result.degrees_of_freedom,
    }))
}

#[pymodule(submodule, name = "info")]
pub mod info_module {
    #[pymodule_export]
    use super::{
        Histogram, MutualInformation, compute_divergences, compute_entropies, compute_histogram,
        compute_histogram_divergence, compute_mutual_information, compute_pairwise_divergences,
    };
}
