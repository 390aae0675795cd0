//! Fitting the fusion's weights to a survey's validation scans.

use rayon::prelude::*;

use super::fusion::{Clues, Fusion};
use crate::{
    estimate::Answer,
    features::{Features, KnownScans},
    metrics,
    survey::{Survey, split},
};

/// How firmly the usual weights are held, as a number of validation positions. A survey with many more
/// gets what suits it, and one with a handful keeps the usual.
const PRIOR_POSITIONS: f64 = 20.0;
/// Each round tries every weight times and divided by e to this power.
const LOG_STEPS: [f64; 4] = [0.4, 0.4, 0.2, 0.1];

/// Minimises `error / usual error + (PRIOR_POSITIONS / positions) · Σ ln²(weight / usual weight)`.
/// `scans` and `clues` are those of `validation`.
pub fn tune(
    usual: Fusion,
    clues: &[Clues],
    scans: &KnownScans,
    validation: &Survey,
    features: &Features,
) -> Fusion {
    let error = |fusion: &Fusion| {
        let spot = |clues| fusion.ballot(clues, features).decide(&features.atlas);
        let spots: Vec<_> = clues.par_iter().map(spot).collect();
        let answers = Answer::all_uncalibrated(spots, scans, features);
        metrics::ranking_error(metrics::misses(&answers, validation, features).iter().flatten())
    };
    let Some(usual_error) = error(&usual).filter(|&error| error > 0.0) else { return usual };
    let firmness = PRIOR_POSITIONS / split::positions(validation).len() as f64;
    coordinate_descent(usual, firmness, |fusion| {
        error(fusion).map_or(f64::INFINITY, |error| error / usual_error)
    })
}

/// `relative_error` is 1 for `usual`. It has jumps, where a floor or room changes, so no gradient is used.
fn coordinate_descent(
    usual: Fusion,
    firmness: f64,
    relative_error: impl Fn(&Fusion) -> f64,
) -> Fusion {
    let moved = |log_factors: &[f64]| {
        let mut fusion = usual;
        for (weight, log_factor) in fusion.tunable().into_iter().zip(log_factors) {
            *weight *= log_factor.exp();
        }
        fusion
    };
    let mut best = { usual }.tunable().map(|_| 0.0);
    let mut least_cost = 1.0;
    for log_step in LOG_STEPS {
        for index in 0..best.len() {
            for step in [log_step, -log_step] {
                let mut trial = best;
                trial[index] += step;
                let penalty = firmness * trial.iter().map(|log| log * log).sum::<f64>();
                let cost = relative_error(&moved(&trial)) + penalty;
                if cost < least_cost {
                    best = trial;
                    least_cost = cost;
                    break;
                }
            }
        }
    }
    moved(&best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_moves_as_far_as_the_evidence_outweighs_the_prior() {
        let usual = Fusion::WITH_MAP;
        // The error is least with the head's weight e^0.8 times as large.
        let error = |fusion: &Fusion| ((fusion.head / usual.head).ln() - 0.8).powi(2) + 0.36;
        for (firmness, expected) in [(0.001, 0.8), (1.0, 0.4), (100.0, 0.0)] {
            let tuned = coordinate_descent(usual, firmness, error);
            assert!(((tuned.head / usual.head).ln() - expected).abs() < 1e-9, "{tuned:?}");
            assert_eq!(Fusion { head: usual.head, ..tuned }, usual);
        }
    }
}
