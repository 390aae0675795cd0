//! The optimisers, in PyTorch's forms and with its default constants.
//!
//! They are written out because tch does not expose an optimiser's state, which a checkpoint needs.

use tch::Tensor;

use crate::{
    backend::ops::{self, AdamStep},
    settings::{self, UpdateRule as Rule},
};

const BETAS: [f64; 2] = [0.9, 0.999];
const RMSPROP_SMOOTHING: f64 = 0.99;
const EPSILON: f64 = 1e-8;

/// Where each of the [`Optimizer::rates`] stands.
const RATE: i64 = 0;
const CORRECTED_RATE: i64 = 1;
const ADAM_RATE: i64 = 2;
const ADAM_EPSILON: i64 = 3;
const SHRINK: i64 = 4;

pub struct Optimizer {
    settings: settings::Train,
    pub parameters: Vec<Tensor>,
    /// The parameters are views into this, so that one update covers them all.
    flat: Tensor,
    /// `[2, weights]`: the running first and second moments.
    pub moments: Tensor,
}

impl Optimizer {
    /// How many [`Self::rates`] there are.
    pub const RATES: usize = 5;

    pub fn new(mut parameters: Vec<Tensor>, settings: settings::Train) -> Self {
        let flat = flatten(&parameters);
        let sizes: Vec<i64> = parameters.iter().map(|parameter| parameter.numel() as i64).collect();
        for (parameter, part) in parameters.iter_mut().zip(flat.split_with_sizes(sizes, 0)) {
            parameter.set_data(&part.view(&*parameter.size()));
        }
        let moments = Tensor::zeros([2, flat.numel() as i64], (flat.kind(), flat.device()));
        Self { settings, parameters, flat, moments }
    }

    /// All the parameters, end to end.
    pub fn weights(&self) -> &Tensor {
        &self.flat
    }

    /// The numbers that change from step to step: minus the learning rate, the same with the first
    /// moment's bias corrected, that and ε both times the correction for the root of the second, and the
    /// factor by which AdamW shrinks the weights. `step` counts from 0.
    pub fn rates(learning_rate: f64, weight_decay: f64, step: usize) -> [f64; Self::RATES] {
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(step as f64 + 1.0));
        let corrected = -learning_rate / first;
        [
            -learning_rate,
            corrected,
            corrected * second.sqrt(),
            EPSILON * second.sqrt(),
            1.0 - learning_rate * weight_decay,
        ]
    }

    /// `rates` holds [`Self::rates`] on the device, so that a step reads nothing from the host.
    pub fn update(&self, gradients: &[Tensor], rates: &Tensor) {
        let weight_decay = self.settings.weight_decay();
        let clip_norm = self.settings.clip_norm;
        let rule = self.settings.update_rule();
        let mut weights = self.flat.shallow_clone();
        let clipped = (clip_norm > 0.0).then(|| {
            let gradient = flatten(gradients);
            [&gradient * ((gradient.norm() + 1e-6).reciprocal() * clip_norm).clamp_max(1.0)]
        });
        let gradients = clipped.as_ref().map_or(gradients, |clipped| clipped);
        if matches!(rule, Rule::Adam | Rule::Adamw) && ops::has_kernels(&weights) {
            let [adam_rate, epsilon, shrink] =
                [ADAM_RATE, ADAM_EPSILON, SHRINK].map(|index| rates.double_value(&[index]) as f32);
            let (l2, shrink) =
                if rule == Rule::Adam { (weight_decay as f32, 1.0) } else { (0.0, shrink) };
            let step = AdamStep { betas: BETAS, epsilon, rate: -adam_rate, l2, shrink };
            return ops::adam(&weights, &self.moments, gradients, step);
        }

        let [rate, corrected_rate, adam_rate, adam_epsilon, shrink] =
            [RATE, CORRECTED_RATE, ADAM_RATE, ADAM_EPSILON, SHRINK].map(|index| rates.get(index));
        let [mut first, mut second] = [0, 1].map(|index| self.moments.get(index));
        let mut gradient = flatten(gradients);

        if weight_decay > 0.0 && rule == Rule::Adamw {
            weights *= shrink;
        } else if weight_decay > 0.0 {
            gradient += &self.flat * weight_decay;
        }

        let (direction, rate) = match rule {
            Rule::Sgd { momentum } | Rule::Rmsprop { momentum } => {
                if matches!(rule, Rule::Rmsprop { .. }) {
                    _ = second.lerp_(&gradient.square(), 1.0 - RMSPROP_SMOOTHING);
                    gradient /= second.sqrt() + EPSILON;
                }
                first *= momentum;
                first += gradient;
                (first, rate)
            }
            Rule::Adam | Rule::Adamw => {
                _ = second.lerp_(&gradient.square(), 1.0 - BETAS[1]);
                let root = second.sqrt() + adam_epsilon;
                (first.lerp_(&gradient, 1.0 - BETAS[0]) / root, adam_rate)
            }
            Rule::Adamax => {
                second.copy_(&(&second * BETAS[1]).maximum(&(gradient.abs() + EPSILON)));
                (first.lerp_(&gradient, 1.0 - BETAS[0]) / second, corrected_rate)
            }
        };
        _ = weights.addcmul_(&direction, &rate);
    }
}

fn flatten(tensors: &[Tensor]) -> Tensor {
    Tensor::cat(&tensors.iter().map(|tensor| tensor.detach().reshape([-1])).collect::<Vec<_>>(), 0)
}
