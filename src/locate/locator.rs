//! A fitted model: networks, neighbours or both, and what they need around them.

use std::{cell::OnceCell, collections::BTreeMap};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use super::{
    Answer, Ballot, Calibration, Evidence, Index, NeighbourRule, Reference, Space, Status, decode,
    refine,
};
use crate::{
    backend::{self, SparseRows, derive_seed},
    features::{Encoding, Features, ScanTable},
    model::{Architecture, Network},
    settings::{Distance, Input, Representation},
    survey::{Scan, Scans, Spot},
};

const SCANS_A_BATCH: usize = 256;

/// Everything about a locator but its tensors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blueprint {
    #[serde(flatten)]
    pub features: Features,
    /// None for plain nearest neighbours.
    pub architecture: Option<Architecture>,
    pub members: usize,
    pub neighbours: Neighbours,
    pub calibration: Calibration,
    /// How a scan with no signal is scored.
    pub fallback: Spot,
}

/// The part that the nearest training scans play.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Neighbours {
    None,
    /// So many of them refine the head's answer.
    Refine(usize),
    /// They answer in place of a head.
    Decide(NeighbourRule),
}

/// Scans given to it are numbered by its vocabulary.
pub struct Locator {
    pub blueprint: Blueprint,
    pub networks: Vec<Network>,
    pub reference: Reference,
    index: OnceCell<Index>,
    pub(super) device: Device,
}

impl Neighbours {
    /// Where they are sought, by what distance, and how many.
    pub fn search(self) -> Option<(Space, Distance, usize)> {
        match self {
            Self::None => None,
            Self::Refine(count) => Some((Space::Pooled, Distance::Sorensen, count)),
            Self::Decide(rule) => Some((rule.space, rule.distance, rule.k)),
        }
    }
}

impl Locator {
    /// With networks that are yet to be trained.
    pub fn new(
        blueprint: Blueprint,
        reference: Reference,
        seed: u64,
        device: Device,
    ) -> Result<Self> {
        let Blueprint { architecture, features, members, .. } = &blueprint;
        let seeds = (0..*members as u64).map(|member| derive_seed(seed, member));
        let networks = seeds.filter_map(|seed| {
            Some(Network::new(
                architecture.as_ref()?,
                &features.atlas,
                &features.places,
                seed,
                device,
            ))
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
            .search()
            .map(|_| Reference::from_tensors(tensors, &blueprint.features));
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
            .chain(
                self.blueprint
                    .neighbours
                    .search()
                    .into_iter()
                    .flat_map(|_| self.reference.to_tensors()),
            )
            .collect()
    }

    pub fn features(&self) -> &Features {
        &self.blueprint.features
    }

    pub fn check_can_locate(&self) -> Result<()> {
        ensure!(
            self.features().atlas.kinds.any(),
            "this model learnt from scans with no labels, so it can only encode and reconstruct"
        );
        Ok(())
    }

    /// Whether the scan has a known access point above the level that stands for not heard.
    pub fn has_signal(&self, scan: Scan) -> bool {
        scan.levels.iter().any(|&level| f64::from(level) > self.features().encoding.floor)
    }

    pub fn locate(&self, scans: &Scans) -> Vec<Answer> {
        let calibration = &self.blueprint.calibration;
        let mut answers: Vec<Answer> =
            self.evidence(scans).into_iter().map(|evidence| calibration.answer(evidence)).collect();
        // Few scans fail at their own gain, so only those are tried at the others.
        let doubtful: Vec<usize> =
            (0..answers.len()).filter(|&row| answers[row].status == Status::Unfamiliar).collect();
        let novelties = self.least_novelties(
            &scans.select(&doubtful),
            &calibration.gains_db,
            &Scans::default(),
        );
        for (row, novelty) in doubtful.into_iter().zip(novelties) {
            if novelty.is_some() && !calibration.is_unfamiliar(novelty) {
                answers[row].status = Status::Ok;
            }
        }
        answers
    }

    /// Each scan's least novelty with any of `gains_db` added to its levels. Training scans that are
    /// among `hidden` are not compared with.
    pub fn least_novelties(
        &self,
        scans: &Scans,
        gains_db: &[f32],
        hidden: &Scans,
    ) -> Vec<Option<f64>> {
        let search = self.blueprint.neighbours.search();
        let visible = (!hidden.is_empty()).then(|| self.reference.scans_other_than(hidden));
        let partial_index = search
            .zip(visible.filter(|scans| !scans.is_empty()))
            .map(|((space, distance, _), scans)| self.index_of(&scans, space, distance));
        let mut least: Vec<Option<f64>> = vec![None; scans.len()];
        for gain_db in gains_db {
            let scans = scans
                .with_levels(scans.flat().levels.iter().map(|level| level + gain_db).collect());
            let novelties = self.in_batches(&scans, |scans, values| match search {
                None => self.network_novelties(values),
                Some((space, distance, _)) => {
                    let index = partial_index.as_ref().unwrap_or_else(|| {
                        self.index.get_or_init(|| self.index_for(space, distance))
                    });
                    index
                        .search(&self.comparable(space, scans), 1)
                        .iter()
                        .map(|near| near[0].distance)
                        .collect()
                }
            });
            for (row, novelty) in novelties
                .into_iter()
                .enumerate()
                .filter(|&(row, _)| self.has_signal(scans.get(row)))
            {
                least[row] = Some(least[row].map_or(novelty, |least| least.min(novelty)));
            }
        }
        least
    }

    /// The uncalibrated answers of one network's head.
    pub fn locate_with(&self, network: &Network, scans: &Scans) -> Vec<Answer> {
        let atlas = &self.features().atlas;
        self.in_batches(scans, |scans, values| {
            let ballots = self.head_ballots(std::slice::from_ref(network), values);
            let has_signal: Vec<bool> = scans.iter().map(|scan| self.has_signal(scan)).collect();
            let answer = |(row, ballot): (usize, Ballot)| {
                if !has_signal[row] {
                    Answer::no_signal()
                } else {
                    Answer::bare(ballot.decide(atlas))
                }
            };
            ballots.into_par_iter().enumerate().map(answer).collect()
        })
    }

    /// None for a scan with no signal.
    pub fn evidence(&self, scans: &Scans) -> Vec<Option<Evidence>> {
        let (features, reference, role) =
            (self.features(), &self.reference, self.blueprint.neighbours);
        self.in_batches(scans, |scans, values| {
            let (ballots, novelties): (Vec<Ballot>, Vec<Option<f64>>) = match role.search() {
                None => {
                    let novelties = self.network_novelties(values.shallow_clone());
                    (
                        self.head_ballots(&self.networks, values),
                        novelties.into_iter().map(Some).collect(),
                    )
                }
                Some((space, distance, count)) => {
                    let index = self.index.get_or_init(|| self.index_for(space, distance));
                    let found = index.search(&self.comparable(space, scans), count);
                    let ballots = if let Neighbours::Decide(rule) = &role {
                        found.iter().map(|near| reference.ballot(rule, near)).collect()
                    } else {
                        let mut ballots = self.head_ballots(&self.networks, values);
                        let refine = |(ballot, near): (_, &Vec<_>)| {
                            refine::refine(
                                ballot,
                                near,
                                index.rows(),
                                &reference.positions,
                                features,
                            )
                        };
                        ballots.par_iter_mut().zip(&found).for_each(refine);
                        ballots
                    };
                    (ballots, found.iter().map(|near| Some(near[0].distance)).collect())
                }
            };
            let has_signal: Vec<bool> = scans.iter().map(|scan| self.has_signal(scan)).collect();
            let weigh = |(row, (ballot, novelty)): (usize, (Ballot, _))| {
                let spot = has_signal[row].then(|| ballot.decide(&features.atlas))?;
                Some(Evidence { spread_m: ballot.spread_m(&features.atlas, &spot), spot, novelty })
            };
            ballots.into_par_iter().zip(novelties).enumerate().map(weigh).collect()
        })
    }

    pub fn index_for(&self, space: Space, distance: Distance) -> Index {
        self.index_of(&self.reference.scans, space, distance)
    }

    fn index_of(&self, scans: &Scans, space: Space, distance: Distance) -> Index {
        let rows = self.comparable(space, scans);
        let width =
            if space == Space::Code { rows.get(0).len() } else { self.features().vocabulary.len() };
        Index::new(rows, width, self.encoding_for(space).silence(), distance)
    }

    /// Scans as rows to compare in `space`.
    pub fn comparable(&self, space: Space, scans: &Scans) -> Scans {
        match space {
            Space::Levels(_) => self.encoding_for(space).values_of(scans),
            Space::Pooled => {
                self.features().siblings.pooled(&self.encoding_for(space).values_of(scans))
            }
            Space::Code => self
                .codes(scans)
                .expect("codes are compared only with a network")
                .into_iter()
                .map(|code| (0..).zip(code))
                .collect(),
        }
    }

    pub fn encoding_for(&self, space: Space) -> Encoding {
        let encoding = self.features().encoding;
        let (representation, exponent) = match space {
            Space::Levels(representation) => (representation, encoding.input.exponent),
            Space::Pooled | Space::Code => (Representation::Powed, refine::EXPONENT),
        };
        Encoding {
            input: Input { representation, exponent, scale: 1.0, ..encoding.input },
            ..encoding
        }
    }

    fn head_ballots(&self, networks: &[Network], values: SparseRows) -> Vec<Ballot> {
        let input = self.features().encoding.input(values);
        let heads: Vec<_> = networks
            .iter()
            .filter_map(|network| Some((&network.autoencoder, network.head.as_ref()?)))
            .collect();
        let outputs = heads.iter().map(|(autoencoder, head)| {
            head.forward(&autoencoder.encode(&input, false).value, false)
        });
        let mean =
            outputs.reduce(|sum, more| sum + more).expect("a locator that locates has a head")
                / heads.len() as f64;
        decode::ballots(heads[0].1, &mean, self.features())
    }

    /// The reconstruction error, from 0 for a perfect copy to about 1 for an unrelated one; or with
    /// no decoder, the entropy of the head's votes.
    fn network_novelties(&self, values: SparseRows) -> Vec<f64> {
        let Ok(autoencoder) = self.autoencoder_with_decoder() else {
            return self.head_ballots(&self.networks, values).iter().map(Ballot::entropy).collect();
        };
        let input = self.features().encoding.input(values);
        let rebuilt = autoencoder.decode(&autoencoder.encode(&input, false).value);
        let input = input.to_dense();
        let energy = |rows: &Tensor| rows.square().sum_dim_intlist(1, false, Kind::Float);
        let errors = energy(&(&rebuilt - &input)) / (energy(&rebuilt) + energy(&input) + 1e-12);
        backend::to_vec(&errors).into_iter().map(f64::from).collect()
    }

    /// `apply` gets each batch, and its input values.
    pub(super) fn in_batches<T>(
        &self,
        scans: &Scans,
        apply: impl Fn(&Scans, SparseRows) -> Vec<T>,
    ) -> Vec<T> {
        let _no_gradients = tch::no_grad_guard();
        let Features { vocabulary, encoding, .. } = self.features();
        let batch = |rows: &[usize]| {
            let scans = scans.select(rows);
            let table = ScanTable::new(&scans, vocabulary.len(), encoding.floor, self.device);
            apply(&scans, encoding.values(&table.heights(&table.rows())))
        };
        Vec::from_iter(0..scans.len()).chunks(SCANS_A_BATCH).flat_map(batch).collect()
    }
}
