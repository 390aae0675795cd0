//! Networks of one architecture, whose heads' outputs are averaged.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tch::{Device, Kind, Tensor};

use super::{decode, validation::Validator};
use crate::{
    backend::{self, Rows, derive_seed},
    estimate::Ballot,
    features::{Codes, Epochs, Examples, Features, KnownScans},
    method::{Fit, Journal},
    model::{Architecture, Autoencoder, Network, Objective},
    survey::Spot,
    train::{Trainer, phases},
};

pub struct Ensemble {
    pub features: Arc<Features>,
    pub architecture: Architecture,
    /// At least one.
    pub(super) networks: Vec<Network>,
}

impl Ensemble {
    pub fn train(fit: &Fit, members: usize, journal: &mut dyn Journal) -> Result<Self> {
        let Fit { survey, settings, device, .. } = *fit;
        let features = &*fit.features;
        let architecture = Architecture {
            model: settings.whole_model(),
            head: settings.head.clone(),
            input_shape: features.vocabulary.shape(),
            has_decoder: settings.has_decoder(),
        };
        let ensemble = Self::new(
            architecture,
            members,
            derive_seed(settings.seed, 0),
            fit.features.clone(),
            device,
        )?;
        let examples = Examples::new(survey, features, device);
        let epochs = Epochs::new(
            &examples.position_sizes,
            survey.len(),
            &features.atlas,
            &features.places,
            settings,
        );
        let validator =
            fit.validation_sample().map(|sample| Validator::new(&ensemble, sample, device));
        let mut phases = phases(settings, &examples);
        if validator.is_none() {
            // With nothing to validate on, stop as far into each phase as the first fit did.
            for (phase, share) in phases.iter_mut().zip(journal.kept_shares()) {
                phase.stop_at = ((phase.steps as f64 * share).round() as usize).max(1);
            }
        }
        for (member, network) in ensemble.networks.iter().enumerate() {
            let objective = Objective::new(network, settings);
            let validate = validator
                .as_ref()
                .map(|validator| |task| validator.validate(member, &objective, task));
            let trainer = Trainer {
                stage: fit.stage(),
                member: (members > 1).then_some(member + 1),
                objective: &objective,
                validate: validate.as_ref().map(|validate| validate as _),
                examples: &examples,
                epochs: &epochs,
                settings,
                phases: &phases,
                seed: derive_seed(settings.seed, 1 + journal.networks_trained() as u64),
            };
            journal.train(&trainer, &layout_hash(network, features)?)?;
        }
        Ok(ensemble)
    }

    pub fn load(
        architecture: Architecture,
        members: usize,
        tensors: &BTreeMap<String, Tensor>,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Self> {
        let ensemble = Self::new(architecture, members, 0, features, device)?;
        for (member, network) in ensemble.networks.iter().enumerate() {
            network.load(|name| tensors.get(&format!("network{member}.{name}")))?;
        }
        Ok(ensemble)
    }

    fn new(
        architecture: Architecture,
        members: usize,
        seed: u64,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Self> {
        ensure!(members > 0, "the ensemble has no members");
        let mut networks = Vec::new();
        for member in 0..members as u64 {
            networks.push(Network::new(
                &architecture,
                &features.atlas,
                &features.places,
                derive_seed(seed, member),
                device,
            )?);
        }
        Ok(Self { features, architecture, networks })
    }

    pub fn to_tensors(&self) -> impl Iterator<Item = (String, Tensor)> {
        self.networks.iter().enumerate().flat_map(|(member, network)| {
            network
                .weights()
                .into_iter()
                .map(move |(name, weight)| (format!("network{member}.{name}"), weight))
        })
    }

    pub fn members(&self) -> usize {
        self.networks.len()
    }

    /// The first member's, which stands for the ensemble.
    pub fn autoencoder(&self) -> &Autoencoder {
        &self.networks[0].autoencoder
    }

    /// Calls `apply` on each batch of the scans and the networks' input for it.
    pub fn in_batches<T>(
        &self,
        scans: &KnownScans,
        apply: impl Fn(&KnownScans, &Rows) -> Vec<T>,
    ) -> Vec<T> {
        self.features.in_batches(scans, self.autoencoder().device, |scans, values| {
            apply(scans, &self.features.encoding.input(values))
        })
    }

    pub fn codes(&self, scans: &KnownScans) -> Codes {
        let codes =
            self.in_batches(scans, |_, input| backend::to_rows(&self.autoencoder().code(input)));
        codes.into_iter().map(|code| (0..).zip(code)).collect()
    }

    pub fn ballots(&self, input: &Rows) -> Vec<Ballot> {
        self.ballots_by(0..self.members(), input)
    }

    /// The estimates of one member's head.
    pub fn spots_by(&self, member: usize, scans: &KnownScans) -> Vec<Spot> {
        let atlas = &self.features.atlas;
        self.in_batches(scans, |_, input| {
            self.ballots_by(member..member + 1, input)
                .par_iter()
                .map(|ballot| ballot.decide(atlas))
                .collect()
        })
    }

    /// `‖rebuilt − input‖² / (‖rebuilt‖² + ‖input‖²)`, which is 0 for a perfect copy and about 1 for
    /// an unrelated one. With no decoder, the entropy of the head's votes.
    pub fn novelties(&self, input: &Rows) -> Vec<f64> {
        let Some(rebuilt) = self.autoencoder().rebuild(input) else {
            return self.ballots(input).iter().map(Ballot::entropy).collect();
        };
        let input = input.to_dense();
        let energy = |rows: &Tensor| rows.square().sum_dim_intlist(1, false, Kind::Float);
        let errors = energy(&(&rebuilt - &input)) / (energy(&rebuilt) + energy(&input) + 1e-12);
        backend::to_vec(&errors).into_iter().map(f64::from).collect()
    }

    fn ballots_by(&self, members: Range<usize>, input: &Rows) -> Vec<Ballot> {
        let head = |member: usize| {
            self.networks[member].head.as_ref().expect("a model that locates has a head")
        };
        let outputs = |member: usize| {
            head(member).forward(&self.networks[member].autoencoder.code(input), false)
        };
        let mut sum = outputs(members.start);
        for member in members.start + 1..members.end {
            sum += outputs(member);
        }
        decode::ballots(head(0), &(sum / members.len() as f64), &self.features)
    }
}

/// A hash of what a network's inputs, outputs and weights stand for.
fn layout_hash(network: &Network, features: &Features) -> Result<String> {
    let weights = network.weights();
    let shapes: Vec<_> = weights.iter().map(|(name, weight)| (name, weight.size())).collect();
    let layout =
        (&features.vocabulary, features.encoding.floor, &features.places.positions, shapes);
    Ok(format!("{:x}", Sha256::digest(serde_json::to_vec(&layout)?)))
}
