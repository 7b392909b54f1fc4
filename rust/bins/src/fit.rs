//! Searches every column on all rows and on each fold. Each ordered column is sorted once, and the
//! folds share that order. Columns and folds run in parallel.

use mpesr_base::{
    ClassificationDataset, ColumnSorter, Job, LossSums, Result, Scoring, ValueScale, ensure,
    ensure_memory,
};

use crate::training::TrainingSet;
use crate::{BinningPath, SearchOptions, SmoothedCounts, categorical, ordered, trend};

/// The settings that all columns share.
#[derive(Clone, Copy)]
pub struct Settings {
    pub max_bins: usize,
    /// The search is exact up to this many candidate cuts.
    pub max_candidates: usize,
    /// The minimum number of rows in a bin or, if below 1, the minimum fraction of the rows. `None`
    /// derives it from the number of rows.
    pub min_bin_size: Option<f64>,
    pub scoring: Scoring,
}

/// The type and the constraint of one column.
#[derive(Clone, Copy)]
pub struct ColumnSpec {
    /// `None` for an ordered column.
    pub category_count: Option<usize>,
    /// Whether the class rate must be monotonic over the bins of an ordered column.
    pub monotonic: bool,
    /// Determines how the cuts of an ordered column are rounded.
    pub scale: ValueScale,
}

/// The result for one column.
pub struct BinningResult {
    /// Fitted on all rows. Its counts are sums of sample weights.
    pub path: BinningPath,
    pub smoothed: SmoothedCounts,
    /// The Kruskal-Wallis statistic. Zero for a categorical column, and without folds.
    pub rank_statistic: f64,
    /// The mutual information at each size, in nats.
    pub information: Vec<f64>,
    /// The validation loss, indexed by fold and then by size.
    pub fold_losses: Vec<Vec<LossSums>>,
}

/// The sample weights must be in rows.
pub struct BinningProblem<'a> {
    pub data: ClassificationDataset<'a>,
    pub columns: &'a [ColumnSpec],
    pub settings: Settings,
}

impl BinningProblem<'_> {
    /// Fits each column on `rows`, and validates it on each (train, test) pair of `folds`.
    pub fn fit_columns(
        &self,
        job: &Job,
        rows: &[u32],
        folds: &[(&[u32], &[u32])],
    ) -> Result<Vec<BinningResult>> {
        self.check_input(job, folds.len())?;
        let (data, settings) = (self.data, self.settings);
        let training_rows = [rows].into_iter().chain(folds.iter().map(|&(train, _)| train));
        let training_sets =
            job.map(training_rows, |rows| TrainingSet::new(data, rows, settings))?;
        job.add_steps(self.columns.len() * training_sets.len());

        let create_scratch = <(Vec<f64>, ColumnSorter, Vec<_>)>::default;
        job.map_with(0..self.columns.len(), create_scratch, |(values, sorter, sorted), column| {
            let ColumnSpec { category_count, monotonic, scale } = self.columns[column];
            let Settings { max_bins, max_candidates, scoring, .. } = settings;
            let options = SearchOptions { max_bins, max_candidates, monotonic, scale };
            data.table.copy_columns(column..column + 1, values);
            sorted.clear();
            if category_count.is_none() {
                sorter.sort_at_least(job, values, f64::NEG_INFINITY, sorted)?;
            }
            let paths = job.map(&training_sets, |training| {
                let mut path = match category_count {
                    Some(count) => categorical::find_bins(job, values, count, training, options),
                    None => ordered::find_bins(job, values, sorted, training, options),
                }?;
                path.scale_counts(training.weight_unit);
                job.complete_steps(1);
                Ok(path)
            })?;

            let mut paths = paths.into_iter();
            let path = paths.next().expect("the first training set has all rows");
            let fold_losses = job.map(paths.zip(folds), |(path, (_, test))| {
                let test_rows = test
                    .iter()
                    .map(|&row| (values[row as usize], data.get_label(row), data.get_weight(row)));
                let test_counts = path.cells.count_classes(data.classes, test_rows);
                Ok(path.compute_losses(&test_counts, scoring))
            })?;
            let rank_statistic = if folds.is_empty() {
                0.0
            } else {
                trend::compute_rank_statistic(sorted, &training_sets[0])
            };
            let (smoothed, information) = (SmoothedCounts::new(&path), path.compute_information());
            Ok(BinningResult { path, smoothed, rank_statistic, information, fold_losses })
        })
    }

    fn check_input(&self, job: &Job, fold_count: usize) -> Result<()> {
        let table = self.data.table;
        let (row_count, column_count) = (table.row_count(), table.column_count());
        ensure!(self.columns.len() == column_count, "columns must have one entry per column of X");
        ensure!(
            self.data.classes <= 2 || !self.columns.iter().any(|column| column.monotonic),
            "monotonic bins require at most 2 classes"
        );
        // One weight vector per fold, and four scratch vectors per thread.
        let vector_count = fold_count + 4 * job.thread_count().min(column_count);
        ensure_memory(8.0 * row_count as f64 * vector_count as f64, "the folds")
    }
}
