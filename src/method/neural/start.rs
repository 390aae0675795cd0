//! The weights that training starts from, where those are not random.

use super::Ensemble;
use crate::{
    features::{Features, KnownScans},
    method::{Estimator, Fit, Journal},
    model::Architecture,
    settings::HeadKind,
    train::Start,
};

/// In an update, the networks take over the parent's if they can. `scans` are the survey's.
pub fn prepare(ensemble: &Ensemble, fit: &Fit, scans: &KnownScans, journal: &dyn Journal) -> Start {
    let features = &*ensemble.features;
    if let Some(parent) = fit.parent.and_then(Estimator::ensemble) {
        if can_inherit(ensemble, parent) {
            let inputs = parents_inputs(features, &parent.features);
            let places = parents_places(features, &parent.features);
            for (network, parent) in ensemble.networks.iter().zip(parent.networks.iter().cycle()) {
                network.inherit(parent, &inputs, &places);
            }
            return Start::Parent {
                has_new_positions: features
                    .atlas
                    .spots
                    .iter()
                    .any(|spot| parent.features.atlas.position_of(spot).is_none()),
            };
        }
        journal.note(
            "These layers cannot take over the parent's weights, so they are trained afresh.",
        );
    }

    // Random weights on an input that no label ever meets would only add noise to the code.
    let labelled = fit.survey.labelled_rows();
    if (1..scans.len()).contains(&labelled.len()) {
        let is_heard = features.vocabulary.heard_in(&scans.select(&labelled));
        let is_silent: Vec<bool> = is_heard.into_iter().map(|is_heard| !is_heard).collect();
        ensemble.networks.iter().for_each(|network| network.silence_inputs(&is_silent));
    }
    Start::Random
}

fn can_inherit(ensemble: &Ensemble, parent: &Ensemble) -> bool {
    let layers = |Architecture { model, head, decodes_scans, .. }: &Architecture| {
        (model.clone(), head.kind, head.hidden.clone(), head.channels.clone(), *decodes_scans)
    };
    layers(&ensemble.architecture) == layers(&parent.architecture)
        && ensemble.features.encoding.input == parent.features.encoding.input
        && matches!(ensemble.architecture.head.kind, HeadKind::Places | HeadKind::Floors)
        && !ensemble.autoencoder().encoder.weights_by_input().is_empty()
}

fn parents_inputs(features: &Features, parent: &Features) -> Vec<Option<usize>> {
    let matcher = parent.vocabulary.matcher();
    let names = features.vocabulary.access_points.iter();
    names.map(|name| matcher.input_of(name).map(|input| input as usize)).collect()
}

/// For each place, the parent's nearest on the same floor, or that of the same room.
fn parents_places(
    Features { atlas, places, .. }: &Features,
    parent: &Features,
) -> Vec<Option<usize>> {
    let nearest =
        |&position: &usize| parent.places.near(&parent.atlas, &atlas.spots[position], 1).pop();
    places.positions.iter().map(nearest).collect()
}
