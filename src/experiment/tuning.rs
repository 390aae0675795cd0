//! Choosing nearest-neighbour settings on validation.

use anyhow::Result;
use rayon::prelude::*;
use tch::Device;

use super::{Parts, fit::untrained, score, validation};
use crate::{
    features::Features,
    locate::{Answer, Locator, NeighbourRule, Neighbours, Space},
    metrics::{self, Metrics},
    settings::{Auto, Distance, Knn, Layers, Method, Representation, Settings},
    survey::Survey,
};

const KS: [usize; 6] = [1, 3, 5, 11, 21, 41];
const WEIGHT_POWERS: [f64; 5] = [0.0, 1.0, 2.0, 4.0, 8.0];
const DISTANCES: [Distance; 3] = [Distance::Sorensen, Distance::Manhattan, Distance::Euclidean];
const REPRESENTATIONS: [Representation; 3] =
    [Representation::Powed, Representation::Exponential, Representation::Positive];

/// Tries every combination of what `knn` leaves open. The first of equals wins.
pub fn choose(
    locator: &Locator,
    validation: Option<&Survey>,
    method: Method,
    knn: &Knn,
) -> NeighbourRule {
    let candidates = candidates(method, knn);
    let Some(validation) = validation.filter(|_| candidates.len() > 1).map(validation::sample)
    else {
        return candidates[0];
    };
    let Locator { blueprint, reference, .. } = locator;
    let scans = blueprint.features.vocabulary.scans_of(&validation);
    let most = candidates.iter().map(|rule| rule.k).max().unwrap_or(1);

    let has_signal: Vec<bool> = scans.iter().map(|scan| locator.has_signal(scan)).collect();
    let mut errors = Vec::new();
    for rules in candidates.chunk_by(|a, b| (a.space, a.distance) == (b.space, b.distance)) {
        let NeighbourRule { space, distance, .. } = rules[0];
        let found =
            locator.index_for(space, distance).search(&locator.comparable(space, &scans), most);
        errors.par_extend(rules.par_iter().map(|rule| {
            let answers: Vec<_> = found
                .iter()
                .zip(&has_signal)
                .map(|(near, has_signal)| match has_signal {
                    true => {
                        Answer::bare(reference.ballot(rule, near).decide(&blueprint.features.atlas))
                    }
                    false => Answer::no_signal(),
                })
                .collect();
            let misses = metrics::misses(
                &answers,
                &validation,
                &blueprint.features.atlas,
                &blueprint.fallback,
            );
            metrics::ranking_error(misses.iter().flatten()).unwrap_or(f64::INFINITY)
        }));
    }
    *candidates
        .iter()
        .zip(errors)
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .expect("there are candidates")
        .0
}

/// The test figures of the `knn` preset on the same split, to show beside a model's.
pub fn baseline(
    parts: &Parts,
    model: &Features,
    settings: &Settings,
) -> Result<Option<(NeighbourRule, Metrics)>> {
    let (Some(test), Some(validation), true) =
        (&parts.test, &parts.validation, settings.baseline && model.atlas.kinds.any())
    else {
        return Ok(None);
    };
    let mut knn = Layers::default().preset("knn")?.resolve()?;
    // For latent-knn, those settings are the method's own.
    if settings.method != Method::LatentKnn {
        knn.knn = settings.knn;
    }
    let fit = |survey| untrained(survey, model.atlas.frame, &knn, 1, Device::Cpu);
    let rule = choose(&fit(&parts.first_fit)?, Some(validation), knn.method, &knn.knn);
    let mut locator = fit(&parts.train)?;
    locator.blueprint.neighbours = Neighbours::Decide(rule);
    Ok(Some((rule, metrics::summarise(score(&locator, test).1.iter().flatten()))))
}

fn candidates(method: Method, knn: &Knn) -> Vec<NeighbourRule> {
    fn options<T: Copy>(setting: Auto<T>, all: &[T]) -> Vec<T> {
        setting.0.map_or_else(|| all.to_vec(), |value| vec![value])
    }
    let (spaces, distances) = match method {
        Method::LatentKnn => (vec![Space::Code], options(knn.distance, &DISTANCES[1..])),
        _ => (
            options(knn.representation, &REPRESENTATIONS).into_iter().map(Space::Levels).collect(),
            options(knn.distance, &DISTANCES),
        ),
    };
    let mut rules = Vec::new();
    for &space in &spaces {
        for &distance in &distances {
            for k in options(knn.k, &KS) {
                for weight_power in options(knn.weight_power, &WEIGHT_POWERS) {
                    let rule =
                        |same_floor| NeighbourRule { k, distance, space, weight_power, same_floor };
                    rules.extend(options(knn.same_floor, &[true, false]).into_iter().map(rule));
                }
            }
        }
    }
    rules
}
