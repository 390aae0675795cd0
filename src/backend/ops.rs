//! The operations on which training spends its time. Each is plain tch, unless a kernel covers the
//! case. Either way autograd sees one operation, which can be differentiated any number of times.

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
        && tensor.numel() > 0
}

/// Whether kernels can work on this tensor as `[batch, width]` rows.
fn is_kernel_matrix(tensor: &Tensor) -> bool {
    has_kernels(tensor) && tensor.dim() == 2
}

/// Kernels take sparse rows as data, and give no gradient for them.
fn is_kernel_data(rows: &SparseRows) -> bool {
    !rows.values.requires_grad() && rows.values.kind() == Kind::Float && rows.values.numel() > 0
}

/// `rows · weight + bias`, with `weight` as `[inputs, outputs]`.
///
/// Here and in [`layer_norm`], the parameters may have a first axis more, for an ensemble's members.
/// The rows are then those of each member in turn.
pub fn linear(rows: &Rows, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    if let Rows::Sparse(rows) = rows
        && is_kernel_data(rows)
        && is_kernel_matrix(weight)
        && bias.is_none_or(has_kernels)
        && let Some(kernel) = kernels::sparse_linear(rows, weight, bias)
    {
        let rows = rows.shallow_clone();
        let inputs = Vec::from_iter([weight].into_iter().chain(bias));
        return kernel
            .record(&inputs, move |inputs| affine(&rows.to_dense(), &inputs[0], inputs.get(1)));
    }
    match Mode::current().precision {
        Precision::F32 => dense_linear(&rows.to_dense(), weight, bias),
        Precision::Bf16 => {
            let rounded = |tensor: &Tensor| tensor.to_kind(Kind::BFloat16);
            let bias = bias.map(rounded);
            affine(&rounded(&rows.to_dense()), &rounded(weight), bias.as_ref()).to_kind(Kind::Float)
        }
    }
}

fn dense_linear(rows: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    if is_kernel_matrix(rows)
        && weight.dim() == 2
        && let Some(kernel) = kernels::dense_linear(rows, weight, bias)
    {
        let inputs = Vec::from_iter([rows, weight].into_iter().chain(bias));
        return kernel.record(&inputs, |inputs| affine(&inputs[0], &inputs[1], inputs.get(2)));
    }
    affine(rows, weight, bias)
}

fn affine(rows: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    if let [members, inputs, _] = weight.size()[..] {
        let rows = rows.reshape([members, -1, inputs]);
        let product = match bias {
            Some(bias) => bias.unsqueeze(1).baddbmm(&rows, weight, 1.0, 1.0),
            None => rows.bmm(weight),
        };
        return product.flatten(0, 1);
    }
    match bias {
        Some(bias) => bias.addmm(rows, weight),
        None => rows.mm(weight),
    }
}

pub fn layer_norm(rows: &Tensor, gain: &Tensor, shift: &Tensor) -> Tensor {
    if let [members, width] = gain.size()[..] {
        let normal = rows.layer_norm::<&Tensor>([width], None, None, NORM_EPSILON, false);
        return (normal.view([members, -1, width]) * gain.unsqueeze(1) + shift.unsqueeze(1))
            .flatten(0, 1);
    }
    rows.layer_norm(gain.size(), Some(gain), Some(shift), NORM_EPSILON, false)
}

pub fn layer_norm_gelu(rows: &Tensor, gain: &Tensor, shift: &Tensor) -> Tensor {
    let plain =
        |rows: &Tensor, gain: &Tensor, shift: &Tensor| layer_norm(rows, gain, shift).gelu("none");
    let fits = |vector: &Tensor| has_kernels(vector) && vector.size() == rows.size()[1..];
    if is_kernel_matrix(rows) && fits(gain) && fits(shift) {
        let kernel = kernels::layer_norm_gelu(rows, gain, shift, NORM_EPSILON as f32);
        return kernel
            .record(&[rows, gain, shift], move |inputs| plain(&inputs[0], &inputs[1], &inputs[2]));
    }
    plain(rows, gain, shift)
}

/// `[batch, picks]`: what each row has in those columns.
pub fn values_at(rows: &SparseRows, columns: &Tensor) -> Tensor {
    if has_kernels(&rows.values) && is_kernel_data(rows) {
        return kernels::values_at(rows, columns);
    }
    rows.to_dense().gather(1, columns, false)
}

/// The same rows, with fewer spare slots where shapes may change from step to step.
pub fn packed(rows: SparseRows) -> SparseRows {
    if has_kernels(&rows.values) && is_kernel_data(&rows) { kernels::packed(&rows) } else { rows }
}

/// The bases are not negative, and `exponent` is above 0.
pub fn power(bases: &Tensor, exponent: f64) -> Tensor {
    if has_kernels(bases) && !bases.requires_grad() {
        return kernels::power(bases, exponent as f32);
    }
    bases.pow_tensor_scalar(exponent)
}

/// `Σ (estimate − target)²` over the whole batch.
pub fn squared_error(estimate: &Tensor, target: &Rows) -> Tensor {
    let plain = |estimate: &Tensor, target: &Tensor| estimate.mse_loss(target, Reduction::Sum);
    match target {
        Rows::Sparse(target) if is_kernel_matrix(estimate) && is_kernel_data(target) => {
            let kernel = kernels::squared_error(estimate, target);
            let target = target.shallow_clone();
            kernel.record(&[estimate], move |inputs| plain(&inputs[0], &target.to_dense()))
        }
        _ => plain(estimate, &target.to_dense()),
    }
}

/// `outputs` is `[batch, 2·inputs]`: for each input a logit that it is heard, and then its level. The
/// target has the levels, above 0, of the inputs that are heard, each once.
///
/// Over the whole batch, the sum of every logit's binary cross-entropy and of each heard level's
/// Huber loss: `error² / 2` up to an error of 1, and `|error| − 1/2` beyond.
pub fn scan_error(outputs: &Tensor, target: &SparseRows) -> Tensor {
    let plain = |outputs: &Tensor, target: &SparseRows| {
        let halves = outputs.chunk(2, 1);
        let levels = target.to_dense();
        let is_heard = levels.sign();
        halves[0].binary_cross_entropy_with_logits::<Tensor>(&is_heard, None, None, Reduction::Sum)
            + (&halves[1] * is_heard).huber_loss(&levels, Reduction::Sum, 1.0)
    };
    if is_kernel_matrix(outputs) && is_kernel_data(target) {
        let kernel = kernels::scan_error(outputs, target);
        let target = target.shallow_clone();
        return kernel.record(&[outputs], move |inputs| plain(&inputs[0], &target));
    }
    plain(outputs, target)
}

/// `−Σ target · log softmax(logits)` over the whole batch.
pub fn cross_entropy(logits: &Tensor, target: &SparseRows) -> Tensor {
    let plain = |logits: &Tensor, target: &SparseRows| {
        let log_probabilities =
            logits.log_softmax(1, Kind::Float).gather(1, &target.columns, false);
        log_probabilities.flatten(0, 1).dot(&target.values.neg().flatten(0, 1))
    };
    if is_kernel_matrix(logits) && is_kernel_data(target) {
        let kernel = kernels::cross_entropy(logits, target);
        let target = target.shallow_clone();
        return kernel.record(&[logits], move |inputs| plain(&inputs[0], &target));
    }
    plain(logits, target)
}
