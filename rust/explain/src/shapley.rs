//! Exact path-dependent Shapley values, in O(nodes·points·width) per row (Yu et al. 2022).
//!
//! For a leaf and a feature j, let z be the fraction of the training weight that follows the path's
//! splits on j, and o be 1 if the row follows them, else 0. With f_j(t) = z + (o − z)·t, the leaf adds
//! value·(o − z)·∫ Π f_k(t) / f_j(t) dt over [0, 1] to feature j. The integrand is a polynomial, so
//! Gauss-Legendre quadrature is exact, and products along paths are shared at each of its points.

use std::collections::HashMap;

use mpesr_base::{Job, Result, Simd, ensure, ensure_memory};
use mpesr_tree::model::Split;
use mpesr_tree::{Features, Topology};

/// The rows that descend together.
const LANES: usize = 16;
const TASK_ROWS: usize = 4 * LANES;
type Vector = [f64; LANES];

/// A rule on [0, 1] that is exact for the number of distinct features on any path.
#[derive(Clone, Copy)]
pub struct Quadrature<'a> {
    pub points: &'a [f64],
    pub weights: &'a [f64],
}

/// The edge from a node's parent to it.
struct Edge<'a> {
    node: usize,
    depth: usize,
    split: &'a Split,
    is_left: bool,
    is_leaf: bool,
    /// The index of the split's feature among those that the tree uses.
    slot: usize,
    /// The depth of the nearest edge above on the same feature, or 0.
    previous_depth: usize,
    /// The node's fraction of its parent's weight.
    fraction: f64,
}

/// For one edge and point. Entry 0 is for a row that has followed every split on the feature, and
/// entry 1 for a row that first leaves the path here.
struct PointTerms {
    /// The new f over the previous f.
    ratios: [f64; 2],
    /// The change of (o − z) / f, times the quadrature weight.
    coefficients: [f64; 2],
}

pub struct ShapleyTree<'a> {
    /// In preorder.
    edges: Vec<Edge<'a>>,
    terms: Vec<PointTerms>,
    features: Vec<usize>,
    value: &'a [f64],
    width: usize,
    point_count: usize,
    max_depth: usize,
    base_value: Vec<f64>,
}

/// By depth, for the current path.
struct PathState {
    edges: Vec<usize>,
    /// Each row's o, for the feature of the edge at that depth.
    follows: Vec<Vector>,
    /// By point: Π f.
    products: Vec<Vector>,
    /// By output and point: Σ value·Π f over the leaves visited so far.
    sums: Vec<Vector>,
    /// By slot: the rows' values; and by slot and output, their contributions.
    values: Vec<Vector>,
    contributions: Vec<Vector>,
}

impl<'a> ShapleyTree<'a> {
    /// `value` is row-major, with `width` entries per node.
    pub fn new(
        topology: &Topology,
        splits: &'a [Option<Split>],
        weight: &[f64],
        (value, width): (&'a [f64], usize),
        quadrature: Quadrature,
    ) -> Result<Self> {
        topology.check_length("weight", weight.len())?;
        ensure!(width > 0 && value.len() == width * weight.len(), "value needs one row per node");
        let point_count = quadrature.points.len();
        ensure!(
            point_count > 0 && point_count == quadrature.weights.len(),
            "the quadrature is invalid"
        );
        ensure_memory(32.0 * (weight.len() * point_count) as f64, "the Shapley values' tables")?;
        let mut tree = Self {
            edges: Vec::new(),
            terms: Vec::new(),
            features: Vec::new(),
            value,
            width,
            point_count,
            max_depth: 0,
            base_value: if weight.len() == 1 { value.to_vec() } else { vec![0.0; width] },
        };
        let (parents, depths) = (topology.compute_parents(), topology.compute_depths());
        // By depth: the edge's slot, its z, and the node's fraction of the root's weight.
        let (mut path, mut slots) = (vec![(usize::MAX, 1.0, 1.0)], HashMap::new());
        for node in topology.iter_preorder().skip(1) {
            let (parent, depth) = (parents[node] as usize, depths[node] as usize);
            let split = splits[parent].as_ref().expect("a parent has a split");
            let slot = *slots.entry(split.feature).or_insert_with(|| {
                tree.features.push(split.feature);
                tree.features.len() - 1
            });
            path.truncate(depth);
            let previous_depth = path.iter().rposition(|entry| entry.0 == slot).unwrap_or(0);
            let fraction = if weight[parent] > 0.0 { weight[node] / weight[parent] } else { 0.0 };
            let previous_z = path[previous_depth].1;
            let z = previous_z * fraction;
            path.push((slot, z, path[depth - 1].2 * fraction));
            tree.terms.extend(quadrature.points.iter().zip(quadrature.weights).map(
                |(t, weight)| {
                    let (previous_f, f) = (previous_z + (1.0 - previous_z) * t, z + (1.0 - z) * t);
                    let previous_term = (1.0 - previous_z) / previous_f;
                    PointTerms {
                        ratios: [f / previous_f, z * (1.0 - t) / previous_f],
                        coefficients: [(1.0 - z) / f, -1.0 / (1.0 - t)]
                            .map(|term| weight * (term - previous_term)),
                    }
                },
            ));
            let is_leaf = splits[node].is_none();
            if is_leaf {
                mpesr_base::add_scaled(
                    &mut tree.base_value,
                    path[depth].2,
                    &value[node * width..][..width],
                );
            }
            let is_left = topology.get_children(parent).is_some_and(|[left, _]| left == node);
            tree.edges.push(Edge {
                node,
                depth,
                split,
                is_left,
                is_leaf,
                slot,
                previous_depth,
                fraction,
            });
            tree.max_depth = tree.max_depth.max(depth);
        }
        Ok(tree)
    }

    /// Writes to `out`, which holds zeros with shape (rows, columns + 1, width). The last column is
    /// the base value.
    pub fn compute_contributions(
        &self,
        job: &Job,
        features: Features,
        out: &mut [f64],
    ) -> Result<()> {
        let column_count = features.column_count();
        ensure!(
            self.features.iter().all(|&feature| feature < column_count),
            "X has too few columns"
        );
        features.ensure_no_infinity(0..features.row_count())?;
        let (width, depth_count) = (self.width, self.max_depth + 1);
        let row_length = (column_count + 1) * width;
        let vector_count = depth_count * self.point_count * (width + 1);
        ensure_memory(
            (job.thread_count() * vector_count * size_of::<Vector>()) as f64,
            "the Shapley values' paths",
        )?;
        let create_state = || PathState {
            edges: vec![0; depth_count],
            follows: vec![[1.0; LANES]; depth_count],
            products: vec![[1.0; LANES]; depth_count * self.point_count],
            sums: vec![[0.0; LANES]; depth_count * self.point_count * width],
            values: vec![[0.0; LANES]; self.features.len()],
            contributions: vec![[0.0; LANES]; self.features.len() * width],
        };
        let tasks = out.chunks_mut(TASK_ROWS * row_length).zip((0..).step_by(TASK_ROWS));
        job.map_with(tasks, create_state, |state, (out, start)| {
            for (out, first_row) in out.chunks_mut(LANES * row_length).zip((start..).step_by(LANES))
            {
                for (values, &feature) in state.values.iter_mut().zip(&self.features) {
                    for (value, row) in
                        values.iter_mut().zip(first_row..first_row + out.len() / row_length)
                    {
                        *value = features.get_value(row, feature);
                    }
                }
                Simd::detect().run(
                    #[inline(always)]
                    || self.traverse_edges(state),
                );
                for (lane, out) in out.chunks_exact_mut(row_length).enumerate() {
                    for (sums, &feature) in
                        state.contributions.chunks_exact(width).zip(&self.features)
                    {
                        out[feature * width..]
                            .iter_mut()
                            .zip(sums)
                            .for_each(|(out, sum)| *out = sum[lane]);
                    }
                    out[column_count * width..].copy_from_slice(&self.base_value);
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    #[inline(always)]
    fn traverse_edges(&self, state: &mut PathState) {
        state.contributions.fill([0.0; LANES]);
        let mut depth = 0;
        for (index, edge) in self.edges.iter().enumerate() {
            for finished in (edge.depth..=depth).rev() {
                self.leave_edge(state, finished);
            }
            self.enter_edge(state, index);
            depth = edge.depth;
        }
        for finished in (1..=depth).rev() {
            self.leave_edge(state, finished);
        }
    }

    #[inline(always)]
    fn enter_edge(&self, state: &mut PathState, index: usize) {
        let (edge, count) = (&self.edges[index], self.point_count);
        let (previous, values) = (state.follows[edge.previous_depth], &state.values[edge.slot]);
        let mut follows = [0.0; LANES];
        for lane in 0..LANES {
            follows[lane] = if edge.split.sends_left(values[lane]) == edge.is_left {
                previous[lane]
            } else {
                0.0
            };
        }
        (state.edges[edge.depth], state.follows[edge.depth]) = (index, follows);
        let (parents, products) = state.products[(edge.depth - 1) * count..].split_at_mut(count);
        for ((product, parent), terms) in
            products.iter_mut().zip(parents).zip(&self.terms[index * count..])
        {
            // Keeps the vectors along the lanes, not across the points.
            let product = std::hint::black_box(product);
            let mut vector = [0.0; LANES];
            for lane in 0..LANES {
                let ratio = if previous[lane] == 0.0 { edge.fraction } else { terms.ratios[1] };
                vector[lane] =
                    parent[lane] * if follows[lane] == 0.0 { ratio } else { terms.ratios[0] };
            }
            *product = vector;
        }
    }

    /// Adds the finished edge's part to its feature, and moves its sums to its parent.
    #[inline(always)]
    fn leave_edge(&self, state: &mut PathState, depth: usize) {
        let (index, count, width) = (state.edges[depth], self.point_count, self.width);
        let (edge, terms) = (&self.edges[index], &self.terms[index * count..][..count]);
        let (previous, follows) = (state.follows[edge.previous_depth], state.follows[depth]);
        let (parent_sums, sums) =
            state.sums[(depth - 1) * width * count..].split_at_mut(width * count);
        let products = &state.products[depth * count..][..count];
        for output in 0..width {
            let value = self.value[edge.node * width + output];
            let mut integrals = [[0.0; LANES]; 2];
            for point in 0..count {
                let (source, scale) = if edge.is_leaf {
                    (products[point], value)
                } else {
                    (std::mem::take(&mut sums[output * count + point]), 1.0)
                };
                let parent = std::hint::black_box(&mut parent_sums[output * count + point]);
                let ([first, second], mut vector) = (terms[point].coefficients, *parent);
                for lane in 0..LANES {
                    let sum = scale * source[lane];
                    vector[lane] += sum;
                    integrals[0][lane] += first * sum;
                    integrals[1][lane] += second * sum;
                }
                *parent = vector;
            }
            let contribution = &mut state.contributions[edge.slot * width + output];
            for lane in 0..LANES {
                contribution[lane] += follows[lane] * integrals[0][lane]
                    + (previous[lane] - follows[lane]) * integrals[1][lane];
            }
        }
    }
}
