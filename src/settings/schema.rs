//! The settings as types. `defaults.toml` has their values, and `docs/settings.md` their meaning.
//!
//! Keys that exclude one another are private, and are read as one enum through `choices.rs`.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// A name in `method::METHODS`.
    pub method: String,
    pub seed: u64,
    pub baseline: bool,
    pub data: Data,
    pub input: Input,
    pub blend: Blend,
    pub corruption: Corruption,
    pub model: Model,
    pub head: Head,
    pub loss: Loss,
    pub pretrain: Pretrain,
    pub train: Train,
    pub knn: Knn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub protocol: Protocol,
    pub folds: usize,
    pub fold: usize,
    pub device: String,
    pub month: u32,
    #[serde(default = "auto")]
    pub hold_out: HoldOut,
    pub test_fraction: f64,
    pub validation_fraction: f64,
    pub label_fraction: f64,
    #[serde(default)]
    pub sparse_labels: f64,
    pub removed_access_points: f64,
    pub split_seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub representation: Representation,
    pub exponent: f64,
    pub scale: f64,
    pub floor_dbm: Auto<f64>,
    pub standardise: Standardise,
    pub keep_silent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blend {
    pub share: f64,
    pub reach: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Corruption {
    pub offset_db: f64,
    pub fade_db: f64,
    pub gain: f64,
    pub noise_db: f64,
    pub most_dropped: f64,
    pub most_vanished: f64,
    pub strays: f64,
    pub mask: f64,
    pub gaussian: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// A name in `model::ENCODERS`.
    #[serde(default = "stack")]
    pub kind: String,
    pub encoder: Vec<i64>,
    pub(super) decoder: Auto<Vec<i64>>,
    pub(super) mirror: bool,
    pub activation: Activation,
    pub(super) code_activation: Auto<Activation>,
    #[serde(default)]
    pub(super) code_norm: Auto<bool>,
    pub output: Activation,
    pub layer_norm: bool,
    pub bias: bool,
    pub dropout: f64,
    pub(super) tied: bool,
    pub(super) variational: bool,
    pub channels: Vec<i64>,
    pub kernel: i64,
    pub stride: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub kind: HeadKind,
    #[serde(default)]
    pub separate: bool,
    pub hidden: Vec<i64>,
    pub channels: Vec<i64>,
    pub kernel: i64,
    pub dropout: f64,
    pub spread_m: Auto<f64>,
    pub most_places: usize,
    pub neighbours: usize,
    #[serde(default = "yes")]
    pub radio_map: bool,
    #[serde(default = "yes")]
    pub tune_fusion: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub(super) reconstruction: Auto<Reconstruction>,
    pub reduction: Reduction,
    pub reconstruction_weight: f64,
    pub(super) sparsity: SparsityKind,
    pub(super) sparsity_weight: f64,
    pub(super) sparsity_target: f64,
    pub kl_weight: f64,
    pub kl_warmup: f64,
    #[serde(default)]
    pub contractive_weight: f64,
    #[serde(default)]
    pub centre_weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pretrain {
    pub mode: Pretraining,
    pub(super) steps: Auto<usize>,
    pub(super) epochs: Auto<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Train {
    pub(super) steps: Auto<usize>,
    pub(super) epochs: Auto<usize>,
    pub batch_size: usize,
    pub sampling: Sampling,
    pub(super) optimizer: Optimizer,
    pub learning_rate: f64,
    pub(super) momentum: f64,
    pub(super) weight_decay: Auto<f64>,
    pub schedule: Schedule,
    pub clip_norm: f64,
    pub(super) freeze_encoder: bool,
    #[serde(default = "yes")]
    pub unlabelled: bool,
    #[serde(default = "usual_update_share")]
    pub update_share: f64,
    pub validations: usize,
    pub patience: usize,
    pub refit: bool,
    pub members: usize,
    pub precision: Auto<Precision>,
    pub tuned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Knn {
    pub k: Auto<usize>,
    pub distance: Auto<Distance>,
    pub representation: Auto<Representation>,
    pub weight_power: Auto<f64>,
    pub same_floor: Auto<bool>,
}

/// The kind of every encoder in a run of format 1.
fn stack() -> String {
    "stack".into()
}

fn yes() -> bool {
    true
}

fn usual_update_share() -> f64 {
    0.25
}

fn auto() -> HoldOut {
    HoldOut::Auto
}

macro_rules! choices {
    ($($name:ident { $($(#[$attribute:meta])* $variant:ident),+ })+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$attribute])* $variant),+ }
    )+};
}

choices! {
    Protocol { Official, Folds, Device, Month, Update }
    HoldOut { Auto, Walks, Positions }
    Representation { Positive, #[serde(alias = "normalized")] Normalised, Exponential, Powed }
    Standardise { None, Survey, Scan }
    Activation { #[serde(alias = "affine")] Linear, Sigmoid, Tanh, Relu, Elu, Gelu }
    HeadKind { Places, Floors, MultiLabel, Regression }
    Reconstruction { Scan, #[serde(alias = "mse")] Squared, #[serde(alias = "bce")] CrossEntropy }
    Reduction { Sum, Mean }
    SparsityKind { None, Kl, L1 }
    Pretraining { None, EndToEnd, LayerWise }
    Optimizer { Sgd, Adam, Adamw, Adamax, Rmsprop }
    Schedule { Constant, Step, Cosine, OneCycle, Linear }
    Sampling { Scans, Positions }
    Precision { F32, Bf16 }
    Distance { Euclidean, Manhattan, Sorensen }
}

/// A value, or `"auto"` to have it derived.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Auto<T>(pub Option<T>);

impl<T> Default for Auto<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Copy> Auto<T> {
    /// The value alone, or else all that `auto` tries.
    pub fn or_all(self, all: &[T]) -> Vec<T> {
        self.0.map_or_else(|| all.to_vec(), |value| vec![value])
    }
}

impl<T: Serialize> Serialize for Auto<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => value.serialize(to),
            None => "auto".serialize(to),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Auto<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(from)? {
            value if value.as_str() == Some("auto") => Ok(Self(None)),
            value => match value.try_into() {
                Ok(value) => Ok(Self(Some(value))),
                Err(error) => Err(D::Error::custom(format!("{}, or `auto`", error.message()))),
            },
        }
    }
}
