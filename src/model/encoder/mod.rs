//! From a batch of scans to their codes. A new encoder is a file here, and a line in [`ENCODERS`].

mod set;
mod stack;

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Tensor, nn};

pub use stack::Stack;

use crate::{
    backend::Rows,
    settings::{Model, UsageError},
};

/// The names that `model.kind` may have.
const ENCODERS: &[(&str, Build)] = &[("stack", stack::build), ("set", set::build)];

/// Makes an encoder with its weights under `root`, for inputs of this height and width. Scans are one
/// row high. Weights are drawn from `rng`, so that a seed gives the same ones on every device.
type Build = fn(root: &nn::Path, &Model, [i64; 2], rng: &mut Pcg64) -> Result<Box<dyn Encoder>>;

pub trait Encoder: Send {
    fn code_size(&self) -> i64;

    /// `input` is `[batch, inputs]`. Outside training there must be no randomness.
    fn encode(&self, input: &Rows, training: bool) -> Code;

    /// The weights that have a row for each input, if the inputs meet no others. With them, a model
    /// can be updated to other access points without training it afresh.
    fn weights_by_input(&self) -> Vec<&Tensor> {
        Vec::new()
    }

    /// Itself, if it is nothing but layers one after another. Only those can be tied to the decoder,
    /// pretrained one at a time, or exported.
    fn as_stack(&self) -> Option<&Stack> {
        None
    }
}

pub struct Code {
    /// `[batch, code size]`.
    pub value: Tensor,
    /// The mean and log variance that `value` was drawn from, in a variational model.
    pub gaussian: Option<[Tensor; 2]>,
}

pub fn encoder_named_in(model: &Model) -> Result<Build> {
    Ok(UsageError::choose("model.kind", &model.kind, ENCODERS, |entry| entry.0)?.1)
}
