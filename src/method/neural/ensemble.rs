//! Networks of one architecture, whose heads' outputs are averaged.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::{decode, training};
use crate::{
    backend::{self, Rows, derive_seed},
    estimate::Ballot,
    features::{Codes, Features, KnownScans},
    method::{Fit, Journal},
    model::{Architecture, Autoencoder, Network},
    survey::Spot,
};

pub struct Ensemble {
    pub features: Arc<Features>,
    pub architecture: Architecture,
    /// At least one.
    pub(super) networks: Vec<Network>,
}

impl Ensemble {
    pub fn train(fit: &Fit, members: usize, journal: &dyn Journal) -> Result<Self> {
        let Fit { settings, device, .. } = *fit;
        let features = &*fit.features;
        let architecture = Architecture {
            model: settings.whole_model(),
            head: settings.head.clone(),
            input_shape: features.vocabulary.shape(),
            has_decoder: settings.has_decoder(),
        };
        let mut ensemble = Self::new(
            architecture,
            members,
            derive_seed(settings.seed, 0),
            fit.features.clone(),
            device,
        )?;
        training::train(&mut ensemble, fit, journal)?;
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
        decode::ballots(&self.networks, input, &self.features)
    }

    /// The estimates of the first member's head.
    pub fn first_spots(&self, scans: &KnownScans) -> Vec<Spot> {
        decode::spots(&self.networks[0], scans, &self.features)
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
}
