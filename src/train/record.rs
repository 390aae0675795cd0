//! What the loop reports. The names here are spelt in `history.csv` as they display.

use std::{fmt, str::FromStr};

use anyhow::{Error, Result, bail};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::metrics::Metric;

/// In the order to show them.
pub type Figures = IndexMap<Curve, f64>;

/// One row of the history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub phase: PhaseName,
    /// Within the phase.
    pub step: usize,
    pub epoch: f64,
    pub learning_rate: f64,
    /// The loss and its terms, averaged since the last record, and then any validation figures.
    pub figures: Figures,
}

/// A column of the history.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Curve {
    Training(Quantity),
    Validation(Quantity),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Quantity {
    TotalLoss,
    /// A term of the loss, before weighting. Any penalty may add one.
    Term(String),
    Metric(Metric),
}

/// Such as `refit 2 layer 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PhaseName {
    pub stage: Stage,
    /// From 1, in an ensemble.
    pub member: Option<usize>,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Without the validation scans.
    Fit,
    /// Afresh on all scans.
    Refit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Pretrain,
    /// Pretraining of one layer, counted from 1.
    Layer(usize),
    Main,
    /// Fitting the decoder to the encoder as it ended up.
    Decoder,
}

impl Curve {
    pub fn quantity(&self) -> &Quantity {
        let (Self::Training(quantity) | Self::Validation(quantity)) = self;
        quantity
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TotalLoss => write!(f, "loss"),
            Self::Term(name) => write!(f, "{name}"),
            Self::Metric(metric) => write!(f, "{metric}"),
        }
    }
}

impl From<Curve> for String {
    fn from(curve: Curve) -> Self {
        match curve {
            Curve::Training(quantity) => quantity.to_string(),
            Curve::Validation(quantity) => format!("val_{quantity}"),
        }
    }
}

impl From<String> for Curve {
    fn from(column: String) -> Self {
        let quantity = |name: &str| match Metric::from_str(name) {
            Ok(metric) => Quantity::Metric(metric),
            Err(_) if name == "loss" => Quantity::TotalLoss,
            Err(_) => Quantity::Term(name.into()),
        };
        match column.strip_prefix("val_") {
            Some(name) => Self::Validation(quantity(name)),
            None => Self::Training(quantity(&column)),
        }
    }
}

impl fmt::Display for PhaseName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl From<PhaseName> for String {
    fn from(PhaseName { stage, member, part }: PhaseName) -> Self {
        let stage = match stage {
            Stage::Fit => "fit",
            Stage::Refit => "refit",
        };
        let member = member.map(|member| format!(" {member}")).unwrap_or_default();
        match part {
            Part::Pretrain => format!("{stage}{member} pretrain"),
            Part::Layer(layer) => format!("{stage}{member} layer {layer}"),
            Part::Decoder => format!("{stage}{member} decoder"),
            Part::Main => format!("{stage}{member}"),
        }
    }
}

impl TryFrom<String> for PhaseName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let words: Vec<&str> = text.split(' ').collect();
        let stage = match words[0] {
            "fit" => Stage::Fit,
            "refit" => Stage::Refit,
            _ => bail!("`{text}` is no phase"),
        };
        let member = words.get(1).and_then(|word| word.parse().ok());
        let part = match words[1 + usize::from(member.is_some())..] {
            [] => Part::Main,
            ["decoder"] => Part::Decoder,
            ["pretrain"] => Part::Pretrain,
            ["layer", layer] => Part::Layer(layer.parse()?),
            _ => bail!("`{text}` is no phase"),
        };
        Ok(Self { stage, member, part })
    }
}
