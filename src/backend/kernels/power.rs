//! A power of values that are mostly zero.

use tch::Tensor;

use super::{values, values_mut};

pub fn power(bases: &Tensor, exponent: f32) -> Tensor {
    let mut powers = bases.zeros_like();
    let (bases, results) = (values::<f32>(bases), values_mut(&mut powers));
    // Listing the others first avoids a branch that cannot be predicted.
    let (mut others, mut count) = (vec![0_u32; bases.len() + 1], 0);
    for (index, &base) in (0..).zip(bases) {
        others[count] = index;
        count += usize::from(base != 0.0);
    }
    others[..count]
        .iter()
        .for_each(|&index| results[index as usize] = bases[index as usize].powf(exponent));
    powers
}
