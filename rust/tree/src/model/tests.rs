//! Statistics, estimates and losses of a tree with one split, against values computed by hand.

use mpesr_base::{Scoring, Weights};

use super::*;
use crate::Topology;

const TASK: Classification = Classification {
    class_count: 2,
    criterion: ImpurityKind::Gini,
    risk: ClassRisk::Error,
    loss_matrix: None,
};

fn make_stump() -> Topology<'static> {
    Topology::new(&[1, -1, -1], &[2, -1, -1]).unwrap()
}

fn aggregate_rows(target: Target, rows: &[(usize, usize)]) -> NodeStatistics<'static> {
    let criterion = RegressionCriterion::SquaredError;
    let data = RowData { target, criterion, weights: &Weights::EQUAL, frequencies: None };
    NodeStatistics::from_rows(&make_stump(), data, rows.iter().copied()).unwrap()
}

#[test]
fn merged_statistics_equal_those_of_all_rows() {
    let rows = [(0, 1), (1, 2), (2, 1), (3, 2)];
    let targets =
        [Target::Regression(&[0.0, 2.0, 4.0, 10.0]), Target::Classification(TASK, &[0, 1, 1, 1])];
    for target in targets {
        let mut merged = aggregate_rows(target, &rows[..2]);
        merged.merge_with(&aggregate_rows(target, &rows[2..])).unwrap();
        assert_eq!(merged, aggregate_rows(target, &rows));
    }
}

#[test]
fn empty_node_inherits_its_parent_estimate() {
    let target = Target::Classification(TASK, &[0, 1, 1, 1]);
    let statistics = aggregate_rows(target, &[(0, 1), (1, 1), (2, 1), (3, 1)]);
    let estimates = estimate_nodes(&make_stump(), target.get_task(), &statistics, 0.0).unwrap();
    assert_eq!(estimates.value[..], [0.25, 0.75].repeat(3));
    assert_eq!(estimates.predicted_class[..], [1, 1, 1]);
}

fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    assert!(
        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10),
        "{actual:?} != {expected:?}"
    );
}

#[test]
fn brier_loss_scores_the_smoothed_probabilities() {
    let (stump, target) = (make_stump(), Target::Classification(TASK, &[0, 1]));
    let statistics = aggregate_rows(target, &[(0, 1), (1, 2)]);
    let estimates = estimate_nodes(&stump, target.get_task(), &statistics, 1.0).unwrap();
    assert_close(&estimates.value, &[0.5, 0.5, 0.75, 0.25, 0.25, 0.75]);
    let rows = [LeafRow { row: 0, leaf: 1, weight: 2.0 }].into_iter();
    let loss = Loss::Classification(Scoring::Brier);
    let losses = compute_node_losses(&stump, target, loss, &estimates, rows).unwrap();
    let expected = [[1.0, 0.5, 0.0, 1.0], [0.25, 0.031_25, 0.0, 0.25], [0.0; 4]];
    assert_close(losses.as_flattened(), expected.as_flattened());
}
