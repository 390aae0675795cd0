//! [`super::radio_map`] in ONNX.

use super::{
    Refiner,
    expected::expected_at_places,
    mixture::Expected,
    onnx_table::RowBounds,
    radio_map::{RadioMap, STRAY_CHANCE, USUAL_ERROR_DB, USUAL_READINGS},
};
use crate::onnx::{
    Value,
    proto::{Attribute, Type},
};

/// The `heard` and `levels` of each agreement, both `[scans, shortlist]` as `places` is.
pub fn agreements<'a>(
    db_above_floor: Value<'a>,
    places: Value<'a>,
    map: &RadioMap,
    refiner: &Refiner,
) -> [Value<'a>; 2] {
    let graph = places.builder;
    let width = map.weights.len() as i64;
    let count = refiner.shortlist_len() as i64;
    let rows =
        expected_at_places(&refiner.neighbours.reference, &refiner.guesses, &refiner.features);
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
        // Each of these is `[shortlist, slots]`.
        let inputs = all_inputs.gather(0, slots);
        let chances = all_chances.gather(0, slots);
        let weights = all_weights.gather(0, inputs);
        let levels = scan.gather(0, inputs);
        let heard_weights = weights * levels.apply("Sign");
        let level_weights = heard_weights * chances;
        let errors = levels - all_levels.gather(0, slots);

        let ln_1p = |values: Value<'a>| (values + 1.0).apply("Log");
        let total_weight = (all_weights * scan.apply("Sign")).sum();
        let heard = (heard_weights * ln_1p(chances / f64::from(STRAY_CHANCE))).sum()
            - total_weight * ln_1p((weights * chances).sum());
        let readings = level_weights.sum();
        let unexplained = (level_weights * errors * errors).sum()
            - (level_weights * errors).sum().power(2.0) / (readings + 1.0);
        let variance = (unexplained + f64::from(USUAL_READINGS * USUAL_ERROR_DB.powi(2)))
            / (readings + f64::from(USUAL_READINGS));
        let divisor = total_weight.at_least(1.0).apply("Sqrt");
        [heard, total_weight * variance.apply("Log") * -1.0]
            .map(|agreement| ((agreement / divisor).reshape(&[count]), count))
    })
}
