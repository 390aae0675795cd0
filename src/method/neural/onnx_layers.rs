//! The input representation and the layers, in ONNX.

use anyhow::{Context, Result};

use super::{Ensemble, decode::SOFTNESS};
use crate::{
    features::{EXPONENTIAL_DB, Encoding, Features},
    method::OnnxVotes,
    model::{Layer, Map, Network},
    onnx::{
        Value,
        proto::{Attribute, Type},
    },
    settings::{Activation, HeadKind, Input, Representation, Standardise},
};

impl Ensemble {
    /// `[scans, places]`: the mean of the heads' logits.
    pub fn logits_to_onnx<'a>(&self, db_above_floor: Value<'a>) -> Result<Value<'a>> {
        let Features { vocabulary, encoding, .. } = &*self.features;
        let input = input(values(db_above_floor, encoding), encoding, vocabulary.len());
        let mut sum = logits(input, &self.networks[0])?;
        for network in &self.networks[1..] {
            sum = sum + logits(input, network)?;
        }
        Ok(sum / self.members() as f64)
    }

    /// The votes of those logits, with nothing to refine them.
    pub fn votes_to_onnx<'a>(&self, logits: Value<'a>) -> OnnxVotes<'a> {
        let Features { atlas, places, .. } = &*self.features;
        let probabilities = logits.apply("Softmax").cast(Type::Double);
        let positions = logits.builder.indices(places.positions.iter().copied());
        let votes = probabilities.zero_rows(atlas.spots.len()).add_at(positions, probabilities);
        OnnxVotes {
            floor_votes: votes,
            all_votes: votes,
            softness_m: SOFTNESS * places.scale_m,
            novelty: None,
            is_whole: true,
        }
    }
}

/// As [`Encoding::values`].
pub fn values<'a>(db_above_floor: Value<'a>, encoding: &Encoding) -> Value<'a> {
    let Input { scale, exponent, .. } = encoding.input;
    match encoding.input.representation {
        Representation::Positive => db_above_floor * scale,
        Representation::Normalised => db_above_floor * (scale / encoding.span),
        Representation::Exponential => {
            ((db_above_floor / EXPONENTIAL_DB).apply("Exp") - 1.0) * encoding.silence()
        }
        Representation::Powed => {
            db_above_floor.power(exponent) * (scale / encoding.span.powf(exponent))
        }
    }
}

/// As [`Encoding::input`].
pub(super) fn input<'a>(values: Value<'a>, encoding: &Encoding, width: usize) -> Value<'a> {
    let dense = values + encoding.silence();
    match encoding.input.standardise {
        Standardise::None => dense,
        Standardise::Survey => (dense - encoding.mean) / encoding.deviation,
        Standardise::Scan => {
            let [mean, deviation] = row_moments(dense, width);
            (dense - mean) / deviation
        }
    }
}

pub(super) fn row_moments(rows: Value<'_>, width: usize) -> [Value<'_>; 2] {
    let mean = rows.sum() / width as f64;
    let centred = rows - mean;
    [mean, ((centred * centred).sum() / width as f64).apply("Sqrt").at_least(1e-6)]
}

pub(super) fn code<'a>(input: Value<'a>, network: &Network) -> Result<Value<'a>> {
    let encoder = network.autoencoder.encoder.as_stack().context(
        "only an encoder that is a stack of layers can be exported; train with model.kind=stack",
    )?;
    Ok(encoder.layers().iter().fold(input, forward))
}

fn logits<'a>(input: Value<'a>, network: &Network) -> Result<Value<'a>> {
    let code = code(input, network)?;
    let head = network.head.as_ref().filter(|head| matches!(head.kind, HeadKind::Places | HeadKind::Floors)).context(
        "the decoding of a multi-label or regression head cannot be exported; train with head.kind=places",
    )?;
    Ok(head.layers.iter().fold(code, forward))
}

pub(super) fn forward<'a>(rows: Value<'a>, layer: &Layer) -> Value<'a> {
    let weights = |tensor| rows.builder.weights(tensor);
    let parameters = Vec::from_iter([&layer.weight].into_iter().chain(&layer.bias).map(weights));
    let mut rows = match layer.map {
        Map::Dense { .. } => {
            rows.with("Gemm", &parameters, vec![Attribute::int("transB", layer.transposed.into())])
        }
        Map::Convolution(c) => {
            let mut geometry = vec![
                Attribute::ints("strides", c.stride),
                Attribute::ints("pads", c.padding.repeat(2)),
            ];
            let (operator, shape) =
                if layer.transposed { ("ConvTranspose", c.to) } else { ("Conv", c.from) };
            geometry
                .extend(layer.transposed.then(|| Attribute::ints("output_padding", c.left_over())));
            rows.reshape(&[&[-1], &shape[..]].concat())
                .with(operator, &parameters, geometry)
                .apply("Flatten")
        }
    };
    if let Some(norm) = &layer.norm {
        rows = rows.with("LayerNormalization", &norm.each_ref().map(weights), Vec::new());
    }
    match layer.activation {
        Activation::Linear => rows,
        Activation::Sigmoid => rows.apply("Sigmoid"),
        Activation::Tanh => rows.apply("Tanh"),
        Activation::Relu => rows.apply("Relu"),
        Activation::Elu => rows.apply("Elu"),
        Activation::Gelu => rows * ((rows / std::f64::consts::SQRT_2).apply("Erf") + 1.0) * 0.5,
    }
}
