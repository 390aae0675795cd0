//! The refinement by neighbours of [`crate::locate::refine`], in ONNX.

use super::{
    builder::Value,
    network,
    proto::{Attribute, Type},
};
use crate::{
    features::POOLING,
    locate::{
        Locator, Space,
        refine::{EVEN_DISTANCE, LEAST_NUGGET, LEAST_WEIGHT, TRUST_STEEPNESS},
    },
    survey::Scans,
};

/// The neighbours' `[scans, count]` positions and votes, and `[scans, 1]` nearest distances.
pub fn votes<'a>(
    heights: Value<'a>,
    probabilities: Value<'a>,
    locator: &Locator,
    count: usize,
) -> [Value<'a>; 3] {
    let (graph, features, reference) = (heights.builder, locator.features(), &locator.reference);
    let (width, count) = (features.vocabulary.len(), count.min(reference.positions.len()) as i64);
    let values = network::values(heights, &locator.encoding_for(Space::Pooled));
    let groups = graph.indices(features.siblings.group_of.iter().map(|&group| group as usize));
    let by_group =
        |values: Value<'a>| values.zero_rows(width).add_at(groups, values).gather(1, groups);
    let mean = by_group(values) / by_group(values.apply("Sign")).at_least(1.0);
    let pooled = values * f64::from(1.0 - POOLING) + mean * f64::from(POOLING);

    let known = locator.comparable(Space::Pooled, &reference.scans);
    let [rows, weights, nearest] = graph.for_each_row(pooled, width as i64, |scan| {
        let [distances, rows, between] = search(scan, &known, width, count);
        let nearest = distances.columns(0, 1);
        [(rows, count), (kriging_weights(distances, between, nearest, count), count), (nearest, 1)]
    });

    let positions = graph.indices(reference.positions.iter().copied()).gather(0, rows);
    let places = graph.indices(features.places.of_position.iter().copied()).gather(0, positions);
    let votes = weights.at_least(LEAST_WEIGHT).power(2.0)
        * probabilities
            .with("GatherElements", &[places], vec![Attribute::int("axis", 1)])
            .apply("Sqrt");
    let odds = (nearest.at_least(LEAST_NUGGET) / EVEN_DISTANCE).power(-f64::from(TRUST_STEEPNESS));
    [positions, votes / (votes.sum() + f64::MIN_POSITIVE) * odds, nearest]
}

/// One scan's Sørensen distances to its nearest known rows, those rows, and their distances from
/// one another.
fn search<'a>(scan: Value<'a>, known: &Scans, width: usize, count: i64) -> [Value<'a>; 3] {
    let (graph, flat) = (scan.builder, known.flat());
    let longest = known.iter().map(|row| row.len()).max().unwrap_or(0);
    let mut end = 0;
    let bounds: Vec<usize> = [0]
        .into_iter()
        .chain(known.iter().map(|row| {
            end += row.len();
            end
        }))
        .collect();
    let (starts, ends) = (
        graph.indices(bounds[..known.len()].iter().copied()),
        graph.indices(bounds[1..].iter().copied()),
    );
    // The reading after the last is a silent one, for spare slots to point at.
    let inputs = graph.constant(
        Type::Int32,
        &[-1],
        flat.access_points.iter().map(|&input| input.into()).chain([0.0]),
    );
    let values = graph.constant(
        Type::Float,
        &[-1],
        flat.levels.iter().map(|&value| value.into()).chain([0.0]),
    );
    let totals = graph.constant(
        Type::Double,
        &[-1],
        known.iter().map(|row| row.levels.iter().map(|&value| f64::from(value)).sum()),
    );
    let sorensen =
        |shared: Value<'a>, total: Value<'a>| shared * -2.0 / (total + f64::MIN_POSITIVE) + 1.0;

    let overlaps = scan.gather(0, inputs).and("Min", values).cast(Type::Double);
    let running =
        overlaps.with("CumSum", &[starts.number(0.0)], vec![Attribute::int("exclusive", 1)]);
    let shared = running.gather(0, ends) - running.gather(0, starts);
    let [distances, rows] = sorensen(shared, totals + scan.cast(Type::Double).sum()).least(count);

    let of_rows = |table: Value<'a>| table.gather(0, rows).reshape(&[count, 1]);
    let slots = of_rows(starts) + graph.indices(0..longest);
    let slots = slots.only_where(slots.and("Less", of_rows(ends)), slots.number(flat.len() as f64));
    let readings = values.gather(0, slots).cast(Type::Double);
    let dense = readings.zero_rows(width).add_at(inputs.gather(0, slots), readings);
    let shared = dense.reshape(&[count, 1, -1]).and("Min", dense).sum().reshape(&[count, count]);
    [distances, rows, sorensen(shared, of_rows(totals) + totals.gather(0, rows))]
}

fn kriging_weights<'a>(
    distances: Value<'a>,
    between: Value<'a>,
    nearest: Value<'a>,
    count: i64,
) -> Value<'a> {
    let graph = distances.builder;
    let identity = graph.constant(
        Type::Double,
        &[count, count],
        (0..count * count).map(|cell| f64::from(cell % (count + 1) == 0)),
    );
    let likeness = |distances: Value<'a>| distances * -1.0 + 1.0;
    let sides = [likeness(distances).reshape(&[count, 1]), identity.sum()];
    let covariance = likeness(between) + identity * nearest.at_least(LEAST_NUGGET);
    let solved = (0..count).fold(
        covariance.with("Concat", &sides, vec![Attribute::int("axis", 1)]),
        |rows, step| {
            let pivot = rows.gather(0, graph.list(&[step]));
            rows - (rows.columns(step, step + 1) - identity.columns(step, step + 1))
                * (pivot / pivot.columns(step, step + 1))
        },
    );
    let [simple, ones] =
        [0, 1].map(|side| solved.columns(count + side, count + side + 1).reshape(&[count]));
    simple + ones * (likeness(simple.sum()) / ones.sum())
}
