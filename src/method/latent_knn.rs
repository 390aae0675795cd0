//! Weighted nearest neighbours among the codes that one network gives the training scans.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Device;

use super::{
    Estimator, Fit, Journal, Method, OnnxInput, OnnxVotes, Stored,
    neighbours::{self, Index, NeighbourRule, Reference, Space},
    neural::Ensemble,
};
use crate::{
    estimate::Evidence,
    features::{Features, KnownScans, kind},
    model::{Architecture, encoder_named_in},
    settings::{Distance, Settings},
    survey::Spot,
};

const DISTANCES: [Distance; 2] = [Distance::Manhattan, Distance::Euclidean];

pub struct LatentKnn;

struct NearestCodes {
    network: Ensemble,
    reference: Reference,
    rule: NeighbourRule,
    index: Index<kind::Code>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    architecture: Architecture,
    rule: NeighbourRule,
}

impl Method for LatentKnn {
    fn name(&self) -> &'static str {
        "latent-knn"
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        encoder_named_in(&settings.model)?;
        ensure!(
            settings.train.members == 1,
            "latent-knn compares one network's codes; set train.members=1"
        );
        ensure!(
            settings.knn.distance.0 != Some(Distance::Sorensen),
            "the Sørensen distance needs values above 0, and a code has negative ones"
        );
        neighbours::check_can_tune(settings)
    }

    fn learns_without_labels(&self, settings: &Settings) -> bool {
        settings.has_decoder()
    }

    fn fit(&self, fit: &Fit, journal: &dyn Journal) -> Result<Box<dyn Estimator>> {
        ensure!(
            fit.features.atlas.kinds.any(),
            "latent-knn needs labelled scans; name the label columns, as in --column NAME=x"
        );
        let network = Ensemble::train(fit, 1, journal)?;
        let reference = Reference::of(fit.survey, &fit.features);
        let distances = fit.settings.knn.distance.or_all(&DISTANCES);
        let rule =
            NeighbourRule::choose(fit, &reference, &[Space::Code], &distances, |rule, scans| {
                Ok(index_of(&reference, &network, rule).search(&network.codes(scans), rule.k))
            })?;
        let index = index_of(&reference, &network, rule);
        Ok(Box::new(NearestCodes { network, reference, rule, index }))
    }

    fn load(
        &self,
        stored: &Stored,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Box<dyn Estimator>> {
        let Description { architecture, rule } =
            serde_json::from_value(stored.description.clone())?;
        let reference = Reference::from_tensors(&stored.tensors, &features)?;
        let network = Ensemble::load(architecture, 1, &stored.tensors, features, device)?;
        let index = index_of(&reference, &network, rule);
        Ok(Box::new(NearestCodes { network, reference, rule, index }))
    }
}

fn index_of(reference: &Reference, network: &Ensemble, rule: NeighbourRule) -> Index<kind::Code> {
    let code_size = network.autoencoder().encoder.code_size() as usize;
    Index::new(network.codes(&reference.scans), code_size, 0.0, rule.distance)
}

impl Estimator for NearestCodes {
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence> {
        let found = self.index.search(&self.network.codes(scans), self.rule.k);
        self.rule.evidence(&found, &self.reference, &self.network.features.atlas)
    }

    fn save(&self) -> Result<Stored> {
        let description =
            Description { architecture: self.network.architecture.clone(), rule: self.rule };
        Ok(Stored {
            description: serde_json::to_value(description)?,
            tensors: self.network.to_tensors().chain(self.reference.to_tensors()).collect(),
        })
    }

    fn novelties(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        self.index.nearest_distances(&self.network.codes(scans), &self.reference.rows_among(hidden))
    }

    fn ensemble(&self) -> Option<&Ensemble> {
        Some(&self.network)
    }

    fn reference(&self) -> Option<&Reference> {
        Some(&self.reference)
    }

    fn network_alone(&self, scans: &KnownScans) -> Option<Vec<Spot>> {
        Some(self.network.first_spots(scans))
    }

    fn neighbour_rule(&self) -> Option<NeighbourRule> {
        Some(self.rule)
    }

    fn to_onnx<'a>(&self, input: &OnnxInput<'a>) -> Result<OnnxVotes<'a>> {
        ensure!(
            input.network_only,
            "the nearest-neighbour search among codes cannot be exported; --network-only exports the network with its own head"
        );
        let votes = self.network.votes_to_onnx(self.network.logits_to_onnx(input.at_each_gain[0])?);
        Ok(OnnxVotes { is_whole: false, ..votes })
    }
}
