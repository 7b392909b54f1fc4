//! Elementary functions and sums without branches or tables, so that loops over them vectorise.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// The logarithm of a positive, normal number, to a few ULPs.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const MANTISSA_MASK: u64 = (1 << 52) - 1;
    // x = 2^exponent · m, with m in [√½, √2).
    let low = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - low);
    let exponent = f64::from_bits((shifted >> 52) | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let m = f64::from_bits((shifted & MANTISSA_MASK) + low);
    // ln m = 2·atanh(s)
    let s = (m - 1.0) / (m + 1.0);
    exponent * LN_2 + (2.0 * s + atanh_tail(s))
}

/// 2·atanh(s) − 2s for |s| < 0.2, where the series has converged by s¹⁹.
#[inline(always)]
fn atanh_tail(s: f64) -> f64 {
    let z = s * s;
    let (z2, z4) = (z * z, (z * z) * (z * z));
    let head = (2.0 / 3.0 + z * (2.0 / 5.0)) + z2 * (2.0 / 7.0 + z * (2.0 / 9.0));
    let tail = (2.0 / 11.0 + z * (2.0 / 13.0)) + z2 * (2.0 / 15.0 + z * (2.0 / 17.0));
    s * z * (head + z4 * (tail + z4 * (2.0 / 19.0)))
}

/// Returns p·ln(p/q) − `difference`, where `difference` is p − q at the caller's best precision.
/// This form of a Kullback-Leibler term is non-negative and avoids cancellation when p is near q.
/// A subnormal q counts as zero.
#[inline(always)]
pub fn compute_kl_term(p: f64, q: f64, difference: f64) -> f64 {
    // p/q = 2^exponent · m, with m within 2^±0.59, from the bits alone.
    let clamped_p = if p > 1e-307 { p } else { 1e-307 };
    let shift = clamped_p.to_bits().wrapping_sub(q.to_bits()).wrapping_add(1 << 51) >> 52 << 52;
    let exponent =
        f64::from_bits(((shift >> 52) ^ 0x800) | TWO_TO_52.to_bits()) - (TWO_TO_52 + 2048.0);
    let scaled = f64::from_bits(q.to_bits().wrapping_add(shift));
    let s = if shift == 0 { difference } else { clamped_p - scaled } / (clamped_p + scaled);
    let tail = atanh_tail(s);
    let finite = if shift == 0 {
        difference * s + p * tail
    } else {
        p * (exponent * LN_2 + (2.0 * s + tail)) - difference
    };
    let limit_at_zero_q = if p > 0.0 { f64::INFINITY } else { 0.0 };
    if q >= f64::MIN_POSITIVE { finite } else { limit_at_zero_q }
}

/// x·ln x for x ≥ 0. Zero gives zero, because [`ln`] is finite there.
#[inline(always)]
pub fn x_ln_x(x: f64) -> f64 {
    x * ln(x)
}

/// eˣ for x up to 709, to a few ULPs; zero below −708, and for NaN.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding this rounds to an integer, stored in the low bits of the mantissa.
    const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;
    const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 16 << 16);
    const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
    let rounded = x * LOG2_E + ROUNDING_BIAS;
    let exponent = rounded - ROUNDING_BIAS;
    let r = (x - exponent * LN_2_HIGH) - exponent * LN_2_LOW;
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let low = (1.0 / 2.0 + r * (1.0 / 6.0)) + r2 * (1.0 / 24.0 + r * (1.0 / 120.0));
    let middle = (1.0 / 720.0 + r * (1.0 / 5040.0)) + r2 * (1.0 / 40_320.0 + r * (1.0 / 362_880.0));
    let high = (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0)) + r2 * (1.0 / 479_001_600.0);
    let series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    if x >= -708.0 { series * power } else { 0.0 }
}

/// Σ term(a, b), in sixteen partial sums.
#[inline(always)]
pub fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a_chunks, a_remainder), (b_chunks, b_remainder)) =
        (a.as_chunks::<16>(), b[..a.len()].as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..16 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    // Without this the compiler sees sixteen scalar sums, and leaves simple terms unvectorised.
    let mut sums = std::hint::black_box(sums);
    if !a_remainder.is_empty() {
        let pad_chunk = |remainder: &[f64]| -> [f64; 16] {
            std::array::from_fn(|lane| remainder.get(lane).copied().unwrap_or(1.0))
        };
        let (a, b) = (pad_chunk(a_remainder), pad_chunk(b_remainder));
        for lane in 0..16 {
            let term = term(a[lane], b[lane]);
            sums[lane] += if lane < a_remainder.len() { term } else { 0.0 };
        }
        sums = std::hint::black_box(sums);
    }
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            sums[lane] += sums[lane + width];
        }
    }
    sums[0]
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

/// out += factor·values
#[inline(always)]
pub fn add_scaled(out: &mut [f64], factor: f64, values: &[f64]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out += factor * value);
}

/// Lowers each `out[i + j]` to `left[i] + right[j]`, for short tables. O(left·right).
#[inline]
pub fn convolve_min_plus(left: &[f64], right: &[f64], out: &mut [f64]) {
    for (index, left_value) in left.iter().take(out.len()).enumerate() {
        for (min_value, right_value) in out[index..].iter_mut().zip(right) {
            let value = left_value + right_value;
            *min_value = if value < *min_value { value } else { *min_value };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ln_and_exp_match_std() {
        let wide_range = (-70_000..70_000).map(|step| (f64::from(step) * 0.010_003).exp());
        let near_one = (-500..500).map(|step| 1.0 + f64::from(step) * 1e-13);
        for x in wide_range.chain(near_one) {
            assert!((ln(x) - x.ln()).abs() <= 3.0 * f64::EPSILON * x.ln().abs(), "ln({x})");
        }
        for x in (-70_000..70_000).map(|step| f64::from(step) * 0.010_003) {
            assert!((exp(x) / x.exp() - 1.0).abs() <= 3.0 * f64::EPSILON, "exp({x})");
        }
        assert_eq!([x_ln_x(0.0), exp(f64::NEG_INFINITY)], [0.0; 2]);
    }
}
