//! The standalone split search against a grown tree, and frequencies against repeated rows.

use mpesr_base::{Job, Matrix, Simd, Table, Weights};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{
    GrowthOptions, RegressionCriterion, SortedColumns, TreeColumns, find_best_split, grow_tree,
};
use crate::Features;
use crate::binned::BinnedMatrix;
use crate::model::{ClassRisk, Classification, ImpurityKind, Splits, Target};

/// The feature bytes, the label and the frequency of one row.
type Row = ([u8; 3], u16, u8);

/// Five distinct values, and NaN.
fn decode_value(byte: u8) -> f64 {
    if byte % 6 == 5 { f64::NAN } else { f64::from(byte % 6) }
}

/// Task 0 is Gini, task 1 is entropy, and the others are regression.
fn make_target<'a>(task_index: i32, labels: &'a [u16], y: &'a [f64]) -> Target<'a> {
    let make_task = |criterion| Classification {
        class_count: 3,
        criterion,
        risk: ClassRisk::Error,
        loss_matrix: None,
    };
    match task_index {
        0 => Target::Classification(make_task(ImpurityKind::Gini), labels),
        1 => Target::Classification(make_task(ImpurityKind::Entropy), labels),
        _ => Target::Regression(y),
    }
}

/// Returns the leaf of each row. Class 0 has a class weight of `class_weight`.
fn compute_leaves(
    data: &[Row],
    task_index: i32,
    class_weight: f64,
    options: GrowthOptions,
) -> Vec<u32> {
    let values: Vec<f64> = data.iter().flat_map(|row| row.0.map(decode_value)).collect();
    let features = Features::Dense(Table::Double(Matrix::row_major(&values, data.len(), 3)));
    let labels: Vec<u16> = data.iter().map(|row| row.1).collect();
    let y: Vec<f64> = labels.iter().map(|&label| label.into()).collect();
    let frequencies: Vec<f64> = data.iter().map(|row| row.2.into()).collect();
    let rows: Vec<u32> = (0..data.len() as u32).collect();
    let get_weight =
        |row: usize| frequencies[row] * if labels[row] == 0 { class_weight } else { 1.0 };
    let weights = Weights::new(data.len(), &rows, get_weight).unwrap();
    let job = &Job::default();
    let columns = SortedColumns::new(job, features, &[false, true, true]).unwrap();
    let target = make_target(task_index, &labels, &y);
    let options = GrowthOptions { frequencies: Some(&frequencies), ..options };
    let tree =
        grow_tree(job, features, TreeColumns::Sorted(columns), rows, target, &weights, options)
            .unwrap();
    let mut leaves = vec![0; data.len()];
    for (&row, &leaf) in tree.rows.iter().zip(&tree.leaves) {
        leaves[row as usize] = leaf;
    }
    leaves
}

/// Returns the Poisson deviance of two children up to a constant; infinity if they are not allowed.
fn compute_poisson_cost(data: &[Row], goes_left: impl Fn(usize) -> bool, min_size: f64) -> f64 {
    let compute_child_cost = |side| {
        let child = (0..data.len()).filter(|&row| goes_left(row) == side).map(|row| data[row]);
        let weight: f64 = child.clone().map(|row| f64::from(row.2)).sum();
        let sum: f64 = child.map(|row| f64::from(row.2) * f64::from(row.1)).sum();
        if sum > 0.0 && weight >= min_size { -sum * (sum / weight).ln() } else { f64::INFINITY }
    };
    compute_child_cost(true) + compute_child_cost(false)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn find_best_split_matches_the_root_of_the_grown_tree(
        data in prop::collection::vec((any::<[u8; 3]>(), 0..3u16, 1..4u8), 2..50),
        task_index in 0..3, is_weighted: bool, min_samples_leaf in 1..4usize,
    ) {
        let values: Vec<f64> = data.iter().flat_map(|row| row.0.map(decode_value)).collect();
        let features = Features::Dense(Table::Double(Matrix::row_major(&values, data.len(), 3)));
        let labels: Vec<u16> = data.iter().map(|row| row.1).collect();
        let y: Vec<f64> = labels.iter().map(|&label| label.into()).collect();
        let target = make_target(task_index, &labels, &y);
        let rows: Vec<u32> = (0..data.len() as u32).filter(|row| row % 4 != 1).collect();
        let get_weight = |row: usize| if is_weighted { data[row].2.into() } else { 1.0 };
        let weights = Weights::new(data.len(), &rows, get_weight).unwrap();
        let job = &Job::default();
        let columns = SortedColumns::new(job, features, &[false, true, false]).unwrap();

        let options = GrowthOptions { min_samples_leaf, ..GrowthOptions::default() };
        let split = find_best_split(job, features, &columns, &rows, target, &weights, options);
        let mut actual = Splits::default();
        actual.push_node(split.unwrap().as_ref());

        let columns = columns.select_rows(job, features, &rows).unwrap();
        let expected = grow_tree(job, features, TreeColumns::Sorted(columns), rows, target, &weights, options).unwrap().splits;
        let get_root = |splits: &Splits| (
            splits.kind[0],
            splits.feature[0],
            splits.threshold[0].to_bits(),
            (splits.missing_left[0], splits.saw_missing[0]),
            splits.categories[..splits.category_counts[0] as usize].to_vec(),
        );
        prop_assert_eq!(get_root(&actual), get_root(&expected));
    }

    #[test]
    fn binned_and_sorted_columns_grow_identical_trees(
        data in prop::collection::vec((any::<[u16; 9]>(), 0..3u16, 1..5u8), 2..700),
        is_regression: bool, is_weighted: bool, min_samples_leaf in prop::sample::select(vec![1, 1, 4, 30]),
        min_binned_rows in prop::sample::select(vec![0, 40]), thread_count in 1..4usize, simd_index in 0..3usize,
    ) {
        // Continuous, tied, duplicated, offset, mostly zero and categorical columns, some with NaN.
        let values: Vec<f64> = data.iter().flat_map(|(words, label, _)| {
            let [a, b, c, d, e, f, g, h, i] = words.map(f64::from);
            let signal = a + 9000.0 * f64::from(*label);
            let mask = |value: f64, word: f64| if word % 7.0 == 0.0 { f64::NAN } else { value };
            [signal, -signal, mask(b, c), c % 4.0, 1e12 + d, (e - 6e4).max(0.0), mask(f % 3.0, g), mask(g % 5.0, h), h % 300.0, i % 150.0]
        }).collect();
        let is_categorical: [bool; 10] = std::array::from_fn(|column| column == 7 || column == 8);
        let table = Table::Double(Matrix::row_major(&values, data.len(), 10));
        let labels: Vec<u16> = data.iter().map(|row| row.1).collect();
        let y: Vec<f64> = data.iter().map(|row| 1e6 + f64::from(row.1) + f64::from(row.2).powi(3)).collect();
        let target = make_target(if is_regression { 2 } else { 0 }, &labels, &y);
        let rows: Vec<u32> = (0..data.len() as u32).filter(|row| row % 10 != 9).collect();
        let get_weight = |row: usize| if is_weighted { f64::from(data[row].2).sqrt() } else { 1.0 };
        let weights = Weights::new(data.len(), &rows, get_weight).unwrap();
        let (job, features) = (&Job::default(), Features::Dense(table));
        let options = GrowthOptions { min_samples_leaf, discount_all_categorical: true, ..GrowthOptions::default() };
        let describe_tree = |columns: TreeColumns, options: GrowthOptions| {
            let tree = grow_tree(job, features, columns, rows.clone(), target, &weights, options).unwrap();
            let Splits { feature, threshold, missing_left, categories, .. } = tree.splits;
            (tree.right, feature, threshold.into_iter().map(f64::to_bits).collect::<Vec<_>>(), missing_left, categories)
        };
        let sorted = SortedColumns::new(job, features, &is_categorical).unwrap();
        let expected = describe_tree(TreeColumns::Sorted(sorted.select_rows(job, features, &rows).unwrap()), options);

        let levels = Simd::get_supported_instruction_sets();
        let options = GrowthOptions { min_binned_rows, simd: levels[simd_index % levels.len()], ..options };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let actual = pool.install(|| {
            let matrix = &BinnedMatrix::new(job, table).unwrap();
            describe_tree(TreeColumns::Binned { matrix, is_categorical: &is_categorical }, options)
        });
        prop_assert_eq!(actual, expected);
    }

    #[test]
    fn frequencies_equal_repeated_rows(
        data in prop::collection::vec((any::<[u8; 3]>(), 0..3u16, 1..5u8), 2..40),
        task_index in 0..4, class_weight in 1..4u8, min_samples_leaf in 1..9usize,
        discount_all_categorical: bool,
    ) {
        let mut options =
            GrowthOptions { min_samples_leaf, discount_all_categorical, ..GrowthOptions::default() };
        if task_index == 3 {
            options.regression_criterion = RegressionCriterion::Poisson;
        }
        let indices: Vec<usize> =
            (0..data.len()).flat_map(|row| std::iter::repeat_n(row, data[row].2.into())).collect();
        let repeated: Vec<Row> = indices.iter().map(|&row| (data[row].0, data[row].1, 1)).collect();
        let leaves = compute_leaves(&data, task_index, class_weight.into(), options);
        let actual: Vec<u32> = indices.iter().map(|&row| leaves[row]).collect();
        prop_assert_eq!(actual, compute_leaves(&repeated, task_index, class_weight.into(), options));
    }

    #[test]
    fn poisson_split_equals_brute_force(
        mut data in prop::collection::vec((any::<[u8; 3]>(), 0..9u16, 1..4u8), 2..30),
        is_weighted: bool, min_samples_leaf in 1..4u8,
    ) {
        for row in &mut data {
            // Over half of the targets are zero.
            (row.1, row.2) = (row.1.saturating_sub(4), if is_weighted { row.2 } else { 1 });
        }
        prop_assume!(data.iter().any(|row| row.1 != data[0].1));
        let min_size = f64::from(min_samples_leaf);
        let mut expected = f64::INFINITY;
        for column in 0..3 {
            // Bits 0 to 4 are the values on the left, and bit 5 is NaN. Column 0 is ordered.
            for mask in (0..64u8).filter(|mask| column > 0 || (mask % 32 + 1).is_power_of_two()) {
                let goes_left = |row: usize| mask >> (data[row].0[column] % 6) & 1 == 1;
                expected = expected.min(compute_poisson_cost(&data, goes_left, min_size));
            }
        }
        let options = GrowthOptions {
            max_depth: 1,
            min_samples_leaf: min_samples_leaf.into(),
            regression_criterion: RegressionCriterion::Poisson,
            ..GrowthOptions::default()
        };
        let leaves = compute_leaves(&data, 3, 1.0, options);
        if expected.is_finite() {
            let actual = compute_poisson_cost(&data, |row| leaves[row] == 1, min_size);
            prop_assert!((actual - expected).abs() < 1e-9, "cost {actual}; expected {expected}");
        } else {
            prop_assert!(leaves.iter().all(|&leaf| leaf == 0));
        }
    }
}
