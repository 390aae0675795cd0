//! From the code back to the scan, or to the network's input.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Tensor, nn};

use super::{
    Architecture, Encoder,
    layer::{Layer, Map, SMALL_START, Style, activate},
};
use crate::{
    backend::{Rows, SparseRows},
    features::Encoding,
    settings::{Activation, DecoderShape},
};

/// A decoder of scans gives levels in units of this share of the span: about 5 dB, a usual error.
pub const LEVEL_UNIT: f64 = 0.05;
/// What it starts from: one access point in 20 is heard, about 20 dB above the floor.
const FIRST_OUTPUTS: [f64; 2] = [-3.0, 4.0];

pub struct Decoder {
    /// At least one.
    pub layers: Vec<Layer>,
    /// If so, its outputs are a logit for each access point that it is heard, and then each one's level.
    pub decodes_scans: bool,
}

/// Both `[batch, inputs]`.
pub struct Decoded {
    /// It rises with how sure it is that the access point is heard: a logit, or else the level itself.
    pub presence: Tensor,
    /// If it is heard.
    pub dbm: Tensor,
}

impl Decoder {
    pub fn new(
        path: &nn::Path,
        architecture: &Architecture,
        encoder: &dyn Encoder,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let Architecture { ref model, input_shape: [height, width], decodes_scans, .. } =
            *architecture;
        let outputs = height * width * if decodes_scans { 2 } else { 1 };
        let hidden = Style::hidden(model);
        let output = Style::output(model, model.output);
        let shape = model.decoder_shape();
        let is_tied = shape == DecoderShape::Tied;
        let mut dense = |widths: &[i64]| {
            let maps =
                Map::then_dense(Vec::new(), encoder.code_size(), &[widths, &[outputs]].concat());
            Layer::stack(path, &maps, hidden, output, rng)
        };
        let layers = match (shape, encoder.as_stack().filter(|_| !decodes_scans)) {
            (DecoderShape::Small, _) => dense(&[encoder.code_size()])?,
            (DecoderShape::Hidden(widths), _) => dense(&widths)?,
            // Only the dense layers' widths can be mirrored.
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
        let last = &layers[layers.len() - 1];
        // With a large first output, rebuilding would drown the head's gradient for a long while.
        if model.layer_norm && !is_tied {
            last.shrink(SMALL_START);
        }
        if let Some(bias) = last.bias.as_ref().filter(|_| decodes_scans) {
            for (mut half, first) in bias.detach().chunk(2, 0).into_iter().zip(FIRST_OUTPUTS) {
                half += first;
            }
        }
        Ok(Self { layers, decodes_scans })
    }

    /// `[batch, outputs]`, before any output activation, as the losses need them.
    pub fn outputs(&self, code: &Tensor) -> Tensor {
        let last = self.layers.len() - 1;
        let mut rows = Rows::Dense(code.shallow_clone());
        for layer in &self.layers[..last] {
            rows = Rows::Dense(layer.forward(&rows));
        }
        self.layers[last].affine(&rows)
    }

    /// `original` has the [`Encoding::values`] that the code was made from, if there are any.
    pub fn scan(
        &self,
        code: &Tensor,
        encoding: &Encoding,
        original: Option<&SparseRows>,
    ) -> Decoded {
        if !self.decodes_scans {
            let dbm = encoding.levels(&self.input(code, encoding), original);
            return Decoded { presence: dbm.shallow_clone(), dbm };
        }
        let mut halves = self.outputs(code).chunk(2, 1);
        let share_of_span = (&halves[1] * LEVEL_UNIT).clamp(0.0, 1.0);
        Decoded {
            presence: halves.swap_remove(0),
            dbm: share_of_span * encoding.span + encoding.floor,
        }
    }

    /// `[batch, inputs]`: the network's input, rebuilt. Of a scan, it is the mean over heard and not.
    pub fn input(&self, code: &Tensor, encoding: &Encoding) -> Tensor {
        if !self.decodes_scans {
            return activate(self.output_activation(), self.outputs(code));
        }
        let Decoded { presence, dbm } = self.scan(code, encoding, None);
        let values = encoding.values(&Rows::Dense((dbm - encoding.floor).relu()).to_sparse());
        encoding.input(values.with_values(&values.values * presence.sigmoid())).to_dense()
    }

    pub fn output_activation(&self) -> Activation {
        self.mirror_of(0).activation
    }

    /// The layer that undoes the encoder's layer at `depth`.
    pub fn mirror_of(&self, depth: usize) -> &Layer {
        &self.layers[self.layers.len() - 1 - depth]
    }
}
