//! The default method: an ensemble of autoencoders with heads, refined by the nearest training scans.

mod collapse;
mod decode;
mod ensemble;
mod kriging;
mod onnx_decoder;
mod onnx_layers;
mod onnx_refine;
mod refine;
mod start;
mod training;
mod validation;

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tch::Device;

pub use ensemble::Ensemble;

use super::{Estimator, Fit, Journal, Method, OnnxInput, OnnxVotes, Stored, neighbours::Reference};
use crate::{
    estimate::Evidence,
    features::{Features, KnownScans},
    model::{Architecture, Head, encoder_named_in},
    settings::Settings,
    survey::Spot,
};
use refine::Refiner;

pub struct Neural;

struct Networks {
    ensemble: Ensemble,
    /// None in a model that keeps no training scans.
    refiner: Option<Refiner>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    architecture: Architecture,
    members: usize,
    /// How many training scans refine an answer. With 0, none is stored.
    neighbours: usize,
}

impl Method for Neural {
    fn name(&self) -> &'static str {
        "network"
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        encoder_named_in(&settings.model).map(drop)
    }

    fn learns_without_labels(&self, settings: &Settings) -> bool {
        settings.has_decoder()
    }

    fn ignores(&self, key: &str) -> bool {
        key.starts_with("knn.")
    }

    fn refit_needs_first_fit(&self, settings: &Settings) -> bool {
        settings.train.patience > 0
    }

    fn fit(&self, fit: &Fit, journal: &dyn Journal) -> Result<Box<dyn Estimator>> {
        let Fit { survey, features, settings, .. } = fit;
        let members = match fit.is_final {
            _ if settings.head.separate => Head::PARTS,
            true => settings.train.members,
            // One network is enough for the validation curves and the calibration.
            false => 1,
        };
        let ensemble = Ensemble::train(fit, members, journal)?;
        let refiner = (settings.head.neighbours > 0 && features.atlas.kinds.any()).then(|| {
            let reference = Reference::of(survey, features).without_repeats();
            Refiner::new(reference, settings.head.neighbours, features.clone())
        });
        Ok(Box::new(Networks { ensemble, refiner }))
    }

    fn load(
        &self,
        stored: &Stored,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Box<dyn Estimator>> {
        let Description { architecture, members, neighbours } =
            serde_json::from_value(stored.description.clone())?;
        let refiner = match neighbours {
            0 => None,
            count => Some(Refiner::new(
                Reference::from_tensors(&stored.tensors, &features)?,
                count,
                features.clone(),
            )),
        };
        let ensemble = Ensemble::load(architecture, members, &stored.tensors, features, device)?;
        Ok(Box::new(Networks { ensemble, refiner }))
    }
}

impl Estimator for Networks {
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence> {
        let atlas = &self.ensemble.features.atlas;
        self.ensemble.in_batches(scans, |scans, input| {
            let mut ballots = self.ensemble.ballots(input);
            let novelties = match &self.refiner {
                Some(refiner) => refiner.refine(&mut ballots, scans),
                None => self.ensemble.novelties(input),
            };
            ballots
                .par_iter()
                .zip(novelties)
                .map(|(ballot, novelty)| ballot.evidence(atlas, novelty))
                .collect()
        })
    }

    fn save(&self) -> Result<Stored> {
        let description = Description {
            architecture: self.ensemble.architecture.clone(),
            members: self.ensemble.members(),
            neighbours: self.refiner.as_ref().map_or(0, |refiner| refiner.count),
        };
        let scans = self.refiner.iter().flat_map(|refiner| refiner.reference.to_tensors());
        Ok(Stored {
            description: serde_json::to_value(description)?,
            tensors: self.ensemble.to_tensors().chain(scans).collect(),
        })
    }

    fn novelties(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        match &self.refiner {
            Some(refiner) => refiner.nearest_distances(scans, hidden),
            None => self.ensemble.in_batches(scans, |_, input| self.ensemble.novelties(input)),
        }
    }

    fn ensemble(&self) -> Option<&Ensemble> {
        Some(&self.ensemble)
    }

    fn reference(&self) -> Option<&Reference> {
        self.refiner.as_ref().map(|refiner| &refiner.reference)
    }

    fn network_alone(&self, scans: &KnownScans) -> Option<Vec<Spot>> {
        let is_more = self.ensemble.members() > 1 || self.refiner.is_some();
        (is_more && !self.ensemble.architecture.head.separate)
            .then(|| self.ensemble.first_spots(scans))
    }

    fn to_onnx<'a>(&self, input: &OnnxInput<'a>) -> Result<OnnxVotes<'a>> {
        let (votes, probabilities) = self.ensemble.to_onnx(input.at_each_gain[0])?;
        Ok(match &self.refiner {
            None => votes,
            Some(_) if input.network_only => OnnxVotes { is_whole: false, ..votes },
            Some(refiner) => {
                let [positions, weights, novelty] =
                    onnx_refine::votes(&input.at_each_gain, probabilities, refiner);
                OnnxVotes {
                    all_votes: votes.floor_votes.add_at(positions, weights),
                    novelty: Some(novelty),
                    ..votes
                }
            }
        })
    }
}
