//! Adam and AdamW in one pass over the weights.

use tch::Tensor;

use super::{rows_a_part, values, values_mut, vectorised};
use crate::backend::shim::in_parallel;

/// Keeps the moments of an idle weight from decaying into subnormal numbers, which are slow.
const TRACE: f32 = 1e-30;

#[derive(Clone, Copy)]
pub struct AdamStep {
    pub betas: [f64; 2],
    pub epsilon: f32,
    /// With the first moment's bias corrected.
    pub rate: f32,
    /// The root of the second moment is divided by this.
    pub correction: f32,
    /// Adam adds this times the weight to the gradient, and AdamW multiplies the weight by `shrink`.
    pub l2: f32,
    pub shrink: f32,
}

/// `gradients`, end to end, line up with the flat `weights` and the two rows of `moments`.
pub fn adam(weights: &mut Tensor, moments: &mut Tensor, gradients: &[Tensor], step: AdamStep) {
    let gradients: Vec<Tensor> = gradients.iter().map(Tensor::contiguous).collect();
    let gradients: Vec<&[f32]> = gradients.iter().map(values).collect();
    let (count, part) = (weights.numel(), rows_a_part(weights.numel(), 1));
    let (first, second) = values_mut(moments).split_at_mut(count);
    let parts = values_mut(weights)
        .chunks_mut(part)
        .zip(first.chunks_mut(part).zip(second.chunks_mut(part)));
    in_parallel(parts.enumerate(), |(index, (weights, (first, second)))| {
        let (mut skip, mut done) = (index * part, 0);
        for gradient in &gradients {
            let ours = &gradient[skip.min(gradient.len())..];
            vectorised!(update(
                &mut weights[done..],
                &mut first[done..],
                &mut second[done..],
                ours,
                step
            ));
            (skip, done) =
                (skip.saturating_sub(gradient.len()), (done + ours.len()).min(weights.len()));
        }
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
    let (rate, epsilon) = (step.rate * step.correction, step.epsilon * step.correction);
    for ((weight, gradient), (first, second)) in
        weights.iter_mut().zip(gradients).zip(first.iter_mut().zip(second))
    {
        let gradient = gradient + step.l2 * *weight;
        *first += new_first * (gradient + TRACE - *first);
        *second += new_second * (gradient * gradient + TRACE - *second);
        *weight = *weight * step.shrink - rate * *first / (second.sqrt() + epsilon);
    }
}
