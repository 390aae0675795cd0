//! The input representation and the layers, in ONNX.

use super::{builder::Value, proto::Attribute};
use crate::{
    features::{EXPONENTIAL_DB, Encoding},
    model::{Layer, Map, Network},
    settings::{Activation, Input, Representation, Standardise},
};

/// As [`Encoding::values`].
pub fn values<'a>(heights: Value<'a>, encoding: &Encoding) -> Value<'a> {
    let Input { scale, exponent, .. } = encoding.input;
    match encoding.input.representation {
        Representation::Positive => heights * scale,
        Representation::Normalised => heights * (scale / encoding.span),
        Representation::Exponential => {
            ((heights / EXPONENTIAL_DB).apply("Exp") - 1.0) * encoding.silence()
        }
        Representation::Powed => heights.power(exponent) * (scale / encoding.span.powf(exponent)),
    }
}

/// As [`Encoding::input`].
pub fn input<'a>(values: Value<'a>, encoding: &Encoding, width: usize) -> Value<'a> {
    let dense = values + encoding.silence();
    match encoding.input.standardise {
        Standardise::None => dense,
        Standardise::Survey => (dense - encoding.mean) / encoding.deviation,
        Standardise::Scan => {
            let centred = dense - dense.sum() / width as f64;
            centred / ((centred * centred).sum() / width as f64).apply("Sqrt").at_least(1e-6)
        }
    }
}

/// The head's outputs.
pub fn outputs<'a>(input: Value<'a>, network: &Network) -> Value<'a> {
    network
        .autoencoder
        .encoder
        .iter()
        .chain(network.head.iter().flat_map(|head| &head.layers))
        .fold(input, forward)
}

fn forward<'a>(rows: Value<'a>, layer: &Layer) -> Value<'a> {
    let weights = |tensor| rows.builder.weights(tensor);
    let parameters = Vec::from_iter([&layer.weight].into_iter().chain(&layer.bias).map(weights));
    let mut rows = match layer.map {
        Map::Dense { .. } => rows.with("Gemm", &parameters, Vec::new()),
        Map::Convolution(c) => {
            let geometry = vec![
                Attribute::ints("strides", c.stride),
                Attribute::ints("pads", c.padding.repeat(2)),
            ];
            rows.reshape(&[&[-1], &c.from[..]].concat())
                .with("Conv", &parameters, geometry)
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
