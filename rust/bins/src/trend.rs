//! The Kruskal-Wallis statistic of an ordered column. O(rows) after sorting.

use mpesr_base::SortedIndex;

use crate::sum_counts;
use crate::training::TrainingSet;

/// Returns the statistic, with midranks for ties. If the column is independent of the class, its
/// distribution is about chi-squared with one degree of freedom fewer than there are classes.
pub fn compute_rank_statistic(sorted: &[SortedIndex], training: &TrainingSet) -> f64 {
    let get_weight = |entry: &SortedIndex| training.get_weight(entry.row());
    let total: f64 = sorted.iter().map(get_weight).sum();
    let mut class_totals = vec![0.0; training.class_count];
    let mut rank_sums = class_totals.clone();
    let (mut preceding_weight, mut total_squares) = (0.0, 0.0);
    for run in sorted.chunk_by(|_, next| !next.starts_run()) {
        let run_weight: f64 = run.iter().map(get_weight).sum();
        let centered_rank = preceding_weight + (run_weight - total) / 2.0;
        for entry in run {
            let class = training.get_class(entry.row());
            class_totals[class] += get_weight(entry);
            rank_sums[class] += get_weight(entry) * centered_rank;
        }
        preceding_weight += run_weight;
        total_squares += run_weight * centered_rank * centered_rank;
    }
    let classes = rank_sums.iter().zip(&class_totals).filter(|pair| *pair.1 > 0.0);
    let between_squares: f64 = classes.map(|(sum, weight)| sum * sum / weight).sum();
    let row_count = sum_counts(&class_totals) * training.weight_unit;
    if total_squares > 0.0 { (row_count - 1.0) * between_squares / total_squares } else { 0.0 }
}
