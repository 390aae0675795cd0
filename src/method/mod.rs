//! Ways to learn from a survey. A new one is a file here, and a line in [`METHODS`].

mod centroid;
mod knn;
mod latent_knn;
mod neighbours;
mod neural;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use tch::{Device, Tensor};

pub use neighbours::{NeighbourRule, Reference};
pub use neural::{Ensemble, Fusion};

use crate::{
    backend::threads::Turn,
    estimate::Evidence,
    features::{Features, KnownScans},
    onnx::Value,
    settings::{Settings, UsageError},
    survey::{Spot, Survey},
    train::{Stage, Trainer},
};

const METHODS: &[&dyn Method] =
    &[&neural::Neural, &knn::Knn, &latent_knn::LatentKnn, &centroid::Centroid];

/// Turns a survey into an [`Estimator`].
pub trait Method: Sync {
    /// What the setting `method` and `model.json` call it.
    fn name(&self) -> &'static str;

    /// Refuses settings that it cannot work with, before any work.
    fn check(&self, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Whether it has anything to learn from scans with no label. If not, it is given none.
    fn learns_without_labels(&self, _settings: &Settings) -> bool {
        false
    }

    /// Whether the setting `key` makes no difference to it, so that a sweep need not repeat it.
    fn ignores(&self, _key: &str) -> bool {
        false
    }

    /// Whether a refit goes by choices that the first fit makes. If not, the two run side by side.
    fn refit_needs_first_fit(&self, _settings: &Settings) -> bool {
        true
    }

    /// Networks are trained through `journal`, which shows their progress and can resume them.
    fn fit(&self, fit: &Fit, journal: &dyn Journal) -> Result<Box<dyn Estimator>>;

    /// The inverse of [`Estimator::save`].
    fn load(
        &self,
        stored: &Stored,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Box<dyn Estimator>>;
}

/// What a method is given to learn from. It never holds test scans.
pub struct Fit<'a> {
    pub survey: &'a Survey,
    /// Worked out from `survey`.
    pub features: Arc<Features>,
    pub settings: &'a Settings,
    pub device: Device,
    /// How many it may keep busy.
    pub threads: usize,
    /// Held-out scans to make choices on. None in a refit, and where the settings hold none out.
    pub validation: Option<&'a Survey>,
    pub stage: Stage,
    /// In a refit that [needs it](Method::refit_needs_first_fit), what the same method made of the
    /// first fit, whose choices stand.
    pub earlier: Option<&'a dyn Estimator>,
    /// The stored model that is being updated. What it remembers of its survey is part of `survey`.
    pub parent: Option<&'a dyn Estimator>,
    /// False if a refit will replace the result.
    pub is_final: bool,
}

/// Turns scans into evidence of where they were taken.
pub trait Estimator: Send {
    /// One for each scan. What it says of a scan with no signal is not used.
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence>;

    fn save(&self) -> Result<Stored>;

    /// Each scan's [`Evidence::novelty`] alone, which may be quicker. An estimator that keeps its
    /// training scans leaves out those that are among `hidden`.
    fn novelties(&self, scans: &KnownScans, _hidden: &KnownScans) -> Vec<f64> {
        self.evidence(scans).iter().map(|evidence| evidence.novelty).collect()
    }

    /// Its networks: for `encode`, `reconstruct` and `sample`, and for an update to start from.
    fn ensemble(&self) -> Option<&Ensemble> {
        None
    }

    /// The training scans that it keeps, for an update to learn from again.
    fn reference(&self) -> Option<&Reference> {
        None
    }

    /// What one network's head says by itself, where the estimator is more than that.
    fn network_alone(&self, _scans: &KnownScans) -> Option<Vec<Spot>> {
        None
    }

    /// What it made of the `knn.*` settings, if it answers by them.
    fn neighbour_rule(&self) -> Option<NeighbourRule> {
        None
    }

    /// How it weighs its head, radio map and neighbours, if it has those.
    fn fusion(&self) -> Option<Fusion> {
        None
    }

    /// Takes over what `other` chose on validation, where that can be done after training. A refit is
    /// given the first fit.
    fn adopt_choices(&mut self, _other: &dyn Estimator) {}

    /// Its votes in an ONNX graph, for `export`.
    fn to_onnx<'a>(&self, _input: &OnnxInput<'a>) -> Result<OnnxVotes<'a>> {
        bail!("this method has no network, and cannot be exported")
    }
}

/// An estimator's part of `model.json` and of `model.safetensors`. Tensors are f32 or i32.
#[derive(Default)]
pub struct Stored {
    pub description: serde_json::Value,
    pub tensors: BTreeMap<String, Tensor>,
}

/// The run that a fit is part of. Networks may train through it side by side.
pub trait Journal: Sync {
    fn note(&self, text: &str);

    /// Waits until a core is free for another network.
    fn wait_for_turn(&self) -> Turn<'_>;

    /// Trains a network from wherever a checkpoint left the one of that stage and member. `layout` is
    /// a hash of what its inputs, outputs and weights stand for.
    fn train(&self, trainer: &Trainer, layout: &str, turn: Turn) -> Result<()>;

    /// How far into each phase the first fit had its best weights. Empty until it has ended.
    fn kept_shares(&self) -> Vec<f64>;
}

pub struct OnnxInput<'a> {
    /// `[scans, inputs]` decibels above the floor: as heard, and then with each gain of the
    /// calibration added.
    pub at_each_gain: Vec<Value<'a>>,
    pub network_only: bool,
}

/// The graph takes the geometric median of these, on the floor that `floor_votes` favour.
pub struct OnnxVotes<'a> {
    /// Both `[scans, positions]`. The first sums to 1, and also gives the spread.
    pub floor_votes: Value<'a>,
    pub all_votes: Value<'a>,
    pub softness_m: f64,
    /// `[scans, 1]`: the least at any gain.
    pub novelty: Option<Value<'a>>,
    /// False if a part was left out, so that the calibration no longer fits.
    pub is_whole: bool,
}

impl Fit<'_> {
    /// Enough of the held-out scans to rank choices by, from all their positions.
    pub fn validation_sample(&self) -> Option<Survey> {
        const MAX_SCANS: usize = 1000;
        Some(self.validation?.evenly_spaced(MAX_SCANS))
    }
}

/// Whether only a method with a network reads the setting `key`.
fn is_for_networks(key: &str) -> bool {
    let sections = ["blend.", "corruption.", "model.", "head.", "loss.", "pretrain.", "train."];
    key != "train.refit" && sections.iter().any(|section| key.starts_with(section))
}

pub fn named(name: &str) -> Result<&'static dyn Method> {
    UsageError::choose("method", name, METHODS, |method| method.name()).copied()
}

/// The settings' method, once it has checked them.
pub fn named_in(settings: &Settings) -> Result<&'static dyn Method> {
    let method = named(&settings.method)?;
    method.check(settings).map_err(UsageError::from_chain)?;
    Ok(method)
}
