//! How far the decoder's outputs are from the clean scan.

use tch::Tensor;

use crate::{
    backend::{RowRange, Rows, ops},
    features::Batch,
    model::{LEVEL_UNIT, layer::activate},
    settings::{Activation, Reconstruction, Reduction},
};

/// As [`input_error`], for the `[rows, 2·inputs]` outputs of a decoder of scans.
pub fn scan_error(outputs: &Tensor, batch: &Batch, rows: RowRange, reduction: Reduction) -> Tensor {
    let clean = batch.db_above_floor.part(rows);
    let levels = clean.with_values(&clean.values / (LEVEL_UNIT * batch.encoding.span));
    let count = match reduction {
        Reduction::Sum => outputs.size()[0],
        Reduction::Mean => outputs.size()[0] * clean.width,
    };
    ops::scan_error(outputs, &levels) / count as f64
}

/// The mean over the batch, of the sum or the mean over the inputs. `logits` is `[batch, inputs]`,
/// before the `output` activation.
pub fn input_error(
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
        Reconstruction::Squared | Reconstruction::Scan => {
            ops::squared_error(&activate(output, logits), clean)
        }
        Reconstruction::CrossEntropy => logits.binary_cross_entropy_with_logits::<Tensor>(
            &clean.to_dense(),
            None,
            None,
            tch::Reduction::Sum,
        ),
    };
    total / count
}
