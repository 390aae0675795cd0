//! The code and the rebuilt scan, in ONNX.

use anyhow::Result;

use super::{
    Ensemble,
    onnx_layers::{code, forward, input, row_moments, values},
};
use crate::{
    features::{EXPONENTIAL_DB, Encoding},
    model::LEVEL_UNIT,
    onnx::Value,
    settings::{Input, Representation, Standardise},
};

impl Ensemble {
    /// The first member's code; and the presence and dBm of [`Self::decode`], if there is a decoder.
    pub fn autoencoder_to_onnx<'a>(
        &self,
        db_above_floor: Value<'a>,
    ) -> Result<(Value<'a>, Option<[Value<'a>; 2]>)> {
        let encoding = &self.features.encoding;
        let width = self.features.vocabulary.len();
        let values = values(db_above_floor, encoding);
        let input = input(values, encoding, width);
        let mut codes = Vec::new();
        let mut decoded = Vec::new();
        for network in &self.networks {
            let code = code(input, network)?;
            codes.push(code);
            let Some(decoder) = &network.autoencoder.decoder else { break };
            let outputs = decoder.layers.iter().fold(code, forward);
            decoded.push(if decoder.decodes_scans {
                let levels = outputs.columns(width as i64, 2 * width as i64);
                [
                    outputs.columns(0, width as i64),
                    to_dbm(levels * (LEVEL_UNIT * encoding.span), encoding),
                ]
            } else {
                [levels(outputs, values, encoding, width); 2]
            });
        }
        let sums = decoded.into_iter().reduce(|a, b| [a[0] + b[0], a[1] + b[1]]);
        Ok((codes[0], sums.map(|sums| sums.map(|sum| sum / self.members() as f64))))
    }
}

/// As [`Encoding::levels`].
fn levels<'a>(
    rebuilt: Value<'a>,
    original: Value<'a>,
    encoding: &Encoding,
    width: usize,
) -> Value<'a> {
    let Input { scale, exponent, .. } = encoding.input;
    let values = if encoding.input.standardise == Standardise::Scan {
        let [mean, deviation] = row_moments(original + encoding.silence(), width);
        rebuilt * deviation + mean
    } else {
        rebuilt * encoding.deviation + encoding.mean
    };
    let unit = (values / scale).at_least(1e-30);
    let db_above_floor = match encoding.input.representation {
        Representation::Positive => unit,
        Representation::Normalised => unit * encoding.span,
        Representation::Exponential => unit.apply("Log") * EXPONENTIAL_DB + encoding.span,
        Representation::Powed => unit.power(1.0 / exponent) * encoding.span,
    };
    to_dbm(db_above_floor, encoding)
}

fn to_dbm<'a>(db_above_floor: Value<'a>, encoding: &Encoding) -> Value<'a> {
    db_above_floor.apply("Relu").and("Min", db_above_floor.number(encoding.span)) + encoding.floor
}
