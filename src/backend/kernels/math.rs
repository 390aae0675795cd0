//! Arithmetic in forms that vectorise.

/// Sums are kept in this many lanes on every processor, so that all round alike.
const LANES: usize = 16;

/// `e^x` for `x < 88`, to two parts in ten million. It stops at e^−40, short of the subnormal
/// numbers that would slow the matrix products after it.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 · 2²³ leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let x = if x < -40.0 { -40.0 } else { x };
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let r = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, x));
    let series = polynomial(r, [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0]);
    series * f32::from_bits((rounded.to_bits() << 23).wrapping_add(1.0_f32.to_bits()))
}

/// `ln x` for a normal `x > 0`, to two parts in ten million. With `x = 2^k·m` and `m` within √2 of 1,
/// `ln m = 2·atanh(s)` for `s = (m − 1) / (m + 1)`, whose series is short.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let twos = (x.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
    let m = f32::from_bits(x.to_bits().wrapping_sub((twos << 23) as u32));
    let s = (m - 1.0) / (m + 1.0);
    twos as f32 * std::f32::consts::LN_2
        + s * polynomial(s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0])
}

/// `Σ coefficients[i]·xⁱ`, by Horner's rule.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut value = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        value = value.mul_add(x, coefficients[index]);
    }
    value
}

/// Of the standard normal distribution.
#[inline(always)]
pub fn normal_density(x: f32) -> f32 {
    0.398_942_3 * exp(-0.5 * x * x)
}

/// GELU and its slope, given the [`normal_density`] at `x`. The distribution's tail is Abramowitz and
/// Stegun's 26.2.17.
///
/// A loop over each of the two is faster than one over both, whose chain of operations is too long for
/// the processor to overlap with the next.
#[inline(always)]
pub fn gelu(x: f32, density: f32) -> (f32, f32) {
    let t = 1.0 / x.abs().mul_add(0.231_641_9, 1.0);
    let tail = density
        * t
        * polynomial(t, [0.319_381_53, -0.356_563_78, 1.781_477_9, -1.821_256, 1.330_274_4]);
    let below = if x > 0.0 { 1.0 - tail } else { tail };
    (x * below, x.mul_add(density, below))
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    total(fold(
        values,
        values,
        0.0,
        #[inline(always)]
        |total, value, _| total + value,
    ))
}

/// The sum of a loop's lanes, whose number is a power of 2, by adding one half to the other in turn.
/// Passing through memory keeps the compiler from splitting them.
#[inline(always)]
pub fn total<const N: usize>(lanes: [f32; N]) -> f32 {
    let mut lanes = std::hint::black_box(lanes);
    for level in (0..N.ilog2()).rev() {
        let half = 1 << level;
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    total(fold(
        a,
        b,
        0.0,
        #[inline(always)]
        |total, a, b| total + a * b,
    ))
}

#[inline(always)]
pub fn largest(values: &[f32]) -> f32 {
    let lanes = fold(
        values,
        values,
        f32::MIN,
        #[inline(always)]
        |most, value, _| if value > most { value } else { most },
    );
    lanes.into_iter().fold(f32::MIN, f32::max)
}

/// `total += times · values`
#[inline(always)]
pub fn add_scaled(total: &mut [f32], times: f32, values: &[f32]) {
    for (total, value) in total.iter_mut().zip(values) {
        *total = times.mul_add(*value, *total);
    }
}

#[inline(always)]
pub fn scale(values: &mut [f32], times: f32) {
    for value in values {
        *value *= times;
    }
}

#[inline(always)]
fn fold(a: &[f32], b: &[f32], first: f32, next: impl Fn(f32, f32, f32) -> f32) -> [f32; LANES] {
    let mut lanes = [first; LANES];
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = next(lanes[lane], a[lane], b[lane]);
        }
    }
    // Passing through memory keeps the compiler from splitting the lanes to suit what follows.
    let mut lanes = std::hint::black_box(lanes);
    for ((lane, &a), &b) in lanes.iter_mut().zip(a_rest).zip(b_rest) {
        *lane = next(*lane, a, b);
    }
    lanes
}
