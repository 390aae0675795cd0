//! The figures' names, as they stand in every file and table.

use serde::{Deserialize, Serialize, de::IntoDeserializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Metric {
    #[serde(rename = "mean_2d")]
    Mean2d,
    #[serde(rename = "median_2d")]
    Median2d,
    #[serde(rename = "p75_2d")]
    P752d,
    #[serde(rename = "p95_2d")]
    P952d,
    #[serde(rename = "rmse_2d")]
    Rmse2d,
    #[serde(rename = "mean_3d")]
    Mean3d,
    #[serde(rename = "evaal")]
    Evaal,
    #[serde(rename = "ipin")]
    Ipin,
    #[serde(rename = "building_pct")]
    BuildingPct,
    #[serde(rename = "building_floor_pct")]
    BuildingFloorPct,
    #[serde(rename = "mean_2d_hits_only")]
    Mean2dHitsOnly,
    #[serde(rename = "room_pct")]
    RoomPct,
    #[serde(rename = "coverage_90")]
    Coverage90,
    /// Seconds to fit, which a benchmark tabulates beside the others.
    #[serde(rename = "fit_s")]
    FitSeconds,
}

impl Metric {
    /// For a table or an axis that people read. `unit` is that of lengths.
    pub fn heading(self, unit: &str) -> String {
        let (name, unit) = match self {
            Self::Mean2d => ("Mean error", unit),
            Self::Median2d => ("Median error", unit),
            Self::P752d => ("75th percentile", unit),
            Self::P952d => ("95th percentile", unit),
            Self::Rmse2d => ("RMS error", unit),
            Self::Mean3d => ("Mean 3-D error", unit),
            Self::Evaal => ("EvAAL error", unit),
            Self::Ipin => ("IPIN error", unit),
            Self::Mean2dHitsOnly => ("Error on the right floor", unit),
            Self::BuildingPct => ("Right building", "%"),
            Self::BuildingFloorPct => ("Right floor", "%"),
            Self::RoomPct => ("Right room", "%"),
            Self::Coverage90 => ("Within radius", "%"),
            Self::FitSeconds => ("Time to fit", "s"),
        };
        with_unit(name, unit)
    }
}

/// Such as `error (m)`. A unit that is not known is empty.
pub fn with_unit(label: &str, unit: &str) -> String {
    format!("{label} ({})", if unit.is_empty() { "survey units" } else { unit })
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Metric {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}
