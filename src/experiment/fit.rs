//! A locator from one survey.

use anyhow::Result;
use tch::Device;

use super::{Job, journal::Journal, validation::Validator};
use crate::{
    backend::derive_seed,
    features::{Atlas, Encoding, Examples, Places, Vocabulary},
    locate::{Blueprint, Locator, Reference},
    model::Architecture,
    settings::{Method, Settings},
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
    let examples = examples_of(survey, &locator.blueprint, device);
    let validator = validation.map(|survey| Validator::new(&locator, survey, settings, device));
    let mut phases = phases(settings, &examples);
    if validation.is_none() {
        // With nothing to validate on, stop as far into each phase as the first fit did.
        for (phase, share) in phases.iter_mut().zip(journal.kept_shares()) {
            phase.stop_at = ((phase.steps as f64 * share).round() as usize).max(1);
        }
    }
    for (member, network) in locator.networks.iter().enumerate() {
        let name = if members > 1 { format!("{name} {}", member + 1) } else { name.into() };
        let seed = derive_seed(settings.seed, 1 + journal.networks_trained() as u64);
        journal.train(
            &name,
            &Trainer { network, examples: &examples, settings, phases: &phases, seed },
            validator.as_ref(),
        )?;
    }
    Ok(locator)
}

pub fn untrained(
    survey: &Survey,
    frame: Frame,
    settings: &Settings,
    members: usize,
    device: Device,
) -> Result<Locator> {
    let mut vocabulary = Vocabulary::of(survey, settings.input.keep_silent);
    if !settings.model.channels.is_empty() {
        vocabulary = vocabulary.with_related_together(survey);
    }
    let atlas = Atlas::of(survey, frame);
    let reference = Reference::of(survey, &vocabulary, &atlas);
    let architecture = (settings.method != Method::Knn).then(|| Architecture {
        model: settings.model.clone(),
        head: settings.head.clone(),
        input_shape: vocabulary.shape(),
        has_decoder: settings.has_decoder(),
    });
    let blueprint = Blueprint {
        encoding: Encoding::fit(settings.input, &survey.scans, vocabulary.len(), survey.columns),
        places: Places::of(&atlas, &settings.head),
        fallback: atlas.spots.first().cloned().unwrap_or_default(),
        vocabulary,
        atlas,
        architecture,
        members,
        neighbours: None,
        calibration: None,
    };
    Locator::new(blueprint, reference, derive_seed(settings.seed, 0), device)
}

pub fn examples_of(survey: &Survey, blueprint: &Blueprint, device: Device) -> Examples {
    Examples::new(
        survey,
        &blueprint.vocabulary,
        blueprint.encoding,
        &blueprint.atlas,
        &blueprint.places,
        device,
    )
}
