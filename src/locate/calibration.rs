//! How sure an answer is.

use serde::{Deserialize, Serialize};

use crate::estimate::{Answer, Evidence, Status};

/// Measured on held-out positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    pub radius: Option<Radius>,
    /// Beyond this, a scan is unfamiliar.
    #[serde(alias = "most_novelty")]
    pub max_novelty: Option<f64>,
    /// Phones differ in gain, so a scan also passes if it does with one of these added to its levels.
    #[serde(default)]
    pub gains_db: Vec<f32>,
}

/// `radius_90 = factor × (spread + base)`
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Radius {
    pub factor: f64,
    pub base_m: f64,
}

impl Calibration {
    pub fn is_unfamiliar(&self, novelty: f64) -> bool {
        self.max_novelty.is_some_and(|max_novelty| novelty > max_novelty)
    }

    pub fn answer(&self, evidence: Option<Evidence>) -> Answer {
        let Some(Evidence { spot, spread_m, novelty }) = evidence else {
            return Answer::no_signal();
        };
        let radius_90 = self
            .radius
            .zip(spread_m)
            .map(|(radius, spread_m)| radius.factor * (spread_m + radius.base_m));
        Answer {
            spot,
            radius_90,
            status: if self.is_unfamiliar(novelty) { Status::Unfamiliar } else { Status::Ok },
        }
    }
}
