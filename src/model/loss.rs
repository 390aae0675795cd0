//! What training minimises. A new loss is one more [`Term`] in [`losses`].

use tch::{Kind, Tensor};

use super::{Code, Network, layer::activate};
use crate::{
    backend::{Rows, ops},
    features::{Batch, corrupt_rows},
    settings::{Activation, Loss, Reconstruction, Reduction, Settings, Sparsity},
};

/// What a phase of training teaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// One encoder layer and its mirror rebuild that layer's input.
    Layer(usize),
    Autoencoder,
    /// Locating and rebuilding together.
    Joint,
    /// Locating alone, through the whole encoder.
    FineTune,
    /// Locating alone, from a frozen code.
    Head,
}

pub struct Term {
    /// Its column in the history, which logs `value` before weighting.
    pub name: &'static str,
    pub value: Tensor,
    pub weighted: Tensor,
}

impl Term {
    pub fn new(name: &'static str, value: Tensor, weight: f64) -> Self {
        Self {
            name,
            weighted: if weight == 1.0 { value.shallow_clone() } else { &value * weight },
            value,
        }
    }

    pub fn total(terms: &[Self]) -> Tensor {
        terms[1..].iter().fold(terms[0].weighted.shallow_clone(), |sum, term| sum + &term.weighted)
    }
}

/// `progress` is the share of the phase that is done, and None in validation.
pub fn losses(
    network: &Network,
    task: Task,
    batch: &Batch,
    settings: &Settings,
    progress: Option<&Tensor>,
) -> Vec<Term> {
    let (autoencoder, loss, training) = (&network.autoencoder, &settings.loss, progress.is_some());
    if let Task::Layer(depth) = task {
        return layer_losses(network, depth, batch, settings, progress);
    }
    let code = autoencoder.encode(&batch.corrupted, training && task != Task::Head);
    let mut terms = Vec::new();
    if let Some(head) = network.head.as_ref().filter(|_| task != Task::Autoencoder) {
        terms.extend(head.losses(&head.forward(&code.value, training), &batch.target));
    }
    if matches!(task, Task::Autoencoder | Task::Joint) {
        let logits = autoencoder.decode_to_logits(&code.value);
        let value = reconstruction(logits, autoencoder.output_activation(), &batch.clean, loss);
        let weight = if task == Task::Joint { loss.reconstruction_weight } else { 1.0 };
        terms.push(Term::new("reconstruction", value, weight));
    }
    if task != Task::Head {
        terms.extend(code_penalties(&code, loss, progress));
    }
    terms
}

fn layer_losses(
    network: &Network,
    depth: usize,
    batch: &Batch,
    settings: &Settings,
    progress: Option<&Tensor>,
) -> Vec<Term> {
    let (autoencoder, loss, training) = (&network.autoencoder, &settings.loss, progress.is_some());
    let mirror = autoencoder.mirror_of(depth);
    let encode = |rows: &Rows| autoencoder.encode_at(depth, rows, training);
    let rows_of = |code: &Code| Rows::Dense(code.value.shallow_clone());
    let (code, value) = match tch::no_grad(|| autoencoder.hidden(&batch.clean, depth, false)) {
        None => {
            let code = encode(&batch.corrupted);
            let value = reconstruction(
                mirror.affine(&rows_of(&code)),
                mirror.activation,
                &batch.clean,
                loss,
            );
            (code, value)
        }
        Some(below) => {
            let corruption = if training { settings.corruption } else { Default::default() };
            let code = encode(&corrupt_rows(Rows::Dense(below.to_dense()), &corruption));
            // A hidden layer's values are no probabilities.
            let squared = Loss { reconstruction: Reconstruction::Squared, ..*loss };
            let value = reconstruction(
                mirror.forward(&rows_of(&code)),
                Activation::Linear,
                &below,
                &squared,
            );
            (code, value)
        }
    };
    let mut terms = vec![Term::new("reconstruction", value, 1.0)];
    if depth + 1 == autoencoder.encoder.len() {
        terms.extend(code_penalties(&code, loss, progress));
    }
    terms
}

/// The mean over the batch, of the sum or the mean over the inputs.
fn reconstruction(logits: Tensor, output: Activation, clean: &Rows, loss: &Loss) -> Tensor {
    let count = match loss.reduction {
        Reduction::Sum => logits.size()[0] as f64,
        Reduction::Mean => logits.numel() as f64,
    };
    let total = match loss.reconstruction {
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

fn code_penalties(code: &Code, loss: &Loss, progress: Option<&Tensor>) -> Vec<Term> {
    let per_scan = |values: Tensor| values.sum(Kind::Float) / values.size()[0] as f64;
    let sparsity = match loss.sparsity {
        Sparsity::None => None,
        Sparsity::L1 => Some(per_scan(code.value.abs())),
        // Σ KL(Bernoulli(target) ‖ Bernoulli(a unit's mean activation))
        Sparsity::Kl => {
            let (on, off) = (loss.sparsity_target, 1.0 - loss.sparsity_target);
            let mean = code.value.mean_dim(0, false, Kind::Float).clamp(1e-6, 1.0 - 1e-6);
            let cross_entropy = mean.log() * -on - (-mean).log1p() * off;
            Some((cross_entropy + (on * on.ln() + off * off.ln())).sum(Kind::Float))
        }
    };
    let mut terms =
        Vec::from_iter(sparsity.map(|value| Term::new("sparsity", value, loss.sparsity_weight)));
    if let Some([mean, log_variance]) = &code.gaussian {
        // KL(N(mean, variance) ‖ N(0, 1))
        let divergence = per_scan(mean.square() + log_variance.expm1() - log_variance) * 0.5;
        let mut term = Term::new("kl", divergence, loss.kl_weight);
        if let Some(progress) = progress.filter(|_| loss.kl_warmup > 0.0) {
            term.weighted = &term.weighted * (progress / loss.kl_warmup).clamp_max(1.0);
        }
        terms.push(term);
    }
    terms
}
