//! An encoder, and the decoder that undoes it.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Device, Tensor, nn};

use super::{Architecture, Decoder, Encoder, encoder_named_in};
use crate::{backend::Rows, settings::CodeKind};

pub struct Autoencoder {
    pub encoder: Box<dyn Encoder>,
    /// None in the ablation with no autoencoder.
    pub decoder: Option<Decoder>,
    pub code_kind: CodeKind,
    pub device: Device,
}

impl Autoencoder {
    pub fn new(root: &nn::Path, architecture: &Architecture, rng: &mut Pcg64) -> Result<Self> {
        let model = &architecture.model;
        let encoder = encoder_named_in(model)?(root, model, architecture.input_shape, rng)?;
        let decoder = match architecture.has_decoder {
            true => Some(Decoder::new(&(root / "decoder"), architecture, &*encoder, rng)?),
            false => None,
        };
        Ok(Self { encoder, decoder, code_kind: model.code_kind(), device: root.device() })
    }

    /// `[batch, code size]`, outside training.
    pub fn code(&self, input: &Rows) -> Tensor {
        self.encoder.encode(input, false).value
    }
}
