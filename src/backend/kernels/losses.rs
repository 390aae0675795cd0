//! Losses against sparse targets, which work out their gradients in the same pass.

use tch::Tensor;

use super::{Entries, math, rows_a_part, sides, unfilled, values, values_mut, vectorised};
use crate::backend::{
    SparseRows,
    shim::{in_parallel, record},
};

pub fn cross_entropy(logits: &Tensor, target: &SparseRows) -> Tensor {
    summed_over_rows(
        logits,
        target,
        1.0,
        #[inline(always)]
        |logits, target, gradient| {
            let largest = math::largest(logits);
            for (odds, logit) in gradient.iter_mut().zip(logits) {
                *odds = math::exp_of_negative(logit - largest);
            }
            let (total, mass) =
                (math::sum(gradient), target.iter().map(|entry| entry.1).sum::<f32>());
            math::scale(gradient, mass / total);
            let mut loss = mass * total.ln();
            for &(class, weight) in target {
                gradient[class as usize] -= weight;
                loss += weight * (largest - logits[class as usize]);
            }
            loss
        },
    )
}

pub fn squared_error(estimate: &Tensor, target: &SparseRows) -> Tensor {
    summed_over_rows(
        estimate,
        target,
        2.0,
        #[inline(always)]
        |estimate, target, errors| {
            errors.copy_from_slice(estimate);
            for &(input, value) in target {
                errors[input as usize] -= value;
            }
            math::dot(errors, errors)
        },
    )
}

/// `of_row` returns a row's loss, and writes its gradient divided by `factor`.
fn summed_over_rows(
    rows: &Tensor,
    target: &SparseRows,
    factor: f32,
    of_row: impl Fn(&[f32], &[(u32, f32)], &mut [f32]) -> f32 + Sync,
) -> Tensor {
    let ((batch, width), target) = (sides(rows), Entries::of(target));
    let (part_rows, mut gradient, mut losses) =
        (rows_a_part(batch, width), unfilled(batch, width), vec![0.0; batch]);
    let outputs =
        values_mut(&mut gradient).chunks_mut(part_rows * width).zip(losses.chunks_mut(part_rows));
    in_parallel(
        values::<f32>(rows).chunks(part_rows * width).zip(outputs).enumerate(),
        |(part, (rows, (gradient, losses)))| {
            vectorised!(for (index, (row, gradient)) in
                rows.chunks(width).zip(gradient.chunks_mut(width)).enumerate()
            {
                losses[index] = of_row(row, target.row(part * part_rows + index), gradient);
            })
        },
    );

    record(Tensor::from(math::sum(&losses)), &[rows], move |upstream| {
        let times = factor * values::<f32>(upstream)[0];
        in_parallel(values_mut(&mut gradient).chunks_mut(part_rows * width), |part| {
            vectorised!(math::scale(part, times))
        });
        vec![gradient]
    })
}
