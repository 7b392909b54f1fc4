//! Optimal segmentations for two classes, with rates that only increase or only decrease.
//!
//! The state of the dynamic programme is the last segment. Sorting the segments at each point by
//! rate makes the transition a running minimum: O(points² · (log points + sizes)).

use mpesr_base::{Job, Result, ensure_memory};

use crate::cumulative_counts::CumulativeCounts;
use crate::segmentation::SegmentCosts;

/// A vertex of the cumulative sum diagram.
#[derive(Clone, Copy, Default)]
struct Vertex {
    position: usize,
    /// The cumulative weight of class 0.
    class_weight: f64,
    total_weight: f64,
}

impl Vertex {
    fn compute_slope(self, next: Self) -> f64 {
        (next.class_weight - self.class_weight) / (next.total_weight - self.total_weight)
    }
}

/// Returns the positions at which the increasing or the decreasing isotonic regression changes.
///
/// Any monotonic binning is a garbling of the isotonic blocks, in Blackwell's sense, so without a
/// minimum bin weight these are the only candidate cuts. O(rows).
pub fn find_isotonic_positions(column: &CumulativeCounts) -> Vec<usize> {
    let mut vertex = Vertex::default();
    let mut hulls = [vec![vertex], vec![vertex]];
    for run in column.entries.chunk_by(|_, next| !next.starts_run()) {
        for row in run.iter().map(|entry| entry.row()) {
            let weight = column.training.get_weight(row);
            vertex.position += 1;
            vertex.class_weight += if column.training.get_class(row) == 0 { weight } else { 0.0 };
            vertex.total_weight += weight;
        }
        for (hull, sign) in hulls.iter_mut().zip([1.0, -1.0]) {
            while let [.., previous, last] = hull[..]
                && sign * (previous.compute_slope(last) - last.compute_slope(vertex)) >= 0.0
            {
                hull.pop();
            }
            hull.push(vertex);
        }
    }
    hulls.concat().into_iter().map(|vertex| vertex.position).collect()
}

/// The best segmentation that ends with a given segment.
#[derive(Clone, Copy)]
struct State {
    cost: f64,
    /// The start of the preceding segment.
    previous_start: usize,
}

const INFEASIBLE: State = State { cost: f64::INFINITY, previous_start: 0 };

struct Segmentation {
    cost: f64,
    interior_points: Vec<usize>,
}

/// Returns the best segmentation of each size in which `sign * rate` does not decrease.
fn search_direction(
    job: &Job,
    segments: &SegmentCosts,
    size_count: usize,
    sign: f64,
) -> Result<Vec<Segmentation>> {
    let point_count = segments.count_points();
    let last_point = point_count - 1;
    // `states[get_offset(start, end) + size - 1]` has the segment from `start` to `end` as its last.
    let get_offset = |start: usize, end: usize| (end * (end - 1) / 2 + start) * size_count;
    let mut states = vec![INFEASIBLE; get_offset(0, point_count)];
    let mut costs = vec![Vec::new(); point_count];
    for (end, costs) in costs.iter_mut().enumerate().skip(1) {
        segments.fill_costs(end, costs);
        states[get_offset(0, end)].cost = costs[0];
    }
    for pivot in 1..last_point {
        job.check_cancelled()?;
        let mut points_by_rate: Vec<_> = (0..point_count)
            .filter(|&point| point != pivot)
            .map(|point| (sign * segments.compute_rate(point.min(pivot), point.max(pivot)), point))
            .collect();
        // The sort is stable: at equal rates, segments that end at `pivot` come first.
        points_by_rate.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut best_prefixes = vec![INFEASIBLE; size_count];
        for (_, point) in points_by_rate {
            if point < pivot {
                let prefixes = &states[get_offset(point, pivot)..];
                for (best, &State { cost, .. }) in best_prefixes.iter_mut().zip(prefixes) {
                    *best = if cost < best.cost {
                        State { cost, previous_start: point }
                    } else {
                        *best
                    };
                }
            } else {
                let extensions = &mut states[get_offset(pivot, point) + 1..][..size_count - 1];
                for (state, best) in extensions.iter_mut().zip(&best_prefixes) {
                    *state = State { cost: best.cost + costs[point][pivot], ..*best };
                }
            }
        }
    }
    let backtrack = |cut_count: usize| {
        let get_cost = |start: usize| states[get_offset(start, last_point) + cut_count].cost;
        let mut start =
            (0..last_point).min_by(|&a, &b| get_cost(a).total_cmp(&get_cost(b))).unwrap_or(0);
        let (cost, mut end, mut interior_points) =
            (get_cost(start), last_point, vec![0; cut_count]);
        for index in (0..cut_count).rev().filter(|_| cost.is_finite()) {
            interior_points[index] = start;
            (start, end) = (states[get_offset(start, end) + index + 1].previous_start, start);
        }
        Segmentation { cost, interior_points }
    };
    Ok((0..size_count).map(backtrack).collect())
}

/// Returns the interior points of the optimal monotonic segmentation of each feasible size up to
/// `max_size`. Each size has its own direction.
pub fn find_segmentations(
    job: &Job,
    segments: &SegmentCosts,
    max_size: usize,
) -> Result<Vec<Vec<usize>>> {
    let size_count = max_size.min(segments.count_points() - 1);
    ensure_memory(
        8.0 * (segments.count_points().pow(2) * (size_count + 1)) as f64,
        "the search for monotonic bins",
    )?;
    let increasing = search_direction(job, segments, size_count, 1.0)?;
    let decreasing = search_direction(job, segments, size_count, -1.0)?;
    let tolerance = segments.compute_tolerance();
    Ok(increasing
        .into_iter()
        .zip(decreasing)
        .map(|(first, second)| if second.cost < first.cost - tolerance { second } else { first })
        .take_while(|best| best.cost.is_finite() || best.interior_points.is_empty())
        .map(|best| best.interior_points)
        .collect())
}
