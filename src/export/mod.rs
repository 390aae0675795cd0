//! A fitted locator as ONNX, from raw dBm to position. `docs/export.md` describes the model.

mod answers;

use anyhow::{Context, Result};
use prost::Message;

use crate::{
    features::{Features, MIN_DB_ABOVE_FLOOR},
    locate::Locator,
    method::OnnxInput,
    onnx::{
        Builder, Value,
        proto::{Entry, Model, OperatorSet, Type},
    },
    run::DataFacts,
    survey::ColumnIdentity,
};
use answers::output_answers;

/// The first with LayerNormalization.
const OPERATOR_SET: i64 = 17;
const IR_VERSION: i64 = 8;

#[derive(Clone, Copy)]
pub struct Contents {
    /// Whether the neighbours are left out.
    pub network_only: bool,
    /// Whether the code and the rebuilt scan are outputs too.
    pub has_autoencoder: bool,
}

pub fn to_onnx(locator: &Locator, title: &str, contents: Contents) -> Result<Vec<u8>> {
    let graph = &Builder::default();
    let Features { vocabulary, encoding, atlas, .. } = locator.features();
    let levels = graph.input("rssi_dbm", Type::Float, &[None, Some(vocabulary.len() as i64)]);
    let (weakest, strongest) = if matches!(vocabulary.columns, ColumnIdentity::Pixels { .. }) {
        (0.0, 255.0)
    } else {
        (-150.0, 0.0)
    };
    // Both comparisons fail for NaN.
    let is_heard = levels
        .and("Greater", levels.number(weakest))
        .and("And", levels.and("LessOrEqual", levels.number(strongest)));
    let with_gain = |gain_db: f32| {
        (levels - (encoding.floor - f64::from(gain_db)))
            .only_where(is_heard, levels.number(0.0))
            .apply("Relu")
    };
    let db_above_floor = with_gain(0.0);
    let has_signal = db_above_floor.sum().and("Greater", levels.number(0.0));

    let gains_db = [0.0].into_iter().chain(locator.calibration().gains_db.iter().copied());
    if !contents.has_autoencoder || atlas.kinds.any() {
        let input = OnnxInput {
            at_each_gain: gains_db.map(with_gain).collect(),
            network_only: contents.network_only,
        };
        output_answers(locator, &input, has_signal)?;
    }
    if contents.has_autoencoder {
        output_autoencoder(locator, db_above_floor, has_signal)?;
    }

    let metadata = [
        ("access_points", serde_json::to_string(&vocabulary.access_points)?),
        ("trained_on", title.into()),
    ];
    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "latentloc".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(graph.finish("locator")),
        opset_import: vec![OperatorSet { version: OPERATOR_SET }],
        metadata_props: metadata.map(|(key, value)| Entry { key: key.into(), value }).into(),
    };
    Ok(model.encode_to_vec())
}

/// What the file beside the model says, since not every runtime can read a model's metadata.
pub fn description(locator: &Locator, facts: &DataFacts) -> serde_json::Value {
    let Features { vocabulary, atlas, .. } = locator.features();
    serde_json::json!({
        "access_points": vocabulary.access_points,
        "origin": atlas.kinds.coordinates.then_some(atlas.frame.origin),
        "degrees": facts.units.degrees,
        "trained_on": facts.title,
    })
}

fn output_autoencoder(locator: &Locator, db_above_floor: Value, has_signal: Value) -> Result<()> {
    let graph = db_above_floor.builder;
    let Features { vocabulary, encoding, .. } = locator.features();
    let ensemble = locator
        .estimator()
        .ensemble()
        .context("this method has no network, and cannot be exported")?;
    let (code, decoded) = ensemble.autoencoder_to_onnx(db_above_floor)?;
    graph.output("code", code, &[None, Some(ensemble.autoencoder().encoder.code_size())]);
    if let Some([presence, dbm]) = decoded {
        let is_heard = presence
            .and("GreaterOrEqual", dbm.number(locator.heard_threshold()))
            .and("And", dbm.and("GreaterOrEqual", dbm.number(encoding.floor + MIN_DB_ABOVE_FLOOR)))
            .and("And", has_signal);
        graph.output(
            "rebuilt_dbm",
            dbm.only_where(is_heard, dbm.number(f64::NAN)),
            &[None, Some(vocabulary.len() as i64)],
        );
    }
    Ok(())
}
