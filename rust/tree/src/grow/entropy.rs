//! Entropy. A child scores Σ f(class weight) − f(weight), with f(x) = x·ln x.

use mpesr_base::x_ln_x;

use super::class_criterion::{ClassWeights, Impurity};
use super::criterion::Weighting;

#[derive(Default)]
pub struct Entropy {
    /// x·ln x for each row count. Empty unless the weights are uniform.
    lookup_table: Vec<f64>,
}

impl Entropy {
    pub fn with_lookup_table(rows: usize) -> Self {
        Self { lookup_table: (0..=rows as u32).map(|count| x_ln_x(count.into())).collect() }
    }

    #[inline(always)]
    fn get_x_ln_x(&self, weight: i64) -> f64 {
        self.lookup_table.get(weight as usize).copied().unwrap_or_else(|| x_ln_x(weight as f64))
    }
}

impl<W: Weighting> Impurity<W> for Entropy {
    const RESOLUTION: f64 = 1.0 / (1u64 << 32) as f64;
    const IS_QUADRATIC: bool = false;
    type Sums = f64;

    fn initialize_sums(&self, node: &ClassWeights) -> f64 {
        node.present
            .iter()
            .map(|&class| self.get_x_ln_x(node.weight_by_class[usize::from(class)]))
            .sum()
    }

    #[inline(always)]
    fn update_sums(&self, sum: &mut f64, left: i64, right: i64, weight: i64) {
        *sum += (self.get_x_ln_x(left - weight) - self.get_x_ln_x(left))
            + (self.get_x_ln_x(right + weight) - self.get_x_ln_x(right));
    }

    #[inline(always)]
    fn compute_score(sum: f64, left: f64, right: f64) -> f64 {
        sum - (x_ln_x(left) + x_ln_x(right))
    }

    #[inline(always)]
    fn score_child(&self, terms: f64, weight: f64) -> f64 {
        terms - self.get_x_ln_x(weight as i64)
    }

    #[inline(always)]
    fn compute_term(&self, count: f64) -> f64 {
        self.get_x_ln_x(count as i64)
    }
}
