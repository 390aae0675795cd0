//! [`super::neighbours`] in ONNX.

use super::{
    Refiner,
    neighbours::{MIN_NUGGET, Neighbours},
    onnx_table::RowBounds,
};
use crate::{
    features::{InputValues, POOLING},
    method::neural::onnx_layers,
    onnx::{
        Builder, Value,
        proto::{Attribute, Type},
    },
};

pub struct OnnxNeighbours<'a> {
    /// Both `[scans, neighbours]`.
    pub positions: Value<'a>,
    pub weights: Value<'a>,
    /// Both `[scans, 1]`: the least distance as the scan is, and at any gain.
    pub nearest: Value<'a>,
    pub novelty: Value<'a>,
}

/// `db_above_floor` has the scans as they are, and then with each of the calibration's gains.
pub fn search<'a>(db_above_floor: &[Value<'a>], refiner: &Refiner) -> OnnxNeighbours<'a> {
    let graph = db_above_floor[0].builder;
    let features = &refiner.features;
    let Neighbours { reference, encoding, index, is_surveyed, .. } = &refiner.neighbours;
    let is_surveyed =
        graph.constant(Type::Float, &[-1], is_surveyed.iter().map(|&is_so| is_so.into()));
    let width = features.vocabulary.len();
    let count = reference.positions.len().min(refiner.recipe.neighbours) as i64;
    let groups = graph.indices(features.siblings.group_of.iter().map(|&group| group as usize));
    let by_group =
        |values: Value<'a>| values.zero_rows(width).add_at(groups, values).gather(1, groups);
    let pool = |&db_above_floor: &Value<'a>| {
        let values = onnx_layers::values(db_above_floor, encoding) * is_surveyed;
        let mean = by_group(values) / by_group(values.apply("Sign")).at_least(1.0);
        values * f64::from(1.0 - POOLING) + mean * f64::from(POOLING)
    };
    let pooled: Vec<Value> = db_above_floor.iter().map(pool).collect();
    let side_by_side = pooled[0].with("Concat", &pooled[1..], vec![Attribute::int("axis", 1)]);

    let known = Known::new(graph, index.rows());
    let [rows, weights, nearest, novelty] =
        graph.for_each_row(side_by_side, (pooled.len() * width) as i64, |row| {
            let scan =
                |gain: usize| row.columns((gain * width) as i64, ((gain + 1) * width) as i64);
            let [distances, rows] = known.distances_to(scan(0)).least(count);
            let nearest = distances.columns(0, 1);
            let weights = kriging_weights(
                distances,
                known.distances_among(rows, count, width),
                nearest,
                count,
            );
            let at_other_gains =
                (1..pooled.len()).map(|gain| known.distances_to(scan(gain)).least(1)[0]);
            let novelty = at_other_gains.fold(nearest, |least, other| least.and("Min", other));
            [(rows, count), (weights, count), (nearest, 1), (novelty, 1)]
        });

    let positions = graph.indices(reference.positions.iter().copied()).gather(0, rows);
    OnnxNeighbours { positions, weights, nearest, novelty }
}

/// The training scans.
struct Known<'a> {
    bounds: RowBounds<'a>,
    inputs: Value<'a>,
    values: Value<'a>,
    /// Each row's sum of values.
    totals: Value<'a>,
}

impl<'a> Known<'a> {
    fn new(graph: &'a Builder, scans: &InputValues) -> Self {
        let flat = scans.flat();
        let bounds = RowBounds::new(graph, scans.iter().map(|scan| scan.len()));
        let totals = scans.iter().map(|row| row.levels.iter().map(|&value| f64::from(value)).sum());
        Self {
            inputs: bounds
                .column(Type::Int32, flat.access_points.iter().map(|&input| input.into())),
            values: bounds.column(Type::Float, flat.levels.iter().map(|&value| value.into())),
            totals: graph.constant(Type::Double, &[-1], totals),
            bounds,
        }
    }

    /// `[rows]` Sørensen distances from one dense scan. A row's overlap with it is the difference of
    /// a running sum at the row's two ends.
    fn distances_to(&self, scan: Value<'a>) -> Value<'a> {
        let overlaps = scan.gather(0, self.inputs).and("Min", self.values).cast(Type::Double);
        let running = overlaps.with(
            "CumSum",
            &[self.bounds.starts.number(0.0)],
            vec![Attribute::int("exclusive", 1)],
        );
        let shared = running.gather(0, self.bounds.ends) - running.gather(0, self.bounds.starts);
        sorensen(shared, self.totals + scan.cast(Type::Double).sum())
    }

    /// `[count, count]` Sørensen distances between some of the rows.
    fn distances_among(&self, rows: Value<'a>, count: i64, width: usize) -> Value<'a> {
        let slots = self.bounds.slots(rows);
        let readings = self.values.gather(0, slots).cast(Type::Double);
        let dense = readings.zero_rows(width).add_at(self.inputs.gather(0, slots), readings);
        let shared =
            dense.reshape(&[count, 1, -1]).and("Min", dense).sum().reshape(&[count, count]);
        let totals = self.totals.gather(0, rows);
        sorensen(shared, totals.reshape(&[count, 1]) + totals)
    }
}

/// `1 − 2·Σ min(a, b) / Σ (a + b)`
fn sorensen<'a>(shared: Value<'a>, total: Value<'a>) -> Value<'a> {
    shared * -2.0 / (total + f64::MIN_POSITIVE) + 1.0
}

/// As [`super::kriging::kriging_weights`].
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
    let covariance = likeness(between) + identity * nearest.at_least(MIN_NUGGET);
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
