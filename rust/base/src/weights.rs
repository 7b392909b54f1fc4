//! Row weights as integers, so that their sums are exact in any order.
//!
//! Weights that are multiples of one unit (counts, 0.1 and 0.3, balanced class weights) keep their
//! ratios exactly. Others are rounded to 2⁻⁵¹ of their total, the precision of their `f64` sum.

use crate::{Result, ensure};

pub struct Weights {
    /// Each row's weight as a multiple of `unit`; `None` if every weight equals `unit`.
    pub units: Option<Vec<i64>>,
    pub unit: f64,
}

/// Bounds the search for a common unit: any ratio is close to a fraction with a large denominator.
const MAX_DENOMINATOR: f64 = (1 << 20) as f64;
/// Keeps every sum of units exactly representable as `f64`.
const MAX_TOTAL: f64 = (1u64 << 51) as f64;

fn is_integer(ratio: f64) -> bool {
    (ratio - (ratio + 0.5) as i64 as f64).abs() <= 4.0 * f64::EPSILON * ratio
}

/// Returns the smallest continued-fraction denominator whose product with `ratio` is an integer.
fn find_denominator(ratio: f64) -> Option<f64> {
    let (mut previous, mut current, mut remainder) = (0.0, 1.0, ratio);
    while current <= MAX_DENOMINATOR {
        if is_integer(ratio * current) {
            return Some(current);
        }
        remainder = 1.0 / remainder.fract();
        (previous, current) = (current, remainder.floor() * current + previous);
    }
    None
}

impl Weights {
    pub const EQUAL: Self = Self { units: None, unit: 1.0 };

    /// Quantizes the weights of `rows` to at least one unit each. Other rows get zero units.
    pub fn new(n_rows: usize, rows: &[u32], weight: impl Fn(usize) -> f64) -> Result<Self> {
        let weights = || rows.iter().map(|&row| weight(row as usize));
        let total: f64 = weights().sum();
        ensure!(total > 0.0 && total.is_finite(), "the total weight must be positive and finite");
        let min_weight = weights().fold(f64::INFINITY, f64::min);
        if weights().all(|weight| weight == min_weight) {
            return Ok(Self { units: None, unit: min_weight });
        }
        let denominator = weights().try_fold(1.0, |denominator, weight| {
            let denominator = denominator * find_denominator(weight / min_weight * denominator)?;
            (denominator <= MAX_DENOMINATOR && total / min_weight * denominator < MAX_TOTAL)
                .then_some(denominator)
        });
        let unit = denominator.map_or((total / MAX_TOTAL).max(f64::from_bits(1)), |denominator| {
            min_weight / denominator
        });
        let mut units = vec![0; n_rows];
        for &row in rows {
            units[row as usize] = ((weight(row as usize) / unit + 0.5) as i64).max(1);
        }
        Ok(Self { units: Some(units), unit })
    }

    pub fn sum_units(&self, rows: &[u32]) -> i64 {
        let sum_rows = |units: &Vec<i64>| rows.iter().map(|&row| units[row as usize]).sum();
        self.units.as_ref().map_or(rows.len() as i64, sum_rows)
    }

    #[inline(always)]
    pub fn get_weight(&self, row: usize) -> f64 {
        self.units.as_ref().map_or(1.0, |units| units[row] as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_units(weights: &[f64]) -> Option<Vec<i64>> {
        let rows: Vec<u32> = (0..weights.len() as u32).collect();
        Weights::new(weights.len(), &rows, |row| weights[row]).unwrap().units
    }

    #[test]
    fn finds_common_unit() {
        assert_eq!(compute_units(&[0.1, 0.1]), None);
        assert_eq!(compute_units(&[0.4, 0.6, 1.1]), Some(vec![4, 6, 11]));
        assert_eq!(compute_units(&[81.0 / 128.0, 81.0 / 34.0]), Some(vec![17, 64]));
    }

    #[test]
    fn units_are_positive_and_sum_below_2_pow_52() {
        let units = compute_units(&[1e-300, std::f64::consts::PI, 1e10]).unwrap();
        assert_eq!(units[0], 1);
        assert!(units.iter().sum::<i64>() < 1 << 52);
    }
}
