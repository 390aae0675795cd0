//! The refinement by neighbours of [`super::refine`], in ONNX.

use super::{
    onnx_layers,
    refine::{self, EVEN_DISTANCE, MIN_NUGGET, MIN_WEIGHT, Refiner, TRUST_STEEPNESS},
};
use crate::{
    features::{InputValues, POOLING},
    onnx::{
        Builder, Value,
        proto::{Attribute, Type},
    },
};

/// The neighbours' `[scans, count]` positions and votes, and each scan's `[scans, 1]` novelty.
///
/// `db_above_floor` has the scans as they are, and then with each of the calibration's gains.
pub fn votes<'a>(
    db_above_floor: &[Value<'a>],
    probabilities: Value<'a>,
    refiner: &Refiner,
) -> [Value<'a>; 3] {
    let graph = probabilities.builder;
    let Refiner { features, reference, count, index, is_surveyed } = refiner;
    let is_surveyed =
        graph.constant(Type::Float, &[-1], is_surveyed.iter().map(|&is_so| is_so.into()));
    let width = features.vocabulary.len();
    let count = reference.positions.len().min(*count) as i64;
    let groups = graph.indices(features.siblings.group_of.iter().map(|&group| group as usize));
    let by_group =
        |values: Value<'a>| values.zero_rows(width).add_at(groups, values).gather(1, groups);
    let pool = |&db_above_floor: &Value<'a>| {
        let values = onnx_layers::values(db_above_floor, &refine::encoding(features)) * is_surveyed;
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
    let places = graph.indices(features.places.of_position.iter().copied()).gather(0, positions);
    let votes = weights.at_least(MIN_WEIGHT).power(2.0)
        * probabilities
            .with("GatherElements", &[places], vec![Attribute::int("axis", 1)])
            .apply("Sqrt");
    let odds = (nearest.at_least(MIN_NUGGET) / EVEN_DISTANCE).power(-f64::from(TRUST_STEEPNESS));
    [positions, votes / (votes.sum() + f64::MIN_POSITIVE) * odds, novelty]
}

/// The training scans as compressed rows. The reading after the last is a silent one, for spare
/// slots to point at.
struct Known<'a> {
    starts: Value<'a>,
    ends: Value<'a>,
    inputs: Value<'a>,
    values: Value<'a>,
    /// Each row's sum of values.
    totals: Value<'a>,
    readings: usize,
    longest: usize,
}

impl<'a> Known<'a> {
    fn new(graph: &'a Builder, scans: &InputValues) -> Self {
        let flat = scans.flat();
        let mut bounds = vec![0];
        for scan in scans.iter() {
            bounds.push(bounds[bounds.len() - 1] + scan.len());
        }
        let inputs = flat.access_points.iter().map(|&input| input.into());
        let values = flat.levels.iter().map(|&value| value.into());
        let totals = scans.iter().map(|row| row.levels.iter().map(|&value| f64::from(value)).sum());
        Self {
            starts: graph.indices(bounds[..scans.len()].iter().copied()),
            ends: graph.indices(bounds[1..].iter().copied()),
            inputs: graph.constant(Type::Int32, &[-1], inputs.chain([0.0])),
            values: graph.constant(Type::Float, &[-1], values.chain([0.0])),
            totals: graph.constant(Type::Double, &[-1], totals),
            readings: flat.len(),
            longest: scans.iter().map(|scan| scan.len()).max().unwrap_or(0),
        }
    }

    /// `[rows]` Sørensen distances from one dense scan. A row's overlap with it is the difference of
    /// a running sum at the row's two ends.
    fn distances_to(&self, scan: Value<'a>) -> Value<'a> {
        let overlaps = scan.gather(0, self.inputs).and("Min", self.values).cast(Type::Double);
        let running = overlaps.with(
            "CumSum",
            &[self.starts.number(0.0)],
            vec![Attribute::int("exclusive", 1)],
        );
        let shared = running.gather(0, self.ends) - running.gather(0, self.starts);
        sorensen(shared, self.totals + scan.cast(Type::Double).sum())
    }

    /// `[count, count]` Sørensen distances between some of the rows.
    fn distances_among(&self, rows: Value<'a>, count: i64, width: usize) -> Value<'a> {
        let of_rows = |table: Value<'a>| table.gather(0, rows).reshape(&[count, 1]);
        let slots = of_rows(self.starts) + rows.builder.indices(0..self.longest);
        let slots = slots
            .only_where(slots.and("Less", of_rows(self.ends)), slots.number(self.readings as f64));
        let readings = self.values.gather(0, slots).cast(Type::Double);
        let dense = readings.zero_rows(width).add_at(self.inputs.gather(0, slots), readings);
        let shared =
            dense.reshape(&[count, 1, -1]).and("Min", dense).sum().reshape(&[count, count]);
        sorensen(shared, of_rows(self.totals) + self.totals.gather(0, rows))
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
