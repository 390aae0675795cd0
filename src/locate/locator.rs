//! A fitted model: networks, neighbours or both, and what they need around them.

use std::{cell::OnceCell, collections::BTreeMap};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

use super::{Answer, Ballot, Index, Neighbour, NeighbourRule, Reference, decode};
use crate::{
    backend::{self, SparseRows, derive_seed},
    features::{Atlas, Encoding, Places, ScanTable, Vocabulary},
    model::{Architecture, Autoencoder, Network},
    settings::{Distance, Input, Representation},
    survey::{Scans, Spot},
};

const SCANS_A_BATCH: i64 = 256;

/// Everything about a locator but its tensors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blueprint {
    pub vocabulary: Vocabulary,
    pub encoding: Encoding,
    pub atlas: Atlas,
    pub places: Places,
    /// None for plain nearest neighbours.
    pub architecture: Option<Architecture>,
    pub members: usize,
    pub neighbours: Option<NeighbourRule>,
    pub calibration: Option<Calibration>,
    /// How a scan with no signal is scored.
    pub fallback: Spot,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub radius_m: f64,
}

/// Scans given to it are numbered by its vocabulary.
pub struct Locator {
    pub blueprint: Blueprint,
    pub networks: Vec<Network>,
    pub reference: Reference,
    index: OnceCell<Index>,
    device: Device,
}

impl Locator {
    /// With networks that are yet to be trained.
    pub fn new(
        blueprint: Blueprint,
        reference: Reference,
        seed: u64,
        device: Device,
    ) -> Result<Self> {
        let Blueprint { architecture, atlas, places, members, .. } = &blueprint;
        let seeds = (0..*members as u64).map(|member| derive_seed(seed, member));
        let networks = seeds.filter_map(|seed| {
            Some(Network::new(architecture.as_ref()?, atlas, places, seed, device))
        });
        Ok(Self {
            networks: networks.collect::<Result<_>>()?,
            blueprint,
            reference,
            index: OnceCell::new(),
            device,
        })
    }

    pub fn from_tensors(
        blueprint: Blueprint,
        tensors: &BTreeMap<String, Tensor>,
        device: Device,
    ) -> Result<Self> {
        let reference = blueprint
            .neighbours
            .map(|_| Reference::from_tensors(tensors, &blueprint.vocabulary, &blueprint.atlas));
        let locator = Self::new(blueprint, reference.transpose()?.unwrap_or_default(), 0, device)?;
        for (member, network) in locator.networks.iter().enumerate() {
            network.load(|name| tensors.get(&format!("network{member}.{name}")))?;
        }
        Ok(locator)
    }

    pub fn to_tensors(&self) -> BTreeMap<String, Tensor> {
        let weights = self.networks.iter().enumerate().flat_map(|(member, network)| {
            network
                .weights()
                .into_iter()
                .map(move |(name, weight)| (format!("network{member}.{name}"), weight))
        });
        weights
            .chain(self.blueprint.neighbours.iter().flat_map(|_| self.reference.to_tensors()))
            .collect()
    }

    pub fn check_can_locate(&self) -> Result<()> {
        ensure!(
            self.blueprint.atlas.kinds.any(),
            "this model learnt from scans with no labels, so it can only encode and reconstruct"
        );
        Ok(())
    }

    pub fn check_can_sample(&self) -> Result<()> {
        ensure!(
            self.autoencoder()?.log_variance.is_some(),
            "only a variational model can be sampled; train one with --preset variational"
        );
        Ok(())
    }

    pub fn locate(&self, scans: &Scans) -> Vec<Answer> {
        let ballots = match &self.blueprint.neighbours {
            Some(rule) => {
                let index =
                    self.index.get_or_init(|| self.index_for(rule.representation, rule.distance));
                let found = self.search(index, rule.representation, scans, rule.k);
                found.iter().map(|neighbours| self.reference.ballot(rule, neighbours)).collect()
            }
            None => self.head_ballots(&self.networks, scans),
        };
        let mut answers = self.answers(scans, &ballots);
        for answer in answers.iter_mut().filter(|answer| answer.spot.xy.is_some()) {
            answer.radius_90 = self.blueprint.calibration.map(|calibration| calibration.radius_m);
        }
        answers
    }

    /// The answers of these networks' heads alone.
    pub fn locate_with(&self, networks: &[Network], scans: &Scans) -> Vec<Answer> {
        self.answers(scans, &self.head_ballots(networks, scans))
    }

    pub fn answers(&self, scans: &Scans, ballots: &[Ballot]) -> Vec<Answer> {
        let answer = |(row, ballot): (usize, &Ballot)| match scans.get(row).is_empty() {
            true => Answer::no_signal(),
            false => Answer::bare(ballot.decide(&self.blueprint.atlas)),
        };
        ballots.iter().enumerate().map(answer).collect()
    }

    pub fn index_for(&self, representation: Option<Representation>, distance: Distance) -> Index {
        let rows = self.comparable(representation, &self.reference.scans);
        let (width, silence) = match representation {
            Some(representation) => {
                (self.blueprint.vocabulary.len(), self.neighbour_encoding(representation).silence())
            }
            None => (rows.get(0).len(), 0.0),
        };
        Index::new(&rows, width, silence, distance)
    }

    pub fn search(
        &self,
        index: &Index,
        representation: Option<Representation>,
        scans: &Scans,
        k: usize,
    ) -> Vec<Vec<Neighbour>> {
        index.search(&self.comparable(representation, scans), k)
    }

    /// The first member's.
    pub fn autoencoder(&self) -> Result<&Autoencoder> {
        Ok(&self
            .networks
            .first()
            .context("this run is nearest neighbours, which has no network")?
            .autoencoder)
    }

    pub fn autoencoder_with_decoder(&self) -> Result<&Autoencoder> {
        let autoencoder = self.autoencoder()?;
        ensure!(!autoencoder.decoder.is_empty(), "this model was trained with no decoder");
        Ok(autoencoder)
    }

    pub fn codes(&self, scans: &Scans) -> Result<Vec<Vec<f32>>> {
        let (autoencoder, encoding) = (self.autoencoder()?, &self.blueprint.encoding);
        Ok(self.in_batches(scans, |values| {
            backend::to_rows(&autoencoder.encode(&encoding.input(values), false).value)
        }))
    }

    /// Denoised levels, NaN where not heard.
    pub fn reconstruct(&self, scans: &Scans) -> Result<Vec<Vec<f32>>> {
        let (autoencoder, encoding) = (self.autoencoder_with_decoder()?, &self.blueprint.encoding);
        Ok(self.in_batches(scans, |values| {
            let original = values.with_values(values.values.shallow_clone());
            let rebuilt =
                autoencoder.decode(&autoencoder.encode(&encoding.input(values), false).value);
            backend::to_rows(&encoding.levels(&rebuilt, Some(&original)))
        }))
    }

    /// Levels decoded from codes drawn from the prior, NaN where not heard.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Vec<Vec<f32>>> {
        self.check_can_sample()?;
        let autoencoder = self.autoencoder()?;
        backend::seed_torch(seed);
        let codes = Tensor::randn([count as i64, autoencoder.code_size()], tch::kind::FLOAT_CPU)
            .to(self.device);
        Ok(tch::no_grad(|| {
            backend::to_rows(&self.blueprint.encoding.levels(&autoencoder.decode(&codes), None))
        }))
    }

    pub fn neighbour_encoding(&self, representation: Representation) -> Encoding {
        let encoding = self.blueprint.encoding;
        Encoding { input: Input { representation, scale: 1.0, ..encoding.input }, ..encoding }
    }

    fn comparable(&self, representation: Option<Representation>, scans: &Scans) -> Scans {
        match representation {
            Some(representation) => self.neighbour_encoding(representation).values_of(scans),
            None => self
                .codes(scans)
                .expect("codes are compared only with a network")
                .into_iter()
                .map(|code| (0..).zip(code))
                .collect(),
        }
    }

    fn head_ballots(&self, networks: &[Network], scans: &Scans) -> Vec<Ballot> {
        let Blueprint { encoding, atlas, places, .. } = &self.blueprint;
        let heads: Vec<_> = networks
            .iter()
            .filter_map(|network| Some((&network.autoencoder, network.head.as_ref()?)))
            .collect();
        self.in_batches(scans, |values| {
            let input = encoding.input(values);
            let outputs = heads.iter().map(|(autoencoder, head)| {
                head.forward(&autoencoder.encode(&input, false).value, false)
            });
            decode::ballots(heads[0].1, &outputs.collect::<Vec<_>>(), atlas, places)
        })
    }

    fn in_batches<T>(&self, scans: &Scans, apply: impl Fn(SparseRows) -> Vec<T>) -> Vec<T> {
        let _no_gradients = tch::no_grad_guard();
        let table = ScanTable::new(scans, self.blueprint.vocabulary.len(), self.device);
        let batches =
            table.rows().split(SCANS_A_BATCH, 0).into_iter().filter(|rows| rows.numel() > 0);
        let levels = batches.map(|rows| table.levels(&rows));
        levels
            .flat_map(|levels| {
                apply(levels.with_values(self.blueprint.encoding.values(&levels.values)))
            })
            .collect()
    }
}
