//! A fitted locator as ONNX, from raw dBm to position. `docs/export.md` describes the model.

mod builder;
mod network;
mod proto;
mod refinement;

use anyhow::{Result, ensure};
use prost::Message;

use crate::{
    features::{Atlas, Features},
    locate::{Locator, Neighbours, Status, decode::SOFTNESS, votes::MEDIAN_ITERATIONS},
    settings::HeadKind,
    survey::{ColumnIdentity, Name, Spot},
};
use builder::{Builder, Value};
use proto::{Entry, Model, OperatorSet, Type};

/// The first with LayerNormalization.
const OPERATOR_SET: i64 = 17;
const IR_VERSION: i64 = 8;
const PER_SCAN: &[Option<i64>] = &[None];

pub fn to_onnx(locator: &Locator, title: &str, network_only: bool) -> Result<Vec<u8>> {
    check_exportable(locator, network_only)?;
    let (graph, Features { vocabulary, encoding, atlas, places, .. }) =
        (&Builder::default(), locator.features());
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
    let heights_with = |gain_db: f32| {
        (levels - (encoding.floor - f64::from(gain_db)))
            .only_where(is_heard, levels.number(0.0))
            .apply("Relu")
    };
    let heights = heights_with(0.0);
    let has_signal = heights.sum().and("Greater", levels.number(0.0));

    let input = network::input(network::values(heights, encoding), encoding, vocabulary.len());
    let outputs = locator
        .networks
        .iter()
        .map(|member| network::outputs(input, member))
        .reduce(|sum, more| sum + more);
    let logits =
        outputs.expect("an exportable model has a network") / locator.networks.len() as f64;
    let probabilities = logits.apply("Softmax").cast(Type::Double);
    let head_votes = probabilities
        .zero_rows(atlas.spots.len())
        .add_at(graph.indices(places.positions.iter().copied()), probabilities);
    let (mut votes, mut novelty) = (head_votes, None);
    if let (Neighbours::Refine(count), false) = (locator.blueprint.neighbours, network_only) {
        let others =
            locator.blueprint.calibration.gains_db.iter().map(|&gain_db| heights_with(gain_db));
        let all_heights: Vec<Value> = [heights].into_iter().chain(others).collect();
        let [positions, weights, nearest] =
            refinement::votes(&all_heights, probabilities, locator, count);
        (votes, novelty) = (votes.add_at(positions, weights), Some(nearest));
    }

    let storey_of = graph.indices(atlas.storey_of.iter().copied());
    let storey =
        votes.zero_rows(atlas.storeys.len()).add_at(storey_of, head_votes).largest_column();
    let votes = votes * storey_of.and("Equal", storey).cast(Type::Double);
    let example = votes
        .zero_rows(atlas.spots.len())
        .add_at(graph.indices(atlas.room_of.iter().copied()), votes)
        .largest_column();
    output_labels(atlas, example.only_where(has_signal, example.number(atlas.spots.len() as f64)));

    // The calibration is the whole model's, so a part of it goes without.
    let is_whole = novelty.is_some() || locator.blueprint.neighbours == Neighbours::None;
    let calibration = &locator.blueprint.calibration;
    if atlas.kinds.coordinates {
        let output = |name, value: Value| {
            graph.output(
                name,
                value.only_where(has_signal, value.number(f64::NAN)).reshape(&[-1]),
                PER_SCAN,
            )
        };
        let (centre, distances) = geometric_median(atlas, votes, SOFTNESS * places.scale_m);
        for (axis, name) in ["x", "y"].into_iter().enumerate() {
            output(
                name,
                centre[axis] / atlas.frame.metres_per_unit[axis] + atlas.frame.origin[axis],
            );
        }
        if let Some(radius) = calibration.radius.filter(|_| is_whole) {
            output("radius_90", ((head_votes * distances).sum() + radius.base_m) * radius.factor);
        }
    }
    let is_unfamiliar = novelty
        .zip(calibration.most_novelty)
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

fn check_exportable(locator: &Locator, network_only: bool) -> Result<()> {
    locator.check_can_locate()?;
    locator.autoencoder()?;
    ensure!(
        network_only || !matches!(locator.blueprint.neighbours, Neighbours::Decide(_)),
        "the nearest-neighbour search among codes cannot be exported; --network-only exports the network with its own head"
    );
    let kind = locator.networks[0].head.as_ref().map(|head| head.kind);
    ensure!(
        matches!(kind, Some(HeadKind::Places | HeadKind::Floors)),
        "the decoding of a multi-label or regression head cannot be exported; train with head.kind=places"
    );
    Ok(())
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
