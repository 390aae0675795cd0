//! What the loop reports.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Named numbers, in the order to show them.
pub type Figures = IndexMap<String, f64>;

/// One row of the history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub phase: String,
    /// Within the phase.
    pub step: usize,
    pub epoch: f64,
    pub learning_rate: f64,
    /// `loss` and its terms, averaged since the last record; then validation figures, as `val_*`.
    pub figures: Figures,
}
