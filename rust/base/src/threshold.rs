//! Chooses the threshold between two adjacent training values, so that its printed form is both
//! short and exact. O(1).

/// What the values of an ordered column represent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValueScale {
    #[default]
    Number,
    /// Dates, durations or times of day.
    Seconds,
    /// The codes of ordered categories. Their thresholds are printed as categories.
    Ordinal,
}

impl ValueScale {
    pub fn new(is_temporal: bool, is_ordinal: bool) -> Self {
        match (is_temporal, is_ordinal) {
            (true, _) => Self::Seconds,
            (_, true) => Self::Ordinal,
            _ => Self::Number,
        }
    }
}

const SECONDS_PER_DAY: f64 = 86_400.0;
/// The powers of ten that are exact in `f64`.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// Returns the `f64` nearest to the multiple of 10^`exponent` that is nearest to `value`.
fn round_to_power_of_ten(value: f64, exponent: i32) -> f64 {
    match POWERS_OF_TEN.get(exponent.unsigned_abs() as usize) {
        Some(power) if exponent < 0 => (value * power).round() / power,
        Some(power) => (value / power).round() * power,
        // Beyond 10^±22 only the parser rounds correctly. Two factors avoid an overflow.
        None => {
            let half = exponent / 2;
            let count = (value / 10f64.powi(half) / 10f64.powi(exponent - half)).round();
            format!("{count}e{exponent}").parse().unwrap_or(value)
        }
    }
}

/// Returns a finite threshold with `below <= threshold < above`, given that one exists.
///
/// Within the middle half of the gap, it is the decimal with the fewest digits, and of those the
/// nearest to the midpoint. For [`ValueScale::Seconds`] it is a whole number of the coarsest of
/// days, minutes, seconds, milliseconds and microseconds that has one there, except that between
/// consecutive dates it is the earlier date. For [`ValueScale::Ordinal`] it is the midpoint.
pub fn choose_threshold(below: f64, above: f64, scale: ValueScale) -> f64 {
    // An infinite value is replaced by one whose distance is the magnitude of the other value.
    let (below, above) = match (below.is_infinite(), above.is_infinite()) {
        (true, true) => return 0.0,
        (true, false) => ((above - above.abs().max(1.0)).max(f64::MIN), above),
        (false, true) => (below, (below + below.abs().max(1.0)).min(f64::MAX)),
        (false, false) => (below, above),
    };
    let (middle, radius) = (below.midpoint(above), above / 4.0 - below / 4.0);
    let is_valid = |value: &f64| (value - middle).abs() <= radius && (below..above).contains(value);
    let find_decimal = || {
        // The middle half holds at most one multiple of 10^(exponent + 1), which is then the
        // shortest decimal, and at least one multiple of 10^exponent unless `log10` rounded up.
        let exponent = (2.0 * radius).log10().floor().max(-324.0) as i32;
        [exponent + 1, exponent, exponent - 1]
            .into_iter()
            .map(|exponent| round_to_power_of_ten(middle, exponent))
            .find(is_valid)
    };
    let rounded = match scale {
        ValueScale::Number => find_decimal(),
        ValueScale::Seconds
            if below % SECONDS_PER_DAY == 0.0 && above == below + SECONDS_PER_DAY =>
        {
            Some(below)
        }
        ValueScale::Seconds => ([SECONDS_PER_DAY, 60.0].into_iter())
            .map(|unit| (middle / unit).round() * unit)
            .chain([0, -3, -6].into_iter().map(|exponent| round_to_power_of_ten(middle, exponent)))
            .find(is_valid)
            .or_else(find_decimal),
        ValueScale::Ordinal => None,
    };
    // Adding zero converts -0.0 to 0.0.
    rounded.unwrap_or(if middle < above { middle } else { below }) + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_match_examples() {
        for (below, above, scale, expected) in [
            (14.47, 14.84, ValueScale::Number, 14.7),
            (1.0, 2.0, ValueScale::Number, 1.5),
            (-3.0, 2.0, ValueScale::Number, 0.0),
            (1.1e-40, 4.7e-40, ValueScale::Number, 3e-40),
            (f64::MIN, f64::MAX, ValueScale::Number, 0.0),
            (0.0, 5e-324, ValueScale::Number, 0.0),
            (1.0, 1f64.next_up(), ValueScale::Number, 1.0),
            (7.0, f64::INFINITY, ValueScale::Number, 10.0),
            (f64::NEG_INFINITY, 0.0, ValueScale::Number, -0.5),
            (0.0, 250_000.0, ValueScale::Seconds, 86_400.0),
            (-86_400.0, 0.0, ValueScale::Seconds, -86_400.0),
            (0.0, 250.0, ValueScale::Seconds, 120.0),
            (1e-7, 9e-7, ValueScale::Seconds, 5e-7),
            (0.0, 3.0, ValueScale::Ordinal, 1.5),
        ] {
            assert_eq!(choose_threshold(below, above, scale).to_bits(), f64::to_bits(expected));
        }
    }

    #[test]
    fn no_decimal_in_the_middle_half_is_shorter() {
        for step in 1..4000 {
            let below = (f64::from(step - 2000) * 0.31).exp();
            let above = below * (1.0 + (-f64::from(step % 97) * 0.3).exp());
            let (middle, radius) = (below.midpoint(above), above / 4.0 - below / 4.0);
            let threshold = choose_threshold(below, above, ValueScale::Number);
            assert!((threshold - middle).abs() <= radius);
            let round = |value: f64, digits: usize| format!("{value:.digits$e}").parse::<f64>();
            let digits = (0..17)
                .find(|&digits| (round(middle, digits).unwrap() - middle).abs() <= radius)
                .unwrap();
            assert_eq!(round(threshold, digits), Ok(threshold), "between {below} and {above}");
        }
    }
}
