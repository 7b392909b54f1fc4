//! Lower convex hulls, by Andrew's monotone chain in O(n): the bound that narrows a convolution,
//! and the sizes that a penalty can select (eq. 12).

use super::rounding::RELATIVE_ERROR;

/// Finds the lower hull's vertices, for strictly increasing x. A point less than `tolerance` times
/// its height below a chord is not a vertex.
#[inline(always)]
fn find_hull_vertices(x: impl Fn(usize) -> f64, y: &[f64], tolerance: f64, out: &mut Vec<usize>) {
    out.clear();
    for next in 0..y.len() {
        while let [.., first, middle] = out[..] {
            let (before, after) = (x(middle) - x(first), x(next) - x(middle));
            let cross_product = (y[next] - y[middle]) * before - (y[middle] - y[first]) * after;
            if cross_product > tolerance * y[middle].abs() * (before + after) {
                break;
            }
            out.pop();
        }
        out.push(next);
    }
}

/// The lower hull of a table of risks, at every size.
#[derive(Default)]
pub struct Hull {
    pub heights: Vec<f64>,
    /// The slope from each size to the next; non-decreasing.
    pub slopes: Vec<f64>,
    vertices: Vec<usize>,
}

impl Hull {
    /// Pads `heights` with `padding` infinite values on each side.
    #[inline(always)]
    pub fn fit_to_risks(&mut self, risks: &[f64], padding: usize) {
        find_hull_vertices(|size| size as i64 as f64, risks, 0.0, &mut self.vertices);
        self.slopes.resize(risks.len() - 1, 0.0);
        self.heights.clear();
        self.heights.resize(risks.len() + 2 * padding, f64::INFINITY);
        let heights = &mut self.heights[padding..];
        for edge in self.vertices.windows(2) {
            let (start, end) = (edge[0], edge[1]);
            let slope = (risks[end] - risks[start]) / (end - start) as f64;
            // Measured from the end nearer zero, a height keeps its relative accuracy.
            let anchor = if risks[end].abs() < risks[start].abs() { end } else { start };
            self.slopes[start..end].fill(slope);
            for (step, height) in (start as i32 - anchor as i32..).zip(&mut heights[start..end]) {
                *height = risks[anchor] + slope * f64::from(step);
            }
            heights[start] = risks[start];
        }
        heights[risks.len() - 1] = risks[risks.len() - 1];
    }
}

/// The minimisers of risk + alpha·penalty, from alpha zero upwards.
pub struct Envelope {
    pub indices: Vec<i64>,
    /// The alpha at which the optimum moves from each of `indices` to the next.
    pub alphas: Vec<f64>,
    /// Each of `alphas` minus its rounding tolerance, so that ties select the smaller penalty.
    pub min_alphas: Vec<f64>,
}

/// `penalty` must be non-decreasing.
pub fn compute_envelope(penalty: &[f64], risk: &[f64]) -> Envelope {
    let mut nondominated: Vec<usize> = Vec::new();
    for (index, &value) in risk.iter().enumerate() {
        if nondominated.last().is_none_or(|&last| value < risk[last] - RELATIVE_ERROR * value.abs())
        {
            nondominated.pop_if(|last| penalty[*last] == penalty[index]);
            nondominated.push(index);
        }
    }
    let heights: Vec<f64> = nondominated.iter().map(|&index| risk[index]).collect();
    let mut hull = Vec::new();
    find_hull_vertices(|point| penalty[nondominated[point]], &heights, RELATIVE_ERROR, &mut hull);
    let indices: Vec<usize> = hull.iter().rev().map(|&point| nondominated[point]).collect();
    let (alphas, min_alphas) = (indices.windows(2))
        .map(|pair| {
            let (risk_increase, penalty_decrease) =
                (risk[pair[1]] - risk[pair[0]], penalty[pair[0]] - penalty[pair[1]]);
            (
                risk_increase / penalty_decrease,
                (risk_increase - 0.5 * RELATIVE_ERROR * risk[pair[0]].abs().max(risk_increase))
                    / penalty_decrease,
            )
        })
        .unzip();
    Envelope { indices: indices.iter().map(|&index| index as i64).collect(), alphas, min_alphas }
}
