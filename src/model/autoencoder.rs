//! An encoder, and the decoder that rebuilds its input.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Device, Tensor, nn};

use super::{Decoder, Encoder, encoder_named_in};
use crate::{
    backend::Rows,
    settings::{CodeKind, Model},
};

pub struct Autoencoder {
    pub encoder: Box<dyn Encoder>,
    /// None in the ablation with no autoencoder.
    pub decoder: Option<Decoder>,
    pub code_kind: CodeKind,
    pub device: Device,
}

impl Autoencoder {
    pub fn new(
        root: &nn::Path,
        model: &Model,
        input_shape: [i64; 2],
        has_decoder: bool,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let encoder = encoder_named_in(model)?(root, model, input_shape, rng)?;
        let inputs = input_shape[0] * input_shape[1];
        let decoder = match has_decoder {
            true => Some(Decoder::new(&(root / "decoder"), model, &*encoder, inputs, rng)?),
            false => None,
        };
        Ok(Self { encoder, decoder, code_kind: model.code_kind(), device: root.device() })
    }

    /// `[batch, code size]`, outside training.
    pub fn code(&self, input: &Rows) -> Tensor {
        self.encoder.encode(input, false).value
    }

    /// `[batch, inputs]`, outside training. None with no decoder.
    pub fn rebuild(&self, input: &Rows) -> Option<Tensor> {
        Some(self.decoder.as_ref()?.decode(&self.code(input)))
    }
}
