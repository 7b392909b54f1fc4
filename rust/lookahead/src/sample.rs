//! The rows that the search reads: their bins, and their targets as integers. O(rows·columns).
//!
//! Integer sums are exact, so a histogram does not depend on the subtractions that produced it.

use std::cmp::Reverse;
use std::ops::Range;

use mpesr_base::{ColumnSorter, Job, Result, Weights, ensure_memory, mix_bits};
use mpesr_tree::Features;
use mpesr_tree::fit::{RowSubset, TreeTrainer};
use mpesr_tree::grow::find_noise_columns;
use mpesr_tree::model::{RowData, Target};

use crate::columns::BinnedColumn;
use crate::histogram::LANES;

/// The sum of one field's magnitudes, which leaves room for rounding within `i32`.
const MAX_FIELD_SUM: f64 = (1 << 29) as f64;
/// Further classes, the lightest, share one field when splits are proposed.
const MAX_CLASS_FIELDS: usize = 32;
/// A wide table is sampled down to this many values, but to no fewer rows than `MIN_ROWS`.
const MAX_VALUES: usize = 1 << 24;
const MIN_ROWS: usize = 1024;
/// Of a sparse table, only the columns with the most entries are read.
const MAX_SPARSE_COLUMNS: usize = 2048;

/// For each row, the field of a histogram that it adds to, and the amount.
pub type Terms = Vec<(u32, i32)>;

pub struct Sample<'a> {
    trainer: &'a TreeTrainer<'a>,
    labels: Vec<u16>,
    y: Vec<f64>,
    weights: Weights,
    /// The number of observations that each row represents, if `min_samples_leaf` exceeds 1.
    counts: Option<Vec<f64>>,
    pub min_samples_leaf: usize,
    pub columns: Vec<BinnedColumn>,
    /// By block of columns, and then by row.
    pub blocks: Vec<Vec<[u8; LANES]>>,
    pub terms: Vec<Terms>,
    pub fields: Fields,
}

/// The meaning of a histogram's fields.
#[derive(Default)]
pub struct Fields {
    pub count: usize,
    /// Their sum is the weight.
    pub weights: Range<usize>,
    /// The class weights, or the weighted sum of the centred target.
    pub targets: Range<usize>,
    /// The field of the observation counts, and its minimum in a leaf.
    pub min_size: Option<(usize, i32)>,
    /// The Gini index or squared error of the whole sample, in the unit of a split's gain.
    pub root_impurity: f64,
}

/// Returns a power of two, so that whole numbers keep their ratios.
fn compute_scale(values: &[f64]) -> f64 {
    let total: f64 = values.iter().map(|value| value.abs()).sum();
    if total > 0.0 { (MAX_FIELD_SUM / total).log2().floor().min(1000.0).exp2() } else { 1.0 }
}

/// Returns each sampled row, ascending, and the number of rows that it represents.
fn draw_rows(target: Target, rows: &[u32], max_rows: usize) -> Vec<(u32, f64)> {
    let get_class = |row: u32| match target {
        Target::Classification(_, labels) => usize::from(labels[row as usize]),
        Target::Regression(_) => 0,
    };
    let mut class_sizes = vec![0.0f64; target.get_task().value_width()];
    rows.iter().for_each(|&row| class_sizes[get_class(row)] += 1.0);
    // A rare class keeps a quarter of an equal share.
    let min_class_rows = max_rows as f64 / (4 * class_sizes.len()) as f64;
    let fraction = max_rows as f64 / rows.len() as f64;
    let rates: Vec<f64> =
        class_sizes.iter().map(|size| fraction.max(min_class_rows / size).min(1.0)).collect();
    let is_drawn = |&(position, &row): &(u64, &u32)| {
        position == 0 || mix_bits(position) as f64 <= rates[get_class(row)] * u64::MAX as f64
    };
    let mut drawn: Vec<_> = ((0..).zip(rows).filter(is_drawn))
        .map(|(_, &row)| (row, 1.0 / rates[get_class(row)]))
        .collect();
    drawn.sort_unstable_by_key(|entry| entry.0);
    drawn
}

/// Returns the columns that vary in `rows`, which are ascending, except those that are noise.
fn bin_columns(
    job: &Job,
    trainer: &TreeTrainer,
    rows: &[u32],
    is_noise: &[bool],
    masses: &[f64],
) -> Result<Vec<BinnedColumn>> {
    let mut features: Vec<usize> = (0..is_noise.len()).filter(|&index| !is_noise[index]).collect();
    let mut sparse_columns = Vec::new();
    if let Features::Sparse(sparse) = trainer.features {
        sparse_columns = sparse.to_columns();
        features.sort_by_key(|&feature| Reverse(sparse_columns[feature].rows.len()));
        features.truncate(MAX_SPARSE_COLUMNS);
    }
    ensure_memory(2.0 * (rows.len() * features.len()) as f64, "the bins of the search")?;
    let mut columns = job.map_with(features, ColumnSorter::default, |sorter, feature| {
        let mut values = vec![0.0; rows.len()];
        if let Some(column) = sparse_columns.get(feature) {
            for (row, &value) in column.rows.iter().zip(&column.values) {
                let start = rows.partition_point(|other| other < row);
                let count = rows[start..].iter().take_while(|&other| other == row).count();
                values[start..start + count].fill(value);
            }
        } else {
            for (value, &row) in values.iter_mut().zip(rows) {
                *value = trainer.features.get_value(row as usize, feature);
            }
        }
        BinnedColumn::new(job, sorter, (feature, trainer.is_categorical[feature]), &values, masses)
    })?;
    columns.retain(|column| column.bin_count() + usize::from(column.has_missing) > 1);
    Ok(columns)
}

impl<'a> Sample<'a> {
    pub fn new(
        job: &Job,
        trainer: &'a TreeTrainer<'a>,
        train: RowSubset,
        all_weights: &Weights,
        max_rows: usize,
    ) -> Result<Self> {
        let column_count = match trainer.features {
            Features::Dense(table) => table.column_count(),
            Features::Sparse(sparse) => sparse.column_count.min(MAX_SPARSE_COLUMNS),
        };
        let max_rows = max_rows.min((MAX_VALUES / column_count.max(1)).max(MIN_ROWS));
        let drawn = draw_rows(trainer.target, train.rows, max_rows);
        let rows: Vec<u32> = drawn.iter().map(|entry| entry.0).collect();
        let positions: Vec<u32> = (0..rows.len() as u32).collect();
        let weights = Weights::new(rows.len(), &positions, |position| {
            all_weights.get_weight(rows[position] as usize) * drawn[position].1
        })?;
        let options = trainer.resolve_options(train.rows);
        let counts = (options.min_samples_leaf > 1).then(|| {
            let get_frequency = |row: u32| options.frequencies.map_or(1.0, |all| all[row as usize]);
            drawn.iter().map(|&(row, factor)| factor * get_frequency(row)).collect()
        });
        let (mut labels, mut y) = (Vec::new(), Vec::new());
        match trainer.target {
            Target::Classification(_, all) => {
                labels.extend(rows.iter().map(|&row| all[row as usize]));
            }
            Target::Regression(all) => y.extend(rows.iter().map(|&row| all[row as usize])),
        }
        let mut sample = Self {
            trainer,
            labels,
            y,
            weights,
            counts,
            min_samples_leaf: options.min_samples_leaf,
            columns: Vec::new(),
            blocks: Vec::new(),
            terms: Vec::new(),
            fields: Fields::default(),
        };
        let masses = sample.quantize_targets();
        let is_noise = find_noise_columns(job, trainer, &rows, all_weights)?;
        sample.set_columns(bin_columns(job, trainer, &rows, &is_noise, &masses)?);
        Ok(sample)
    }

    pub fn row_count(&self) -> usize {
        self.labels.len().max(self.y.len())
    }

    pub fn get_trainer(&self) -> &TreeTrainer<'a> {
        self.trainer
    }

    /// Rows are positions in the sample.
    pub fn get_row_data(&self) -> RowData<'_> {
        let target = match self.trainer.target {
            Target::Classification(task, _) => Target::Classification(task, &self.labels),
            Target::Regression(_) => Target::Regression(&self.y),
        };
        let criterion = self.trainer.options.regression_criterion;
        RowData { target, criterion, weights: &self.weights, frequencies: self.counts.as_deref() }
    }

    /// Keeps the columns at `indices`.
    pub fn select_columns(&mut self, indices: &[usize]) {
        self.set_columns(indices.iter().map(|&index| self.columns[index].clone()).collect());
    }

    fn set_columns(&mut self, columns: Vec<BinnedColumn>) {
        let interleave_columns = |columns: &[BinnedColumn]| {
            let mut block = vec![[0; LANES]; self.row_count()];
            for (lane, column) in columns.iter().enumerate() {
                block.iter_mut().zip(&column.bins).for_each(|(bins, &bin)| bins[lane] = bin);
            }
            block
        };
        self.blocks = columns.chunks(LANES).map(interleave_columns).collect();
        self.columns = columns;
    }

    /// Sets `terms` and `fields`. Returns each row's mass for binning, in which half of the total
    /// is shared equally among the classes, so that a rare class gets narrow bins.
    fn quantize_targets(&mut self) -> Vec<f64> {
        let mut weights: Vec<f64> =
            (0..self.row_count()).map(|row| self.weights.get_weight(row)).collect();
        if let Target::Classification(task, _) = self.trainer.target
            && let Some(priors) = task.compute_altered_priors()
        {
            for (weight, &label) in weights.iter_mut().zip(&self.labels) {
                *weight *= priors[usize::from(label)];
            }
        }
        let scale = compute_scale(&weights);
        weights.iter_mut().for_each(|weight| *weight = (*weight * scale).round().max(1.0));
        let masses = match self.trainer.target {
            Target::Classification(task, _) => self.add_class_terms(task.class_count, &weights),
            Target::Regression(_) => self.add_regression_terms(weights),
        };
        if let Some(counts) = &self.counts {
            let (field, scale) = (self.fields.count, compute_scale(counts));
            self.terms
                .push(counts.iter().map(|count| (field as u32, (count * scale) as i32)).collect());
            self.fields.min_size = Some((field, (self.min_samples_leaf as f64 * scale) as i32));
            self.fields.count += 1;
        }
        masses
    }

    fn add_class_terms(&mut self, class_count: usize, weights: &[f64]) -> Vec<f64> {
        let pairs = || self.labels.iter().map(|&label| usize::from(label)).zip(weights);
        let mut totals = vec![0.0f64; class_count];
        pairs().for_each(|(class, weight)| totals[class] += weight);
        let mut by_weight: Vec<usize> = (0..class_count).collect();
        by_weight.sort_by_key(|&class| Reverse(totals[class].to_bits()));
        let (count, mut class_fields) = (class_count.min(MAX_CLASS_FIELDS), vec![0; class_count]);
        for (rank, class) in by_weight.into_iter().enumerate() {
            class_fields[class] = rank.min(count - 1) as u32;
        }
        self.terms
            .push(pairs().map(|(class, &weight)| (class_fields[class], weight as i32)).collect());
        let total: f64 = totals.iter().sum();
        let root_impurity = totals.iter().map(|weight| weight * (total - weight) / total).sum();
        self.fields =
            Fields { count, weights: 0..count, targets: 0..count, min_size: None, root_impurity };
        let equal_share = total / class_count as f64;
        pairs().map(|(class, weight)| weight * (1.0 + equal_share / totals[class])).collect()
    }

    fn add_regression_terms(&mut self, weights: Vec<f64>) -> Vec<f64> {
        let pairs = || self.y.iter().map(|y| y - self.y[0]).zip(&weights);
        let mean = pairs().map(|(y, weight)| y * weight).sum::<f64>() / weights.iter().sum::<f64>();
        let products: Vec<f64> = pairs().map(|(y, weight)| (y - mean) * weight).collect();
        let scale = compute_scale(&products);
        let squares =
            products.iter().zip(&weights).map(|(sum, weight)| (sum * scale).powi(2) / weight);
        self.fields = Fields {
            count: 2,
            weights: 0..1,
            targets: 1..2,
            min_size: None,
            root_impurity: squares.sum(),
        };
        self.terms.push(weights.iter().map(|&weight| (0, weight as i32)).collect());
        self.terms.push(products.iter().map(|sum| (1, (sum * scale).round() as i32)).collect());
        weights
    }
}
