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
    metrics::quantile,
    settings::Layers,
    survey::{Scan, Scans, Survey},
};

const SCANS: usize = 1500;
const COVERAGE: f64 = 0.9;
const LEAST_BASE_M: f64 = 0.01;
/// The shares of clean and of corrupted scans that should pass, and of shuffled ones that may.
const CLEAN_PASSING: f64 = 0.95;
const CORRUPTED_PASSING: f64 = 0.9;
const SHUFFLED_PASSING: f64 = 0.03;

pub fn calibrate(locator: &Locator, validation: &Survey, seed: u64) -> Result<Calibration> {
    // A small survey's scans are each corrupted several times.
    let survey = validation
        .select(&Vec::from_iter((0..SCANS).map(|index| index * validation.len() / SCANS)));
    let examples = Examples::new(&survey, locator.features(), Device::Cpu);
    backend::seed_torch(seed);
    let corrupted =
        locator.evidence(&examples.corrupted_levels(&Layers::default().resolve()?.corruption));

    let frame = locator.features().atlas.frame;
    let spread_and_error = |(evidence, &row): (&Option<Evidence>, &usize)| {
        let (evidence, truth) = (evidence.as_ref()?, survey.labels[row].spot.xy?);
        Some((evidence.spread_m?, frame.distance(evidence.spot.xy?, truth)))
    };
    let (spreads, errors): (Vec<f64>, Vec<f64>) =
        corrupted.iter().zip(&examples.order).filter_map(spread_and_error).unzip();
    Ok(Calibration {
        radius: radius(&spreads, &errors),
        most_novelty: most_novelty(locator, validation, &corrupted, seed),
    })
}

/// Adding the median spread keeps an overconfident answer from getting a tiny radius.
fn radius(spreads: &[f64], errors: &[f64]) -> Option<Radius> {
    let base_m = quantile(spreads, 0.5)?.max(LEAST_BASE_M);
    let ratios: Vec<f64> =
        errors.iter().zip(spreads).map(|(error, spread)| error / (spread + base_m)).collect();
    Some(Radius { factor: quantile(&ratios, COVERAGE)?, base_m })
}

/// Low enough to catch nonsense, and no higher than another phone needs. But where even nonsense
/// looks familiar, as with very few access points, letting clean scans pass comes first.
fn most_novelty(
    locator: &Locator,
    validation: &Survey,
    corrupted: &[Option<Evidence>],
    seed: u64,
) -> Option<f64> {
    let novelty = |found: &[Option<Evidence>], share| {
        quantile(&Vec::from_iter(found.iter().filter_map(|e| e.as_ref()?.novelty)), share)
    };
    let vocabulary = &locator.features().vocabulary;
    let (clean, mut rng) =
        (vocabulary.scans_of(&validation.evenly_spaced(SCANS / 2)), Pcg64::seed_from_u64(seed));
    let shuffle = |scan: Scan| {
        Vec::from_iter(
            index::sample(&mut rng, vocabulary.len(), scan.len())
                .iter()
                .map(|input| input as u32)
                .zip(scan.levels.to_vec()),
        )
    };
    let shuffled: Scans = clean.iter().map(shuffle).collect();

    let for_nonsense = novelty(&locator.evidence(&shuffled), SHUFFLED_PASSING)?;
    Some(
        for_nonsense
            .min(novelty(corrupted, CORRUPTED_PASSING)?)
            .max(novelty(&locator.evidence(&clean), CLEAN_PASSING)?),
    )
}
