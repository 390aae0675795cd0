//! Losses against sparse targets, which work out their gradients in the same pass.

use tch::Tensor;

use super::{Entries, math, memory::Buffer, rows_per_part, sides, values, vectorised};
use crate::backend::{SparseRows, shim::Kernel, threads::in_parallel};

pub fn cross_entropy(logits: &Tensor, target: &SparseRows) -> Kernel {
    summed_over_rows(
        logits,
        target,
        1.0,
        #[inline(always)]
        |logits, target, gradient| {
            let largest = math::largest(logits);
            for (odds, logit) in gradient.iter_mut().zip(logits) {
                *odds = math::exp(logit - largest);
            }
            let total = math::sum(gradient);
            let mass = target.iter().map(|entry| entry.1).sum::<f32>();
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

pub fn squared_error(estimate: &Tensor, target: &SparseRows) -> Kernel {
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

pub fn scan_error(outputs: &Tensor, target: &SparseRows) -> Kernel {
    summed_over_rows(
        outputs,
        target,
        1.0,
        #[inline(always)]
        |outputs, target, gradient| {
            let (logits, levels) = outputs.split_at(outputs.len() / 2);
            let (of_logits, of_levels) = gradient.split_at_mut(logits.len());
            // The levels' half of the gradient first serves to hold each logit's softplus.
            for ((logit, sigmoid), softplus) in
                logits.iter().zip(&mut *of_logits).zip(&mut *of_levels)
            {
                let odds = math::exp(-logit.abs());
                *softplus = math::ln(1.0 + odds) + if *logit > 0.0 { *logit } else { 0.0 };
                *sigmoid = if *logit > 0.0 { 1.0 } else { odds } / (1.0 + odds);
            }
            let mut loss = math::sum(of_levels);
            of_levels.fill(0.0);
            for &(input, level) in target {
                let input = input as usize;
                let error = levels[input] - level;
                let slope = error.clamp(-1.0, 1.0);
                of_logits[input] -= 1.0;
                of_levels[input] = slope;
                loss += slope * (error - 0.5 * slope) - logits[input];
            }
            loss
        },
    )
}

/// `of_row` returns a row's loss, and writes its gradient divided by `factor`.
fn summed_over_rows(
    rows: &Tensor,
    target: &SparseRows,
    factor: f32,
    of_row: impl Fn(&[f32], &[(u32, f32)], &mut [f32]) -> f32 + Sync,
) -> Kernel {
    let (batch, width) = sides(rows);
    let rows = values::<f32>(rows);
    let target = Entries::of(target);
    let part_rows = rows_per_part(batch, width);
    let [mut gradient, losses] =
        Buffer::fill(batch, [width, 1], part_rows, |first_row, [gradient, losses]| {
            vectorised!(for (row, (gradient, loss)) in
                (first_row..).zip(gradient.chunks_mut(width).zip(losses))
            {
                *loss = of_row(&rows[row * width..][..width], target.row(row), gradient);
            })
        });

    Kernel::new(Tensor::from(math::sum(losses.values())), move |upstream| {
        let times = factor * values::<f32>(upstream)[0];
        in_parallel(gradient.values_mut().chunks_mut(part_rows * width), |part| {
            vectorised!(math::scale(part, times))
        });
        vec![gradient.into_tensor()]
    })
}
