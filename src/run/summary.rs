//! `metrics.json`.

use serde::{Deserialize, Serialize};

use crate::{
    locate::ReconstructionFigures, method::NeighbourRule, metrics::Metrics, settings::Precision,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The data's name, marked if it is simulated.
    pub data: String,
    pub simulated: bool,
    /// Where the test scans came from.
    pub split: String,
    /// And the validation scans.
    #[serde(default)]
    pub validation_split: String,
    pub test_scans: usize,
    /// Of the errors: `m`, `px`, or empty where it is not known.
    #[serde(default)]
    pub unit: String,
    /// What is odd in the data and bears on the test figures.
    #[serde(default)]
    pub cautions: Vec<String>,
    pub test: Metrics,
    /// From the first fit, on the scans that it did not see.
    pub validation: Metrics,
    /// What a grid is ranked by.
    pub validation_error: Option<f64>,
    /// Test figures of nearest neighbours, tuned on the same validation scans.
    pub baseline: Metrics,
    /// Test figures of the first network by itself, with no ensemble or neighbours.
    pub network_alone: Metrics,
    /// Of the test scans, or with no test split of the training scans. None with no decoder.
    #[serde(default)]
    pub reconstruction: Option<ReconstructionFigures>,
    /// Test figures of the model that this one updates.
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    pub parent: Metrics,
    /// The neighbour settings of the method, or else of the baseline.
    pub knn: Option<NeighbourRule>,
    pub seed: u64,
    pub device: String,
    pub precision: Precision,
    pub threads: usize,
    pub versions: Versions,
    pub data_sha256: DataHashes,
    pub timings: Timings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Versions {
    pub latentloc: String,
    pub libtorch: String,
    /// Hashes of the binaries that trained: several if the run was resumed after a rebuild.
    #[serde(default)]
    pub builds: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataHashes {
    pub train: String,
    pub test: Option<String>,
    pub degrees: bool,
    /// The length of the coordinates' unit, where that is known and is not a metre.
    #[serde(default)]
    pub unit_m: Option<f64>,
    /// Of the weights of the model that is updated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Of an outside method's command, and the files that it names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    /// Optimiser steps, over all phases and networks.
    pub steps: usize,
    pub steps_s: f64,
    /// From the split to the final model: steps, validation, tuning and calibration.
    pub fit_s: f64,
    pub predict_s: f64,
}
