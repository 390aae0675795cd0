//! What training minimises: the head's loss, the reconstruction error, and penalties on the code.
//!
//! A new penalty is a file here, and a line in [`PENALTIES`].

mod batch_rows;
mod centre;
mod contractive;
mod reconstruction;
mod sparsity;
mod variational;

use tch::{Kind, Tensor, nn};

use super::{Code, Decoder, Network};
use crate::{
    backend::{Rows, SparseRows},
    features::{Batch, corrupt_rows},
    settings::{Activation, Corruption, Reconstruction, Settings},
};
pub use batch_rows::BatchRows;
use reconstruction::{input_error, scan_error};

const PENALTIES: &[Build] =
    &[sparsity::build, variational::build, contractive::build, centre::build];

/// Makes a penalty, or None if the settings do not ask for it.
type Build = fn(&Setup) -> Option<Box<dyn Penalty>>;

pub struct Setup<'a> {
    pub settings: &'a Settings,
    /// Where a penalty keeps parameters of its own, which are then trained with the network's.
    pub path: nn::Path<'a>,
    pub code_size: i64,
    pub places: i64,
}

pub trait Penalty {
    /// For the step to be replayed on a GPU, this must not read a value back to the host.
    fn term(&self, pass: &Pass) -> Option<Term>;
}

/// One batch on its way through the encoder.
pub struct Pass<'a> {
    /// `[batch, inputs]`, corrupted.
    pub input: &'a Rows,
    pub code: &'a Code,
    /// What made `code` from `input`, outside training.
    pub encode: &'a dyn Fn(&Rows) -> Code,
    /// Weights over places, which are all 0 for an unlabelled scan. None in pretraining.
    pub target: Option<&'a SparseRows>,
    /// The share of the phase that is done. None in validation.
    pub progress: Option<&'a Tensor>,
}

/// What a phase of training teaches. It trains every parameter that its loss depends on.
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
    /// Rebuilding alone, from a frozen code.
    Decoder,
}

impl Task {
    pub fn locates(self) -> bool {
        matches!(self, Self::Joint | Self::FineTune | Self::Head)
    }

    fn freezes_code(self) -> bool {
        matches!(self, Self::Head | Self::Decoder)
    }
}

pub struct Term {
    /// Its column in the history, which logs `value` before weighting.
    pub name: &'static str,
    pub value: Tensor,
    pub weighted: Tensor,
}

impl Term {
    pub fn new(name: &'static str, value: Tensor, weight: f64) -> Self {
        let weighted = if weight == 1.0 { value.shallow_clone() } else { &value * weight };
        Self { name, value, weighted }
    }

    pub fn total(terms: &[Self]) -> Tensor {
        terms[1..].iter().fold(terms[0].weighted.shallow_clone(), |sum, term| sum + &term.weighted)
    }
}

/// One network's loss.
pub struct Objective<'a> {
    pub network: &'a Network,
    settings: &'a Settings,
    penalties: Vec<Box<dyn Penalty>>,
}

impl<'a> Objective<'a> {
    /// Adds the penalties' parameters to the network's, so a network has one objective.
    pub fn new(network: &'a Network, settings: &'a Settings) -> Self {
        let setup = Setup {
            settings,
            path: network.root() / "loss",
            code_size: network.autoencoder.encoder.code_size(),
            places: network.head.as_ref().map_or(0, |head| head.slots.of_place.len() as i64),
        };
        Self {
            network,
            settings,
            penalties: PENALTIES.iter().filter_map(|build| build(&setup)).collect(),
        }
    }

    pub fn has_penalties(&self) -> bool {
        !self.penalties.is_empty()
    }

    /// `progress` is the share of the phase that is done, and None in validation.
    pub fn terms(
        &self,
        task: Task,
        batch: &Batch,
        rows: BatchRows,
        progress: Option<&Tensor>,
    ) -> Vec<Term> {
        let Network { autoencoder, head, .. } = self.network;
        let training = progress.is_some();
        let code = match task {
            Task::Layer(depth) => return self.layer_terms(depth, batch, progress),
            _ if task.freezes_code() => {
                tch::no_grad(|| autoencoder.encoder.encode(&batch.corrupted, false))
            }
            _ => autoencoder.encoder.encode(&batch.corrupted, training),
        };
        let mut terms = Vec::new();
        let head = head.as_ref().filter(|_| task.locates());
        if let Some(head) = head {
            let outputs = head.forward(&rows.to_locate().of(&code.value), training);
            terms.extend(head.losses(&outputs, &batch.target.part(rows.to_locate()), training));
        }
        if let Some(decoder) = &autoencoder.decoder
            && matches!(task, Task::Autoencoder | Task::Joint | Task::Decoder)
        {
            terms.push(self.reconstruction_term(decoder, task, &code.value, batch, rows));
        }
        if !task.freezes_code() {
            let pass = Pass {
                input: &batch.corrupted,
                code: &code,
                encode: &|input| autoencoder.encoder.encode(input, false),
                target: head.map(|_| &batch.target),
                progress,
            };
            terms.extend(self.penalties.iter().filter_map(|penalty| penalty.term(&pass)));
        }
        terms
    }

    fn reconstruction_term(
        &self,
        decoder: &Decoder,
        task: Task,
        code: &Tensor,
        batch: &Batch,
        rows: BatchRows,
    ) -> Term {
        let loss = &self.settings.loss;
        let range = rows.to_rebuild();
        let outputs = decoder.outputs(&range.of(code));
        let error = match self.settings.reconstruction() {
            Reconstruction::Scan => scan_error(&outputs, batch, range, loss.reduction),
            kind => input_error(
                outputs,
                decoder.output_activation(),
                &batch.clean().part(range),
                kind,
                loss.reduction,
            ),
        };
        let weight =
            if task == Task::Joint { loss.reconstruction_weight * rows.rebuilt_share } else { 1.0 };
        Term::new("reconstruction", error, weight)
    }

    /// The layer at `depth` and its mirror as an autoencoder of the frozen layers' output.
    fn layer_terms(&self, depth: usize, batch: &Batch, progress: Option<&Tensor>) -> Vec<Term> {
        let autoencoder = &self.network.autoencoder;
        let stack = autoencoder
            .encoder
            .as_stack()
            .expect("settings allow layer-wise pretraining only of a stack");
        let mirror =
            autoencoder.decoder.as_ref().expect("pretraining implies a decoder").mirror_of(depth);
        let loss = &self.settings.loss;
        let training = progress.is_some();

        let below = tch::no_grad(|| stack.hidden(batch.clean(), depth, false));
        let corruption = if training { self.settings.corruption } else { Corruption::default() };
        let corrupted_below =
            below.as_ref().map(|rows| corrupt_rows(Rows::Dense(rows.to_dense()), &corruption));
        let input = corrupted_below.as_ref().unwrap_or(&batch.corrupted);
        let code = stack.encode_at(depth, input, training);
        let code_rows = Rows::Dense(code.value.shallow_clone());
        let error = match &below {
            None => input_error(
                mirror.affine(&code_rows),
                mirror.activation,
                batch.clean(),
                self.settings.reconstruction(),
                loss.reduction,
            ),
            // A hidden layer's values are no probabilities, so their error is always squared.
            Some(below) => input_error(
                mirror.forward(&code_rows),
                Activation::Linear,
                below,
                Reconstruction::Squared,
                loss.reduction,
            ),
        };

        let mut terms = vec![Term::new("reconstruction", error, 1.0)];
        if depth + 1 == stack.layers().len() {
            let encode = &|input: &Rows| stack.encode_at(depth, input, false);
            let pass = Pass { input, code: &code, encode, target: None, progress };
            terms.extend(self.penalties.iter().filter_map(|penalty| penalty.term(&pass)));
        }
        terms
    }
}

/// The sum of `[batch, ...]` values, as a mean over the batch.
fn per_scan(values: Tensor) -> Tensor {
    values.sum(Kind::Float) / values.size()[0] as f64
}
