//! The settings as types. `defaults.toml` has their values, and `docs/settings.md` their meaning.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub method: Method,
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
    pub test_fraction: f64,
    pub validation_fraction: f64,
    pub label_fraction: f64,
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
    pub encoder: Vec<i64>,
    pub decoder: Auto<Vec<i64>>,
    pub mirror: bool,
    pub activation: Activation,
    pub code_activation: Auto<Activation>,
    pub output: Activation,
    pub layer_norm: bool,
    pub bias: bool,
    pub dropout: f64,
    pub tied: bool,
    pub variational: bool,
    pub channels: Vec<i64>,
    pub kernel: i64,
    pub stride: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub kind: HeadKind,
    pub hidden: Vec<i64>,
    pub channels: Vec<i64>,
    pub kernel: i64,
    pub dropout: f64,
    pub spread_m: Auto<f64>,
    pub most_places: usize,
    pub neighbours: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub reconstruction: Reconstruction,
    pub reduction: Reduction,
    pub reconstruction_weight: f64,
    pub sparsity: Sparsity,
    pub sparsity_weight: f64,
    pub sparsity_target: f64,
    pub kl_weight: f64,
    pub kl_warmup: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pretrain {
    pub mode: Pretraining,
    pub steps: Auto<usize>,
    pub epochs: Auto<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Train {
    pub steps: Auto<usize>,
    pub epochs: Auto<usize>,
    pub batch_size: usize,
    pub sampling: Sampling,
    pub optimizer: Optimizer,
    pub learning_rate: f64,
    pub momentum: f64,
    pub weight_decay: f64,
    pub schedule: Schedule,
    pub clip_norm: f64,
    pub freeze_encoder: bool,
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

macro_rules! choices {
    ($($name:ident { $($(#[$attribute:meta])* $variant:ident),+ })+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$attribute])* $variant),+ }
    )+};
}

choices! {
    Method { Network, Knn, LatentKnn }
    Protocol { Official, Folds, Device, Month }
    Representation { Positive, #[serde(alias = "normalized")] Normalised, Exponential, Powed }
    Standardise { None, Survey, Scan }
    Activation { #[serde(alias = "affine")] Linear, Sigmoid, Tanh, Relu, Elu, Gelu }
    HeadKind { Places, Floors, MultiLabel, Regression }
    Reconstruction { #[serde(alias = "mse")] Squared, #[serde(alias = "bce")] CrossEntropy }
    Reduction { Sum, Mean }
    Sparsity { None, Kl, L1 }
    Pretraining { None, EndToEnd, LayerWise }
    Optimizer { Sgd, Adam, Adamw, Adamax, Rmsprop }
    Schedule { Constant, Step, Cosine, OneCycle, Linear }
    Sampling { Scans, Positions }
    Precision { F32, Bf16 }
    Distance { Euclidean, Manhattan, Sorensen }
}

impl Settings {
    /// Whether each decoder layer must pair with an encoder layer.
    pub fn pairs_layers(&self) -> bool {
        self.model.tied
            || !self.model.channels.is_empty()
            || self.pretrain.mode == Pretraining::LayerWise
    }

    pub fn has_decoder(&self) -> bool {
        self.loss.reconstruction_weight > 0.0 || self.pretrain.mode != Pretraining::None
    }
}

impl Model {
    pub fn code_activation(&self) -> Activation {
        self.code_activation.0.unwrap_or(self.activation)
    }
}

/// A value, or `"auto"` to have it derived.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Auto<T>(pub Option<T>);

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
