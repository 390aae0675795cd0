//! The default method: an ensemble of autoencoders with heads, refined by a radio map and the
//! nearest training scans.

mod collapse;
mod decode;
mod ensemble;
mod onnx_decoder;
mod onnx_layers;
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
pub use refine::Fusion;

use super::{Estimator, Fit, Journal, Method, OnnxInput, OnnxVotes, Stored, neighbours::Reference};
use crate::{
    estimate::Evidence,
    features::{Features, KnownScans},
    model::{Architecture, Head, encoder_named_in},
    settings::Settings,
    survey::Spot,
};
use refine::{Recipe, Refiner};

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
    #[serde(flatten)]
    recipe: Recipe,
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
        let refines = settings.head.neighbours > 0 && features.atlas.kinds.any();
        let mut refiner =
            refines.then(|| Refiner::fit(survey, Recipe::of(&settings.head), &ensemble));
        let validation = fit.validation_sample().filter(|_| settings.head.tune_fusion);
        if let Some((refiner, validation)) = refiner.as_mut().zip(validation) {
            refiner.tune(&validation, &ensemble);
        }
        let mut networks = Networks { ensemble, refiner };
        if let Some(parent) = fit.parent {
            networks.adopt_choices(parent);
        }
        Ok(Box::new(networks))
    }

    fn load(
        &self,
        stored: &Stored,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Box<dyn Estimator>> {
        let Description { architecture, members, recipe } =
            serde_json::from_value(stored.description.clone())?;
        let refiner = match recipe.neighbours {
            0 => None,
            _ => Some(Refiner::load(&stored.tensors, recipe, features.clone())?),
        };
        let ensemble = Ensemble::load(architecture, members, &stored.tensors, features, device)?;
        Ok(Box::new(Networks { ensemble, refiner }))
    }
}

impl Estimator for Networks {
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence> {
        if let Some(refiner) = &self.refiner {
            return refiner.evidence(scans, &self.ensemble);
        }
        let atlas = &self.ensemble.features.atlas;
        self.ensemble.in_batches(scans, |_, input| {
            let ballots = self.ensemble.ballots(input);
            let pairs = ballots.par_iter().zip(self.ensemble.novelties(input));
            pairs.map(|(ballot, novelty)| ballot.evidence(atlas, novelty)).collect()
        })
    }

    fn save(&self) -> Result<Stored> {
        let description = Description {
            architecture: self.ensemble.architecture.clone(),
            members: self.ensemble.members(),
            recipe: self.refiner.as_ref().map(|refiner| refiner.recipe).unwrap_or_default(),
        };
        let scans = self.refiner.iter().flat_map(Refiner::to_tensors);
        Ok(Stored {
            description: serde_json::to_value(description)?,
            tensors: self.ensemble.to_tensors().chain(scans).collect(),
        })
    }

    fn novelties(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        match &self.refiner {
            Some(refiner) => refiner.neighbours.nearest_distances(scans, hidden),
            None => self.ensemble.in_batches(scans, |_, input| self.ensemble.novelties(input)),
        }
    }

    fn ensemble(&self) -> Option<&Ensemble> {
        Some(&self.ensemble)
    }

    fn reference(&self) -> Option<&Reference> {
        self.refiner.as_ref().map(|refiner| &refiner.neighbours.reference)
    }

    fn fusion(&self) -> Option<Fusion> {
        self.refiner.as_ref().map(|refiner| refiner.recipe.fusion)
    }

    fn adopt_choices(&mut self, other: &dyn Estimator) {
        if let Some((refiner, fusion)) = self.refiner.as_mut().zip(other.fusion()) {
            // Weights that were tuned with a radio map do not suit a model without, nor the reverse.
            if fusion.weighs_map() == refiner.recipe.fusion.weighs_map() {
                refiner.recipe.fusion = fusion;
            }
        }
    }

    fn network_alone(&self, scans: &KnownScans) -> Option<Vec<Spot>> {
        let is_more = self.ensemble.members() > 1 || self.refiner.is_some();
        (is_more && !self.ensemble.architecture.head.separate)
            .then(|| self.ensemble.first_spots(scans))
    }

    fn to_onnx<'a>(&self, input: &OnnxInput<'a>) -> Result<OnnxVotes<'a>> {
        let logits = self.ensemble.logits_to_onnx(input.at_each_gain[0])?;
        Ok(match &self.refiner {
            Some(refiner) if !input.network_only => refiner.to_onnx(input, logits),
            _ => OnnxVotes {
                is_whole: self.refiner.is_none(),
                ..self.ensemble.votes_to_onnx(logits)
            },
        })
    }
}
