//! What a locator says about one scan.

use serde::{Deserialize, Serialize};

use crate::survey::Spot;

#[derive(Clone, Debug)]
pub struct Answer {
    /// Empty where there is no signal.
    pub spot: Spot,
    /// In metres, or the survey's own units.
    pub radius_90: Option<f64>,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// Unlike anything surveyed. The estimate is still given.
    Unfamiliar,
    /// No known access point was heard.
    NoSignal,
}

impl Answer {
    /// An estimate with no word on how sure it is.
    pub fn bare(spot: Spot) -> Self {
        Self { spot, radius_90: None, status: Status::Ok }
    }

    pub fn no_signal() -> Self {
        Self { spot: Spot::default(), radius_90: None, status: Status::NoSignal }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
