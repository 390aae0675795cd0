//! How far the rebuilt input is from the clean one.

use tch::Tensor;

use crate::{
    backend::{Rows, ops},
    model::layer::activate,
    settings::{Activation, Reconstruction, Reduction},
};

/// The mean over the batch, of the sum or the mean over the inputs. `logits` is `[batch, inputs]`,
/// before the `output` activation.
pub fn reconstruction_error(
    logits: Tensor,
    output: Activation,
    clean: &Rows,
    kind: Reconstruction,
    reduction: Reduction,
) -> Tensor {
    let count = match reduction {
        Reduction::Sum => logits.size()[0] as f64,
        Reduction::Mean => logits.numel() as f64,
    };
    let total = match kind {
        Reconstruction::Squared => ops::squared_error(&activate(output, logits), clean),
        Reconstruction::CrossEntropy => logits.binary_cross_entropy_with_logits::<Tensor>(
            &clean.to_dense(),
            None,
            None,
            tch::Reduction::Sum,
        ),
    };
    total / count
}
