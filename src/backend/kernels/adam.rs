//! Adam and AdamW in one pass over the weights.

use tch::Tensor;

use super::{memory::disjoint_slices, rows_per_part, vectorised};
use crate::backend::threads::in_parallel;

/// Keeps the moments of an idle weight from decaying into subnormal numbers, which are slow.
const TRACE: f32 = 1e-30;

#[derive(Clone, Copy)]
pub struct AdamStep {
    pub betas: [f64; 2],
    /// Both with the moments' bias corrected.
    pub epsilon: f32,
    pub rate: f32,
    /// Adam adds this times the weight to the gradient, and AdamW multiplies the weight by `shrink`.
    pub l2: f32,
    pub shrink: f32,
}

/// `gradients`, end to end, line up with the flat `weights` and the two rows of `moments`.
pub fn adam(weights: &Tensor, moments: &Tensor, gradients: &[Tensor], step: AdamStep) {
    let gradients: Vec<Tensor> = gradients.iter().map(Tensor::contiguous).collect();
    let count = weights.numel();
    let part_size = rows_per_part(count, 1);
    disjoint_slices([weights, moments], &gradients, |[weights, moments], gradients| {
        let (first, second) = moments.split_at_mut(count);
        let parts = weights
            .chunks_mut(part_size)
            .zip(first.chunks_mut(part_size).zip(second.chunks_mut(part_size)));
        in_parallel(parts.enumerate(), |(part, (weights, (first, second)))| {
            // A part may begin within one gradient and go on through several more.
            let mut to_skip = part * part_size;
            let mut done = 0;
            for gradient in &gradients {
                let ours = &gradient[to_skip.min(gradient.len())..];
                vectorised!(update(
                    &mut weights[done..],
                    &mut first[done..],
                    &mut second[done..],
                    ours,
                    step
                ));
                to_skip = to_skip.saturating_sub(gradient.len());
                done = (done + ours.len()).min(weights.len());
            }
        });
    });
}

#[inline(always)]
fn update(
    weights: &mut [f32],
    first: &mut [f32],
    second: &mut [f32],
    gradients: &[f32],
    step: AdamStep,
) {
    let [new_first, new_second] = step.betas.map(|beta| (1.0 - beta) as f32);
    let AdamStep { rate, epsilon, .. } = step;
    for ((weight, gradient), (first, second)) in
        weights.iter_mut().zip(gradients).zip(first.iter_mut().zip(second))
    {
        let gradient = gradient + step.l2 * *weight;
        *first += new_first * (gradient + TRACE - *first);
        *second += new_second * (gradient * gradient + TRACE - *second);
        *weight = *weight * step.shrink - rate * *first / (second.sqrt() + epsilon);
    }
}
