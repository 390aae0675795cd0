//! How sure an answer is.

use serde::{Deserialize, Serialize};

use super::{Answer, Status};
use crate::survey::Spot;

/// What a locator finds out about a scan that it can hear, before calibration.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub spot: Spot,
    /// How far the votes lie from the estimate.
    pub spread_m: Option<f64>,
    /// How unlike the survey the scan is: its distance to the nearest training scan or, in a model
    /// that keeps none, its relative reconstruction error.
    pub novelty: Option<f64>,
}

/// Measured on held-out positions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    pub radius: Option<Radius>,
    /// Beyond this, a scan is unfamiliar.
    pub most_novelty: Option<f64>,
}

/// `radius_90 = factor × (spread + base)`
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Radius {
    pub factor: f64,
    pub base_m: f64,
}

impl Calibration {
    pub fn answer(&self, evidence: Option<Evidence>) -> Answer {
        let Some(Evidence { spot, spread_m, novelty }) = evidence else {
            return Answer::no_signal();
        };
        let radius_90 = self
            .radius
            .zip(spread_m)
            .map(|(radius, spread_m)| radius.factor * (spread_m + radius.base_m));
        let is_unfamiliar =
            novelty.zip(self.most_novelty).is_some_and(|(novelty, most)| novelty > most);
        Answer {
            spot,
            radius_90,
            status: if is_unfamiliar { Status::Unfamiliar } else { Status::Ok },
        }
    }
}
