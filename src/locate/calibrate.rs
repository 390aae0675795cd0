//! Calibrating the radius and the `unfamiliar` status on held-out scans.
//!
//! Real scans will come from more phones, and later, than any that can be held out. So these are
//! corrupted first, in the default recipe's way whatever the model was trained with.

use anyhow::Result;
use rand::{SeedableRng, seq::index};
use rand_pcg::Pcg64;
use tch::Device;

use super::{Calibration, Fitted, Locator, Radius};
use crate::{
    backend,
    estimate::Evidence,
    features::{Examples, KnownScans},
    settings::Layers,
    statistics::quantile,
    survey::{Scan, Survey, split::Splitter},
};

const RADIUS_SCANS: usize = 1500;
const RECALIBRATION_SCANS: usize = 750;
/// An update leaves most of a model as it was, so a greater ratio would be noise.
const MAX_RADIUS_CHANGE: f64 = 1.25;
const NOVELTY_SCANS: usize = 300;
/// Of the corruption in training, which is meant to be worse than most real use.
const RADIUS_CORRUPTION: f64 = 0.8;
const COVERAGE: f64 = 0.9;
/// In units of the survey's scale.
const MIN_BASE: f64 = 0.005;
/// The shares of clean and of corrupted scans that should pass, and of shuffled ones that may.
const CLEAN_PASSING: f64 = 0.95;
const CORRUPTED_PASSING: f64 = 0.9;
const SHUFFLED_PASSING: f64 = 0.03;
/// What may be added to a scan's levels to make up for its phone's gain.
const GAINS_DB: [f32; 3] = [5.0, 10.0, -8.0];
const HIDDEN_SHARE: f64 = 0.1;

/// `train` is what the model learnt from. With no `validation` there is no radius.
pub fn calibrate(
    fitted: &Fitted,
    train: &Survey,
    validation: Option<&Survey>,
    splitter: Splitter,
) -> Result<Calibration> {
    let seed = splitter.seed;
    let mut calibration = Calibration { gains_db: GAINS_DB.into(), ..Calibration::default() };
    match validation {
        _ if !fitted.features.atlas.kinds.any() => {}
        Some(validation) => {
            calibration.radius = radius(fitted, validation, seed)?;
            calibration.max_novelty =
                max_novelty(fitted, validation, &KnownScans::default(), seed)?;
        }
        None => {
            // Some training scans stand in, hidden from the search for their own neighbours.
            if let Ok(split) = splitter.without_drift().hold_out(train, HIDDEN_SHARE) {
                let held = train.select(&split.held);
                let hidden = fitted.features.vocabulary.scans_of(&held);
                calibration.max_novelty = max_novelty(fitted, &held, &hidden, seed)?;
            }
        }
    }
    Ok(calibration)
}

/// For an update, which has learnt from the parent's scans and so cannot hold any of them out.
///
/// Both models are tried on corrupted copies of those scans. That flatters them alike, so the parent's
/// radius, which was measured honestly, changes by the ratio of the radii that the two need there.
pub fn recalibrate(
    fitted: &Fitted,
    parent: &Locator,
    train: &Survey,
    splitter: Splitter,
) -> Result<Calibration> {
    let mut calibration = calibrate(fitted, train, None, splitter)?;
    let Some(radius) = parent.calibration().radius else { return Ok(calibration) };
    let known =
        train.select(&train.rows_where(|row| {
            parent.features().atlas.position_of(&train.labels[row].spot).is_some()
        }));
    let needed = |model: &Fitted| -> Result<Option<f64>> {
        if known.is_empty() {
            return Ok(None);
        }
        let pairs = spreads_and_errors(model, &known, RECALIBRATION_SCANS, 1.0, splitter.seed)?;
        Ok(factor_for(&pairs, radius.base_m))
    };
    let ratio = match (needed(fitted)?, needed(parent.fitted())?) {
        (Some(now), Some(before)) if before > 0.0 => now / before,
        _ => 1.0,
    };
    let factor = radius.factor * ratio.clamp(MAX_RADIUS_CHANGE.recip(), MAX_RADIUS_CHANGE);
    calibration.radius = Some(Radius { factor, ..radius });
    Ok(calibration)
}

/// `count` corrupted scans with their labels. A small survey's are each corrupted several times.
fn corrupted(
    fitted: &Fitted,
    survey: &Survey,
    count: usize,
    strength: f64,
    seed: u64,
) -> Result<(KnownScans, Survey)> {
    let survey =
        survey.select(&Vec::from_iter((0..count).map(|index| index * survey.len() / count)));
    let examples = Examples::new(&survey, &fitted.features, Device::Cpu);
    backend::seed_torch(seed);
    let scans =
        examples.corrupted_levels(&Layers::default().resolve()?.corruption.scaled(strength));
    Ok((scans, survey.select(&examples.order)))
}

fn radius(fitted: &Fitted, validation: &Survey, seed: u64) -> Result<Option<Radius>> {
    let pairs = spreads_and_errors(fitted, validation, RADIUS_SCANS, RADIUS_CORRUPTION, seed)?;
    Ok(fit_radius(&pairs, MIN_BASE * fitted.features.places.scale_m))
}

/// Of `count` corrupted scans.
fn spreads_and_errors(
    fitted: &Fitted,
    survey: &Survey,
    count: usize,
    strength: f64,
    seed: u64,
) -> Result<Vec<(f64, f64)>> {
    let (scans, truth) = corrupted(fitted, survey, count, strength, seed)?;
    let frame = fitted.features.atlas.frame;
    let mut pairs = Vec::new();
    for (evidence, label) in fitted.evidence(&scans).into_iter().zip(&truth.labels) {
        if let (Some(Evidence { spread_m: Some(spread), spot, .. }), Some(xy)) =
            (evidence, label.spot.xy)
        {
            pairs.extend(spot.xy.map(|guess| (spread, frame.distance(guess, xy))));
        }
    }
    Ok(pairs)
}

/// From pairs of spread and error. The base is the median spread, which keeps an overconfident
/// answer from getting a tiny radius. The factor is the 90th percentile of `error / (spread + base)`.
fn fit_radius(pairs: &[(f64, f64)], min_base_m: f64) -> Option<Radius> {
    let base_m = quantile(pairs.iter().map(|&(spread, _)| spread), 0.5)?.max(min_base_m);
    Some(Radius { factor: factor_for(pairs, base_m)?, base_m })
}

fn factor_for(pairs: &[(f64, f64)], base_m: f64) -> Option<f64> {
    quantile(pairs.iter().map(|(spread, error)| error / (spread + base_m)), COVERAGE)
}

fn max_novelty(
    fitted: &Fitted,
    held_out: &Survey,
    hidden: &KnownScans,
    seed: u64,
) -> Result<Option<f64>> {
    let vocabulary = &fitted.features.vocabulary;
    let clean = vocabulary.scans_of(&held_out.evenly_spaced(NOVELTY_SCANS));
    let (corrupted, _) = corrupted(fitted, held_out, NOVELTY_SCANS, 1.0, seed)?;
    let mut rng = Pcg64::seed_from_u64(seed);
    let shuffle = |scan: Scan| {
        let inputs = index::sample(&mut rng, vocabulary.len(), scan.len());
        Vec::from_iter(inputs.iter().map(|input| input as u32).zip(scan.levels.to_vec()))
    };
    let shuffled: KnownScans = clean.iter().map(shuffle).collect();
    let all: KnownScans =
        clean.iter().chain(shuffled.iter()).chain(corrupted.iter()).map(Scan::readings).collect();
    let novelties = fitted.least_novelties(&all, &[&[0.0], &GAINS_DB[..]].concat(), hidden);
    let (of_clean, rest) = novelties.split_at(clean.len());
    let (of_shuffled, of_corrupted) = rest.split_at(clean.len());
    Ok(fit_threshold(of_clean, of_corrupted, of_shuffled))
}

/// Low enough to catch shuffled scans, and no higher than corrupted ones need. But where even
/// shuffled scans look familiar, as with very few access points, letting clean ones pass comes first.
fn fit_threshold(
    clean: &[Option<f64>],
    corrupted: &[Option<f64>],
    shuffled: &[Option<f64>],
) -> Option<f64> {
    let passing =
        |novelties: &[Option<f64>], share| quantile(novelties.iter().flatten().copied(), share);
    let enough = passing(shuffled, SHUFFLED_PASSING)?.min(passing(corrupted, CORRUPTED_PASSING)?);
    Some(enough.max(passing(clean, CLEAN_PASSING)?))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_radius_holds_nine_in_ten_fresh_errors() {
        let mut rng = Pcg64::seed_from_u64(1);
        let mut draw = |count| -> Vec<(f64, f64)> {
            let pair = |_| {
                let spread = rng.random_range(1.0..9.0);
                (spread, -spread * rng.random::<f64>().ln())
            };
            (0..count).map(pair).collect()
        };
        let Radius { factor, base_m } = fit_radius(&draw(5000), 0.01).unwrap();
        assert!((base_m - 5.0).abs() < 0.2);
        let held = draw(5000)
            .iter()
            .filter(|(spread, error)| *error <= factor * (spread + base_m))
            .count();
        assert!((4425..4575).contains(&held), "{held}");
    }

    #[test]
    fn the_threshold_catches_shuffled_scans_unless_clean_ones_would_fail() {
        let from = |low: f64| -> Vec<Option<f64>> {
            (0..=100).map(|step| Some(low + f64::from(step))).collect()
        };
        assert_eq!(fit_threshold(&from(0.0), &from(50.0), &from(500.0)), Some(140.0));
        assert_eq!(fit_threshold(&from(0.0), &from(50.0), &from(110.0)), Some(113.0));
        assert_eq!(fit_threshold(&from(0.0), &from(50.0), &from(20.0)), Some(95.0));
        assert_eq!(fit_threshold(&[None], &from(50.0), &from(20.0)), None);
    }
}
