//! How far a figure, or a lead over the baseline, would hold at other test positions.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::outcomes::Outcome;
use crate::{
    metrics::{Metric, Miss},
    statistics::{mean, quantile},
    survey::Spot,
};

const RESAMPLES: usize = 2000;

/// A mean with its 95% interval.
#[derive(Clone, Copy)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn excludes_zero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

/// Of a headline `metric`, over the test scans of one fold, device or month, or else over all.
pub fn interval(outcome: &Outcome, metric: Metric, part: Option<&str>) -> Option<Interval> {
    let first = outcome.seeds.first()?;
    let rows = (0..first.predictions.len())
        .filter(|&row| part.is_none_or(|part| first.parts[row] == part));
    resample(
        rows.filter_map(|row| Some((&first.predictions[row].truth, score(outcome, row, metric)?)))
            .collect(),
    )
}

/// Of the method's figure less the baseline's, paired by test scan.
pub fn compare(method: &Outcome, baseline: &Outcome, metric: Metric) -> Option<Interval> {
    let scans = &method.seeds.first()?.predictions;
    let difference = |row: usize| {
        Some((&scans[row].truth, score(method, row, metric)? - score(baseline, row, metric)?))
    };
    resample((0..scans.len()).filter_map(difference).collect())
}

/// A scan's share in the metric, as a mean over seeds.
fn score(outcome: &Outcome, row: usize, metric: Metric) -> Option<f64> {
    let of_miss = |miss: &Miss| match metric {
        Metric::Mean2d => miss.error_2d,
        Metric::RoomPct => miss.wrong_room.map(|wrong| 100.0 * f64::from(!wrong)),
        _ => miss.is_on_right_floor().map(|right| 100.0 * f64::from(right)),
    };
    let scores = outcome.seeds.iter().map(|seed| of_miss(&seed.predictions.get(row)?.miss));
    mean(&scores.collect::<Option<Vec<_>>>()?)
}

/// Draws whole positions, since scans from one position err together.
fn resample(mut scores: Vec<(&Spot, f64)>) -> Option<Interval> {
    scores.sort_by(|a, b| a.0.cmp_position(b.0));
    let positions = scores.chunk_by(|a, b| a.0.cmp_position(b.0).is_eq());
    let positions: Vec<(f64, usize)> =
        positions.map(|scans| (scans.iter().map(|scan| scan.1).sum(), scans.len())).collect();
    if positions.len() < 2 {
        return None;
    }

    let pooled = |picks: &mut dyn Iterator<Item = usize>| {
        let (sum, scans) = picks.fold((0.0, 0), |(sum, scans), pick| {
            (sum + positions[pick].0, scans + positions[pick].1)
        });
        sum / scans as f64
    };
    let mut rng = Pcg64::seed_from_u64(0);
    let resample =
        |_| pooled(&mut (0..positions.len()).map(|_| rng.random_range(0..positions.len())));
    let means: Vec<f64> = (0..RESAMPLES).map(resample).collect();
    Some(Interval {
        mean: pooled(&mut (0..positions.len())),
        low: quantile(means.clone(), 0.025)?,
        high: quantile(means, 0.975)?,
    })
}
