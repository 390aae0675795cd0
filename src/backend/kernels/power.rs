//! A power of values that are not negative.

use tch::Tensor;

use super::{math, memory::Buffer, values, vectorised};

/// `exp(exponent · ln base)`, and 0 for a base of 0.
pub fn power(bases: &Tensor, exponent: f32) -> Tensor {
    let all = values::<f32>(bases);
    let [powers] = Buffer::fill(1, [all.len()], 1, |_, [powers]| {
        vectorised!(for (power, &base) in powers.iter_mut().zip(all) {
            let value = math::exp(exponent * math::ln(base));
            *power = if base > 0.0 { value } else { 0.0 };
        })
    });
    powers.into_tensor().view_as(bases)
}
