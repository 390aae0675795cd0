//! Random numbers for every reading of a batch.
//!
//! On the CPU, libtorch's Mersenne twister takes several times as long as a PCG. So it only seeds one.

use rand::{
    RngExt, SeedableRng,
    distr::{Distribution, StandardUniform},
};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use tch::{Device, Tensor, kind::INT64_CPU};

/// Uniform in 0..1, with the shape and device of `like`.
pub fn uniform_like(like: &Tensor) -> Tensor {
    match like.device() {
        Device::Cpu => drawn_like(like, StandardUniform),
        _ => like.rand_like(),
    }
}

/// Normal, with a mean of 0 and a deviation of 1.
pub fn normal_like(like: &Tensor) -> Tensor {
    match like.device() {
        Device::Cpu => drawn_like(like, StandardNormal),
        _ => like.randn_like(),
    }
}

fn drawn_like(like: &Tensor, distribution: impl Distribution<f32>) -> Tensor {
    let seed = Tensor::randint(i64::MAX, [1], INT64_CPU).int64_value(&[0]);
    let mut rng = Pcg64Mcg::seed_from_u64(seed as u64);
    let values: Vec<f32> = (0..like.numel()).map(|_| rng.sample(&distribution)).collect();
    Tensor::from_slice(&values).view_as(like)
}
