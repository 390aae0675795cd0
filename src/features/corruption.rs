//! Damage done to inputs in training, for the autoencoder to undo.

use tch::{Kind, Tensor};

use super::scan_table::SILENT_DBM;
use crate::{backend::Rows, settings::Corruption};

/// What another phone on another day would do to `[batch, slots]` levels: shift the whole scan,
/// jitter each reading, and miss some.
pub fn corrupt_levels(levels: &Tensor, corruption: &Corruption) -> Tensor {
    let per_scan = ([levels.size()[0], 1], (Kind::Float, levels.device()));
    let mut levels = levels.shallow_clone();
    if corruption.offset_db > 0.0 {
        levels = &levels + Tensor::randn(per_scan.0, per_scan.1) * corruption.offset_db;
    }
    if corruption.noise_db > 0.0 {
        levels = &levels + levels.randn_like() * corruption.noise_db;
    }
    if corruption.most_dropped > 0.0 {
        let rate = Tensor::rand(per_scan.0, per_scan.1) * corruption.most_dropped;
        levels = levels.masked_fill(&levels.rand_like().lt_tensor(&rate), SILENT_DBM);
    }
    levels
}

/// The textbook corruptions, for any layer's input: binomial masking and Gaussian noise.
pub fn corrupt_rows(mut rows: Rows, corruption: &Corruption) -> Rows {
    if corruption.mask > 0.0 {
        let masked = |values: &Tensor| values * values.rand_like().ge(corruption.mask);
        rows = match rows {
            Rows::Sparse(rows) => Rows::Sparse(rows.with_values(masked(&rows.values))),
            Rows::Dense(rows) => Rows::Dense(masked(&rows)),
        };
    }
    if corruption.gaussian > 0.0 {
        let dense = rows.to_dense();
        rows = Rows::Dense(dense.randn_like() * corruption.gaussian + dense);
    }
    rows
}
