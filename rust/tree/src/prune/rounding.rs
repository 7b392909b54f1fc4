//! The tolerance for comparing sums of risks, and compensated summation. Each operation is O(1).

/// Sums of risks whose relative difference is below this are tied.
pub const RELATIVE_ERROR: f64 = 1e-13;

#[derive(Clone, Copy)]
pub struct Rounding {
    /// Whether every sum of risks is an exactly representable integer.
    pub exact: bool,
    /// A bound on the magnitude that negative risks can cancel from a sum.
    cancellation_bound: f64,
}

impl Rounding {
    pub fn new(risks: &[f64], min_partial_sum: f64) -> Self {
        let all_integers = risks.iter().all(|&risk| risk as i64 as f64 == risk);
        let exact =
            all_integers && risks.iter().map(|risk| risk.abs()).sum::<f64>() < 2f64.powi(53);
        Self { exact, cancellation_bound: -2.0 * min_partial_sum }
    }

    /// Returns a bound on the rounding error of `value`.
    #[inline(always)]
    pub fn get_error_bound(self, value: f64) -> f64 {
        RELATIVE_ERROR * (value.abs() + self.cancellation_bound)
    }

    /// Returns the largest amount by which a sum can exceed `value` and tie with it.
    #[inline(always)]
    pub fn get_tie_tolerance(self, value: f64) -> f64 {
        if self.exact { 0.0 } else { self.get_error_bound(value) }
    }
}

/// A double-double sum (Knuth's two-sum), which stays accurate when large terms cancel.
#[derive(Clone, Copy, Default)]
pub struct CompensatedSum {
    high: f64,
    low: f64,
}

impl CompensatedSum {
    pub fn add_term(self, term: f64) -> Self {
        let high = self.high + term;
        let part = high - self.high;
        Self { high, low: self.low + ((self.high - (high - part)) + (term - part)) }
    }

    pub fn add_sum(self, other: Self) -> Self {
        Self { high: self.high, low: self.low + other.low }.add_term(other.high)
    }

    pub fn to_float(self) -> f64 {
        self.high + self.low
    }
}
