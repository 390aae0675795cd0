//! From the code back to the input.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Tensor, nn};

use super::{
    Encoder,
    layer::{Layer, Map, SMALL_START, Style, activate},
};
use crate::{
    backend::Rows,
    settings::{Activation, DecoderShape, Model},
};

pub struct Decoder {
    /// At least one.
    layers: Vec<Layer>,
}

impl Decoder {
    pub fn new(
        path: &nn::Path,
        model: &Model,
        encoder: &dyn Encoder,
        inputs: i64,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let hidden = Style::hidden(model);
        let output = Style::output(model, model.output);
        let shape = model.decoder_shape();
        let is_tied = shape == DecoderShape::Tied;
        let mut dense = |widths: &[i64]| {
            let maps =
                Map::then_dense(Vec::new(), encoder.code_size(), &[widths, &[inputs]].concat());
            Layer::stack(path, &maps, hidden, output, rng)
        };
        let layers = match (shape, encoder.as_stack()) {
            (DecoderShape::Small, _) => dense(&[encoder.code_size()])?,
            (DecoderShape::Hidden(widths), _) => dense(&widths)?,
            // Of any other encoder, only the dense layers' widths can be mirrored.
            (DecoderShape::Mirror | DecoderShape::Tied, None) => {
                dense(&Vec::from_iter(model.encoder.iter().rev().skip(1).copied()))?
            }
            (DecoderShape::Mirror | DecoderShape::Tied, Some(stack)) => {
                let mut layers = Vec::new();
                for (index, layer) in stack.layers().iter().rev().enumerate() {
                    let style = if index + 1 == stack.layers().len() { output } else { hidden };
                    layers.push(layer.mirror(path / index, is_tied, style, rng)?);
                }
                layers
            }
        };
        // With a large first output, rebuilding would drown the head's gradient for a long while.
        if model.layer_norm && !is_tied {
            layers[layers.len() - 1].shrink(SMALL_START);
        }
        Ok(Self { layers })
    }

    /// The rebuilt input before the output activation, which cross-entropy needs.
    pub fn logits(&self, code: &Tensor) -> Tensor {
        let last = self.layers.len() - 1;
        let mut rows = Rows::Dense(code.shallow_clone());
        for layer in &self.layers[..last] {
            rows = Rows::Dense(layer.forward(&rows));
        }
        self.layers[last].affine(&rows)
    }

    pub fn decode(&self, code: &Tensor) -> Tensor {
        activate(self.output_activation(), self.logits(code))
    }

    pub fn output_activation(&self) -> Activation {
        self.mirror_of(0).activation
    }

    /// The layer that undoes the encoder's layer at `depth`.
    pub fn mirror_of(&self, depth: usize) -> &Layer {
        &self.layers[self.layers.len() - 1 - depth]
    }
}
