//! The stacked autoencoder. Its variants are settings of this one type.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Tensor, nn};

use super::layer::{Layer, Map, Style, activate};
use crate::{
    backend::Rows,
    settings::{self, Activation},
};

const SMALL_START: f64 = 0.1;

pub struct Autoencoder {
    /// The last layer gives the code, or its mean.
    pub encoder: Vec<Layer>,
    /// Beside the last encoder layer, in a variational model.
    pub log_variance: Option<Layer>,
    /// From the code to the input. Empty in the ablation with no autoencoder.
    pub decoder: Vec<Layer>,
    dropout: f64,
}

/// `[batch, code size]`.
pub struct Code {
    pub value: Tensor,
    /// The mean and log variance that `value` was drawn from.
    pub gaussian: Option<[Tensor; 2]>,
}

impl Autoencoder {
    pub fn new(
        root: &nn::Path,
        model: &settings::Model,
        [height, width]: [i64; 2],
        has_decoder: bool,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let hidden =
            Style { bias: model.bias, layer_norm: model.layer_norm, activation: model.activation };
        let bare = |activation| Style { layer_norm: false, activation, ..hidden };
        let code = if model.variational {
            bare(Activation::Linear)
        } else {
            Style { activation: model.code_activation(), ..hidden }
        };

        let convolutions = Map::convolutions(
            [1, height, width],
            &model.channels,
            model.kernel,
            model.stride,
            model.kernel / 2,
        );
        let maps = Map::then_dense(convolutions, height * width, &model.encoder);
        let encoder = stack(&(root / "encoder"), &maps, hidden, code, rng)?;
        let code_map = maps[maps.len() - 1];
        let log_variance = model
            .variational
            .then(|| Layer::new(root / "log_variance", code_map, code, rng))
            .transpose()?;

        let path = root / "decoder";
        let small = (!model.mirror).then(|| vec![code_map.sides()[1]]);
        let decoder = match model.decoder.0.as_ref().or(small.as_ref()) {
            _ if !has_decoder => Vec::new(),
            Some(widths) => {
                let maps = Map::then_dense(
                    Vec::new(),
                    code_map.sides()[1],
                    &[widths, &[height * width][..]].concat(),
                );
                stack(&path, &maps, hidden, bare(model.output), rng)?
            }
            None => (encoder.iter().rev().enumerate())
                .map(|(index, layer)| {
                    let style =
                        if index + 1 == encoder.len() { bare(model.output) } else { hidden };
                    layer.mirror(&path / index, model.tied, style, rng)
                })
                .collect::<Result<_>>()?,
        };
        // LayerNorm ignores the first layer's scale, so starting it small only lets it learn sooner.
        // And a loud first output would make rebuilding drown the head's gradient for a long while.
        if model.layer_norm {
            encoder
                .first()
                .into_iter()
                .chain(decoder.last().filter(|_| !model.tied))
                .for_each(|layer| layer.shrink(SMALL_START));
        }
        Ok(Self { encoder, log_variance, decoder, dropout: model.dropout })
    }

    pub fn code_size(&self) -> i64 {
        self.encoder[self.encoder.len() - 1].map.sides()[1]
    }

    /// Outside training there is no dropout, and a variational code is its mean.
    pub fn encode(&self, input: &Rows, training: bool) -> Code {
        let top = self.encoder.len() - 1;
        let below = self.hidden(input, top, training);
        self.encode_at(top, below.as_ref().unwrap_or(input), training)
    }

    /// What the first `depth` layers make of the input. None at depth 0.
    pub fn hidden(&self, input: &Rows, depth: usize, training: bool) -> Option<Rows> {
        self.encoder[..depth].iter().fold(None, |rows, layer| {
            let output = layer.forward(rows.as_ref().unwrap_or(input));
            Some(Rows::Dense(output.dropout(self.dropout, training)))
        })
    }

    /// One encoder layer's output.
    pub fn encode_at(&self, depth: usize, below: &Rows, training: bool) -> Code {
        let mean = self.encoder[depth].forward(below);
        let Some(layer) = self.log_variance.as_ref().filter(|_| depth + 1 == self.encoder.len())
        else {
            return Code { value: mean, gaussian: None };
        };
        let log_variance = layer.forward(below);
        let value = if training {
            &mean + (&log_variance * 0.5).exp() * mean.randn_like()
        } else {
            mean.shallow_clone()
        };
        Code { value, gaussian: Some([mean, log_variance]) }
    }

    /// The rebuilt input before the output activation, which cross-entropy needs.
    pub fn decode_to_logits(&self, code: &Tensor) -> Tensor {
        let (last, hidden) =
            self.decoder.split_last().expect("only a model with a decoder decodes");
        last.affine(&hidden.iter().fold(Rows::Dense(code.shallow_clone()), |rows, layer| {
            Rows::Dense(layer.forward(&rows))
        }))
    }

    pub fn decode(&self, code: &Tensor) -> Tensor {
        activate(self.output_activation(), self.decode_to_logits(code))
    }

    pub fn output_activation(&self) -> Activation {
        self.decoder.last().map_or(Activation::Linear, |layer| layer.activation)
    }

    /// The decoder layer that undoes the encoder layer at `depth`.
    pub fn mirror_of(&self, depth: usize) -> &Layer {
        &self.decoder[self.decoder.len() - 1 - depth]
    }
}

pub(super) fn stack(
    path: &nn::Path,
    maps: &[Map],
    hidden: Style,
    last: Style,
    rng: &mut Pcg64,
) -> Result<Vec<Layer>> {
    let style = |index| if index + 1 == maps.len() { last } else { hidden };
    maps.iter()
        .enumerate()
        .map(|(index, &map)| Layer::new(path / index, map, style(index), rng))
        .collect()
}
