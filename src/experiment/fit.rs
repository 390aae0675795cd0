//! A locator from one survey.

use anyhow::Result;
use sha2::{Digest, Sha256};
use tch::Device;

use super::{Job, journal::Journal, protocol::fallback, validation::Validator};
use crate::{
    backend::derive_seed,
    features::{Draws, Examples, Features},
    locate::{Blueprint, Calibration, Locator, Neighbours, Reference},
    model::Architecture,
    settings::{Method, Model, Settings},
    survey::{Frame, Survey},
    train::{Trainer, phases},
};

pub fn fit(
    job: &Job,
    journal: &mut Journal,
    name: &str,
    survey: &Survey,
    validation: Option<&Survey>,
    members: usize,
) -> Result<Locator> {
    let Job { settings, device, dataset, .. } = *job;
    let locator =
        untrained(survey, Frame::around(survey, dataset.units), settings, members, device)?;
    if locator.networks.is_empty() {
        return Ok(locator);
    }
    let Features { atlas, places, .. } = locator.features();
    let examples = Examples::new(survey, locator.features(), device);
    let draws = Draws::new(&examples.position_sizes, survey.len(), atlas, places, settings);
    let validator = validation.map(|survey| Validator::new(&locator, survey, settings, device));
    let mut phases = phases(settings, &examples);
    if validation.is_none() {
        // With nothing to validate on, stop as far into each phase as the first fit did.
        for (phase, share) in phases.iter_mut().zip(journal.kept_shares()) {
            phase.stop_at = ((phase.steps as f64 * share).round() as usize).max(1);
        }
    }
    let layout = layout_hash(&locator)?;
    for (member, network) in locator.networks.iter().enumerate() {
        let name = if members > 1 { format!("{name} {}", member + 1) } else { name.into() };
        let seed = derive_seed(settings.seed, 1 + journal.networks_trained() as u64);
        journal.train(
            &name,
            &layout,
            &Trainer {
                network,
                examples: &examples,
                draws: &draws,
                settings,
                phases: &phases,
                seed,
            },
            validator.as_ref(),
        )?;
    }
    Ok(locator)
}

/// A hash of what a network's inputs, outputs and weights stand for.
fn layout_hash(locator: &Locator) -> Result<String> {
    let Features { vocabulary, encoding, places, .. } = locator.features();
    let weights = locator.networks[0].weights();
    let shapes: Vec<_> = weights.iter().map(|(name, weight)| (name, weight.size())).collect();
    let layout = (vocabulary, encoding.floor, &places.positions, shapes);
    Ok(format!("{:x}", Sha256::digest(serde_json::to_vec(&layout)?)))
}

pub fn untrained(
    survey: &Survey,
    frame: Frame,
    settings: &Settings,
    members: usize,
    device: Device,
) -> Result<Locator> {
    let features = Features::of(survey, frame, settings);
    let refines = settings.method == Method::Network
        && settings.head.neighbours > 0
        && features.atlas.kinds.any();
    let reference = match settings.method {
        Method::Network if refines => Reference::of(survey, &features).without_repeats(),
        Method::Network => Reference::default(),
        _ => Reference::of(survey, &features),
    };
    let architecture = (settings.method != Method::Knn).then(|| Architecture {
        model: Model {
            mirror: settings.model.mirror || settings.pairs_layers(),
            ..settings.model.clone()
        },
        head: settings.head.clone(),
        input_shape: features.vocabulary.shape(),
        has_decoder: settings.has_decoder(),
    });
    let blueprint = Blueprint {
        fallback: fallback(survey),
        features,
        architecture,
        members,
        neighbours: if refines {
            Neighbours::Refine(settings.head.neighbours)
        } else {
            Neighbours::None
        },
        calibration: Calibration::default(),
    };
    Locator::new(blueprint, reference, derive_seed(settings.seed, 0), device)
}
