//! Bindings for wavelet packets.

use mpesr_base::{ClassificationDataset, Job, Result};
use mpesr_gauss::objective::Objective;
use mpesr_gauss::subset::ColumnCovariances;
use mpesr_gauss::{Moments, SearchSettings, TrainingSet};
use mpesr_wavelet::{Bank, BankScorer, Filters, Padding};
use pyo3::prelude::*;

use crate::arrays::{DatasetArrays, Dense, InputVector, OutputMatrix};
use crate::jobs::ExecutionContext;

#[pyfunction]
pub fn compute_packet_energies<'py>(
    py: Python<'py>,
    context: ExecutionContext,
    x: Dense,
    filters: (InputVector<f64>, InputVector<f64>),
    pad_with_mean: bool,
    max_level: u32,
    nodes: Vec<usize>,
) -> PyResult<OutputMatrix<'py, f64>> {
    let table = x.as_table()?;
    let filters = Filters { low_pass: filters.0.as_slice()?, high_pass: filters.1.as_slice()? };
    let padding = if pad_with_mean { Padding::Mean } else { Padding::Zero };
    let cost =
        table.row_count().max(8) as f64 * table.column_count() as f64 * f64::from(1 + max_level);
    context.fill_matrix(py, [table.row_count(), nodes.len()], cost, |job, out| {
        mpesr_wavelet::compute_energies(job, table, filters, padding, max_level, &nodes, out)
    })
}

fn build_scorer<'a>(
    job: &'a Job,
    groups: &[ClassificationDataset<'a>],
    rows: &'a [u32],
    max_level: u32,
) -> Result<BankScorer<'a>> {
    let settings = SearchSettings {
        objective: Objective::Pairwise,
        shrinkage: None,
        priors: None,
        max_size: 0,
        full_rank: false,
    };
    let groups = job.map(groups, |&data| {
        let moments = Moments::from_rows(job, data, rows, false)?;
        ColumnCovariances::new(job, None, &TrainingSet { moments: vec![&moments], rows }, settings)
    })?;
    Ok(BankScorer { job, groups, max_level })
}

/// Returns each bank's information in nats. A group has one column per channel and node.
#[pyfunction]
pub fn score_banks(
    py: Python,
    context: ExecutionContext,
    groups: Vec<DatasetArrays>,
    rows: InputVector<u32>,
    max_level: u32,
    banks: Vec<Bank>,
) -> PyResult<Vec<f64>> {
    let (groups, rows) = (
        groups.iter().map(DatasetArrays::as_view).collect::<PyResult<Vec<_>>>()?,
        rows.as_slice()?,
    );
    context.run(py, f64::MAX, |job| {
        let scorer = build_scorer(job, &groups, rows, max_level)?;
        job.map(&banks, |bank| scorer.compute_information(Objective::Pairwise, bank))
    })
}

/// Returns, for each list of rows, the best bank of each size.
#[pyfunction]
pub fn search_banks(
    py: Python,
    context: ExecutionContext,
    groups: Vec<DatasetArrays>,
    row_lists: Vec<InputVector<u32>>,
    max_level: u32,
    max_bands: usize,
) -> PyResult<Vec<Vec<Bank>>> {
    let groups = groups.iter().map(DatasetArrays::as_view).collect::<PyResult<Vec<_>>>()?;
    let row_lists =
        row_lists.iter().map(InputVector::as_slice).collect::<std::result::Result<Vec<_>, _>>()?;
    context.run(py, f64::MAX, |job| {
        job.add_steps(row_lists.len() * max_bands);
        job.map(row_lists, |rows| {
            build_scorer(job, &groups, rows, max_level)?.search_banks(max_bands)
        })
    })
}

#[pymodule(submodule, name = "wavelet")]
pub mod wavelet_module {
    #[pymodule_export]
    use super::{compute_packet_energies, score_banks, search_banks};
}
