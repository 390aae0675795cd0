//! A power of values that are mostly zero.

use tch::Tensor;

use super::{memory::Buffer, values};

pub fn power(bases: &Tensor, exponent: f32) -> Tensor {
    let all = values::<f32>(bases);
    // Listing the places of the others first avoids a branch that cannot be predicted.
    let mut others = vec![0; all.len() + 1];
    let mut count = 0;
    for (index, &base) in all.iter().enumerate() {
        others[count] = index;
        count += usize::from(base != 0.0);
    }
    let [powers] = Buffer::fill(1, [all.len()], 1, |_, [powers]| {
        for &index in &others[..count] {
            powers[index] = all[index].powf(exponent);
        }
    });
    powers.into_tensor().view_as(bases)
}
