//! Calibrating the radius and the `unfamiliar` status on held-out positions.
//!
//! Held-out scans are from the survey's own days and phones, and real ones will not be. So they are
//! corrupted first, in the default recipe's way whatever the model was trained with.

use anyhow::Result;
use rand::{SeedableRng, seq::index};
use rand_pcg::Pcg64;
use tch::Device;

use crate::{
    backend,
    features::Examples,
    locate::{Calibration, Evidence, Locator, Radius},
    settings::Layers,
    statistics::quantile,
    survey::{Scan, Scans, Survey, split},
};

const RADIUS_SCANS: usize = 1500;
const NOVELTY_SCANS: usize = 300;
const COVERAGE: f64 = 0.9;
/// In units of the survey's scale.
const LEAST_BASE: f64 = 0.005;
/// The shares of clean and of corrupted scans that should pass, and of shuffled ones that may.
const CLEAN_PASSING: f64 = 0.95;
const CORRUPTED_PASSING: f64 = 0.9;
const SHUFFLED_PASSING: f64 = 0.03;
/// What may be added to a scan's levels to make up for its phone's gain.
const GAINS_DB: [f32; 3] = [5.0, 10.0, -8.0];
const HIDDEN_SHARE: f64 = 0.1;

/// `train` is what the locator learnt from. With no `validation` there is no radius.
pub fn calibrate(
    locator: &Locator,
    train: &Survey,
    validation: Option<&Survey>,
    seed: u64,
) -> Result<Calibration> {
    let mut calibration = Calibration { gains_db: GAINS_DB.into(), ..Calibration::default() };
    match validation {
        Some(validation) => {
            calibration.radius = radius(locator, validation, seed)?;
            calibration.most_novelty = most_novelty(locator, validation, &Scans::default(), seed)?;
        }
        None => {
            // Some training positions stand in, hidden from the search for their own neighbours.
            let held = train.select(&split::hold_out(train, HIDDEN_SHARE, seed).held);
            let hidden = locator.features().vocabulary.scans_of(&held);
            if !held.is_empty() {
                calibration.most_novelty = most_novelty(locator, &held, &hidden, seed)?;
            }
        }
    }
    Ok(calibration)
}

/// `count` corrupted scans with their labels. A small survey's are each corrupted several times.
fn corrupted(
    locator: &Locator,
    survey: &Survey,
    count: usize,
    seed: u64,
) -> Result<(Scans, Survey)> {
    let survey =
        survey.select(&Vec::from_iter((0..count).map(|index| index * survey.len() / count)));
    let examples = Examples::new(&survey, locator.features(), Device::Cpu);
    backend::seed_torch(seed);
    let scans = examples.corrupted_levels(&Layers::default().resolve()?.corruption);
    Ok((scans, survey.select(&examples.order)))
}

/// Adding the median spread keeps an overconfident answer from getting a tiny radius.
fn radius(locator: &Locator, validation: &Survey, seed: u64) -> Result<Option<Radius>> {
    let (scans, truth) = corrupted(locator, validation, RADIUS_SCANS, seed)?;
    let frame = locator.features().atlas.frame;
    let mut pairs = Vec::new();
    for (evidence, label) in locator.evidence(&scans).into_iter().zip(&truth.labels) {
        if let (Some(Evidence { spread_m: Some(spread), spot, .. }), Some(xy)) =
            (evidence, label.spot.xy)
        {
            pairs.extend(spot.xy.map(|guess| (spread, frame.distance(guess, xy))));
        }
    }
    let Some(base_m) = quantile(pairs.iter().map(|pair| pair.0), 0.5) else { return Ok(None) };
    let base_m = base_m.max(LEAST_BASE * locator.features().places.scale_m);
    let ratios = pairs.iter().map(|(spread, error)| error / (spread + base_m));
    Ok(quantile(ratios, COVERAGE).map(|factor| Radius { factor, base_m }))
}

/// Low enough to catch nonsense, and no higher than another phone needs. But where even nonsense
/// looks familiar, as with very few access points, letting clean scans pass comes first.
fn most_novelty(
    locator: &Locator,
    held_out: &Survey,
    hidden: &Scans,
    seed: u64,
) -> Result<Option<f64>> {
    let vocabulary = &locator.features().vocabulary;
    let clean = vocabulary.scans_of(&held_out.evenly_spaced(NOVELTY_SCANS));
    let (corrupted, _) = corrupted(locator, held_out, NOVELTY_SCANS, seed)?;
    let mut rng = Pcg64::seed_from_u64(seed);
    let shuffle = |scan: Scan| {
        let inputs = index::sample(&mut rng, vocabulary.len(), scan.len());
        Vec::from_iter(inputs.iter().map(|input| input as u32).zip(scan.levels.to_vec()))
    };
    let shuffled: Scans = clean.iter().map(shuffle).collect();
    let all: Scans =
        clean.iter().chain(shuffled.iter()).chain(corrupted.iter()).map(Scan::readings).collect();
    let novelties = locator.least_novelties(&all, &[&[0.0], &GAINS_DB[..]].concat(), hidden);
    let (of_clean, rest) = novelties.split_at(clean.len());
    let (of_shuffled, of_corrupted) = rest.split_at(clean.len());
    let limit =
        |novelties: &[Option<f64>], share| quantile(novelties.iter().flatten().copied(), share);
    let limits = limit(of_shuffled, SHUFFLED_PASSING)
        .zip(limit(of_corrupted, CORRUPTED_PASSING))
        .zip(limit(of_clean, CLEAN_PASSING));
    Ok(limits.map(|((for_nonsense, for_other_phones), for_clean)| {
        for_nonsense.min(for_other_phones).max(for_clean)
    }))
}
