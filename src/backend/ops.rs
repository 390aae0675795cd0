//! The operations on which training spends its time. Each is plain tch, unless a kernel covers the
//! case; either way autograd sees one differentiable operation.

use tch::{Device, Kind, Reduction, Tensor};

use super::{Mode, Rows, SparseRows, kernels};
use crate::settings::Precision;

pub use kernels::{AdamStep, adam};

const NORM_EPSILON: f64 = 1e-5;

/// Whether kernels can work on this tensor.
pub fn has_kernels(tensor: &Tensor) -> bool {
    Mode::current().tuned
        && tensor.device() == Device::Cpu
        && tensor.kind() == Kind::Float
        && tensor.is_contiguous()
}

/// `rows · weight + bias`, with `weight` as `[inputs, outputs]`.
pub fn linear(rows: &Rows, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    if let Rows::Sparse(rows) = rows
        && has_kernels(weight)
        && let Some(output) = kernels::sparse_linear(rows, weight, bias)
    {
        return output;
    }
    let affine = |cast: fn(&Tensor) -> Tensor| match bias {
        Some(bias) => cast(bias).addmm(&cast(&rows.to_dense()), &cast(weight)),
        None => cast(&rows.to_dense()).mm(&cast(weight)),
    };
    match Mode::current().precision {
        Precision::F32 => affine(Tensor::shallow_clone),
        Precision::Bf16 => affine(|tensor| tensor.to_kind(Kind::BFloat16)).to_kind(Kind::Float),
    }
}

pub fn layer_norm(rows: &Tensor, gain: &Tensor, shift: &Tensor) -> Tensor {
    rows.layer_norm(gain.size(), Some(gain), Some(shift), NORM_EPSILON, false)
}

pub fn layer_norm_gelu(rows: &Tensor, gain: &Tensor, shift: &Tensor) -> Tensor {
    if has_kernels(rows) {
        return kernels::layer_norm_gelu(rows, gain, shift, NORM_EPSILON as f32);
    }
    layer_norm(rows, gain, shift).gelu("none")
}

/// For data, which needs no gradient. `exponent` is above 0.
pub fn power(bases: &Tensor, exponent: f64) -> Tensor {
    if has_kernels(bases) && bases.numel() > 0 {
        return kernels::power(bases, exponent as f32);
    }
    bases.pow_tensor_scalar(exponent)
}

/// `Σ (estimate − target)²` over the whole batch.
pub fn squared_error(estimate: &Tensor, target: &Rows) -> Tensor {
    match target {
        Rows::Sparse(target) if has_kernels(estimate) => kernels::squared_error(estimate, target),
        _ => estimate.mse_loss(&target.to_dense(), Reduction::Sum),
    }
}

/// `−Σ target · log softmax(logits)` over the whole batch.
pub fn cross_entropy(logits: &Tensor, target: &SparseRows) -> Tensor {
    if has_kernels(logits) {
        return kernels::cross_entropy(logits, target);
    }
    -(logits.log_softmax(1, Kind::Float).gather(1, &target.columns, false) * &target.values)
        .sum(Kind::Float)
}
