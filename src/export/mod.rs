//! A fitted locator as ONNX, from raw dBm to position. `docs/export.md` describes the model.

use anyhow::Result;
use prost::Message;

use crate::{
    estimate::{MEDIAN_ITERATIONS, Status},
    features::{Atlas, Features},
    locate::Locator,
    method::{OnnxInput, OnnxVotes},
    onnx::{
        Builder, Value,
        proto::{Entry, Model, OperatorSet, Type},
    },
    survey::{ColumnIdentity, Name, Spot},
};

/// The first with LayerNormalization.
const OPERATOR_SET: i64 = 17;
const IR_VERSION: i64 = 8;
const PER_SCAN: &[Option<i64>] = &[None];

pub fn to_onnx(locator: &Locator, title: &str, network_only: bool) -> Result<Vec<u8>> {
    locator.check_can_locate()?;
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

    let calibration = locator.calibration();
    let with_other_gains = calibration.gains_db.iter().map(|&gain_db| with_gain(gain_db));
    let at_each_gain = [db_above_floor].into_iter().chain(with_other_gains).collect();
    let OnnxVotes { floor_votes, all_votes: votes, softness_m, novelty, is_whole } =
        locator.estimator().to_onnx(&OnnxInput { at_each_gain, network_only })?;

    let storey_of = graph.indices(atlas.storey_of.iter().copied());
    let storey =
        votes.zero_rows(atlas.storeys.len()).add_at(storey_of, floor_votes).largest_column();
    let votes = votes * storey_of.and("Equal", storey).cast(Type::Double);
    let example = votes
        .zero_rows(atlas.spots.len())
        .add_at(graph.indices(atlas.room_of.iter().copied()), votes)
        .largest_column();
    output_labels(atlas, example.only_where(has_signal, example.number(atlas.spots.len() as f64)));

    if atlas.kinds.coordinates {
        let output = |name, value: Value| {
            graph.output(
                name,
                value.only_where(has_signal, value.number(f64::NAN)).reshape(&[-1]),
                PER_SCAN,
            )
        };
        let (centre, distances) = geometric_median(atlas, votes, softness_m);
        for (axis, name) in ["x", "y"].into_iter().enumerate() {
            output(
                name,
                centre[axis] / atlas.frame.metres_per_unit[axis] + atlas.frame.origin[axis],
            );
        }
        if let Some(radius) = calibration.radius.filter(|_| is_whole) {
            output("radius_90", ((floor_votes * distances).sum() + radius.base_m) * radius.factor);
        }
    }
    let is_unfamiliar = novelty
        .zip(calibration.max_novelty)
        .map(|(novelty, most)| novelty.and("Greater", novelty.number(most)));
    let status = is_unfamiliar
        .map_or(storey.number(0.0), |flag| flag.cast(Type::Int64))
        .only_where(has_signal, storey.number(2.0));
    let statuses = graph.texts(
        [Status::Ok, Status::Unfamiliar, Status::NoSignal].map(|status| status.to_string()).into(),
    );
    graph.output("status", statuses.gather(0, status.reshape(&[-1])), PER_SCAN);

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

/// `example` is `[scans, 1]`: a position with the right labels, or one past the last for none.
fn output_labels(atlas: &Atlas, example: Value) {
    type Part = fn(&Spot) -> &Option<Name>;
    let parts: [(&str, bool, Part); 3] = [
        ("floor", atlas.kinds.floors, |spot| &spot.floor),
        ("building", atlas.kinds.buildings, |spot| &spot.building),
        ("room", atlas.kinds.rooms, |spot| &spot.room),
    ];
    for (name, _, part) in parts.into_iter().filter(|part| part.1) {
        let texts = atlas
            .spots
            .iter()
            .map(|spot| part(spot).as_deref().unwrap_or_default())
            .chain([""])
            .map(String::from);
        example.builder.output(
            name,
            example.builder.texts(texts.collect()).gather(0, example.reshape(&[-1])),
            PER_SCAN,
        );
    }
}

/// Its `[scans, 1]` coordinates, and its `[scans, positions]` distances.
fn geometric_median<'a>(
    atlas: &Atlas,
    votes: Value<'a>,
    softness_m: f64,
) -> ([Value<'a>; 2], Value<'a>) {
    let points = [0, 1].map(|axis| {
        votes.builder.constant(Type::Double, &[-1], atlas.points.iter().map(|point| point[axis]))
    });
    let mean = |weights: Value<'a>| points.map(|values| (weights * values).sum() / weights.sum());
    let squared = |centre: [Value<'a>; 2]| {
        (points[0] - centre[0]).power(2.0) + (points[1] - centre[1]).power(2.0)
    };
    let centre = (0..MEDIAN_ITERATIONS).fold(mean(votes), |centre, _| {
        mean(votes / (squared(centre) + softness_m.powi(2)).apply("Sqrt"))
    });
    (centre, squared(centre).apply("Sqrt"))
}
