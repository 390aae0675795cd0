//! What a locator says about one scan.

use serde::{Deserialize, Serialize};

use crate::{
    features::{Features, KnownScans},
    survey::Spot,
};

/// What an estimator finds out about a scan, before calibration.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub spot: Spot,
    /// How far the votes lie from the estimate. The radius grows with it.
    pub spread_m: Option<f64>,
    /// How unlike the survey the scan is, on any scale that rises with that.
    pub novelty: f64,
}

/// Where a scan was taken, and how sure that is.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The estimate. It is empty where there is no signal.
    pub spot: Spot,
    /// The distance that should hold the true position nine times in ten: in metres, or in the
    /// survey's own unit if that is unknown. None for a model trained with no validation.
    pub radius_90: Option<f64>,
    /// Whether to trust the estimate.
    pub status: Status,
}

/// Whether to trust an [`Answer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// The scan is like those of the survey.
    Ok,
    /// Unlike anything surveyed. The estimate is still given.
    Unfamiliar,
    /// No known access point was heard.
    NoSignal,
}

impl Answer {
    pub(crate) fn no_signal() -> Self {
        Self { spot: Spot::default(), radius_90: None, status: Status::NoSignal }
    }

    /// Each scan's estimate with no word on how sure it is, unless the scan has no signal.
    pub(crate) fn all_uncalibrated(
        spots: impl IntoIterator<Item = Spot>,
        scans: &KnownScans,
        features: &Features,
    ) -> Vec<Self> {
        let answer = |(spot, scan)| match features.has_signal(scan) {
            true => Self { spot, radius_90: None, status: Status::Ok },
            false => Self::no_signal(),
        };
        spots.into_iter().zip(scans.iter()).map(answer).collect()
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
