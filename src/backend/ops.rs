//! The operations on which training spends its time.

use tch::{Kind, Reduction, Tensor};

use super::{Rows, SparseRows};

/// `rows · weight + bias`, with `weight` as `[inputs, outputs]`.
pub fn linear(rows: &Rows, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    match bias {
        Some(bias) => bias.addmm(&rows.to_dense(), weight),
        None => rows.to_dense().mm(weight),
    }
}

pub fn layer_norm(rows: &Tensor, gain: &Tensor, shift: &Tensor) -> Tensor {
    rows.layer_norm(gain.size(), Some(gain), Some(shift), 1e-5, false)
}

/// `Σ (estimate − target)²` over the whole batch.
pub fn squared_error(estimate: &Tensor, target: &Rows) -> Tensor {
    estimate.mse_loss(&target.to_dense(), Reduction::Sum)
}

/// `−Σ target · log softmax(logits)` over the whole batch.
pub fn cross_entropy(logits: &Tensor, target: &SparseRows) -> Tensor {
    -(logits.log_softmax(1, Kind::Float).gather(1, &target.columns, false) * &target.values)
        .sum(Kind::Float)
}
