//! Networks of one architecture, whose heads' outputs are averaged.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::{collapse, decode, start, training};
use crate::{
    backend::{self, Rows, SparseRows, derive_seed},
    estimate::Ballot,
    features::{Codes, Features, KnownScans},
    method::{Fit, Journal},
    model::{Architecture, Autoencoder, Decoded, Head, Network},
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
        let architecture = Architecture::of(settings, features.vocabulary.shape());
        let mut ensemble = Self::new(
            architecture,
            members,
            derive_seed(settings.seed, 0),
            fit.features.clone(),
            device,
        )?;
        let scans = features.vocabulary.scans_of(fit.survey);
        let start = start::prepare(&ensemble, fit, &scans, journal);
        training::train(&mut ensemble, fit, start, journal)?;
        collapse::check(&ensemble, &scans)?;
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
        if architecture.head.separate {
            ensure!(members == Head::PARTS, "head.separate needs the method `network`");
            for (part, head) in
                networks.iter_mut().filter_map(|network| network.head.as_mut()).enumerate()
            {
                head.part = Some(part);
            }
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

    /// The mean of the members' decoders, or None with no decoder. `input` was made from `original`.
    pub fn decode(&self, input: &Rows, original: &SparseRows) -> Option<Decoded> {
        let decode = |Network { autoencoder, .. }: &Network| {
            Some(autoencoder.decoder.as_ref()?.scan(
                &autoencoder.code(input),
                &self.features.encoding,
                Some(original),
            ))
        };
        let mut sum = decode(&self.networks[0])?;
        for network in &self.networks[1..] {
            let Decoded { presence, dbm } = decode(network)?;
            sum = Decoded { presence: sum.presence + presence, dbm: sum.dbm + dbm };
        }
        let members = self.members() as f64;
        Some(Decoded { presence: sum.presence / members, dbm: sum.dbm / members })
    }

    /// `[scans, outputs]`, of the heads together.
    pub fn outputs(&self, input: &Rows) -> Tensor {
        decode::outputs(&self.networks, input)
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
        let Some(decoder) = &self.autoencoder().decoder else {
            return self.ballots(input).iter().map(Ballot::entropy).collect();
        };
        let rebuilt = decoder.input(&self.autoencoder().code(input), &self.features.encoding);
        let input = input.to_dense();
        let energy = |rows: &Tensor| rows.square().sum_dim_intlist(1, false, Kind::Float);
        let errors = energy(&(&rebuilt - &input)) / (energy(&rebuilt) + energy(&input) + 1e-12);
        backend::to_vec(&errors).into_iter().map(f64::from).collect()
    }
}
