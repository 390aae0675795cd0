//! Whether a method's lead over the baseline would hold at other test positions.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::outcomes::Outcome;
use crate::{
    metrics::{Metric, Miss},
    statistics::{mean, quantile},
    survey::Spot,
};

const RESAMPLES: usize = 2000;

/// The method's figure less the baseline's, with a 95% interval.
pub struct Difference {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

/// A scan's share in the headline `metric`.
fn score(miss: &Miss, metric: Metric) -> Option<f64> {
    match metric {
        Metric::Mean2d => miss.error_2d,
        Metric::RoomPct => miss.wrong_room.map(|wrong| 100.0 * f64::from(!wrong)),
        _ => miss.is_on_right_floor().map(|right| 100.0 * f64::from(right)),
    }
}

/// Pairs the two by test scan, averaged over seeds, and resamples whole positions, since scans
/// from one position err together.
pub fn compare(method: &Outcome, baseline: &Outcome, metric: Metric) -> Option<Difference> {
    let scans = &method.seeds.first()?.predictions;
    let average = |outcome: &Outcome, row: usize| {
        let scores =
            outcome.seeds.iter().map(|seed| score(&seed.predictions.get(row)?.miss, metric));
        mean(&scores.collect::<Option<Vec<_>>>()?)
    };
    let paired = (0..scans.len()).filter_map(|row| {
        Some((&scans[row].truth, average(method, row)? - average(baseline, row)?))
    });
    let mut paired: Vec<(&Spot, f64)> = paired.collect();
    paired.sort_by(|a, b| a.0.cmp_position(b.0));
    let positions = paired.chunk_by(|a, b| a.0.cmp_position(b.0).is_eq());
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
    Some(Difference {
        mean: pooled(&mut (0..positions.len())),
        low: quantile(means.clone(), 0.025)?,
        high: quantile(means, 0.975)?,
    })
}
