//! [`super::radio_map`] in ONNX.

use super::{
    Refiner,
    expected::{Expected, expected_at_places},
    onnx_table::RowBounds,
    radio_map::{LEVEL_SCALE_DB, MAX_CHANCE, RadioMap, STRAY_CHANCE},
};
use crate::onnx::{
    Value,
    proto::{Attribute, Type},
};

/// The `heard`, `unheard` and `levels` of each agreement, all `[scans, shortlist]` as `places` is.
pub fn agreements<'a>(
    db_above_floor: Value<'a>,
    places: Value<'a>,
    map: &RadioMap,
    refiner: &Refiner,
) -> [Value<'a>; 3] {
    let graph = places.builder;
    let width = map.weights.len() as i64;
    let count = refiner.shortlist_len() as i64;
    let rows = expected_at_places(&refiner.neighbours.reference, &refiner.features);
    let bounds = RowBounds::new(graph, rows.iter().map(Vec::len));
    let column = |kind: Type, part: fn(&Expected) -> f64| {
        bounds.column(kind, rows.iter().flatten().map(part))
    };
    let all_inputs = column(Type::Int32, |expected| expected.input.into());
    let all_chances = column(Type::Float, |expected| expected.chance.into());
    let all_levels = column(Type::Float, |expected| expected.db_above_floor.into());
    let all_weights = graph.constant(Type::Float, &[-1], map.weights.iter().map(|&w| w.into()));

    let side_by_side =
        db_above_floor.with("Concat", &[places.cast(Type::Float)], vec![Attribute::int("axis", 1)]);
    graph.for_each_row(side_by_side, width + count, |row| {
        let scan = row.columns(0, width);
        let slots = bounds.slots(row.columns(width, width + count).cast(Type::Int64));
        // From here on, all are `[shortlist, slots]`.
        let inputs = all_inputs.gather(0, slots);
        let chances = all_chances.gather(0, slots);
        let weights = all_weights.gather(0, inputs);
        let levels = scan.gather(0, inputs);
        let heard_weights = weights * levels.apply("Sign");
        let level_weights = heard_weights * chances;
        let errors = levels - all_levels.gather(0, slots);
        let offsets = (level_weights * errors).sum() / (level_weights.sum() + 1.0);
        let errors = (errors - offsets) / f64::from(LEVEL_SCALE_DB);

        let ln_1p = |values: Value<'a>| (values + 1.0).apply("Log");
        let terms = [
            heard_weights * ln_1p(chances / f64::from(STRAY_CHANCE)),
            (weights - heard_weights) * ln_1p(chances * -f64::from(MAX_CHANCE)),
            level_weights * ln_1p(errors * errors) * -1.0,
        ];
        let divisor = (all_weights * scan.apply("Sign")).sum().at_least(1.0).apply("Sqrt");
        terms.map(|terms| (terms.sum().reshape(&[count]) / divisor, count))
    })
}
