//! From an estimator's votes to the outputs that say where a scan is, in ONNX.

use anyhow::Result;

use crate::{
    estimate::{MEDIAN_ITERATIONS, Status},
    features::Atlas,
    locate::Locator,
    method::{OnnxInput, OnnxVotes},
    onnx::{Value, proto::Type},
    survey::{Name, Spot},
};

const PER_SCAN: &[Option<i64>] = &[None];

pub fn output_answers<'a>(
    locator: &Locator,
    input: &OnnxInput<'a>,
    has_signal: Value<'a>,
) -> Result<()> {
    locator.check_can_locate()?;
    let graph = has_signal.builder;
    let atlas = &locator.features().atlas;
    let calibration = locator.calibration();
    let OnnxVotes { floor_votes, all_votes: votes, softness_m, novelty, is_whole } =
        locator.estimator().to_onnx(input)?;

    let storey_of = graph.indices(atlas.storey_of.iter().copied());
    let storey =
        votes.zero_rows(atlas.storeys.len()).add_at(storey_of, floor_votes).largest_column();
    let votes = votes * storey_of.and("Equal", storey).cast(Type::Double);
    let example = votes
        .zero_rows(atlas.spots.len())
        .add_at(graph.indices(atlas.room_of.iter().copied()), votes)
        .largest_column();
    output_labels(atlas, example.only_where(has_signal, example.number(atlas.spots.len() as f64)));

    // Each of these is also given in f32, for runtimes that cannot hand over doubles.
    let mut lengths = Vec::new();
    if atlas.kinds.coordinates {
        let (centre, distances) = geometric_median(atlas, votes, softness_m);
        for (axis, names) in [["x", "x_offset"], ["y", "y_offset"]].into_iter().enumerate() {
            lengths.push((
                names,
                centre[axis] / atlas.frame.metres_per_unit[axis],
                atlas.frame.origin[axis],
            ));
        }
        if let Some(radius) = calibration.radius.filter(|_| is_whole) {
            let radius = ((floor_votes * distances).sum() + radius.base_m) * radius.factor;
            lengths.push((["radius_90", "radius_90_f32"], radius, 0.0));
        }
    }
    let per_scan =
        |value: Value<'a>| value.only_where(has_signal, value.number(f64::NAN)).reshape(&[-1]);
    for &([name, _], offset, origin) in &lengths {
        graph.output(name, per_scan(offset + origin), PER_SCAN);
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
    for ([_, name], offset, _) in lengths {
        graph.output(name, per_scan(offset).cast(Type::Float), PER_SCAN);
    }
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
